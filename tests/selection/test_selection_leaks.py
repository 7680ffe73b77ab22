"""Ways in which resampling could report too low an error, or miss a better model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import nlreg as nl


def panel():
    rng = np.random.default_rng(0)
    g, t = np.repeat(np.arange(12), 5), np.tile(np.arange(5), 12)
    x = rng.normal(size=12)[g] + 0.01 * rng.normal(size=60)
    return pd.DataFrame({"g": g, "t": t, "x": x, "y": rng.normal(size=12)[g] + 0.1 * t})


PANEL = panel()
SHUFFLED = PANEL.sample(frac=1, random_state=0)
FOLDS = {
    "groups": lambda: nl.folds(PANEL, 3, groups="g"),
    "array": lambda: nl.folds(PANEL, 3, groups=PANEL["g"].to_numpy()),
    "loo": lambda: nl.folds(PANEL, groups="g", method="loo"),
    "bootstrap": lambda: nl.folds(PANEL, 3, groups="g", method="bootstrap"),
    "times": lambda: nl.folds(PANEL, 2, method="rolling", time="t"),
    "rows in order": lambda: nl.folds(PANEL, 2, method="rolling"),
}


@pytest.mark.parametrize("make", FOLDS.values(), ids=FOLDS)
def test_folds_refuse_their_rows_in_another_order(make):
    folds, relabelled = make(), SHUFFLED.reset_index(drop=True)
    for data in (SHUFFLED, relabelled, relabelled[["x", "y"]], relabelled.to_dict("list")):
        with pytest.raises(nl.DataError, match="another order"):
            nl.tune(nl.lm, "y ~ x", data, folds=folds)
    with pytest.raises(nl.DataError, match="another order"):
        nl.compare([nl.lm("y ~ x", SHUFFLED)], folds)
    for X in (relabelled[["x"]], SHUFFLED[["x"]].to_numpy()):
        with pytest.raises(nl.DataError, match="another order"):
            folds.split(X)


@pytest.mark.parametrize("make", FOLDS.values(), ids=FOLDS)
def test_folds_take_their_rows_with_other_columns_or_labels(make):
    folds = make()
    for data in (
        PANEL.assign(g=PANEL["g"].astype(str), t=PANEL["t"] // 2, lists=[[1]] * 60),
        PANEL.assign(y=SHUFFLED["y"].to_numpy()),
        PANEL[["x", "y"]].set_axis(range(100, 160)) * 2,
    ):
        assert nl.tune(nl.lm, "y ~ x", data, folds=folds).folds == folds
    for X in (PANEL.to_numpy(), PANEL["x"], sparse.csr_array(PANEL), np.zeros((60, 2, 2))):
        assert len(list(folds.split(X))) == len(folds)


def test_a_saved_searchs_folds_still_know_their_rows(tmp_path):
    nl.tune(nl.knn, "y ~ x", PANEL, {"k": [1, 9]}, FOLDS["groups"]()).save(tmp_path / "a")
    tuned = nl.load(tmp_path / "a")
    assert nl.compare([tuned], nested=True).table["note"][0] == "nested"
    with pytest.raises(nl.DataError, match="another order"):
        nl.tune(nl.lm, "y ~ x", SHUFFLED, folds=tuned.folds)


def test_split_refuses_another_number_of_rows():
    with pytest.raises(nl.DataError, match="60 rows, but the data have 120"):
        nl.folds(PANEL, 3).split(pd.concat([PANEL, PANEL]))


def test_a_series_of_fold_labels_is_matched_by_its_index():
    folds = nl.tune(nl.lm, "y ~ x", SHUFFLED, folds=PANEL["g"] % 3).folds
    assert [set(SHUFFLED["g"].iloc[held] % 3) for held in folds] == [{0}, {1}, {2}]


def test_rolling_folds_need_times_that_have_an_order():
    months = pd.date_range("2020-01-01", periods=6, freq="MS")
    names = list(months.strftime("%b %Y"))

    def last(time):
        return nl.folds(6, 1, method="rolling", time=time, horizon=1)[0].tolist()

    for time in (pd.Categorical(names), [*names[:5], 6]):
        with pytest.raises(nl.DataError, match="no order in time"):
            last(time)
    assert last(pd.Categorical(names, names, ordered=True)) == [5]
    assert last(pd.Categorical(months, months[::-1])) == [5]


@pytest.mark.parametrize("nested", [False, True])
def test_the_best_model_is_compared_as_its_search_is(nested):
    def search():
        return nl.tune(nl.knn, "y ~ x", PANEL, {"k": [1, 5, 20]}, FOLDS["groups"]())

    expected = str(nl.compare({"t": search()}, nested=nested))
    for best in (search().best, pickle.loads(pickle.dumps(search())).best):
        assert str(nl.compare({"t": best}, nested=nested)) == expected


@pytest.mark.parametrize("other", [nl.glm, nl.lm])
def test_classes_can_be_compared_with_their_indicator(other):
    data = PANEL.assign(y=pd.Categorical(np.where(PANEL["t"] % 2, "bad", "good"), ["good", "bad"]))
    family = {"family": "binomial"} if other is nl.glm else {}
    fits = [nl.glm("y ~ 1", data, family="binomial"), other("I(y == 'bad') ~ 1", data, **family)]
    for models in (fits, fits[::-1]):
        # Each predicts the training rows' share, to the solver's tolerance.
        assert nl.compare(models, 3, test=data).table["difference"].abs().max() < 1e-6


def test_default_folds_hold_out_duplicate_rows_together():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({"x": rng.random(150), "y": rng.normal(size=150)})
    twice = pd.concat([noise, noise], ignore_index=True)
    tuned = nl.tune(nl.knn, "y ~ x", twice, {"k": [1, 40]})
    assert all(set(held[held < 150]) == set(held[held >= 150] - 150) for held in tuned.folds)
    assert tuned.best_params == {"k": 40}
    assert "duplicate rows" in str(tuned.summary())


def test_a_cell_of_one_class_is_not_taken_for_duplicates():
    data = {"g": np.repeat(["a", "b", "c"], 30), "y": [0] * 30 + [0, 1] * 30}
    assert "duplicate" not in repr(nl.tune(nl.knn, "y ~ g", data, {}).folds)


def test_a_nested_search_of_two_folds_keeps_groups_whole():
    # y is noise between groups, so only a search that splits them prefers k = 1.
    data, grid = PANEL.assign(x=PANEL["g"] + PANEL["t"] / 100), [1, 25]
    folds = nl.folds(data, 2, groups="g")
    tuned = nl.tune(nl.knn, "y ~ x", data, {"k": grid}, folds)
    nested = nl.compare([tuned], nested=True).fold_results.iloc[:, 0]
    for error, (training, held) in zip(nested, folds.split(), strict=True):
        rows, test = data.iloc[training], data.iloc[held]
        inner = nl.tune(nl.knn, "y ~ x", rows, {"k": grid}, nl.folds(rows, 6, groups="g"))
        assert error == pytest.approx(np.sqrt(np.mean((inner.predict(test) - test["y"]) ** 2)))


def test_a_cell_that_a_fold_lacks_does_not_decide_a_comparison():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": ["q", *"ppq" * 20], "b": ["v", *"uvu" * 20], "x": rng.random(61)})
    data.loc[0, "x"] = 3
    data["y"] = 100 * data["x"] + rng.normal(size=61)
    fits = [nl.lm(f"y ~ {terms}", data) for terms in ("a + b + x", "a * b + x", "x + b * a")]
    # The interaction is empty without row 0, whose error from the mean response would be 250.
    errors = nl.compare(fits, 3).table["rmse"]
    assert errors.tolist() == pytest.approx([errors[0]] * 3, rel=0.05)


def test_widening_never_gives_a_map_more_units_than_rows():
    data = pd.DataFrame({"x": range(90), "z": [0, 1, 2] * 30}).eval("y = x + z")
    units = nl.tune(nl.som, "y ~ x + z", data, folds=3).results["grid"].map(np.prod)
    assert units.max() == 8 * 8  # the largest of its own grid, on 60 training rows


def fast_wave():
    rng = np.random.default_rng(0)
    x = rng.random(600)
    return pd.DataFrame({"x": x, "y": np.sin(50 * np.pi * x) + 0.1 * rng.normal(size=600)})


@pytest.mark.parametrize("fitter", [nl.smooth_spline, nl.loess, nl.svr])
def test_a_default_grid_is_widened_until_its_best_is_inside(fitter):
    tuned = nl.tune(fitter, "y ~ x", fast_wave(), folds=3)
    # The noise is 0.1 and the wave's deviation 0.71. Its 25 cycles are beyond each first grid.
    assert tuned.results["rmse"].min() < 0.15
    assert "edge of the grid" not in str(tuned.summary())


def test_a_widened_search_scores_as_that_grid_would():
    tuned = nl.tune(nl.smooth_spline, "y ~ x", fast_wave(), folds=3)
    grid = {"df": tuned.results["df"]}
    assert grid["df"].is_monotonic_increasing and grid["df"].max() > 30
    assert tuned.results.equals(nl.tune(nl.smooth_spline, "y ~ x", fast_wave(), grid, 3).results)


def test_widening_stops_quietly_where_the_data_allow_no_more():
    data = pd.DataFrame({"x": range(24), "y": [1.0, -1.0] * 12})
    tuned = nl.tune(nl.knn, "y ~ x", data, folds=[[at] for at in range(0, 24, 3)])
    assert set(tuned.results["status"]) == {"ok"}


def test_a_given_grid_is_kept_and_its_edge_is_noted(tmp_path):
    tuned = nl.tune(nl.smooth_spline, "y ~ x", fast_wave(), {"df": [20, 40, 60]}, 3)
    assert tuned.results["df"].tolist() == [20, 40, 60]
    for data in (True, False):
        tuned.save(tmp_path / "a", data=data)
        assert "edge of the grid, with df = 60" in str(nl.load(tmp_path / "a").summary())


def test_an_edge_that_is_the_end_of_the_legal_range_is_not_noted():
    tuned = nl.tune(nl.loess, "y ~ x", fast_wave(), {"degree": [1, 2]}, 3, span=0.04)
    assert tuned.best_params == {"degree": 2} and "edge" not in str(tuned.summary())
