"""Additive quantile models: what they estimate, several at once, and what they refuse."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import nlreg as nl
from nlreg.models.additive.qgam.pilot import SinhArcsinh

QU = [0.1, 0.5, 0.9]


def frame(n=500, seed=0, frequency=6):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.random((n, 2)), columns=["x", "z"])
    data["g"], data["id"] = random.choice(list("abc"), n), random.integers(0, 130, n).astype(str)
    data["signal"] = np.sin(frequency * data["x"])
    return data.assign(y=data["signal"] + 0.5 * random.normal(size=n))


def pinball(residuals, qu):
    return np.mean(residuals * (qu - (residuals < 0)))


def error(fit, data, qu):
    truth = data["signal"] + 0.5 * stats.norm.ppf(qu)
    return np.sqrt(np.mean((fit.predict(data) - truth) ** 2))


@pytest.fixture(scope="module")
def several():
    return nl.qgam("y ~ s(x) + z", frame(), qu=[0.9, 0.1, 0.5])


def test_a_sharp_loss_gives_the_linear_programme_of_koenker_and_bassett():
    data, qu = frame(80), 0.7
    x, eye = np.c_[np.ones(80), data["x"]], np.eye(80)
    costs, bounds = [0, 0, *[qu] * 80, *[1 - qu] * 80], [(None, None)] * 2 + [(0, None)] * 160
    exact = optimize.linprog(costs, A_eq=np.c_[x, eye, -eye], b_eq=data["y"], bounds=bounds)
    fit = nl.qgam("y ~ x", data, qu, err=1e-3, lsig=0)
    # The rounded loss is above the pinball loss by at most the bandwidth, 0.001, times log 2.
    assert fit.deviance / 80 == pytest.approx(exact.fun / 80, abs=7e-4)
    assert fit.deviance / 80 == pytest.approx(pinball(fit.residuals, qu))


def test_a_constant_has_the_variance_and_correlations_of_sample_quantiles():
    n, qu = 20_000, np.array(QU)
    fit = nl.qgam("y ~ 1", {"y": np.random.default_rng(1).normal(size=n)}, qu)
    density = stats.norm.pdf(stats.norm.ppf(qu))
    exact = (np.minimum.outer(qu, qu) - np.outer(qu, qu)) / np.outer(density, density) / n
    # Rounding the loss lowers each variance by up to a fifth, and the density is estimated.
    np.testing.assert_allclose(fit.vcov, exact, rtol=0.25)
    # The posterior variance is σ / (n f), so this σ makes it the sandwich.
    np.testing.assert_allclose(np.exp(fit.calibration["lsig"]), qu * (1 - qu) / density, rtol=0.25)


def test_the_density_for_the_bandwidth_is_recovered():
    scores = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    x = 3 + 2 * np.sinh((np.arcsinh(scores) + 0.4) / 0.8)
    found = SinhArcsinh.fitted_to(x)
    # These are exact quantiles, and lack only the far tails.
    np.testing.assert_allclose(list(vars(found).values()), [3, 2, 0.4, 0.8], atol=0.02)
    density, slope = found.at_scores(scores)
    inner = slice(100, -100)
    np.testing.assert_allclose(density[inner], 1 / np.gradient(2000 * x)[inner], rtol=0.01)
    np.testing.assert_allclose(slope[inner], np.gradient(np.log(density), x)[inner], atol=0.01)


@pytest.mark.parametrize("formula", ["y ~ s(x) + g", ["y ~ s(x) + g", "~ z"]])
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units_row_order_and_the_scale_of_weights_do_not_matter(formula, unit):
    data = frame().assign(w=lambda d: 1 + d["z"])
    other = data.assign(y=unit * (data["y"] + 100), x=data["x"] / unit, w=data["w"] * unit)
    fits = [nl.qgam(formula, d, 0.8, weights="w") for d in (data, other.iloc[::-1])]
    ours, theirs = fits[0].predict(se=True), fits[1].predict(other, se=True) / unit
    # A fiftieth of a standard error, for the tolerances of three nested iterations.
    np.testing.assert_allclose(theirs["fit"] - 100, ours["fit"], atol=2e-3)
    np.testing.assert_allclose(theirs["se"], ours["se"], atol=2e-3)


def test_the_lower_quantile_of_minus_y_is_minus_the_upper():
    upper, lower = nl.qgam("y ~ s(x)", frame(), 0.8), nl.qgam("I(-y) ~ s(x)", frame(), 0.2)
    np.testing.assert_allclose(upper.fitted, -lower.fitted, atol=2e-3)  # as above


def test_one_wild_response_changes_little():
    data = frame()
    fit = nl.qgam("y ~ s(x)", data.assign(y=data["y"].where(data.index != 3, 1e6)), 0.9)
    assert error(fit, data, 0.9) < 0.2  # twice the standard error


def test_an_extreme_quantile_follows_a_curve_that_needs_a_larger_basis():
    data = frame(frequency=40)
    assert error(nl.qgam("y ~ s(x)", data, 0.9), data, 0.9) < 0.3  # a flat fit's is over 0.7


def test_very_skewed_and_unequal_noise_is_calibrated_on_new_rows():
    fit, new = nl.qgam("exp(2 * y) ~ s(x)", frame(1000), 0.1), frame(20_000, seed=1)
    # Three standard errors of a share among the 1,000 training rows.
    assert np.mean(np.exp(2 * new["y"]) < fit.predict(new)) == pytest.approx(0.1, abs=0.03)


def test_a_random_effect_that_is_not_there_takes_few_df():
    fits = [nl.qgam("y ~ s(x) + s(id, bs='re')", frame(seed=seed), 0.1) for seed in range(5)]
    assert max(fit.smooths["edf"][1] for fit in fits) < 26  # a fifth of its 130 levels


def test_a_second_formula_narrows_the_band_where_the_noise_is_small():
    fit = nl.qgam(["accel ~ s(times, k=20)", "~ s(times)"], nl.datasets.load("mcycle"), 0.8)
    early, late = fit.predict({"times": [8, 32]}, se=True)["se"]
    assert early < late / 5  # the deviations are about 1.5 and 35


@pytest.mark.parametrize("more", [{}, {"cluster": "id"}, {"vcov": "unconditional"}])
@pytest.mark.parametrize("formula", ["y ~ s(x) + z", "y ~ s(x) + s(id, bs='re')", "y ~ lo(x)"])
def test_each_of_several_quantiles_is_as_it_would_be_alone(formula, more, tmp_path):
    if "lo(" in formula and "vcov" in more:
        more = {"vcov": "HC0"}
    together, alone = (nl.qgam(formula, frame(), qu, **more) for qu in ([0.5, 0.8], 0.8))
    ours = together.predict(type="link", se=True).xs("q0.8", axis=1, level=1)
    np.testing.assert_allclose(ours, alone.predict(se=True), atol=1e-6)  # rounding error
    own = together.smooths.iloc[len(alone.smooths)]
    assert own["statistic"] == pytest.approx(alone.smooths["statistic"][0], rel=1e-5)
    for data in (True, False):
        together.save(tmp_path / "fit.nlreg", data=data)
        loaded = nl.load(tmp_path / "fit.nlreg")
        assert str(loaded.summary()) == str(together.summary())
        np.testing.assert_allclose(loaded.predict(frame(), se=True), together.predict(se=True))


def test_quantiles_never_cross():
    fit, far = nl.qgam("y ~ x + z", frame(60), QU), {"x": [-99, 99, 0, np.nan], "z": [0, 0, 99, 0]}
    raw, ordered = fit.predict(far, type="link"), fit.predict(far)
    assert (np.diff(raw[:3]) < 0).any()
    np.testing.assert_array_equal(ordered, np.sort(raw))
    assert list(ordered) == QU
    pd.testing.assert_frame_equal(fit.predict(far, type="quantile", q=QU), ordered)
    errors = [fit.predict(far, type=type, se=True)["se"][:3] for type in ("link", "response")]
    moved = np.take_along_axis(errors[0].to_numpy(), np.argsort(raw[:3].to_numpy()), axis=1)
    np.testing.assert_allclose(errors[1], moved)


def test_questions_and_tests_report_each_quantile(several):
    slopes, rows = several.avg_slopes("z", scale="link").table, several.tidy().set_index("term")
    own = rows.loc[[f"q{qu}:z" for qu in QU]]
    np.testing.assert_allclose(slopes["std_error"], own["std_error"], rtol=1e-5)  # a difference
    means = several.avg_predictions().table
    assert means["quantile"].tolist() == QU
    np.testing.assert_allclose(means["estimate"], several.fitted.mean())
    nested = nl.anova(several.update(". ~ . - s(x)"), several).table
    np.testing.assert_allclose(nested["statistic"][3:], several.smooths["statistic"])
    with pytest.raises(nl.NlregError, match="same qu"):
        nl.anova(several, several.update(qu=[0.2, 0.8]))


def test_the_summary_checks_calibration(several, tmp_path):
    below = several.fitted.gt(frame()["y"], axis=0).mean()
    np.testing.assert_allclose(several.calibration["share_below"], below)
    assert "varies with" not in str(several.summary())
    assert "quantile varies with" in str(several.update("y ~ x").summary())
    assert stats.kstest(several.diagnostics()["residual"], "norm").pvalue > 0.01
    several.report(tmp_path / "fit.html")
    assert "Fasiolo" in (tmp_path / "fit.html").read_text(encoding="utf-8")


def test_tuning_is_by_the_held_out_pinball_loss():
    data, halves = frame(), np.arange(500).reshape(2, -1)
    tuned = nl.tune(nl.qgam, "y ~ s(x)", data, qu=0.9, grid={"err": [0.05]}, folds=list(halves))
    losses = []
    for training, held in (halves, halves[::-1]):
        fit = nl.qgam("y ~ s(x)", data.iloc[training], 0.9, err=0.05)
        losses.append(pinball(data["y"][held] - fit.predict(data.iloc[held]), 0.9))
    assert tuned.results["pinball"][0] == pytest.approx(np.mean(losses))


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        (lambda fit: fit.simulate(), "no distribution"),
        (lambda fit: fit.predict(interval="prediction"), "no distribution"),
        (lambda fit: fit.predict(type="cdf"), "no distribution"),
        (lambda fit: fit.predict(type="quantile", q=0.3), "0.1, 0.5, 0.9 quantiles"),
        (lambda fit: fit.aic, "no likelihood"),
        (lambda fit: fit.update(qu=90), "qu"),
        (lambda fit: fit.update(qu=[0.5, 0.5]), "different quantiles"),
        (lambda fit: fit.update(lsig=[0, 1]), "lsig has 2 values"),
        (lambda fit: fit.update(["y ~ x", "~ x", "~ z"]), "3 formulas"),
        (lambda fit: fit.update("I(2 * x) ~ x"), "exactly"),
        (lambda fit: fit.update("I(0 * y) ~ x"), "constant"),
    ],
)
def test_refusals(several, request_, words):
    with pytest.raises(nl.NlregError, match=words):
        request_(several)
