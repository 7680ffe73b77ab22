"""Timings of nlreg beside its peers: ``python -m benchmarks --help``."""
