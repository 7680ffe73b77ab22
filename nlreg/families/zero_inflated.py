"""The zero-inflated Poisson family."""
