"""Fetches a ROCm release into the cache, as any user."""
