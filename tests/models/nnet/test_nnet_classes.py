"""nnet() with classes and counts, against R's nnet and finite differences of a plain definition."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax, xlogy

import nlreg as nl
from nlreg.models.nnet import curvature
from tests.models.classes import DATA, R, X

_RNG = np.random.default_rng(0)
COUNTS = X.assign(years=_RNG.uniform(100, 5000, 392), trials=_RNG.integers(0, 9, 392))
RATE = 0.002 * np.exp(np.sin(2 * X.mpg))
COUNTS["y"] = _RNG.poisson(RATE * COUNTS.years)
COUNTS["hit"] = _RNG.binomial(COUNTS.trials, expit(2 * X.year))
PLAIN = "mpg + weight + year + acceleration"


def outputs(weights, size, count):
    """Those of a network with skip connections, from its weights in R's order."""
    x = np.column_stack([np.ones(392), X])
    hidden = expit(x @ weights[: 5 * size].reshape(size, 5).T)
    return np.column_stack([x[:, 0], hidden, X]) @ weights[5 * size :].reshape(count, -1).T


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("count", DATA)
def test_it_reaches_rs_penalised_loss(count, skip):
    fit = nl.nnet("y ~ .", DATA[count], size=3, decay=0.1, skip=skip, standardize=False)
    expected = R[count]["skip" if skip else "nnet"]
    assert len(fit.coef) == 5 * expected["weights"]
    # R's is the best of twenty starts. Two of our four minima are its own, and two are lower.
    assert 0.99 < fit.objectives.min() / expected["value"] < 1.0001


CASES = {
    "logistic": (f"y ~ {PLAIN}", DATA["two"], None),
    "softmax": (f"y ~ {PLAIN} + offset(year)", DATA["three"], None),
    "trials": (f"cbind(hit, trials - hit) ~ {PLAIN}", COUNTS, None),
    "counts": (f"y ~ {PLAIN} + offset(log(years))", COUNTS, "poisson"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_fit_is_a_minimum_with_the_edf_of_its_information(case):
    formula, data, family = CASES[case]
    fit = nl.nnet(
        formula, data, family=family, size=2, decay=0.3, repeats=1, skip=True, standardize=False
    )
    weights, count = fit.coef.to_numpy(), 3 if case == "softmax" else 1

    def means(weights):
        """The expected count of each outcome."""
        sums = outputs(weights, 2, count)
        if case == "counts":
            return np.exp(sums) * data[["years"]].to_numpy()
        if case == "softmax":
            return softmax(sums + np.outer(X.year, [0, 1, 1]), axis=1)
        trials = data[["trials"]].to_numpy() if case == "trials" else 1
        return trials * expit(np.hstack([-sums, sums]))

    observed = pd.get_dummies(data.y, dtype=float).to_numpy()
    if case in ("counts", "trials"):
        observed = np.transpose(
            [data.y] if case == "counts" else [data.trials - data.hit, data.hit]
        )
    fitted = means(weights)
    half_deviance = np.sum(xlogy(observed, observed) - xlogy(observed, fitted) + fitted - observed)
    assert fit.deviance == pytest.approx(2 * half_deviance)
    assert fit.objective == pytest.approx(half_deviance + 0.3 * weights @ weights)

    moves = 1e-6 * np.eye(len(weights))
    jacobian = np.array([(means(weights + m) - means(weights - m)).ravel() / 2e-6 for m in moves])
    scaled = jacobian / np.maximum(fitted.ravel(), 1e-300)
    information, penalty = scaled @ jacobian.T, 0.6 * np.eye(len(weights))
    gradient = scaled @ (fitted - observed).ravel() + penalty @ weights
    # What a Newton step would gain. The solver stops at a millionth of the loss in ten steps.
    assert gradient @ np.linalg.solve(information + penalty, gradient) < 1e-4 * fit.objective
    assert fit.edf == pytest.approx(np.trace(np.linalg.solve(information + penalty, information)))


def test_rates_are_found_whatever_the_units_of_the_exposure():
    formula = "y ~ mpg + offset(log(years))"
    fit = nl.nnet(formula, COUNTS, family="poisson", repeats=2)
    assert np.abs(np.log(fit.predict(COUNTS.assign(years=1)) / RATE)).mean() < 0.06
    days = COUNTS.assign(years=365 * COUNTS.years)[::-1]
    assert_allclose(fit.update(data=days).fitted[::-1], fit.fitted, rtol=1e-3)
    assert fit.null_deviance == pytest.approx(
        nl.glm(formula, COUNTS, family="poisson").null_deviance
    )


def test_overdispersion_is_no_evidence_for_a_rough_fit():
    data = X.assign(y=np.random.default_rng(0).negative_binomial(2, 0.01, 392))
    fit = nl.nnet("y ~ .", data, family="poisson", repeats=2)
    assert fit.r_squared < 0.03 and "Overdispersion" in str(fit.summary())


@pytest.mark.parametrize(
    "options", [{"bag": True}, {"early_stopping": True}, {"ard": True}, {"size": (3, 3)}]
)
def test_the_options_of_regression_serve_classes(options):
    fit = nl.nnet("y ~ .", DATA["three"], repeats=1, **options)
    assert 0.2 < fit.r_squared < 0.6


def test_the_edf_of_many_classes_is_the_same_by_every_route(monkeypatch):
    data = X.assign(y=pd.qcut(X.weight, 6).astype(str))[::8]
    fit = nl.nnet("y ~ .", data, size=(3, 2), repeats=1, decay=0.1, skip=True)
    by_products = fit.edf
    monkeypatch.setattr(curvature, "_MANY_OUTPUTS", 7)
    assert fit.update().edf == pytest.approx(by_products)
    monkeypatch.setattr(curvature, "EXACT_LIMIT", 10)
    assert fit.update().edf == pytest.approx(by_products, rel=0.15)  # from eight random probes


def test_many_classes_get_a_unit_each_and_other_families_are_refused():
    data = X.assign(y=pd.qcut(X.weight, 7).astype(str))
    assert "1-7-7" in str(nl.nnet("y ~ weight", data, repeats=1, decay=0.1).summary())
    with pytest.raises(nl.NlregError, match="not the gamma family"):
        nl.nnet("y ~ weight", data, family="Gamma")
