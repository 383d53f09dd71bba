"""Finds ROCm installations, and binds their HIP runtime."""
