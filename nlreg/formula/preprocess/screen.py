"""Marginal screening: drop the predictors that, taken alone, show no relation to the response."""

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.data.reading import check_finite
from nlreg.errors import NlregError, check_count, check_number
from nlreg.formula.preprocess.filters import Filter, drop
from nlreg.formula.preprocess.stage import Stage
from nlreg.records import Floats, Ints
from nlreg.terms.base import check_size


def screen(stage: Stage, alpha: float = 0.05, top: int | None = None, degree: int = 3) -> Filter:
    """Keep the predictors with p below `alpha`, or else the `top` best; always at least one.

    p is that of the F test of a one-way analysis of variance for a factor, and for a number, of a
    polynomial of this `degree` in its ranks, which finds curves too and withstands outliers in x.
    For a response of several classes it is that of Pillai's trace (1955, Ann. Math. Stat. 26:117).
    """
    from scipy.special import fdtrc

    alpha = check_number("alpha of 'screen'", alpha, above=0, most=1)
    degree = check_count("degree of 'screen'", degree, most=10)
    if stage.y is None:
        raise NlregError("preprocess='screen' needs a response. Name one on the left of ~.")
    response, weights = _orthonormal_response(stage.y, stage.weights)
    names = stage.predictors()
    explained, df = np.zeros(len(names)), np.zeros(len(names))
    for position, name in enumerate(names):
        column = stage.table.columns[name]
        codes = column.codes if isinstance(column, Factor) else np.unique_inverse(column)[1]
        order = degree if stage.is_number(name) else None
        explained[position], df[position] = _explained(codes, response, weights, order)
    classes, n = response.shape[1], np.count_nonzero(weights)
    rank = np.minimum(df, classes)
    df_model, df_error = df * classes, rank * (n - df - 1 - classes + rank)
    with np.errstate(all="ignore"):
        statistic = explained / np.maximum(rank - explained, 0) * df_error / df_model
        p_values = np.nan_to_num(fdtrc(df_model, df_error, statistic), nan=1.0)
    best = np.lexsort((np.array(names), -explained.round(12), p_values.astype(np.float32)))
    if top is None:
        keep, reason = max(np.count_nonzero(p_values < alpha), 1), f"(p ≥ {alpha:g})"
    else:
        keep = check_count("top of 'screen'", top)
        reason = f"(all but the best {keep:,})"
    dropped = [names[position] for position in np.sort(best[keep:])]
    return drop(
        stage=stage,
        step="screen",
        names=dropped,
        among=len(names),
        reason=f"as unrelated to the response {reason}",
    )


def _orthonormal_response(y: Column, weights: Floats) -> tuple[Floats, Floats]:
    """Centred columns that span the response and are orthonormal under the weights."""
    if not isinstance(y, Factor):
        check_finite("The response", y)
    if isinstance(y, Factor):
        check_size(len(y), len(y.levels), "The response")
        columns = (y.codes[:, None] == np.unique(y.codes)[1:]).astype(np.float64)
    elif y.ndim == 2:  # successes and failures
        trials = np.abs(y).sum(axis=1)
        columns, weights = y[:, :1] / np.where(trials > 0, trials, 1)[:, None], weights * trials
    else:
        columns = (y[:, None] - y[0]) / (np.ptp(y) or 1)
    columns = columns - weights @ columns / (weights.sum() or 1)
    return columns @ _inverse_root(columns.T @ (weights[:, None] * columns)), weights


def _inverse_root(gram: Floats) -> Floats:
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-12 * values.max(initial=0)
    return vectors[:, kept] / np.sqrt(values[kept])


def _explained(
    codes: Ints, response: Floats, weights: Floats, degree: int | None
) -> tuple[float, int]:
    """The sum of squared canonical correlations with a predictor's columns, and their number."""
    level_weights = np.bincount(codes, weights)
    sums = np.array([np.bincount(codes, weights * y) for y in response.T]).reshape(
        -1, len(level_weights)
    )
    groups = int(np.count_nonzero(level_weights))
    if degree is None or groups <= degree + 1:
        return float(
            (sums[:, level_weights > 0] ** 2 / level_weights[level_weights > 0]).sum()
        ), groups - 1
    counts = np.bincount(codes)
    ranks = (2 * np.cumsum(counts) - counts) / len(codes) - 1
    basis = np.vander(ranks, degree + 1)
    root = _inverse_root(basis.T @ (level_weights[:, None] * basis))
    return float(((sums @ basis @ root) ** 2).sum()), root.shape[1] - 1
