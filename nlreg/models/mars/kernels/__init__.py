"""The compiled loops of MARS."""
