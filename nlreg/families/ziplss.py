"""The hurdle Poisson family."""
