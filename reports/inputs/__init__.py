"""Reads in results from elsewhere: JUnit files and GitHub's artifacts."""
