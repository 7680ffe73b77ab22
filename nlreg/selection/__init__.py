"""Resampling, tuning and comparison of models."""
