"""The Tweedie family."""
