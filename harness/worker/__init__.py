"""Worker processes, in which all GPU work runs, so that a crash or a hang costs one case."""
