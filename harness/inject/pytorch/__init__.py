"""Gives a build of PyTorch without ROCm a `cuda` device. Every patch to PyTorch is here."""
