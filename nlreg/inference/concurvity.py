"""Concurvity (Buja, Hastie and Tibshirani 1989): collinearity, for curves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nlreg.numerics.penalised import CrossProducts, Factorisation
from nlreg.records import Bools, Floats, Ints

_POWER_STEPS = 30


def _whitening(gram: Floats, squares: Floats) -> Floats:
    """Combinations of the columns that are orthonormal and span all but rounding in `squares`."""
    scale = np.sqrt(np.maximum(squares, 1e-300))
    values, vectors = np.linalg.eigh(gram / scale / scale[:, None])
    kept = values > 1e-11
    return vectors[:, kept] / np.sqrt(values[kept]) / scale[:, None]


def concurvity(products: CrossProducts, at: Ints, beta: Floats, size: int) -> tuple[float, float]:
    """The share of a function of the columns `at` that the others of the first `size` explain:
    at worst, and for the coefficients `beta`."""
    if not len(at):
        return 1.0, 1.0
    is_one_of_several = at[0] >= products.dense and len(at) < len(products.diagonal)
    if products.coupling is not None or is_one_of_several:
        return _beside_coupled_levels(products, at, beta)
    p = min(products.dense, size)
    gram, border = products.plain_gram[:p, :p], products.gram[products.dense :]
    squares = np.diag(gram)
    levels = border / np.sqrt(np.maximum(products.diagonal, 1e-300))[:, None]
    if at[0] >= p:  # a large random effect, whose own columns are orthogonal
        overlap, coordinates = levels @ _whitening(gram, squares), beta * np.sqrt(products.diagonal)
    else:
        others, own = np.delete(np.arange(p), at), _whitening(gram[np.ix_(at, at)], squares[at])
        rest = gram - levels.T @ levels if len(levels) else gram
        explained = rest[np.ix_(at, others)] @ _whitening(
            rest[np.ix_(others, others)], squares[others]
        )
        overlap = own.T @ (np.hstack([explained, levels[:, at].T]) if len(levels) else explained)
        coordinates = beta @ gram[np.ix_(at, at)] @ own
    worst = np.linalg.svd(overlap, compute_uv=False).max(initial=0) ** 2
    observed = np.square(coordinates @ overlap).sum() / max(coordinates @ coordinates, 1e-300)
    return min(worst, 1.0), min(observed, 1.0)


def _beside_coupled_levels(products: CrossProducts, at: Ints, beta: Floats) -> tuple[float, float]:
    """The same, by regressions that keep the levels sparse. The worst function is found by
    alternating projections, from the fitted one and from the model's first column."""
    products = replace(products, gram=products.plain_gram, constraints=None)
    squares = products.column_squares() + 1e-12 * products.column_squares().max()
    is_own, (fitted, first) = np.zeros(len(squares), bool), np.zeros((2, len(squares)))
    is_own[at], fitted[at], first[0] = True, beta, 1

    def regression_on(columns: Bools) -> Factorisation:
        return Factorisation(products, squares * np.where(columns, 1e-8, 1e12))

    on_own, on_others = regression_on(is_own), regression_on(~is_own)

    def shares(function: Floats) -> list[float]:
        found = []
        for _ in range(_POWER_STEPS):
            sums = products.times(function)
            size, reproduced = max(float(function @ sums), 1e-300), on_others.times(sums)
            found.append(min(float(reproduced @ sums / size), 1.0))
            function = on_own.times(products.times(reproduced)) * is_own / np.sqrt(size)
        return found

    observed = shares(fitted)
    return max(observed + shares(on_own.times(products.times(first)) * is_own)), observed[0]


def observed_shares(gram: Floats, beta: Floats, groups: Sequence[Ints]) -> list[float]:
    """That second share for each group of columns, from one inverse of their cross-products."""
    scale = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    gram, beta = gram / scale / scale[:, None], beta * scale
    inverse, shares = np.linalg.inv(gram + 1e-9 * np.eye(len(gram))), []
    for at in groups:
        own, block = beta[at], np.ix_(at, at)
        left = own @ np.linalg.solve(inverse[block], own)
        shares.append(float(np.clip(1 - left / max(own @ gram[block] @ own, 1e-300), 0, 1)))
    return shares
