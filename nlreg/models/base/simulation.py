"""Draws of a fit's coefficients, of its means, and of new responses."""

from typing import Any

import numpy as np
import pandas as pd

from nlreg.errors import NlregError, check_choice, check_count
from nlreg.models.base import distribution
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.prediction import read_rows
from nlreg.numerics.threads import blocks
from nlreg.records import Floats

_MOST_DRAWN = 10**9
_DRAWN_AT_ONCE = 2**23


def simulate(fit: Fitted, new: Any, n: int, what: str, seed: int, exclude: Any) -> pd.DataFrame:
    check_choice("what", what, ("response", "mean", "coef"))
    n, family, covariance = check_count("n", n), fit.family, fit.covariance
    random = np.random.default_rng(check_count("seed", seed, least=0))
    if covariance is None and what != "response":
        raise NlregError(
            f"{fit.name}() has no covariance from which to draw its {what}. Use what='response', "
            "or avg_predictions(bootstrap=200) for the uncertainty of a mean."
        )
    if what == "coef":
        assert covariance is not None
        if new is not None or exclude is not None:
            raise NlregError("what='coef' draws all the coefficients. Leave out new= and exclude=.")
        names, values = fit.coefficients
        _check_size(len(names), n)
        return pd.DataFrame(values[:, None] + fit.draws(n, random)[: len(names)], names, copy=False)
    if new is None and fit.sample.drawn:
        raise NlregError("The training rows are not in memory. Give new=, the rows to simulate.")
    source = fit.as_fitted(exclude) if new is None else fit.predictive(exclude)
    scope, index = read_rows(fit, source, new)
    _check_size(scope.n * family.predictors, n)
    link = source.link(scope).reshape(scope.n, 1, family.predictors)
    if covariance is None:
        link = link.repeat(n, axis=1)
    else:
        size, changes, parameters = len(covariance.root), [], []
        for some in blocks(n, _DRAWN_AT_ONCE // size + 1):  # a curve for each subject has many
            draws = fit.draws(len(range(n)[some]), random)
            changes.append(source.link_changes(scope, draws[:size]))
            parameters.append(draws[size:].copy())
        link, own = link + np.concatenate(changes, axis=1), np.hstack(parameters)
        if what == "mean" and len(own):
            means = np.stack(list(map(family.expected_after, own.T, link.swapaxes(0, 1))), axis=1)
            return _frame(means.reshape(scope.n * n, -1), index, n, family.classes)
    flat = link.reshape(-1, family.predictors)
    mean = family.mean(flat if family.is_multivariate else flat[:, 0])
    if what == "mean":
        return _frame(family.expected(mean), index, n, family.columns("response"))
    weights = distribution.row_weights(fit, new, scope.n).repeat(n)
    chances = fit.correlated_chances(new, n, random)
    drawn = _responses(fit, mean, weights, random, chances).reshape(scope.n, n)
    if family.classes:
        labels = np.array([*family.classes, None], object)
        return pd.DataFrame(labels[np.nan_to_num(drawn, nan=-1).astype(int)], index, dtype=object)
    return pd.DataFrame(drawn, index, copy=False)


def _check_size(rows: int, n: int) -> None:
    if rows * n > _MOST_DRAWN:
        raise NlregError(
            f"{n:,} draws of {rows:,} values are more than the limit of {_MOST_DRAWN:,}. Lower n."
        )


def _frame(mean: Floats, index: pd.Index, n: int, classes: tuple[str, ...]) -> pd.DataFrame:
    """Rows × draws. Where the mean has a column for each class, the rows are repeated for each."""
    if mean.ndim == 1 or mean.shape[1] == 1:
        return pd.DataFrame(mean.reshape(len(index), n), index, copy=False)
    pairs = zip(classes, mean.T, strict=True)
    return pd.concat({name: _frame(column, index, n, ()) for name, column in pairs})


def _responses(
    fit: Fitted,
    mean: Floats,
    weights: Floats,
    random: np.random.Generator,
    correlated: Floats | None,
) -> Floats:
    """NaN where the mean is missing, or is one that the family cannot have.

    Responses that are not independent are the quantiles at the `correlated` probabilities.
    """
    family, drawn = fit.family, np.full(len(mean), np.nan)
    if family.has_class_columns:
        chances = family.expected(mean)
        known = ~np.isnan(chances[:, 0])
        below = chances[known].cumsum(axis=1)[:, :-1] < random.random((np.count_nonzero(known), 1))
        drawn[known] = below.sum(axis=1)
        return drawn
    known = family.possible(mean) & (weights > 0)
    of_response = distribution.of_response(fit, mean[known], weights[known])
    if correlated is None:
        outcomes = of_response.rvs(size=(np.count_nonzero(known),), random_state=random)
    else:
        outcomes = of_response.ppf(correlated.ravel()[known])
    drawn[known] = family.from_outcome(outcomes, weights[known])
    return drawn
