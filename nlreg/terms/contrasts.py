"""How the levels of a factor become columns (Chambers and Hastie 1992, section 2.3).

The codings are "treatment", "sum", "helmert" and "poly", as in R, and "indicators" for one column
a level.
"""

from functools import lru_cache

import numpy as np

from nlreg.errors import FormulaError
from nlreg.records import Floats

CONTRASTS = ("treatment", "sum", "helmert", "poly")
# The codings whose columns are indicators, and the first level that has a column in each.
FIRST_INDICATED = {"treatment": 1, "indicators": 0}
MAX_DENSE_LEVELS = 500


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


@lru_cache(maxsize=32)
def contrast_matrix(coding: str, levels: int) -> Floats:
    """A row for each level, for the codings that are not indicators."""
    if coding == "sum":
        return np.vstack([np.eye(levels - 1), -np.ones(levels - 1)])
    if coding == "helmert":
        return (np.diag(np.arange(levels)) - np.triu(np.ones((levels, levels)), 1))[:, 1:]
    scores = np.arange(levels) - (levels - 1) / 2
    basis = np.full((levels, levels), levels**-0.5)
    for degree in range(1, levels):
        column = scores * basis[:, degree - 1]
        for _ in range(2):  # one pass of Gram-Schmidt loses orthogonality at high degrees
            column -= basis[:, :degree] @ (column @ basis[:, :degree])
        basis[:, degree] = column / np.linalg.norm(column)
    return np.where(np.abs(basis) < 1e-15, 0, basis)[:, 1:]
