"""Matrix columns: distributed lags and spectra. test_bases.py compares their fits with mgcv's."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import nlreg as nl
from tests.terms.mgcv_bases import SETS

RNG = np.random.default_rng(0)
DATA = SETS["lag"] | {"z": RNG.random(500), "g": RNG.choice(["a", "b"], 500)}
DATA["other"] = RNG.normal(size=(500, 6))
LISTS = {name: column.tolist() for name, column in DATA.items()}
FORMULA = "y ~ te(heat, lag, k=4) + s(z)"


@pytest.fixture(scope="module")
def fit():
    return nl.gam(FORMULA, DATA, family="poisson")


def rows_of(rows):
    return {name: column[rows] for name, column in DATA.items()}


@pytest.mark.parametrize(
    "make",
    [
        lambda: LISTS,
        lambda: pd.DataFrame(LISTS, index=np.arange(500) % 7),
        lambda: pd.DataFrame({name: list(column) for name, column in DATA.items()}),
        lambda: pa.table(LISTS),
        lambda: pa.table(LISTS).to_pandas(types_mapper=pd.ArrowDtype),
        lambda: pl.DataFrame(LISTS),
        lambda: pl.DataFrame(DATA),
        lambda: DATA | {"heat": pd.DataFrame(DATA["heat"]), "lag": np.asfortranarray(DATA["lag"])},
    ],
)
def test_every_container_gives_one_fit(make, fit):
    other = nl.gam(FORMULA, make(), family="poisson")
    assert_allclose(other.fitted, fit.fitted)
    assert_allclose(fit.predict(make()), fit.fitted)


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_row_with_a_missing_entry_or_list_is_incomplete(container):
    heat = [None, [None, *LISTS["heat"][1][1:]], *LISTS["heat"][2:]]
    data = container(LISTS | {"heat": heat})
    fit = nl.gam(FORMULA, data, subset="z < 2")
    assert_allclose(fit.fitted, nl.gam(FORMULA, rows_of(slice(2, None))).fitted)
    assert fit.predict(data).isna().tolist() == [True, True] + [False] * 498


def test_a_subset_and_a_fold_are_the_fit_to_their_rows(fit):
    kept = DATA["z"] > 0.3
    alone = nl.gam(FORMULA, rows_of(kept), family="poisson")
    assert_allclose(fit.update(subset="z > 0.3").fitted, alone.fitted)
    folds = [(np.flatnonzero(kept), np.flatnonzero(~kept))]
    errors = DATA["y"][~kept] - alone.predict(rows_of(~kept))
    table = nl.compare({"lags": fit}, folds=folds, metric="rmse").table
    assert table["rmse"].iloc[0] == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_a_term_is_the_sum_of_its_smooth_over_the_columns():
    fit = nl.gam('y ~ te(heat, lag, k=4, by=other, bs=c("gp", "cr")) - 1', DATA)
    each = [fit.predict({n: DATA[n][:, j] for n in ("heat", "lag", "other")}) for j in range(6)]
    assert_allclose(sum(each), fit.fitted, atol=1e-9)


def test_expressions_apply_to_each_entry():
    written = "y ~ s(lag, by=ifelse(heat > 0, heat * z, 0), k=4)"
    written += " + rowMeans(f(other)) + s(I(heat / max(heat)))"
    heat = DATA["heat"]
    data = DATA | {"a": heat.clip(0) * DATA["z"][:, None], "b": np.exp(DATA["other"]).mean(axis=1)}
    plain = nl.gam("y ~ s(lag, by=a, k=4) + b + s(heat)", data)
    fit = nl.gam(written, DATA, env={"f": np.exp})
    assert_allclose(fit.predict(rows_of(slice(0, 6))), plain.fitted[:6], rtol=1e-5)


def test_a_plain_matrix_has_a_coefficient_for_each_column():
    fit = nl.lm("y ~ heat", DATA)
    exact = np.linalg.lstsq(np.column_stack([np.ones(500), DATA["heat"]]), DATA["y"])[0]
    assert_allclose(fit.coef, exact)
    assert list(fit.coef.index[1:3]) == ["heat1", "heat2"]
    with pytest.raises(nl.DataError, match="had 6 columns in training, but now has 1"):
        fit.predict({"heat": [1.0, 2.0]})


def test_questions_move_or_set_every_lag(fit):
    def mean_at(heat):
        return fit.predict(DATA | {"heat": heat}).mean()

    heat = DATA["heat"]
    rise = fit.avg_comparisons({"heat": 0.5}).table["estimate"][0]
    assert rise == pytest.approx(mean_at(heat + 0.5) - mean_at(heat))
    pair = fit.avg_comparisons({"heat": (0, 2)}).table["estimate"][0]
    assert pair == pytest.approx(mean_at(0 * heat + 2) - mean_at(0 * heat))
    slopes = fit.avg_slopes().table
    assert slopes["variable"].tolist() == ["heat", "z"]
    central = (mean_at(heat + 1e-4) - mean_at(heat - 1e-4)) / 2e-4
    assert slopes["estimate"][0] == pytest.approx(central, rel=1e-4)
    without = fit.predict({"z": DATA["z"]}, exclude=["te(heat, lag)"], type="link")
    assert np.ptp(without) < 0.1


def test_effects_are_the_lag_surface_and_the_cumulative_curve(fit):
    surface = fit.effects(("heat", "lag"))
    link = fit.predict(surface[["heat", "lag"]], exclude=["s(z)"], type="link")
    assert_allclose(surface["fit"], link - fit.coef.iloc[0], atol=1e-10)
    curve = fit.effects("heat")
    held = {"heat": np.outer(curve["heat"], np.ones(6)), "lag": DATA["lag"][: len(curve)], "z": 0}
    assert np.ptp(fit.predict(held, type="link") - curve["fit"]) < 1e-10


def test_each_by_has_its_own_coefficient_curve():
    fit = nl.gam("y ~ s(lag, by=heat, k=4) + s(lag, by=other, k=4)", DATA)
    curve = fit.effects(("lag", "other"))
    unit = fit.predict({"lag": curve["lag"], "heat": 0, "other": 1}) - fit.coef.iloc[0]
    assert_allclose(curve["fit"], unit, atol=1e-10)
    figure = fit.plot()
    assert [ax.get_ylabel() for ax in figure.axes] == [
        "Coefficient of heat",
        "Coefficient of other",
    ]
    assert not any("Left out" in text.get_text() for text in figure.findobj(pyplot.Text))
    pyplot.close(figure)
    with pytest.raises(nl.NlregError, match="Name a second variable"):
        fit.effects("lag")


@pytest.mark.parametrize("data", [True, False])
def test_it_is_saved(fit, data, tmp_path):
    fit.save(tmp_path / "fit.nlreg", data=data)
    loaded = nl.load(tmp_path / "fit.nlreg")
    assert loaded.predict(DATA).equals(fit.predict(DATA))
    assert str(loaded.summary()) == str(fit.summary())
    assert loaded.update(**({} if data else {"data": DATA})).edf == pytest.approx(fit.edf)


def test_later_edits_of_the_matrix_do_not_reach_the_model():
    data = DATA | {"heat": DATA["heat"].copy()}
    fit = nl.gam(FORMULA, data)
    data["heat"][:] = 0
    assert fit.update(method="REML").edf == pytest.approx(fit.edf)


@pytest.mark.parametrize(
    ("term", "changes", "message"),
    [
        ("s(heat)", {"heat": [[1.0, 2.0]] * 499 + [[1.0]]}, "lists of 1 to 2 values"),
        ("s(heat)", {"heat": np.full((500, 2), "a")}, "must be a matrix of numbers"),
        ("s(heat)", {"heat": np.ones((500, 2, 2))}, "must be a matrix of numbers"),
        ("s(heat)", {"heat": np.full((500, 2), np.inf)}, "infinite in 500 rows"),
        ("te(heat, lag)", {"lag": DATA["lag"][:, :5]}, "have 5 and 6 columns"),
        ("s(I(heat * lag))", {"lag": DATA["lag"][:, :5]}, "5 and 6 columns are combined"),
        ("s(heat, df=4)", {}, "df cannot be used with a matrix"),
        ("lo(heat)", {}, "not with a random effect or lo"),
        ('s(g, by=heat, bs="re")', {}, "not with a random effect or lo"),
        ("ns(heat, 3)", {}, "one column of numbers"),
        ("offset(heat)", {}, "one column of numbers"),
    ],
)
def test_wrong_matrices_are_refused(term, changes, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.gam(f"y ~ {term}", DATA | changes)


def test_new_data_and_preprocessing_must_suit_the_matrices(fit):
    with pytest.raises(nl.DataError, match="one value in each row in training, but now has 6"):
        fit.predict(DATA | {"z": DATA["heat"]})
    with pytest.raises(nl.DataError, match="preprocess= does not take a matrix"):
        fit.update(preprocess="impute_mean")


def lagged(seed):
    rng = np.random.default_rng(seed)
    dose, lag = rng.exponential(size=(300, 6)), np.tile(np.arange(6.0), (300, 1))
    y = dose @ np.linspace(1, 0, 6) + rng.normal(size=300)
    return {"y": y, "dose": dose, "lag": lag, "z": rng.random(300)}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("extra", ["", ", pc=c(1, 2)", ", by=I(lag + 1)"])
def test_functions_of_the_lag_alone_cost_no_df(seed, extra):
    """Of 4 × 4 functions, the rows can tell apart only the 3 × 4 that vary with the dose."""
    fit = nl.gam(f"y ~ te(dose, lag, k=4, fx=TRUE{extra})", lagged(seed))
    assert fit.edf == pytest.approx(1 + 3 * 4)
    assert fit.coef.notna().all()


@pytest.mark.parametrize("seed", range(6))
def test_a_lag_surface_can_be_predicted_at_one_lag(seed):
    fit = nl.gam("y ~ te(dose, lag)", lagged(seed))
    assert fit.predict({"dose": [1.0, 2.0], "lag": [0.0, 3.0]}).notna().all()


@pytest.mark.parametrize("seed", range(6))
def test_a_function_that_cancels_in_every_row_is_aliased_whatever_the_sign_of_rounding(seed):
    data = lagged(seed)
    data["lag"] = np.random.default_rng(seed).permuted(data["lag"], axis=1)
    assert nl.gam("y ~ te(dose, lag, k=4, fx=TRUE)", data).edf == pytest.approx(1 + 3 * 4)
