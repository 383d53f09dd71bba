"""Turns what was observed of a case into its outcome and its evidence."""
