"""The cross-products of large random effects, which are sparse, and their factorisation."""
