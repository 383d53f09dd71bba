"""Reads a team's own GEMMs from rocBLAS's and hipBLASLt's logs and PyTorch's TunableOp files."""
