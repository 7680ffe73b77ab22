"""The gamma location-scale family."""
