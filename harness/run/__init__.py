"""The controller: it starts workers, gives them cases and records their answers."""
