"""The beta family."""
