"""Runs a user's own program on a target. docs/check.md describes what it sees and reports."""
