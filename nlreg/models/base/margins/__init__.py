"""Averages of a fit's predictions, slopes and comparisons, after R's marginaleffects."""
