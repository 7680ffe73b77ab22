"""mars() where the search is wide for its rows: the penalty, and the limits on terms."""

import numpy as np
import pandas as pd
import pytest

import nlreg as nl


def wide(n, seed, p=57):
    """Related, long-tailed predictors, of which three matter. The noise has deviation 1."""
    rng = np.random.default_rng(seed)
    x = rng.standard_t(3, (n, p)) + rng.normal(size=(n, 1))
    d = pd.DataFrame(x).add_prefix("x")
    return d.assign(y=d.x0 + d.x1 - d.x2 + rng.normal(size=n))


def product(n=300):
    rng = np.random.default_rng(0)
    d = pd.DataFrame({"x": rng.random(n), "z": rng.random(n), "on": np.arange(n) % 2})
    return d.assign(y=5 * d.x * d.z + rng.normal(0, 0.1, n))


def test_many_useless_predictors_are_not_fitted():
    new, errors = wide(2000, 99), []
    for seed in range(8):
        fit = nl.mars("y ~ .", wide(130, seed))
        assert len(fit.coef) <= 8  # twice the true number
        errors.append(np.sqrt(np.mean((new.y - fit.predict(new)) ** 2)))
    # Least squares on the true three would give 1.02, and on all 57 it would give 1.35.
    assert np.median(errors) < 1.2


@pytest.mark.parametrize(
    ("n", "penalty"), [(60, 2 * np.log(20)), (150, 1 + np.log(20)), (200, 2), (400, 2)]
)
def test_the_penalty_falls_to_earths_between_five_and_ten_rows_a_predictor(n, penalty):
    fit = nl.mars("y ~ .", wide(n, 0, p=20))
    terms = len(fit.coef)
    assert fit.edf == pytest.approx(terms + penalty * (terms - 1) / 2)
    assert fit.gcv == pytest.approx(fit.pruning.gcv.min())
    assert ("penalty was raised" in " ".join(str(fit.summary()).split())) == (penalty > 2)
    given = fit.update(penalty=2)
    assert given.edf == 2 * len(given.coef) - 1


def test_with_few_rows_a_wild_new_value_has_a_bounded_effect():
    d = wide(130, 0).assign(x0=lambda d: d.x0 + 50)
    fit = nl.mars("y ~ .", d, linpreds=True)
    low, high = d.x0.min(), d.x0.max()
    x0 = np.array([-1e6, low - (high - low), low, high + (high - low), 1e6])
    new = d.iloc[[0] * 5].assign(x0=x0)
    held = np.clip(x0, low - 2 * (high - low), high + 2 * (high - low))
    for model, values in ((fit, held), (fit.update(limit_terms=False), x0)):
        change = model.predict(new).to_numpy() - model.predict(new).iloc[2]
        np.testing.assert_allclose(change, fit.coef["x0"] * (values - low), atol=1e-8)  # rounding


def test_a_product_stops_growing_and_a_trend_within_a_group_does_not():
    d = product()
    fit = nl.mars("y ~ x + z", d, degree=2, linpreds=True)
    (term,) = fit.limits.term
    values = (d.x - d.x.min()) * (d.z - d.z.min())
    assert fit.limits.upper.item() == pytest.approx(3 * values.max())
    main = fit.coef.drop(["(Intercept)", term]).sum()
    far, farther = fit.predict({"x": [10, 20], "z": [10, 20]})
    assert farther - far == pytest.approx(10 * main)
    assert nl.mars("I(y + 9 * x * on) ~ x + on", d, degree=2).limits.empty


@pytest.mark.parametrize("data", [True, False])
def test_the_penalty_and_the_limits_are_saved(tmp_path, data):
    fit, new = nl.mars("y ~ .", wide(130, 0)), 100 * wide(20, 1)
    fit.save(tmp_path / "fit.nlreg", data=data)
    loaded = nl.load(tmp_path / "fit.nlreg")
    assert loaded.edf == fit.edf
    assert loaded.limits.equals(fit.limits)
    assert loaded.predict(new).equals(fit.predict(new))


@pytest.mark.parametrize("scale", [1e-3, 1e6])
@pytest.mark.parametrize("formula", ["y ~ x + z", "round(exp(y / 2)) ~ x + z"])
def test_the_scale_of_the_weights_changes_nothing(scale, formula):
    d, weights = product(), np.resize([1.0, 3.0, 2.0], 300)
    family = "gaussian" if formula.startswith("y") else "poisson"
    fit, again = (nl.mars(formula, d, weights=w, family=family) for w in (weights, scale * weights))
    np.testing.assert_allclose(again.fitted, fit.fitted, atol=1e-6)  # the GLM's convergence


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("y ~ x", {"linpreds": True, "minspan": 5}, "minspan places knots"),
        ("y ~ x", {"linpreds": True, "endspan": 5}, "endspan places knots"),
        ("y ~ x + offset(z)", {"linpreds": "z"}, "not a predictor"),
    ],
)
def test_an_argument_without_effect_is_refused(formula, arguments, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.mars(formula, product(), **arguments)


@pytest.mark.parametrize("formula", ["y ~ x - 1", "y ~ 0 + ."])
def test_removing_the_intercept_warns_as_in_earth(formula):
    with pytest.warns(nl.NlregWarning, match="always has an intercept"):
        nl.mars(formula, product())


def test_limits_never_move_a_prediction_away_from_the_mean():
    d, new = wide(130, 0), 30 * wide(500, 1)
    fit = nl.mars("y ~ .", d)
    held, free = (each.predict(new) - d.y.mean() for each in (fit, fit.update(limit_terms=False)))
    assert (held.abs() <= free.abs() + 1e-9).all()  # rounding
    assert (held.abs() < free.abs() / 2).any()
