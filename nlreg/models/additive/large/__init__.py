"""Additive models on data that are larger than memory, by the same engine as all the others."""
