"""The degrees of freedom that GCV charges for a knot, unless the user chooses them."""

import math

import numpy as np

# Rows for each predictor: the penalty is raised in full below FEW_ROWS, and is earth's above
# ENOUGH_ROWS.
FEW_ROWS, ENOUGH_ROWS = 5, 10


def earth_penalty(degree: int) -> float:
    """Friedman's (1991) charge, which is earth's default."""
    return 2.0 if degree == 1 else 3.0


def search_width(hinged: int, linear: int) -> float:
    """The number of predictors, if a column without knots counts as a third of one.

    A line spends one degree of freedom, and a pair of hinges with its knot about three.
    """
    return max(hinged + linear / 3, 1.0)


def default_penalty(n: int, p: float, degree: int) -> float:
    """earth's penalty, with 2 log p in place of its 2 where there are few rows for p predictors.

    The best of p useless predictors removes about 2 log p times the variance of the noise (Foster
    and George 1994), so a fixed charge keeps many of them.
    """
    rise = max(2 * math.log(p) - 2, 0.0)
    return earth_penalty(degree) + float(np.interp(n / p, [FEW_ROWS, ENOUGH_ROWS], [rise, 0.0]))
