"""The compiled loops of svr()."""
