"""Carry a search beyond its grid, while the best candidate is at an edge."""

import math
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np

from nlreg.errors import NlregError
from nlreg.models.base.call import Call
from nlreg.models.base.scoring.metrics import sign
from nlreg.selection.grid import Grid, read_grid
from nlreg.selection.scores import Scores
from nlreg.selection.search import Search
from nlreg.selection.validation import Validation

# A step beyond the edge multiplies or divides by at least this.
_LEAST_RATIO = 1.5
# A step that lowers the error by less than this share of it has reached a plateau.
_LEAST_GAIN = 0.002
_MOST_STEPS = 12


def widen(
    search: Search, validation: Validation, *, metric: str, n_jobs: int | None, closed: set[str]
) -> Iterator[tuple[Search, Validation]]:
    """Searches of ever wider grids, each with one more value, beyond an edge that the best is at.

    The grid must hold every combination of its values. A name is added to `closed`, and goes no
    further, once a step along it gains next to nothing, cannot be fitted, or would give more
    neighbours, terms or units than a fold has rows.
    """
    rows = min(len(training) for training, _ in validation.folds.split())
    for _ in range(_MOST_STEPS):
        scores = validation.scores()
        further = beyond_edges(search, scores, metric)
        closed.update(name for name, value in further.items() if _count(value) > rows)
        name = next((name for name in further if name not in closed), None)
        if name is None:
            return
        candidates = search.grid.candidates
        axes = {key: list(dict.fromkeys(each[key] for each in candidates)) for key in candidates[0]}
        axes[name] = sorted([*axes[name], further[name]])
        wider = Search(search.kind, search.call, read_grid(axes, search.call, set()), metric)
        extended = wider.continuing(search, validation)
        wider.run(extended, n_jobs)
        if len(extended.errors) > len(validation.errors):
            closed.add(name)
            continue
        before, after = _least_error(scores, metric), _least_error(extended.scores(), metric)
        search, validation = wider, extended
        still_at_edge = name in beyond_edges(search, validation.scores(), metric)
        if still_at_edge and before - after <= _LEAST_GAIN * abs(before):
            closed.add(name)
        yield search, validation


def _count(value: Any) -> int:
    """How many things a value counts: a map's grid counts its units, and a float counts none."""
    if isinstance(value, tuple):
        return math.prod(value)
    return value if isinstance(value, int) else 0


def _least_error(scores: Scores, metric: str) -> float:
    """How far the best candidate is from a perfect score."""
    means = scores.mean(metric)
    return float(np.nanmin(means if sign(metric) > 0 else 1 - means))


def beyond_edges(search: Search, scores: Scores, metric: str) -> dict[str, Any]:
    """For each name whose least or greatest value is the best, a legal value further out."""
    grid, call, best = search.grid, search.call, search.choose(scores, metric, "best")
    found = {}
    for name, value in grid.candidates[best].items():
        further = _further(value, [candidate[name] for candidate in grid.candidates])
        if name != "seed" and further is not None and _is_legal(grid, call, best, {name: further}):
            found[name] = further
    return found


def _further(value: Any, tried: list[Any]) -> Any:
    """The next value in geometric progression, or None. A map's grid moves both of its sides."""
    if isinstance(value, tuple):
        alike = [each for each in tried if isinstance(each, tuple) and len(each) == len(value)]
        sides = [_further(side, [each[at] for each in alike]) for at, side in enumerate(value)]
        return tuple(sides) if sides and None not in sides else None
    others = [each for each in tried if _is_positive(each) and each != value]
    if not _is_positive(value) or not others:
        return None
    if value > max(others):
        ratio = max(value / max(others), _LEAST_RATIO)
    elif value < min(others) and not any(each == 0 for each in tried):
        ratio = min(value / min(others), 1 / _LEAST_RATIO)
    else:
        return None
    if isinstance(value, float):
        return float(f"{value * ratio:.6g}")
    # Counts such as 1, 2 have no meaningful ratio, so they move by the least one.
    count = round(value * _LEAST_RATIO if ratio > 1 else value / _LEAST_RATIO)
    return None if count == value else count


def _is_positive(value: Any) -> bool:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return is_number and 0 < value < math.inf


def _is_legal(grid: Grid, call: Call, best: int, change: dict[str, Any]) -> bool:
    """Each model's options know their own range, and refuse a value outside it."""
    try:
        Grid((grid.candidates[best] | change,), grid.in_formula).call(call, 0)
    except NlregError:
        return False
    return True
