"""The scaled t family."""
