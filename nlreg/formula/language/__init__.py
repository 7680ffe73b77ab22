"""R's formulas and expressions: their syntax, their algebra and their evaluation."""
