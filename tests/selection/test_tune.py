"""tune(): against caret, and against separate fits to each fold."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_gamma_deviance, mean_poisson_deviance, roc_auc_score

import nlreg as nl
from tests.selection.reference import AUTO, CARET, by_hand, wave

FRAME = wave()
FOLDS = nl.folds(FRAME, k=4)
# Both sides do the same arithmetic in double precision, in another order.
CLOSE = 1e-9


def test_a_search_equals_carets():
    formula, ours = "mpg ~ weight + acceleration + year", CARET["knn"]
    tuned = nl.tune(nl.knn, formula, AUTO, {"k": ours["k"]}, CARET["held"], rule="one_se")
    # caret's knn also counts as tied the distances within 0.01% of the k-th.
    assert_allclose(tuned.results["rmse"], ours["RMSE"], rtol=1e-3)
    assert_allclose(tuned.results["mae"], ours["MAE"], rtol=1e-3)
    assert_allclose(tuned.results["rmse_se"], np.divide(ours["RMSESD"], 5**0.5), rtol=1e-2)
    assert tuned.best_params == {"k": CARET["knn_one_se"]} == {"k": tuned.k}
    assert np.isclose(tuned.predictions["predicted"], CARET["knn_predictions"]).mean() > 0.98


@pytest.mark.parametrize("method", ["bootstrap", "loo", "rolling"])
def test_other_schemes_equal_carets(method):
    folds = {
        "bootstrap": [(rows, np.setdiff1d(range(392), rows)) for rows in CARET["drawn"]],
        "loo": nl.folds(AUTO, method="loo"),
        "rolling": nl.folds(AUTO, 4, method="rolling", horizon=50, window=192),
    }[method]
    results = nl.tune(nl.lm, "mpg ~ weight + year", AUTO, folds=folds, n_jobs=1).results
    assert_allclose(results["rmse"], CARET[method]["RMSE"], rtol=CLOSE)
    assert_allclose(results["mae"], CARET[method]["MAE"], rtol=CLOSE)


@pytest.mark.parametrize(
    ("family", "formula"),
    [("binomial", "thrifty ~ horsepower + year"), ("multinomial", "region ~ mpg + acceleration")],
)
def test_class_metrics_equal_carets(family, formula):
    tuned, caret = nl.tune(nl.glm, formula, AUTO, None, CARET["held"], family=family), CARET[family]
    # R's fits stop at a relative change in deviance of 1e-8.
    assert_allclose(tuned.results["deviance"] / 2, caret["logLoss"], rtol=1e-6)
    assert_allclose(tuned.results["accuracy"], caret["Accuracy"], rtol=CLOSE)
    areas = [
        roc_auc_score(part["observed"], part.filter(like="predicted").squeeze(), multi_class="ovr")
        for _, part in tuned.predictions.groupby("fold")
    ]
    assert_allclose(tuned.results["auc"], caret.get("ROC", np.mean(areas)), rtol=CLOSE)


def test_counts_of_successes_score_as_their_rows_would():
    rng = np.random.default_rng(0)
    trials = rng.integers(0, 6, len(FRAME))
    hits = rng.binomial(trials, FRAME["x"])
    frame = FRAME.assign(s=hits, f=trials - hits)
    tuned = nl.tune(nl.glm, "cbind(s, f) ~ g", frame, folds=FOLDS, family="binomial")
    for fold, part in tuned.predictions.groupby("fold"):
        truth, chance = np.repeat([1, 0], len(part)), np.tile(part["predicted"], 2)
        weights = frame.loc[part.index, ["s", "f"]].to_numpy().ravel("F")
        found = tuned.fold_results.loc[fold]
        assert found["auc"] == pytest.approx(roc_auc_score(truth, chance, sample_weight=weights))
        assert found["accuracy"] == pytest.approx(np.average(truth == (chance > 0.5), 0, weights))


def test_counts_are_judged_by_deviance_with_their_offset():
    frame = FRAME.assign(n=np.random.default_rng(0).poisson(FRAME["w"] * np.exp(FRAME["x"])))
    formula, expected = "n ~ x + offset(log(w))", []
    for train, held in FOLDS.split():
        fit = nl.glm(formula, frame.iloc[train], family="poisson")
        expected.append(mean_poisson_deviance(frame["n"][held], fit.predict(frame.iloc[held])))
    tuned = nl.tune(nl.glm, formula, frame, folds=FOLDS, family="poisson")
    assert tuned.metric == "deviance"
    assert_allclose(tuned.fold_results["deviance"], expected, rtol=CLOSE)


SEARCHES = {
    "lm": ("y ~ ns(x, df=d) + g", {"d": [2, 5]}, {}),
    "glm": ("y ~ bs(x, knots=d) + g", {"d": [1, 3]}, {}),
    "gam": ("y ~ s(x, df=d) + s(z)", {"d": [2, 5], "method": ["GCV"]}, {}),
    "rlm": ("y ~ poly(x, d)", {"d": [1, 3], "k": [1, 2]}, {}),
    "smooth_spline": ("y ~ x", {"df": [3, 8]}, {}),
    "loess": ("y ~ x", {"span": [0.3, 0.75], "degree": [1]}, {}),
    "mars": ("y ~ x + z + g", {"degree": [1, 2], "nprune": [2, 4, 30]}, {}),
    "nnet": ("y ~ x + g", {"size": [2, (2, 2)], "decay": [0.1, 1]}, {"repeats": 1}),
    "svr": ("y ~ x + g", {"C": [4, 0.5], "sigma": [0.5, 1]}, {}),
    "knn": ("y ~ x + z + g", {"k": [None, 3, 9], "kernel": ["triangular"]}, {}),
    "som": ("y ~ x + g", {"grid": [(2, 2), (3, 3)]}, {}),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_every_fitter_gives_the_weighted_errors_of_separate_fits(name):
    (formula, grid, fixed), fitter = SEARCHES[name], getattr(nl, name)
    tuned = nl.tune(fitter, formula, FRAME, grid, FOLDS, weights="w", **fixed)
    results = tuned.results
    assert len(results) == np.prod(list(map(len, grid.values())))
    # A warm start ends elsewhere within the tolerance of svr's solver.
    tolerance = 2e-3 if name == "svr" else 1e-7

    def arguments(values):
        env = {"d": values.pop("d", None)}
        return {"env": env, "weights": "w", **values, **fixed}

    for number, values in enumerate(results[list(grid)].to_dict("records")):
        errors = by_hand(fitter, formula, FRAME, FOLDS, **arguments(values))
        assert results["rmse"][number] == pytest.approx(errors.mean(), rel=tolerance)
        assert results["rmse_se"][number] == pytest.approx(errors.std(ddof=1) / 2, abs=tolerance)
    assert tuned.chosen == results["rmse"].idxmin()
    refit = fitter(formula, FRAME, **arguments(tuned.best_params))
    assert_allclose(tuned.predict(FRAME), refit.predict(FRAME), atol=CLOSE)


@pytest.mark.parametrize("name", SEARCHES)
def test_every_fitter_tunes_without_a_grid_and_saves(name, tmp_path):
    fixed = {"repeats": 1, "decay": 0.1} if name == "nnet" else {}
    tuned = nl.tune(getattr(nl, name), "y ~ x", FRAME, folds=2, subset="z < 1", **fixed)
    assert (len(tuned.results) == 1) == (name in ("lm", "glm", "gam", "rlm"))
    assert tuned.results["rmse"].notna().all()
    assert max(map(len, str(tuned.summary()).splitlines())) <= 100
    for data in (False, True):
        tuned.save(tmp_path / "tuned", data=data)
        loaded = nl.load(tmp_path / "tuned")
        assert loaded.results.equals(tuned.results)
        assert str(loaded.summary()["tuning"]) == str(tuned.summary()["tuning"])
        assert_array_equal(loaded.predict(FRAME), tuned.predict(FRAME))
    assert_allclose(loaded.predictions["predicted"], tuned.predictions["predicted"], atol=CLOSE)


@pytest.mark.parametrize(
    ("fitter", "grid"),
    [(nl.mars, {"nprune": range(2, 9)}), (nl.svr, {"C": [1, 2, 4]}), (nl.knn, {"k": [1, 5, 9]})],
)
def test_a_grid_shares_its_work(fitter, grid):
    sizes = []

    def seen(x):
        sizes.append(len(x))
        return x

    nl.tune(fitter, "y ~ seen(x)", FRAME, grid, FOLDS, env={"seen": seen})
    assert sizes.count(90) == len(FOLDS)


def test_one_standard_error_goes_towards_the_simpler_model_whichever_way_that_lies():
    for formula, values in (
        ("s(x, df=v)", [12, 9, 6, 5, 1]),
        ("lo(x, span=v)", [0.2, 0.3, 0.4, 1]),
    ):
        tuned = nl.tune(nl.gam, f"y ~ {formula}", FRAME, {"v": values}, FOLDS, rule="one_se")
        results = tuned.results
        best = results.loc[results["rmse"].idxmin()]
        near = results["v"][results["rmse"] <= best["rmse"] + best["rmse_se"]]
        assert 1 < len(near) < len(values)
        assert tuned.best_params["v"] == near.iloc[-1]


def test_a_metric_to_maximise_is_maximised():
    formula, grid = "thrifty ~ poly(horsepower, d)", {"d": [1, 2, 3]}
    for metric in ("auc", "accuracy"):
        tuned = nl.tune(
            nl.glm, formula, AUTO[AUTO.horsepower < 130], grid, 3, family="binomial", metric=metric
        )
        assert tuned.chosen == tuned.results[metric].idxmax()


def test_pooled_metrics_of_single_rows_are_those_of_the_hat_matrix():
    frame = FRAME[:40]
    x, y, w = np.column_stack([np.ones(40), frame["x"]]), frame["y"], frame["w"].to_numpy()
    hat = x @ np.linalg.solve(x.T * w @ x, x.T * w)
    square = np.average(((y - hat @ y) / (1 - np.diag(hat))) ** 2, weights=w)
    found = nl.tune(nl.lm, "y ~ x", frame, folds=40, weights="w").results.iloc[0]
    assert found["rmse"] == pytest.approx(square**0.5, rel=CLOSE)
    assert found["r_squared"] == pytest.approx(1 - square / np.cov(y, aweights=w, ddof=0))


def test_repeats_do_not_shrink_the_standard_error():
    tuned = nl.tune(nl.lm, "y ~ x", FRAME, folds=nl.folds(FRAME, k=4, repeats=5))
    assert tuned.results["rmse_se"][0] == pytest.approx(tuned.fold_results["rmse"].std() / 2)


# ---- The rows ----


def test_folds_are_positions_in_the_data_whatever_rows_the_fit_drops():
    frame = FRAME.set_axis(np.arange(120)[::-1] // 2)  # labels that are no positions, and repeat
    frame.iloc[[3, 50], 0], frame.iloc[7, 1], frame.iloc[10:20, 4] = np.nan, np.nan, 0.0
    used = (frame.notna().all(axis=1) & (frame["w"] > 0) & (frame["z"] > -1)).to_numpy()
    clean = frame[used].reset_index(drop=True)
    tune = partial(nl.tune, nl.lm, "y ~ ns(x, df=4)", weights="w")
    tuned = tune(frame, folds=FOLDS, subset="z > -1")
    places = [(np.cumsum(used) - 1)[held[used[held]]] for held in FOLDS]
    expected = by_hand(nl.lm, "y ~ ns(x, df=4)", clean, places, weights="w")
    assert_allclose(tuned.fold_results["rmse"], expected, rtol=CLOSE)
    assert_array_equal(tuned.predictions["row"], np.flatnonzero(used))
    assert tuned.predictions.index.equals(frame.index[used])
    assert [set(held) for held in tuned.folds] == [set(held[used[held]]) for held in FOLDS]
    assert tune(frame, subset="z > -1").results.equals(tune(clean).results)


def test_results_follow_neither_the_order_nor_the_container_of_the_rows():
    order = np.random.default_rng(0).permutation(120)
    moved = [np.argsort(order)[held] for held in FOLDS]
    expected = nl.tune(nl.mars, "y ~ .", FRAME, folds=FOLDS).results["rmse"]
    found = nl.tune(nl.mars, "y ~ .", pl.from_pandas(FRAME.iloc[order]), folds=moved).results
    assert_allclose(found["rmse"], expected, rtol=1e-7)


@pytest.mark.parametrize("step", ["nzv", "corr", "pca", "screen", "impute_knn", "yeo_johnson"])
def test_preprocessing_is_learned_inside_each_fold(step):
    frame = FRAME.assign(twin=FRAME["x"] + FRAME["z"] / 7.5, rare=(np.arange(120) < 6) * 1.0)
    if step == "impute_knn":
        frame.loc[::7, "x"] = np.nan
    tuned = nl.tune(nl.lm, "y ~ .", frame, folds=FOLDS, preprocess=step)
    expected = by_hand(nl.lm, "y ~ .", frame, FOLDS, preprocess=step)
    assert_allclose(tuned.fold_results["rmse"], expected, rtol=CLOSE)


def test_screening_pure_noise_shows_no_skill():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(100, 1001))).add_prefix("x").rename(columns={"x0": "y"})
    screen = {"screen": {"top": 10, "degree": 1}}
    honest = nl.tune(nl.lm, "y ~ .", frame, folds=5, preprocess=screen, n_jobs=1)
    assert honest.results["r_squared"][0] < 0
    leaked = nl.tune(nl.lm, "y ~ .", frame[["y", *honest.coef.index[1:]]], folds=5)
    assert leaked.results["r_squared"][0] > 0.25


@pytest.mark.parametrize("fitter", [nl.lm, nl.gam, nl.mars, nl.svr, nl.knn])
def test_a_level_that_a_fold_lacks_counts_as_the_commonest(fitter):
    frame = FRAME.assign(g=["rare", *["a"] * 80, *["b"] * 39])
    with pytest.warns(nl.NlregWarning, match="lacked 'rare' of g.*commonest") as caught:
        tuned = nl.tune(fitter, "y ~ x + g", frame, {}, FOLDS)
    assert len(caught) == 1
    assert "lacked 'rare'" in str(tuned.summary())
    fit = fitter("y ~ x + g", frame.drop(next(held for held in FOLDS if 0 in held)))
    expected = fit.predict(frame[:1].assign(g="a"))[0]
    assert tuned.predictions["predicted"][0] == pytest.approx(expected)


@pytest.mark.parametrize("group", ["id", "factor(id)", "name"])
def test_a_group_that_a_fold_lacks_has_no_random_effect(group):
    ids = np.arange(120) % 12
    frame = FRAME.assign(id=ids, name=[f"g{each}" for each in ids], y=FRAME["y"] + ids)
    formula = f"y ~ x + s({group}, bs='re')"
    with pytest.warns(nl.NlregWarning, match="a random effect of 0"):
        tuned = nl.tune(nl.gam, formula, frame, folds=[ids >= 9])
    intercept, slope = nl.gam(formula, frame[ids < 9]).coef[:2]
    assert_allclose(tuned.predictions["predicted"], intercept + slope * frame["x"][ids >= 9])


def test_a_class_that_a_fold_lacks_stops_nothing():
    frame = FRAME.assign(c=np.append(1, np.where(FRAME["z"][1:] > 0, 2, 3)))
    with pytest.warns(nl.NlregWarning, match="no training row of the class '1'"):
        tuned = nl.tune(nl.glm, "c ~ x", frame, folds=FOLDS, family="multinomial")
    assert np.isfinite(tuned.results[["deviance", "accuracy", "auc"]]).all(axis=None)
    assert tuned.predictions["predicted_1"][0] < 1e-4


@pytest.mark.parametrize(
    ("fitter", "term"),
    [
        *(
            (nl.lm, term)
            for term in ("bs(x, df=5)", "ns(x, 3)", "cut(x, 3)", "step(x)", "tp(x, 2)")
        ),
        *((nl.gam, term) for term in ("s(x)", "s(x, df=4)", "lo(x)", "te(x, z)")),
        *((fitter, "x") for fitter in (nl.loess, nl.smooth_spline, nl.mars, nl.som)),
    ],
)
def test_extrapolation_fails_no_fold(fitter, term):
    ends = np.argsort(FRAME["x"].to_numpy()).reshape(4, -1)[[0, -1]]
    tuned = nl.tune(fitter, f"y ~ {term}", FRAME, {}, ends)
    assert tuned.results["status"].tolist() == ["ok"]
    assert np.isfinite(tuned.predictions["predicted"]).all()


def test_a_row_that_a_fold_cannot_predict_gets_the_mean():
    frame = FRAME.assign(x=FRAME["x"].mask(FRAME.index == 0, -2))
    with pytest.warns(nl.NlregWarning, match="predicted by the mean response"):
        tuned = nl.tune(nl.lm, "y ~ sqrt(scale(x) + 7.5)", frame, folds=[[0, 1, 2]])
    assert tuned.predictions["predicted"][0] == pytest.approx(frame["y"][3:].mean())


def test_a_mean_beyond_the_familys_range_is_not_passed_over():
    frame = FRAME.assign(
        x=FRAME["x"].mask(FRAME.index == 0, 5), y=np.exp(2 * FRAME["x"] + FRAME["z"] / 9)
    )
    with pytest.warns(nl.NlregWarning, match="cannot have"):
        assert nl.glm("y ~ x", frame[3:], family="gamma").predict(frame)[0] < 0
    with pytest.warns(nl.NlregWarning, match="predicted by the mean response"):
        tuned = nl.tune(nl.glm, "y ~ x", frame, folds=[[0, 1, 2]], family="gamma")
    assert tuned.predictions["predicted"][0] == pytest.approx(frame["y"][3:].mean())
    expected = mean_gamma_deviance(frame["y"][:3], tuned.predictions["predicted"])
    assert tuned.results["deviance"][0] == pytest.approx(expected)


# ---- The grid ----


def test_a_candidate_that_fails_loses_no_other():
    with pytest.warns(nl.NlregWarning, match="2 of the 4 candidates failed"):
        results = nl.tune(nl.knn, "y ~ x", FRAME, {"k": [0, 3, 100, 5]}, FOLDS).results
    assert results["status"].tolist() == ["failed", "ok", "failed", "ok"]
    assert "more than the 90 rows" in results["message"][2]
    others = nl.tune(nl.knn, "y ~ x", FRAME, {"k": [3, 5]}, FOLDS).results
    assert_array_equal(results["rmse"], [np.nan, others["rmse"][0], np.nan, others["rmse"][1]])


def test_a_family_that_the_response_rules_out_loses_no_other():
    with pytest.warns(nl.NlregWarning, match="binomial family needs"):
        tuned = nl.tune(nl.glm, "y ~ x", FRAME, {"family": ["binomial", "gaussian"]}, FOLDS)
    assert tuned.results["rmse"][1] == pytest.approx(by_hand(nl.lm, "y ~ x", FRAME, FOLDS).mean())


def test_a_candidate_that_does_not_converge_is_scored_and_flagged():
    tuned = nl.tune(nl.nnet, "y ~ x", FRAME, {"maxit": [1, 1000]}, FOLDS, repeats=1, decay=0.1)
    assert tuned.results["status"].tolist() == ["not converged", "ok"]
    assert tuned.results["rmse"].notna().all()
    assert "1 of the 2 candidates did not converge" in str(tuned.summary())


def test_grids_may_be_spelt_in_many_ways():
    expected = nl.tune(nl.knn, "y ~ x", FRAME, {"k": [3, 5, 5], "p": 2.0}, FOLDS).results
    for grid in (
        {"k": np.array([3, 5, 5]), "p": [2.0]},
        [{"k": range(3, 6, 2)}, {"k": 5, "p": 2.0}],
        pd.DataFrame({"k": [3, 5, 5], "p": 2.0}),
    ):
        tuned = nl.tune(nl.knn, "y ~ x", FRAME, grid, FOLDS)
        assert tuned.results.equals(expected)
        assert type(tuned.best_params["k"]) is int


def test_formulas_functions_and_preprocessing_can_be_tuned():
    def errors(grid, formula="y ~ x + z"):
        return nl.tune(nl.lm, formula, FRAME, grid, FOLDS).results["rmse"].tolist()

    expected = errors({"formula": ["y ~ sin(x)", "y ~ exp(x)"]})
    assert expected[1] == pytest.approx(by_hand(nl.lm, "y ~ exp(x)", FRAME, FOLDS).mean())
    assert errors({"f": [np.sin, np.exp]}, "y ~ f(x)") == expected
    screened = errors({"preprocess": [None, {"screen": {"top": 1}}]})
    assert_allclose(screened, errors({"formula": ["y ~ x + z", "y ~ x"]}), rtol=CLOSE)


def test_a_fixed_argument_leaves_the_default_grid():
    assert list(nl.tune(partial(nl.mars, degree=2), "y ~ x", FRAME).best_params) == ["nprune"]
    assert nl.tune(nl.smooth_spline, "y ~ x", FRAME, folds=FOLDS, lam=0.01).best_params == {}


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("y ~ x", {"grid": {"kernal": ["uniform"]}}, "Did you mean 'kernel'"),
        ("y ~ ns(x, df=4)", {"grid": {"df": [2, 3]}}, "write a name in its place"),
        ("y ~ I(x^z)", {"grid": {"z": [1, 2]}}, "from the column of that name"),
        ("I(y^a) ~ x", {"grid": {"a": [1, 2]}}, "different responses"),
        ("y ~ sqrt(x - a)", {"grid": {"a": [0, 0.5]}}, "different rows"),
        ("y ~ x", {"grid": {"k": [1, 2]}, "k": 3}, "both in the grid and fixed"),
        ("y ~ x", {"grid": {"weights": ["w"]}}, "weights cannot be tuned"),
        ("y ~ x", {"grid": {"k": []}}, "no values for 'k'"),
        ("y ~ x", {"grid": [3, 5]}, "grid must be a dict"),
        ("y ~ x", {"grid": {"k": range(10**12)}}, "limit of 100,000"),
        ("y ~ x", {"grid": {"k": [500, 600]}}, "No candidate.*k = 500"),
        ("y ~ xx", {"grid": {"k": [1, 2]}}, "Did you mean 'x'"),
        ("y ~ x", {"fold": 3}, "Did you mean 'folds'"),
        ("y ~ x", {"metric": "auc"}, "metric must be one of 'rmse'"),
        ("y ~ x", {"rule": "oneSE"}, "Did you mean 'one_se'"),
        ("y ~ x", {"rule": "one_se", "folds": [[1, 2]]}, "at least two folds"),
        ("y ~ x", {"n_jobs": 0}, "n_jobs"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*sqrt")
def test_mistakes_are_named(formula, arguments, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.tune(nl.knn, formula, FRAME, **arguments)


def test_only_a_fitter_with_a_response_can_be_tuned():
    with pytest.raises(nl.NlregError, match="must be a fitting function"):
        nl.tune(nl.lm("y ~ x", FRAME), "y ~ x", FRAME)
    with pytest.raises(nl.NlregError, match="has none"):
        nl.tune(nl.som, "~ x + z", FRAME)


# ---- The result ----


def test_a_tuned_result_serves_as_a_model(tmp_path):
    tuned = nl.tune(nl.gam, "y ~ s(x, df=d) + g", FRAME, {"d": [1, 5, 20]}, FOLDS)
    assert tuned.best_params == {"d": 5}
    assert tuned.edf == pytest.approx(8, abs=0.05)
    assert tuned.predict(FRAME, interval="confidence").equals(
        tuned.best.predict(FRAME, interval="confidence")
    )
    assert {"importance", "smooths", "results"} <= set(dir(tuned))
    assert tuned.update(". ~ . - g").edf == pytest.approx(6)
    assert nl.anova(nl.lm("y ~ x + g", FRAME), tuned).table["p_value"][1] < 1e-6
    assert str(tuned.best.summary()).split("\n", 1)[1] in str(tuned.summary())
    assert pickle.loads(pickle.dumps(tuned)).results.equals(tuned.results)
    with pytest.raises(AttributeError):
        tuned.chosen = 0
    assert tuned.plot().axes[0].get_xlabel() == "d"
    assert tuned.plot("x").axes[0].get_xlabel() == "x"
    tuned.report(tmp_path / "tuned.html")
    assert "(d = 5) were chosen by 4-fold" in (tmp_path / "tuned.html").read_text()
