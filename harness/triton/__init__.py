"""Every patch to Triton, and every use of its internals."""
