"""Executes GPU kernels on the CPU. docs/emulation.md describes how."""
