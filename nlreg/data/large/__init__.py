"""Data that are larger than memory: where they are kept, and summaries of them that merge."""
