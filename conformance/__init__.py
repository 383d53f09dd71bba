"""Runs other people's test suites on the virtual device, as a test of the emulator."""
