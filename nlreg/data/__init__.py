"""The user's data: frames, their columns, and chunks of rows."""
