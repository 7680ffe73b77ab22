"""Its compiled loops."""
