"""Keeps the expectations in a matrix file in step with the results of a run."""
