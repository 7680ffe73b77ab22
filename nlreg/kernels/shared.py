"""Small functions that kernels in several files call."""
