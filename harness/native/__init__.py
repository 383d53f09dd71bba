"""Builds C for this machine with the clang and lld that pip installs."""
