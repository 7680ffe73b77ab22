"""The shared model interface, and one file a model."""
