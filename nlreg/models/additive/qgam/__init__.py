"""Additive quantile regression (Fasiolo, Wood, Zaffran, Nedellec and Goude 2021)."""
