"""Sums of terms: lm, glm, rlm, gam and smooth_spline."""
