"""The fit of a sum of terms: local scoring, the choice of smoothness, and the inner solvers."""
