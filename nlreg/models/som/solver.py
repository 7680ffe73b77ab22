"""Kohonen's (2001) batch map, and the search for each row's nearest code."""

import math
from typing import Any, NamedTuple

import numpy as np

from nlreg.models.som import kernels
from nlreg.models.som.grid import squared_distances
from nlreg.numerics.threads import blocks, map_threads
from nlreg.records import Floats, Ints

_ORDERING_PASSES, _REFINING_PASSES = 24, 200
# Refining ends when a pass lowers the quantisation error by less than this share.
_REFINING_TOLERANCE = 3e-4
# The standard deviation of the last neighbourhood, where units that touch are 1 apart.
_LAST_WIDTH = 0.4
# While refining, each code is also drawn to its ordered place, as if by this many rows there.
# Fewer lower the quantisation error further, but raise the topographic error.
_PRIOR_ROWS = 1.5
# The rows used for each unit while ordering and while refining, and the fewest used in all.
_ORDERING_ROWS, _REFINING_ROWS, _LEAST_ROWS = 30, 300, 2000
_WORK_PER_BLOCK = 2_000_000
_FAR = 1e200  # its square is infinite


def padded_codes(codes: Floats) -> Floats:
    """The codes as the kernels take them: a column each, padded with codes that no row is near."""
    padded = np.full((codes.shape[1], len(codes) + -len(codes) % kernels.UNITS_AT_ONCE), _FAR)
    padded[:, : len(codes)] = codes.T
    return padded


class Matches(NamedTuple):
    """Each row's nearest unit, its squared distance, and, if asked for, the second nearest."""

    units: Ints
    squares: Floats
    second_units: Ints


def best_matches(x: Floats, codes: Floats, *, second: bool = False) -> Matches:
    """The best-matching unit of each row. A tie goes to the first."""
    x, padded = np.ascontiguousarray(x), padded_codes(codes)
    units, squares = np.empty(len(x), np.int64), np.empty(len(x))
    second_units = np.empty(len(x) if second else 0, np.int64)

    def search(rows: slice) -> None:
        kernels.nearest(
            x[rows],
            padded,
            units=units[rows],
            squares=squares[rows],
            second_units=second_units[rows],
        )

    map_threads(search, blocks(len(x), _WORK_PER_BLOCK // (codes.size + 1) + 1))
    return Matches(units, squares, second_units)


def _totals(x: Floats, weights: Floats, units: Ints, count: int) -> tuple[Floats, Floats]:
    """For each of `count` units, the weighted sum of its rows (a column), and their weight."""
    sums, masses = np.zeros((x.shape[1], count)), np.zeros(count)
    kernels.accumulate(x, weights, units, sums=sums, masses=masses)
    return sums, masses


def _principal_plane(x: Floats, weights: Floats, centres: Floats) -> Floats:
    """Codes spread over the first two principal components, the first along the longer side."""
    mean = np.average(x, axis=0, weights=weights)
    centred = (x - mean) * np.sqrt(weights / weights.sum())[:, None]
    # Subspace iteration from fixed vectors: a start needs only a rough plane.
    axes = np.sin(np.arange(1, 2 * x.shape[1] + 1) ** 2).reshape(-1, 2)
    for _ in range(12):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    deviations = centres.std(axis=0)
    plane = (centres - centres.mean(axis=0)) / np.maximum(deviations, 1e-9)
    plane = plane[:, np.argsort(-deviations)]
    return mean + plane[:, : axes.shape[1]] @ (axes * np.linalg.norm(centred @ axes, axis=0)).T


def _order(x: Floats, weights: Floats, centres: Floats, bar: Any) -> Floats:
    """The batch algorithm, from codes on the principal plane.

    Each pass sets each code to the mean of the rows, weighted by a Gaussian of the distance on the
    grid to their best-matching units. The Gaussian narrows from pass to pass.
    """
    codes, squares = _principal_plane(x, weights, centres), squared_distances(centres)
    first_width = max(math.sqrt(squares.max()) / 4, _LAST_WIDTH)
    for width in np.geomspace(first_width, _LAST_WIDTH, _ORDERING_PASSES):
        sums, masses = _totals(x, weights, best_matches(x, codes).units, len(codes))
        # The floor keeps a unit that is far from every row from dividing zero by zero.
        neighbourhood = np.exp(np.maximum(squares * (-0.5 / width**2), -600))
        codes = neighbourhood @ sums.T / (neighbourhood @ masses)[:, None]
        bar.update()
    return codes


def _refine(x: Floats, weights: Floats, ordered: Floats, bar: Any) -> tuple[Floats, bool]:
    """Hartigan's k-means from the `ordered` codes, and whether it converged.

    It has no neighbourhood, like the last passes of Kohonen's own algorithm.
    """
    count = len(ordered)
    units, squares, _ = best_matches(x, ordered)
    tolerance = _REFINING_TOLERANCE * (weights @ squares) + 1e-12
    sums, masses = _totals(x, weights, units, count)
    prior_weight = _PRIOR_ROWS * weights.mean()
    masses += prior_weight
    codes = padded_codes(((sums + prior_weight * ordered.T) / masses).T)
    masses = np.append(masses, np.ones(codes.shape[1] - count))
    parts = blocks(len(x), 500 * _WORK_PER_BLOCK // ordered.size + 1)
    converged = False
    for _ in range(_REFINING_PASSES):
        fall = sum(
            kernels.transfer(x[part], weights[part], units[part], codes=codes, masses=masses)
            for part in parts
        )
        bar.update()
        if converged := bool(fall <= tolerance):
            break
    return codes.T[:count].copy(), converged


def train_map(
    x: Floats, weights: Floats, centres: Floats, *, seed: int, bar: Any
) -> tuple[Floats, bool]:
    """A code vector for the unit at each of the `centres`, and whether training converged."""
    ordering_rows = max(_ORDERING_ROWS * len(centres), _LEAST_ROWS)
    refining_rows = max(_REFINING_ROWS * len(centres), 10 * _LEAST_ROWS)
    rows = np.random.default_rng(seed).permutation(len(x))[:refining_rows]
    x, weights = np.ascontiguousarray(x[rows]), weights[rows]
    ordered = _order(x[:ordering_rows], weights[:ordering_rows], centres, bar)
    return _refine(x, weights, ordered, bar)
