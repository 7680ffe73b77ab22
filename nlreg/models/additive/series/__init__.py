"""Additive models whose errors are correlated in time."""
