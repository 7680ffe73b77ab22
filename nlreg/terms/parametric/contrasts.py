"""How the levels of a factor become columns (Chambers and Hastie 1992, section 2.3).

The codings are "treatment", "sum", "helmert" and "poly", as in R, and "indicators" for one column
a level.
"""

from nlreg.errors import FormulaError

CONTRASTS = ("treatment", "sum", "helmert", "poly")
# The codings whose columns are indicators, and the first level that has a column in each.
FIRST_INDICATED = {"treatment": 1, "indicators": 0}
MAX_DENSE_LEVELS = 95  # as for R's polynomial contrasts


def contrast_names(coding: str, levels: tuple[str, ...]) -> tuple[str, ...]:
    """What each column adds to the factor's label."""
    if coding in FIRST_INDICATED:
        return levels[FIRST_INDICATED[coding] :]
    if len(levels) > MAX_DENSE_LEVELS:
        raise FormulaError(
            f"It has {len(levels):,} levels, and the limit for {coding} contrasts is "
            f"{MAX_DENSE_LEVELS}. Write factor(x, ordered=FALSE) for treatment contrasts."
        )
    if coding == "poly":
        return (".L", ".Q", ".C", *(f"^{j}" for j in range(4, len(levels))))[: len(levels) - 1]
    return tuple(map(str, range(1, len(levels))))
