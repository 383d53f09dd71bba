"""The tools for a user's own project. Nothing else in the harness imports them."""
