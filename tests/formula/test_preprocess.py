"""preprocess=, against caret and R (tests/reference/preprocess.R) and brute force."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nlreg as nl
from nlreg.formula.preprocess import STEPS
from nlreg.formula.sample import prepare

R = json.loads((Path(__file__).parents[1] / "reference" / "preprocess.json").read_text())
ALL = pd.DataFrame(R["x"]).assign(y=R["y"])
NUMERIC = ALL[[*"abcdef", "y"]]
MIXED = NUMERIC.assign(g=R["g"])


def with_gaps(data, share=0.1):
    gaps = np.random.default_rng(0).random(data.shape) < share
    return data.mask(gaps).assign(y=data["y"])


def matrix(design, data):
    return design.matrix(design.scope(design.read(data)[0]))


def kept(formula, data, preprocess):
    return [term.label for term in prepare(formula, data, preprocess=preprocess).design.terms]


def test_nzv_equals_caret_on_both_sides_of_each_threshold():
    assert kept("y ~ .", ALL, "nzv") == [name for name in R["x"] if name not in R["nzv"]]


def test_corr_drops_what_caret_drops():
    assert kept("y ~ .", NUMERIC, "corr") == [name for name in "abcdef" if name not in R["corr"]]


def test_corr_leaves_no_pair_above_the_cutoff_in_any_order_of_columns():
    random = np.random.default_rng(1)
    x = random.normal(size=(200, 4)) @ random.normal(size=(4, 30)) + random.normal(size=(200, 30))
    data = pd.DataFrame(x).add_prefix("x").assign(copy=x[:, 3], y=x[:, 0])
    names = kept("y ~ .", data, {"corr": {"cutoff": 0.6}})
    assert 4 <= len(names) < 30
    assert np.abs(data[names].corr().to_numpy() - np.eye(len(names))).max() <= 0.6
    assert set(kept("y ~ .", data.iloc[::-1, ::-1], {"corr": {"cutoff": 0.6}})) == set(names)


def test_a_filter_drops_every_term_and_smooth_of_a_variable():
    formula = "y ~ s(a) + s(b, by=rare) + c * rare + log(constant) + offset(ten)"
    sample = prepare(formula, ALL, preprocess="nzv", smooths=True)
    assert [each.label for each in (*sample.design.smooths, *sample.design.terms)] == ["s(a)", "c"]
    np.testing.assert_array_equal(sample.offset, ALL["ten"])
    assert sample.design.preprocessing == (
        "nzv dropped 2 of 5 predictors for near-zero variance: rare, constant",
    )


def test_pca_equals_caret_up_to_sign():
    x, expected = nl.model_matrix("y ~ . - 1", NUMERIC, preprocess="pca")[1], np.array(R["pca"])
    # R's values are stored to 10 digits.
    np.testing.assert_allclose(x * np.sign((x * expected).sum()), expected, atol=1e-8)


def test_pca_replaces_only_plain_numeric_main_effects():
    steps = {"pca": {"components": 2}}
    design = prepare("y ~ a + b + f + g + I(c^2)", MIXED, preprocess=steps).design
    assert design.names == ("(Intercept)", "PC1", "PC2", "gq", "gr", "I(c^2)")
    assert design.terms[0].variables == ("a", "b", "f")


def test_pca_of_more_columns_than_rows_equals_the_svd():
    x = np.random.default_rng(0).normal(size=(12, 40))
    scores = nl.model_matrix("~ . - 1", pd.DataFrame(x), preprocess={"pca": {"thresh": 1}})[1]
    u, s, _ = np.linalg.svd((x - x.mean(axis=0)) / x.std(axis=0, ddof=1))
    np.testing.assert_allclose(np.abs(scores), np.abs(u * s)[:, :11], atol=1e-10)  # rounding


@pytest.mark.parametrize(("response", "key"), [("y", "screen"), ("g", "screen_classes")])
def test_screen_has_the_p_values_of_r(response, key):
    best = min(R[key], key=R[key].get)
    formula = f"{response} ~ {' + '.join(R[key])}"
    for name, p in R[key].items():
        # Stored to 10 digits, so a cut this close on either side pins the p-value.
        assert name in kept(formula, MIXED, {"screen": {"alpha": p * (1 + 1e-7)}})
        below = kept(formula, MIXED, {"screen": {"alpha": p * (1 - 1e-7)}})
        assert (name in below) == (name == best)
    two_best = sorted(R[key], key=R[key].get)[:2]
    assert set(kept(formula, MIXED, {"screen": {"top": 2}})) == set(two_best)


def test_screen_finds_a_curve_and_passes_noise_at_its_nominal_rate():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(100, 1000))).add_prefix("x")
    names = kept("y ~ .", data.assign(y=data["x0"] ** 2 + random.normal(size=100)), "screen")
    assert "x0" in names
    assert 29 <= len(names) <= 72  # 50, give or take three binomial deviations


def test_yeo_johnson_has_the_powers_of_caret():
    sample = prepare("y ~ .", NUMERIC, preprocess="yeo_johnson")
    for name, expected in R["yeo_johnson"].items():
        power = sample.design.steps[0].powers[name][0]
        assert power == pytest.approx(expected, abs=1e-3)  # R's optimiser stops at about 1e-4
        x = NUMERIC[name]
        side = np.where(x >= 0, power, 2 - power)
        by_definition = np.sign(x) * ((1 + x.abs()) ** side - 1) / side
        np.testing.assert_allclose(sample.scope.table.columns[name], by_definition, rtol=1e-9)


def test_yeo_johnson_leaves_variables_whose_values_the_formula_relies_on():
    formula = "y ~ a + I(a > 0) + log(c) + ns(d, 3) + bs(e, knots=0.5) + even + factor(ten) + f"
    assert set(prepare(formula, ALL, preprocess="yeo_johnson").design.steps[0].powers) == {"d", "f"}


def test_yeo_johnson_keeps_the_digits_of_a_variable_far_from_zero():
    far = nl.model_matrix("y ~ c", NUMERIC + 1e8, preprocess="yeo_johnson")[1]
    near = nl.model_matrix("y ~ c", NUMERIC, preprocess={"yeo_johnson": {"standardize": True}})[1]
    np.testing.assert_allclose(far, near, atol=1e-5)  # the shift leaves 8 digits, and λ fewer


def test_impute_mean_keeps_rows_and_fills_with_training_values():
    data = {
        "y": [1, 2, 3, 4, np.nan],
        "x": [1, np.nan, 2, 6, 100],
        "g": ["u", "v", None, "v", "u"],
        "k": [1, 5, 5, np.nan, 1],
        "b": [None, True, True, False, False],
        "empty": [np.nan] * 5,
    }
    sample = prepare("y ~ x + g + factor(k) + b + empty", data, preprocess="impute_mean")
    assert (sample.n, sample.n_missing) == (4, 1)
    assert "no values: empty" in sample.design.preprocessing[0]
    np.testing.assert_array_equal(matrix(sample.design, dict.fromkeys(data)), [[1, 3, 1, 1, 1]])


def test_impute_knn_equals_brute_force_with_ties():
    data = with_gaps(MIXED.round(0))
    filled = prepare("y ~ .", data, preprocess={"impute_knn": {"k": 3}}).scope.table.columns
    numbers = list("abcdef")
    mismatch = 2 / (1 - (data["g"].value_counts(normalize=True) ** 2).sum())
    deviations = data[numbers].std(ddof=0)
    for row, values in data[data.isna().any(axis=1)].iterrows():
        squares = ((data[numbers] - values[numbers].astype(float)) / deviations) ** 2
        if pd.notna(values["g"]):
            squares["g"] = (mismatch * (data["g"] != values["g"])).where(data["g"].notna())
        own, shared = values[[*numbers, "g"]].count(), squares.count(axis=1)
        distances = (squares.sum(axis=1) + 2 * (own - shared) / own) / shared
        for name in values.index[values.isna()]:
            distance = distances[data[name].notna()]
            nearest = data.loc[distance.index[distance <= np.sort(distance)[2] + 1e-9]]
            if name == "g":
                assert filled["g"].levels[filled["g"].codes[row]] == nearest["g"].mode()[0]
            else:
                assert filled[name][row] == pytest.approx(nearest[name].mean(), abs=1e-12)


def test_impute_knn_is_accurate_when_few_rows_are_complete():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(200, 1)) + rng.normal(0, 0.1, (200, 100))
    missing = rng.random(truth.shape) < 0.035
    assert 5 <= np.sum(~missing.any(axis=1)) <= 10
    data = pd.DataFrame(np.where(missing, np.nan, truth)).add_prefix("x")
    filled = nl.model_matrix("~ . - 1", data, preprocess="impute_knn")[1].to_numpy()
    # The mean of five neighbours leaves noise of 0.11; the extreme rows add a little.
    assert np.sqrt(np.mean((filled - truth)[missing] ** 2)) < 0.15


def test_impute_knn_keeps_donors_of_a_rare_predictor_among_many_rows(monkeypatch):
    monkeypatch.setattr("nlreg.formula.preprocess.impute.MAX_DONORS", 20)
    x = np.arange(400.0)
    data = {"x": x, "z": np.where(np.isin(x, (101, 302)), x, np.nan)}
    filled = nl.model_matrix("~ x + z", data, preprocess={"impute_knn": {"k": 1}})[1]
    np.testing.assert_array_equal(filled["z"], np.where(x < 201.5, 101, 302))


@pytest.mark.parametrize("data", [True, False])
def test_impute_knn_with_incomplete_donors_is_saved(data, tmp_path):
    rows = with_gaps(MIXED)
    fit = nl.lm("y ~ .", rows, preprocess="impute_knn")
    fit.save(tmp_path / "fit.nlreg", data=data)
    assert nl.load(tmp_path / "fit.nlreg").predict(rows).equals(fit.predict(rows))


def test_impute_knn_without_a_complete_row_still_fills():
    data = {"y": [1, 2, 3, 4], "x": [1, 3, np.nan, np.nan], "z": [np.nan, np.nan, 4, 8]}
    x = nl.model_matrix("y ~ x + z - 1", data, preprocess="impute_knn")[1]
    np.testing.assert_array_equal(x, [[1, 6], [3, 6], [2, 4], [2, 8]])


@pytest.mark.parametrize("step", STEPS)
def test_steps_are_replayed_and_are_relearned_in_a_fold(step):
    data = with_gaps(MIXED) if step.startswith("impute") else MIXED
    sample = prepare("y ~ .", data, preprocess=step)
    x = sample.design.matrix(sample.scope)
    for row in (0, 1, 2, 50):
        np.testing.assert_allclose(matrix(sample.design, data.iloc[[row]]), x[[row]], atol=1e-12)
    fold = sample.relearn(np.arange(60)).design
    alone = prepare("y ~ .", data.iloc[:60], preprocess=step).design
    held_out = fold.matrix(fold.scope(sample.held_out(np.arange(60, 100))))
    np.testing.assert_array_equal(held_out, matrix(alone, data.iloc[60:]))


@pytest.mark.parametrize("step", ["nzv", "corr", "screen", "impute_mean", "impute_knn"])
def test_steps_do_not_depend_on_units_or_order(step):
    data = with_gaps(MIXED) if step.startswith("impute") else MIXED
    changed = data.assign(a=data["a"] * 1e6, c=data["c"] * 1e-6, f=data["f"] + 1e8).iloc[::-1, ::-1]
    results = [
        nl.model_matrix("y ~ .", each, preprocess=[step, "pca"])[1] for each in (data, changed)
    ]
    # The shift leaves 8 digits.
    pd.testing.assert_frame_equal(results[1], results[0], check_like=True, rtol=0, atol=1e-6)


def test_imputation_runs_first_wherever_it_is_listed():
    sample = prepare("y ~ .", with_gaps(NUMERIC), preprocess=["pca", {"impute_knn": {"k": 2}}])
    assert [text.split()[0] for text in sample.design.preprocessing] == ["impute_knn", "pca"]
    assert sample.n == len(NUMERIC)


@pytest.mark.parametrize(
    ("preprocess", "message"),
    [
        ("pcaa", "Did you mean 'pca'"),
        ({"corr": {"cutof": 0.5}}, "Did you mean 'cutoff'"),
        ({"corr": 0.5}, "must be a dict"),
        ({"corr": {"cutoff": 2}}, "cutoff of 'corr' must be"),
        (["impute_mean", "impute_knn"], "only one"),
    ],
)
def test_bad_recipes_are_refused(preprocess, message):
    with pytest.raises(nl.NlregError, match=message):
        prepare("y ~ .", NUMERIC, preprocess=preprocess)
