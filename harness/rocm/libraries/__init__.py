"""One module for each of ROCm's libraries. They are used only inside workers."""
