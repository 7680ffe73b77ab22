"""knn() with classes, against caret's knn3 and a brute-force definition."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import nlreg as nl
from tests.models.classes import DATA, NEW, R, X


def shares(data, queries, k, smoothing, weights, leave_out=False):
    """Each class's share of the k nearest rows and of `smoothing` more like the whole sample."""
    observed, distances = pd.get_dummies(data.y, dtype=float).to_numpy(), cdist(queries, X)
    if leave_out:
        np.fill_diagonal(distances, np.inf)
    near = weights * (distances**2 <= 1.0001 * np.sort(distances)[:, [k - 1]] ** 2)
    smoother = near + smoothing * weights / weights.sum()
    smoother /= smoother.sum(axis=1, keepdims=True)
    return smoother @ observed, smoother


def as_columns(chances):
    return np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances


@pytest.mark.parametrize("count", DATA)
def test_without_smoothing_it_equals_knn3(count):
    fit = nl.knn("y ~ .", DATA[count], k=7, smoothing=0)
    assert_allclose(as_columns(fit.predict(NEW)), R[count]["knn"], atol=1e-9)  # R's ten digits
    smoothed = fit.update(smoothing=None).predict(NEW, type="class")
    votes = np.sort(R[count]["knn"])
    decided = votes[:, -1] > votes[:, -2]
    assert smoothed[decided].equals(fit.predict(NEW, type="class")[decided])


@pytest.mark.parametrize("count", DATA)
def test_smoothing_edf_and_the_choice_of_k_follow_their_definitions(count):
    data, weights = DATA[count], np.random.default_rng(0).uniform(0.2, 2, 392)
    fit = nl.knn("y ~ .", data, weights=5 * weights, smoothing=2, standardize=False)
    weights /= weights.mean()
    assert_allclose(as_columns(fit.predict(NEW)), shares(data, NEW, fit.k, 2, weights)[0])
    expected, smoother = shares(data, X, fit.k, 2, weights)
    assert_allclose(as_columns(fit.fitted), expected)
    assert fit.edf == pytest.approx(np.trace(smoother))
    own, path = pd.get_dummies(data.y).to_numpy(), fit.path.set_index("k")["log_loss"]
    for k in (1, 5, 40):
        losses = -np.log(shares(data, X, k, 2, weights, leave_out=True)[0][own])
        assert path[k] == pytest.approx(np.average(losses, weights=weights))
    assert fit.k == path.idxmin()


def test_trials_count_as_neighbours():
    data = {"x": [1, 2, 3, 9], "hit": [1, 6, 0, 5], "miss": [3, 0, 2, 3]}
    fit = nl.knn("cbind(hit, miss) ~ x", data, k=2)
    assert fit.predict({"x": [1.4]}).item() == pytest.approx((7 + 12 / 20) / (10 + 1))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ mpg", {"statistic": "median"}, "no median"),
        ("y ~ mpg + offset(year)", {}, "no offset"),
        ("mpg ~ year", {"smoothing": 1}, "smoothing is for"),
        ("y ~ mpg", {"smoothing": -1}, "smoothing"),
        ("mpg ~ year", {"family": "poisson"}, "not the Poisson family"),
        ("y ~ mpg", {"family": "binomial(link=probit)"}, "probit"),
    ],
)
def test_arguments_that_do_not_suit_the_response_are_refused(formula, options, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.knn(formula, DATA["two"], **options)
