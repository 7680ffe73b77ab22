"""The compiled loops of loess()."""
