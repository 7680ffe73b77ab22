"""Fisher's step, corrected by the curvature that the last few steps met (Nocedal 1980).

Where the family has shape parameters, or does not suit the data, the expected information is far
from the observed, and Fisher scoring alone takes many short or swinging steps.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from nlreg.records import Floats

REMEMBERED = 7


class Visit(NamedTuple):
    """The kept coefficients, and the score of the unpenalised likelihood there."""

    beta: Floats
    score: Floats


def corrected_step(
    visits: Sequence[Visit], penalty: Floats, fisher: Callable[[Floats], Floats]
) -> Floats:
    """The step from the last visit: that of limited-memory BFGS, begun at `fisher`'s step."""
    pairs = []
    for before, after in pairwise(visits):
        move = after.beta - before.beta
        fall = before.score - after.score + penalty * move
        if (curvature := move @ fall) > 0:
            pairs.append((move, fall, curvature))
    gradient, shares = visits[-1].score - penalty * visits[-1].beta, []
    for move, fall, curvature in reversed(pairs):
        shares.append(move @ gradient / curvature)
        gradient = gradient - shares[-1] * fall
    step = fisher(gradient)
    for (move, fall, curvature), share in zip(pairs, reversed(shares), strict=True):
        step = step + (share - fall @ step / curvature) * move
    return step
