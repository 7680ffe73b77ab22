"""The family for ordered classes."""
