"""Judging predictions: the metrics, their standard errors, and the report on a test set."""
