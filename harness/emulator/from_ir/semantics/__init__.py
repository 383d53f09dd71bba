"""What each instruction and intrinsic means, in terms of the machine's operations."""
