"""What may stand in a formula, one term a file."""
