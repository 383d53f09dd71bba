"""Makes a CPU build of PyTorch answer as a ROCm build does."""
