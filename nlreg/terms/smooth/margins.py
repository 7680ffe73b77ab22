"""The basis of one variable, from the arguments k= and knots= of s(), te() or ti()."""

import math
from typing import Any

import numpy as np

from nlreg.numerics.ties import distinct_values
from nlreg.records import Floats
from nlreg.terms.smooth.registry import BASIS_TYPES, BasisType, Margin
from nlreg.terms.smooth.space import MAX_FUNCTIONS, Request


def unless_default(value: Any) -> Any:
    """None for NA and -1, which are how mgcv asks for an argument's default."""
    return None if isinstance(value, float) and (math.isnan(value) or value == -1) else value


def build_margin(
    request: Request,
    kind: BasisType,
    *,
    name: str,
    distinct: Floats,
    k: Any,
    default_k: int,
    knots: Any = None,
) -> Margin:
    """The basis `kind` for the variable `name`. `knots` are all its knots, or a cycle's ends."""
    if knots is not None:
        knots = _checked_knots(request, kind, knots)
        if not _are_ends_of_cycle(kind, knots):
            if k not in (None, len(knots)):
                request.fail(f"there are {len(knots)} knots, so k must be {len(knots)}. Drop k=.")
            return kind.margin_on_knots(knots)
        distinct = _within_cycle(distinct, knots)
    if len(distinct) < kind.least_distinct:
        request.fail(
            f"{name} has {len(distinct)} distinct values, and bs={kind.name!r} needs "
            f"{kind.least_distinct}. Drop bs=."
        )
    size = request.size(
        k, default=max(default_k, kind.least_k), least=kind.least_k, distinct=len(distinct), of=name
    )
    return kind.margin(distinct, size)


def _checked_knots(request: Request, kind: BasisType, given: Any) -> Floats:
    knots = np.atleast_1d(given)
    if not kind.takes_knots or knots.dtype.kind not in "fi":
        takers = [f'bs="{name}"' for name, each in sorted(BASIS_TYPES.items()) if each.takes_knots]
        request.fail(f"knots are numbers, and go with {' or '.join(takers)}.")
    knots = knots.astype(float)
    enough = _are_ends_of_cycle(kind, knots) or kind.least_k <= len(knots) <= MAX_FUNCTIONS
    if not (enough and np.isfinite(knots).all() and (np.diff(knots) > 0).all()):
        request.fail(
            f"knots must be {kind.least_k} or more increasing numbers, or a cycle's two ends."
        )
    return knots


def _are_ends_of_cycle(kind: BasisType, knots: Floats) -> bool:
    return kind.has_cyclic_knots and len(knots) == 2


def _within_cycle(values: Floats, ends: Floats) -> Floats:
    """The distinct values once they are wrapped into the cycle, with its two ends."""
    low, high = ends
    distinct = distinct_values(np.append(low + (values - low) % (high - low), ends))
    distinct[[0, -1]] = ends
    return distinct
