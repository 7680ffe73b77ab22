"""One file a model; each function marked ``@case`` is a row of the table."""
