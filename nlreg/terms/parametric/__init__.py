"""Terms that are ordinary columns, a file for each."""
