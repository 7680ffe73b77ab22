"""What a formula learns from the training rows."""
