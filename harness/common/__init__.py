"""What every process of the harness shares: the build cache, child processes and errors."""
