"""Real GPUs: finding them, choosing and locking one, and checking its health."""
