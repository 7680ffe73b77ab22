"""Kohonen's (2001) batch map on a hexagonal grid, and values for its units."""

import math
from typing import Any

import numpy as np
from scipy.linalg import eigh

from nlreg.models.som import kernels as kernels
from nlreg.numerics.threads import blocks, map_threads
from nlreg.records import Bools, Floats, Ints

_ORDERING_PASSES, _REFINING_PASSES, _REFINING_TOLERANCE = 24, 200, 3e-4
_LAST_WIDTH = 0.4
# While refining, each code is also drawn to its ordered place, as if by this many rows there.
# Fewer lower the quantisation error further, but tear the map.
_ANCHOR = 1.5
# Rows for each unit beyond which more add nothing: while ordering, and while refining.
_ORDERING_ROWS, _REFINING_ROWS, _LEAST_ROWS = 30, 300, 2000
# GCV counts each df this many times (Kim and Gu 2004), as the response also shaped the map.
_DF_COST = 1.4
_WORK_PER_BLOCK = 2_000_000
_FAR = 1e200  # its square is infinite


def positions(rows: int, columns: int) -> Floats:
    """The centres of the units, row by row from the bottom left; neighbours are 1 apart."""
    row, column = np.divmod(np.arange(rows * columns), columns)
    return np.column_stack([column + row % 2 / 2, row * math.sqrt(3) / 2])


def _squared_gaps(places: Floats) -> Floats:
    across, up = places.T
    return (across[:, None] - across) ** 2 + (up[:, None] - up) ** 2


def adjacency(places: Floats) -> Bools:
    """Which pairs of units touch."""
    return np.abs(_squared_gaps(places) - 1) < 0.01


def _by_variable(codes: Floats) -> Floats:
    """The codes as the kernels take them."""
    padded = np.full((codes.shape[1], len(codes) + -len(codes) % kernels.UNITS_AT_ONCE), _FAR)
    padded[:, : len(codes)] = codes.T
    return padded


def winners(x: Floats, codes: Floats, runners_up: bool = False) -> tuple[Ints, Floats, Ints]:
    """Each row's nearest unit (the first if tied), its squared distance, and the next nearest."""
    x, by_variable = np.ascontiguousarray(x), _by_variable(codes)
    units, squares = np.empty(len(x), np.int64), np.empty(len(x))
    second = np.empty(len(x) * runners_up, np.int64)

    def search(rows: slice) -> None:
        kernels.nearest(x[rows], by_variable, units[rows], squares[rows], second[rows])

    map_threads(search, blocks(len(x), _WORK_PER_BLOCK // (codes.size + 1) + 1))
    return units, squares, second


def _totals(x: Floats, weights: Floats, units: Ints, count: int) -> tuple[Floats, Floats]:
    sums, masses = np.zeros((x.shape[1], count)), np.zeros(count)
    kernels.accumulate(x, weights, units, sums, masses)
    return sums, masses


def _principal_plane(x: Floats, weights: Floats, places: Floats) -> Floats:
    """Codes spread over the first two principal components, the first along the longer side."""
    mean = np.average(x, axis=0, weights=weights)
    centred = (x - mean) * np.sqrt(weights / weights.sum())[:, None]
    # Subspace iteration from fixed vectors: a start needs only a rough plane.
    axes = np.sin(np.arange(1, 2 * x.shape[1] + 1) ** 2).reshape(-1, 2)
    for _ in range(12):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    spreads = places.std(axis=0)
    plane = ((places - places.mean(axis=0)) / np.maximum(spreads, 1e-9))[:, np.argsort(-spreads)]
    return mean + plane[:, : axes.shape[1]] @ (axes * np.linalg.norm(centred @ axes, axis=0)).T


def train_map(
    x: Floats, weights: Floats, places: Floats, seed: int, bar: Any
) -> tuple[Floats, bool]:
    """A code vector for each unit, and whether refining them converged.

    Ordering sets each code to the mean of the rows, weighted by a Gaussian of the distance on the
    grid to their winners, which narrows pass by pass. Refining then lowers the quantisation error
    with no neighbourhood, as the last passes of Kohonen's own algorithm do.
    """
    count = len(places)
    rows = np.random.default_rng(seed).permutation(len(x))[
        : max(_REFINING_ROWS * count, 10 * _LEAST_ROWS)
    ]
    x, weights = np.ascontiguousarray(x[rows]), weights[rows]
    few = slice(max(_ORDERING_ROWS * count, _LEAST_ROWS))
    codes, gaps = _principal_plane(x[few], weights[few], places), _squared_gaps(places)
    first_width = max(math.sqrt(gaps.max()) / 4, _LAST_WIDTH)
    for width in np.geomspace(first_width, _LAST_WIDTH, _ORDERING_PASSES):
        sums, masses = _totals(x[few], weights[few], winners(x[few], codes)[0], count)
        # The floor keeps a unit that is far from every row from dividing zero by zero.
        closeness = np.exp(np.maximum(gaps * (-0.5 / width**2), -600))
        codes = closeness @ sums.T / (closeness @ masses)[:, None]
        bar.update()

    units, squares, _ = winners(x, codes)
    sums, masses = _totals(x, weights, units, count)
    anchor = _ANCHOR * weights.mean()
    masses += anchor
    moving, error = _by_variable(((sums + anchor * codes.T) / masses).T), weights @ squares
    masses = np.append(masses, np.ones(moving.shape[1] - count))
    parts, converged = blocks(len(x), 500 * _WORK_PER_BLOCK // codes.size + 1), False
    for _ in range(_REFINING_PASSES):
        fall = sum(
            kernels.transfer(x[part], weights[part], units[part], moving, masses) for part in parts
        )
        bar.update()
        if converged := bool(fall <= _REFINING_TOLERANCE * error + 1e-12):
            break
    return moving.T[:count].copy(), converged


def smooth_values(units: Ints, y: Floats, weights: Floats, touching: Bools) -> tuple[Floats, float]:
    """A value for each unit, and their effective df.

    They minimise Σ weight (y − its unit's value)² + λ Σ (difference of touching units)², with λ
    chosen by GCV, so a unit with few rows or none takes after its neighbours.
    """
    n, weights, mean = len(y), weights / weights.mean(), np.average(y, weights=weights)
    masses, sums = (np.bincount(units, w, len(touching)) for w in (weights, weights * (y - mean)))
    laplacian = np.diag(touching.sum(axis=1)) - touching
    # On these vectors the masses are diag(shares), and the penalty diag(1 - shares).
    shares, vectors = eigh(np.diag(masses), np.diag(masses) + laplacian, driver="gvd")
    shares, scores = shares.clip(0, 1), sums @ vectors
    divisors = shares + np.geomspace(1e-3, 1e5, 65)[:, None] * (1 - shares)
    edf = np.sum(shares / divisors, axis=1)
    total = weights @ (y - mean) ** 2
    squares = total - np.sum(scores**2 * (2 - shares / divisors) / divisors, axis=1)
    best = np.argmin(np.maximum(squares, 1e-9 * total) / np.maximum(n - _DF_COST * edf, 1e-9) ** 2)
    return mean + vectors @ (scores / divisors[best]), float(edf[best])
