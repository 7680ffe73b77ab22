"""Arrays in, arrays out: threads, numba kernels and linear algebra that models share."""
