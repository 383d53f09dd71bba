"""Works out what a set of records says, once for all formats."""
