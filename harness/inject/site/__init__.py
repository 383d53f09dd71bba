"""This folder goes on a checked command's PYTHONPATH, so it holds nothing but `sitecustomize`."""
