"""Effects of additive models, against the mean of `predict` over the rows with a variable set."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl

# The same sums in another order differ only by rounding.
ROUNDING = 1e-9


def simulated(n, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(0, 3, n), rng.normal(size=n)
    g, h = rng.choice(list("abc"), n), rng.choice(list("pq"), n, p=[0.6, 0.4])
    eta = np.sin(2 * x) * (1 + (g == "b")) + x * (h == "q") + z * x / 3 - 1
    exposure = rng.lognormal(0, 1, n)
    return pd.DataFrame({"x": x, "z": z, "g": g, "h": h, "exposure": exposure}).assign(
        y=eta + rng.normal(0, 0.5, n),
        amount=rng.gamma(5, 1 / (5 + x + (g == "a"))),
        count=rng.poisson(exposure * np.exp(eta / 2)),
        won=eta + rng.logistic(size=n) > 0,
        kind=np.array(list("KLM"))[np.digitize(eta + rng.logistic(size=n), [-1, 1])],
        w=rng.integers(1, 6, n),
    )


DATA = simulated(300)
CASES = [
    (nl.gam, "y ~ g + s(x, by=g) + s(z)", {}),
    (nl.gam, "y ~ te(x, z, k=4) + h", {"weights": "w"}),
    (nl.gam, "won ~ s(x) + z + s(g, bs='re')", {"family": "binomial", "weights": "w"}),
    (nl.gam, "count ~ g + s(x, by=g, k=5) + offset(log(exposure))", {"family": "poisson"}),
    (nl.gam, "kind ~ s(x, k=5) + g + z", {"family": "multinomial"}),
    (nl.glm, "amount ~ x * g + I(x * z) - 1", {"family": "gamma"}),
    (nl.lm, "y ~ x + z + exposure + offset(x * z)", {"preprocess": ["pca"]}),
    (nl.rlm, "y ~ poly(x, 2) * h + offset(z)", {}),
]


def mean_prediction(fit, data, weights=None, **at):
    return np.average(fit.predict(data.assign(**at)), axis=0, weights=weights)


@pytest.mark.parametrize(("fitter", "formula", "arguments"), CASES)
def test_the_response_scale_is_the_mean_prediction_over_the_rows(fitter, formula, arguments):
    fit, weights = fitter(formula, DATA, **arguments), DATA.w if "weights" in arguments else None
    effect = fit.effects("x", scale="response")
    for x in effect.x.unique()[[0, 77, 199]]:
        expected = mean_prediction(fit, DATA, weights, x=x)
        assert_allclose(effect.fit[effect.x == x], expected, rtol=ROUNDING)
    assert ((effect.lower < effect.fit) & (effect.fit < effect.upper)).all()


@pytest.mark.parametrize(
    ("response", "family"), [("y", "gaussian"), ("won", "binomial"), ("kind", "multinomial")]
)
def test_the_standard_error_is_the_delta_methods(response, family):
    fit = nl.glm(f"{response} ~ x * z + exposure", DATA, family=family, weights="w")
    effect = fit.effects("x", scale="response")
    x = effect.x[50]
    matrix = np.column_stack([np.ones(300), np.full(300, x), DATA.z, DATA.exposure, x * DATA.z])

    def mean(coefficients):
        link = matrix @ coefficients.reshape(-1, 5).T
        odds = np.exp(np.column_stack([np.zeros(300), link]))
        chances = odds / odds.sum(axis=1, keepdims=True)
        means = {"gaussian": link, "binomial": chances[:, 1:], "multinomial": chances}[family]
        return np.average(means, axis=0, weights=DATA.w)

    beta = fit.coef.to_numpy()
    slopes = np.array([mean(beta + h) - mean(beta - h) for h in 1e-6 * np.eye(len(beta))]) / 2e-6
    expected = np.sqrt(np.diag(slopes.T @ fit.vcov.to_numpy() @ slopes))
    assert_allclose(effect.se[effect.x == x], expected, rtol=1e-6)  # the differences' error


def test_the_standard_error_counts_the_levels_of_a_large_random_effect():
    data = DATA.assign(id=np.arange(300) % 150)
    data["y"] += np.random.default_rng(1).normal(size=150)[data.id]
    fit = nl.gam("y ~ x + s(id, bs='re')", data)
    effect = fit.effects("x", scale="response").iloc[0]
    row = np.concatenate([[1, effect.x], np.full(150, 1 / 150)])
    assert effect.se == pytest.approx(np.sqrt(row @ fit.vcov @ row), rel=ROUNDING)


def test_a_pair_has_every_class_at_every_point():
    fit = nl.glm("kind ~ x * g + z", DATA, family="multinomial")
    effect = fit.effects(("x", "g"), scale="response")
    at = effect[(effect.x == effect.x[9]) & (effect.g == "c")]
    assert list(at["class"]) == list("KLM")
    assert_allclose(at.fit, mean_prediction(fit, DATA, x=effect.x[9], g="c"), rtol=ROUNDING)
    assert len(fit.plot([("x", "g")], scale="response").axes) == 3


@pytest.mark.parametrize(
    ("formula", "family"),
    [("count ~ x + z + g + offset(log(exposure))", "poisson"), ("y ~ x * poly(z, 2)", "gaussian")],
)
def test_the_rows_that_stand_for_many_are_accurate_in_any_order(formula, family):
    data = simulated(20_000)
    fits = [nl.glm(formula, rows, family=family, weights="w") for rows in (data, data[::-1])]
    effect, backward = (fit.effects("x", scale="response") for fit in fits)
    assert_allclose(effect, backward, rtol=1e-6)  # the fits agree to their own tolerance
    for _, point in effect.iloc[[0, 100, 199]].iterrows():
        exact = mean_prediction(fits[0], data, data.w, x=point.x)
        assert abs(point.fit - exact) < 0.1 * point.se  # too little to see in the band


def test_a_second_by_factor_is_averaged_over():
    fit = nl.gam("y ~ g + h + s(x, by=g) + s(x, by=h)", DATA)
    for frame in (fit.curve("x"), fit.effects(("x", "g"))):
        curve = frame[frame.g == "b"].iloc[[0, 60, 199]]
        expected = [mean_prediction(fit, DATA, x=x, g="b") for x in curve.x]
        assert_allclose(np.diff(curve.fit), np.diff(expected), atol=ROUNDING)


def test_a_random_slope_leaves_the_variable_its_curve():
    data = DATA.assign(id=[f"s{i % 20}" for i in range(300)])
    data["y"] += np.tile(np.random.default_rng(1).normal(size=20), 15) * data.x
    fit = nl.gam("y ~ s(x) + s(id, x, bs='re')", data)
    curve = fit.curve("x")
    assert list(curve.columns) == ["x", "fit", "se", "lower", "upper"]
    own = fit.predict({"x": curve.x, "id": ["s0"] * 200}, type="terms", se=True)
    assert_allclose(curve[["fit", "se"]], own.xs("s(x)", axis=1, level=1)[["fit", "se"]])
    assert_allclose(fit.plot("x").axes[0].lines[0].get_xydata(), curve[["x", "fit"]])
    assert_allclose(fit.plot().axes[0].lines[0].get_xydata(), curve[["x", "fit"]])


@pytest.mark.parametrize("scale", ["link", "response"])
def test_an_effect_is_nan_where_a_term_is_undefined_for_some_row(scale):
    low = np.arange(300) % 5
    data = DATA.assign(low=low, high=low + 1 + np.arange(300) % 7)[
        (DATA.g != "c") | (DATA.h == "p")
    ]
    fit = nl.glm("count ~ log(high - low) + interaction(g, h)", data, family="poisson")
    effect = fit.effects("high", scale)
    assert effect.fit.isna().tolist() == (effect.high <= 4).tolist()
    assert fit.effects("g", scale).fit.isna().tolist() == [False, False, True]


def test_a_huge_covariance_is_refused_at_once():
    rng, levels = np.random.default_rng(0), 12_500
    group = np.repeat(np.arange(levels), 2)
    data = {"id": group, "y": rng.normal(size=levels)[group] + rng.normal(size=2 * levels)}
    fit = nl.gam("y ~ s(id, bs='re')", data)
    with pytest.raises(nl.NlregError, match="12,501 coefficients would take"):
        _ = fit.vcov
    assert fit.confint().notna().all(axis=None)
