"""mars(), as a user calls it."""

import gzip
import json
import re
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nlreg as nl

EARTH = json.loads(
    gzip.decompress((Path(__file__).parents[2] / "reference/mars.json.gz").read_bytes())
)


def friedman(n, seed):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame(rng.random((n, 10)), columns=[f"x{j}" for j in range(1, 11)])
    signal = 10 * np.sin(np.pi * d.x1 * d.x2) + 20 * (d.x3 - 0.5) ** 2 + 10 * d.x4 + 5 * d.x5
    return d.assign(y=signal + rng.normal(size=n))


def mixed(n=300, seed=0):
    """Ties of every kind: tied x, a copy in other units, a complement, and two-level factors."""
    rng = np.random.default_rng(seed)
    d = pd.DataFrame({"x": rng.integers(0, 12, n) / 4, "z": rng.lognormal(0, 1.5, n)})
    d["g"], d["two"] = rng.choice(list("abc"), n), np.resize(["no", "yes"], n)
    d["flag"] = (rng.random(n) < 0.3) * 1.0
    d["unflag"], d["copy"] = 1 - d.flag, 32 + 1.8 * d.x
    signal = np.abs(d.x - 1.5) * (1 + (d.two == "yes")) + d.flag * np.log(d.z) + (d.g == "b")
    return d.assign(y=signal + 2 * (d.g == "c") + rng.normal(0, 0.3, n))


@pytest.mark.parametrize("case", sorted(set(EARTH) - {"long", "trees"}))
def test_fits_equal_earths(case):
    earth = EARTH[case]
    fit = nl.mars("y ~ .", earth["data"], **earth["arguments"])
    # R's glm stops when the deviance changes by 1e-8 of itself.
    assert fit.coef.to_dict() == pytest.approx(earth["coefficients"], 1e-6)
    np.testing.assert_allclose(fit.fitted, earth["fitted"], atol=1e-6)
    assert fit.deviance == pytest.approx(earth["deviance"], 1e-7)
    pruning = fit.pruning
    np.testing.assert_allclose(pruning.gcv[: len(earth["gcv"])], earth["gcv"], 1e-9)  # rounding
    assert set(pruning.subset[pruning.selected].item()) == set(fit.coef.index)
    importance = fit.importance().set_index("variable").importance.to_dict()
    assert importance == pytest.approx(earth["importance"], abs=1e-7)


def test_a_line_beats_earths_knot_on_the_trees():
    earth = EARTH["trees"]
    fit = nl.mars("y ~ .", earth["data"])
    # The first step is earth's. It then bends Height, though a line leaves a lower GCV.
    assert fit.forward.rss[0] == pytest.approx(earth["rss"][2])
    assert fit.forward.added[1] == "Height"
    assert fit.forward.gcv[1] < earth["gcv"][-1]
    assert fit.gcv < min(earth["gcv"])


def test_edf_gcv_and_the_forward_frame_follow_their_definitions():
    d = friedman(200, 0)
    fit = nl.mars("y ~ .", d, degree=2)
    terms = len(fit.coef)
    assert fit.edf == terms + 3 * (terms - 1) / 2
    assert fit.gcv == pytest.approx(200 * (fit.residuals**2).sum() / (200 - fit.edf) ** 2)
    assert fit.gcv == pytest.approx(fit.pruning.gcv.min())
    line, pair = fit.forward.iloc[0], fit.forward.iloc[1]
    d["u"], d["v"] = d[line.variable], d[pair.variable] - pair.knot
    assert line.rss == pytest.approx(nl.lm("y ~ u", d).deviance)
    assert pair.rss == pytest.approx(nl.lm("y ~ u + v + abs(v)", d).deviance)
    assert (pair.parent, line.terms, pair.terms) == ("(Intercept)", 2, 4)
    assert "reached nk = 21" in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize("method", ["gcv", "permutation"])
@pytest.mark.parametrize("degree", [1, 2])
def test_importance_puts_friedmans_five_first(method, degree):
    for seed in range(5):
        ranked = nl.mars("y ~ .", friedman(300, seed), degree=degree).importance(method).variable
        assert set(ranked[:5]) == {"x1", "x2", "x3", "x4", "x5"}


def test_prediction_intervals_cover():
    covered = []
    for seed in range(12):
        new = friedman(1000, 100 + seed)
        band = nl.mars("y ~ .", friedman(300, seed)).predict(new, interval="prediction", level=0.9)
        covered.append(new.y.between(band.lower, band.upper).mean())
    # A fit's coverage has deviation 0.02, and the mean's 0.006; folds err on the wide side.
    assert 0.885 < np.mean(covered) < 0.93


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("degree", [1, 2, 3])
def test_order_of_rows_columns_and_levels_changes_nothing(seed, degree):
    d = mixed(seed=seed)
    other = d.sample(frac=1, random_state=seed).iloc[:, ::-1]
    other["g"] = pd.Categorical(other.g, list("cab"))
    other["two"] = pd.Categorical(other.two, ["yes", "no"])
    fit, again = (nl.mars("y ~ .", frame, degree=degree) for frame in (d, other))
    assert again.coef.to_dict() == pytest.approx(fit.coef.to_dict(), 1e-8)  # rounding


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e8)])
@pytest.mark.parametrize("linpreds", [False, "z"])
def test_units_change_nothing(scale, shift, linpreds):
    d = mixed()
    other = d.assign(**{name: d[name] * scale + shift for name in ("x", "z", "flag", "y")})
    fit, again = (nl.mars("y ~ .", frame, degree=3, linpreds=linpreds) for frame in (d, other))
    assert again.edf == fit.edf
    # A shift of 1e8 leaves the data eight decimals.
    np.testing.assert_allclose((again.fitted - shift) / scale, fit.fitted, atol=1e-5)


@pytest.mark.parametrize("y_scale", [1e-98, 1e97])
@pytest.mark.parametrize(("degree", "scale"), [(1, 1e-98), (1, 1e97), (3, 1e-40), (3, 1e40)])
def test_extreme_units_change_nothing(degree, scale, y_scale):
    d = mixed()
    other = d.assign(x=d.x * scale, z=d.z * scale, flag=d.flag * scale, y=d.y * y_scale)
    fit, again = (nl.mars("y ~ x + z + flag + g", frame, degree=degree) for frame in (d, other))
    np.testing.assert_allclose(again.predict(other) / y_scale, fit.fitted, atol=1e-9)  # rounding


@pytest.mark.parametrize(
    ("names", "scale", "message"),
    [
        (["x"], 1e-160, "'x' has a range of 2.8e-160"),
        (["y"], 1e-160, "The response has a range"),
        (["z", "flag"], 1e-98, "'z' and 'flag' is too large or too small"),
        (["z", "flag"], 1e97, "'z' and 'flag' is too large or too small"),
    ],
)
def test_units_beyond_floating_point_are_refused(names, scale, message):
    d = mixed()
    d[names] *= scale
    with pytest.raises(nl.NlregError, match=message):
        nl.mars("y ~ x + z + flag + g", d, degree=2)


@pytest.mark.parametrize("share", [0.25, 0.5, 0.75])
def test_the_coding_of_two_values_changes_nothing(share):
    d = mixed()
    on = np.arange(len(d)) % 4 < 4 * share
    d["y"] += on * np.abs(d.x - 1) * 3
    codings = [on, ~on, on * 1, 2.0 - on, np.where(on, "on", "off")]
    first, *others = (nl.mars("y ~ x + z + g + k", d.assign(k=k), degree=3) for k in codings)
    assert any("*" in name and "k" in name for name in first.coef.index)
    for other in others:
        np.testing.assert_allclose(other.fitted, first.fitted, atol=1e-9)


def test_a_product_of_levels_does_not_chase_one_row():
    d = mixed().assign(a=lambda d: d.index < 100, b=lambda d: d.index >= 99)
    d["y"] += 4 * d.a + 40 * (d.a & d.b)
    fit = nl.mars("y ~ a + b", d.assign(b=d.b & (d.index < 200)), degree=2)
    assert fit.residuals[99] > 30


def test_a_product_without_main_effects_is_found():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x, z = rng.uniform(-1, 1, (2, 1000))
        fit = nl.mars(
            "y ~ .", {"x": x, "z": z, "y": 3 * x * z + rng.normal(0, 0.5, 1000)}, degree=2
        )
        assert fit.gcv < 0.3  # the noise has variance 0.25, and the product 1


def test_whole_weights_are_repeated_rows():
    d = mixed(120)
    weights = np.resize([1, 3, 2], 120)
    # Spans count rows, and GCV does too, so neither may take part.
    settings = {"minspan": 1, "endspan": 1, "penalty": -1, "nk": 9}
    weighted = nl.mars("y ~ .", d, weights=weights, **settings)
    repeated = nl.mars("y ~ .", d.loc[d.index.repeat(weights)], **settings)
    assert weighted.coef.to_dict() == pytest.approx(repeated.coef.to_dict(), 1e-8)


def test_a_gaussian_offset_is_taken_from_the_response():
    d = mixed()
    fit, plain = nl.mars("y ~ x + g + offset(z)", d), nl.mars("I(y - z) ~ x + g", d)
    np.testing.assert_allclose(fit.predict(d), plain.predict(d) + d.z, atol=1e-9)
    assert set(fit.importance().variable) == {"x", "g"}


def test_the_search_sees_a_rate_and_not_its_exposure():
    rng = np.random.default_rng(0)
    d = pd.DataFrame({"x": rng.random(2000), "size": rng.random(2000)})
    d["exposure"] = np.exp(1 + 4 * d["size"])
    rate = np.exp(np.maximum(d.x - 0.5, 0) - 1)
    d["y"] = rng.poisson(d.exposure * rate)
    fit = nl.mars("y ~ x + size + offset(log(exposure))", d, family="poisson", thresh=0.01)
    assert set(fit.forward.variable) == {"x"}
    # About 30,000 events put the rate within a few per cent.
    np.testing.assert_allclose(fit.predict(d.assign(exposure=1.0)), rate, 0.05)


def test_binomial_responses_agree_in_every_form():
    rng = np.random.default_rng(0)
    d = pd.DataFrame({"x": rng.random(200), "n": rng.integers(0, 9, 200)})
    d["s"] = rng.binomial(d.n, 0.2 + np.abs(d.x - 0.5))
    counts = nl.mars("cbind(s, n - s) ~ x", d, family="binomial")
    shares = nl.mars("I(s / n) ~ x", d[d.n > 0], weights="n", family="binomial")
    assert len(counts.coef) > 1
    assert counts.coef.to_dict() == pytest.approx(shares.coef.to_dict())


def test_separation_gives_one_warning_that_names_the_level():
    d = mixed()
    d["event"] = (np.random.default_rng(1).random(len(d)) < 0.6) & (d.g != "b")
    with pytest.warns(nl.NlregWarning, match="g = 'b'") as caught:
        fit = nl.mars("event ~ g + two", d, family="binomial")
    assert len(caught) == 1
    assert fit.fitted[d.g == "b"].max() < 1e-6
    assert np.isfinite(fit.coef).all()


def test_the_printed_equation_computes_the_predictions():
    d = mixed().assign(z=lambda d: d.z + 5, x=lambda d: d.x - 2, o=lambda d: d.flag / 3)
    fit = nl.mars("y ~ x + z + g + two + flag + offset(o)", d, degree=2, linpreds="z", nk=31)
    text = " ".join(fit.equation().to_text(digits=12).split()).removeprefix("y = ")
    assert "[g = " in text
    assert "(z - 5." in text
    code = re.sub(r"\[(\w+) ([=!])=? (\w+)\]", r"(\1 \2= '\3')", text)
    computed = eval(code, {"max": np.maximum, "offset": np.asarray, **d})
    np.testing.assert_allclose(computed, fit.fitted, atol=1e-8)  # twelve digits


@pytest.mark.parametrize("family", ["gaussian", "gaussian(link=log)"])
def test_a_grid_equals_separate_fits(family):
    d = mixed().assign(y=lambda d: np.exp(d.y / 5))
    fit = nl.mars("y ~ x + z + g + offset(flag / 9)", d, family=family)
    changes = [{"degree": k, "nprune": m} for m in (1, 2, 5, 50, None) for k in (1, 2)]
    calls = [
        replace(fit.fit.call, options=replace(fit.fit.call.options, **each)) for each in changes
    ]
    new = mixed(20, 1)
    new.loc[3, "x"] = np.nan
    found = list(fit.fit.predict_grid(calls, fit.fit.training, fit.fit.design.read(new)[0]))
    assert sorted(position for position, _, _ in found) == list(range(len(calls)))
    for position, means, converged in found:
        assert converged
        np.testing.assert_allclose(means, fit.update(**changes[position]).predict(new), 1e-12)
    grid = fit.fit.default_grid(fit.fit.call, fit.fit.training)
    assert grid["nprune"][0] == 2
    assert grid["nprune"][-1] >= len(fit.coef)


@pytest.mark.parametrize("level", [0.0, 0.1, 1e8 + 0.1])
def test_a_constant_response_gives_its_value(level):
    fit = nl.mars("y ~ .", mixed(50).assign(y=level), degree=2)
    assert fit.coef.to_dict() == {"(Intercept)": pytest.approx(level, 1e-15)}
    assert fit.forward.empty
    assert (fit.importance().importance == 0).all()
    assert "response is constant" in str(fit.summary())


@pytest.mark.parametrize("n", [1, 2, 3, 5, 8, 12])
@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ x + z + flag"])
def test_a_few_rows_fit_no_worse_than_their_mean(n, formula):
    d = mixed().head(n)
    fit = nl.mars(formula, d, degree=2)
    assert fit.deviance <= ((d.y - d.y.mean()) ** 2).sum() + 1e-12
    assert fit.edf < n or n == 1
    assert "Coefficients" in str(fit.summary())


def test_a_constant_column_is_named():
    fit = nl.mars("y ~ .", friedman(100, 0).assign(flat=2.0))
    assert "Constant, and so not used: 'flat'" in " ".join(str(fit.summary()).split())


def test_a_noise_free_hinge_is_recovered_and_extended_linearly():
    x = np.arange(41.0)
    fit = nl.mars("y ~ x", {"x": x, "y": 1 + 2 * np.maximum(x - 20, 0)}, minspan=1, thresh=0)
    assert fit.coef.to_dict() == pytest.approx({"(Intercept)": 1, "h(x-20)": 2})
    assert list(fit.predict({"x": [-100, 120]})) == pytest.approx([1, 201])


def test_a_few_levels_among_hundreds_and_columns_among_thousands_are_found():
    rng = np.random.default_rng(0)
    d = pd.DataFrame(rng.random((900, 2000))).add_prefix("x")
    g = np.resize([f"L{k}" for k in range(300)], 900)
    y = 8 * np.abs(d.x1234 - 0.5) + 5 * (g == "L7") - 5 * (g == "L250") + rng.normal(0, 0.2, 900)
    fit = nl.mars("y ~ .", pd.concat([d, pd.DataFrame({"g": g, "y": y})], axis=1))
    assert set(fit.forward.variable[:3]) == {"x1234", "gL7", "gL250"}
    assert list(fit.importance().variable[:2]) == ["x1234", "g"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"degree": 0}, "degree"),
        ({"nk": 10**6}, "nk.*1,001"),
        ({"nprune": 2.5}, "nprune"),
        ({"penalty": -0.5}, "penalty"),
        ({"thresh": 1}, "thresh"),
        ({"endspan": -1}, "endspan"),
        ({"linpreds": ["flga"]}, "Did you mean 'flag'"),
        ({"family": "gaulss"}, r"Use gam\(\)"),
        ({"n_prune": 3}, "Did you mean 'nprune'"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.mars("y ~ .", mixed(30), **arguments)


def test_memory_does_not_grow_with_rows_times_levels():
    rng = np.random.default_rng(0)
    n, levels = 20_000, 1000
    d = pd.DataFrame({"x": rng.random(n), "g": pd.Categorical(np.arange(n) % levels)})
    truth = np.abs(d.x - 0.5) + 5 * (d.g == 7)
    d["y"] = truth + rng.normal(0, 0.1, n)
    nl.mars("y ~ x", d.head(50))  # compiles
    tracemalloc.start()
    try:
        predicted = nl.mars("y ~ x + g", d).predict(d)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * n * levels / 4  # a quarter of one copy of the design matrix
    np.testing.assert_allclose(predicted, truth, atol=0.1)  # a level's mean has an error of 0.02
