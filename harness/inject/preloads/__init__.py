"""The small C libraries that `check` loads into a command's processes, and their variables."""
