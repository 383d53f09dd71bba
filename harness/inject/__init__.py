"""What runs inside a user's process: start-up, and the hooks into PyTorch and pytest."""
