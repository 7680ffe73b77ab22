"""Local regression, which loess and lo() share."""
