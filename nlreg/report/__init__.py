"""The report document, and the formats that it is written in."""
