"""Every model on data as users have it: the fit of clean data, or a message with the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import nlreg as nl
from tests.contract.models import MODELS, every_model, frame

DATA = frame()
with_a_factor = every_model(lambda model: model.uses("g"))

CONTAINERS = {
    "object": lambda d: d.astype({"g": object}),
    "string": lambda d: d.astype({"g": "string[python]"}),
    "category": lambda d: d.assign(g=pd.Categorical(d.g, ["a", "unused", "b", "c"])),
    "nullable": lambda d: d.astype({"x": "Float64", "z": "Int64", "y": "Float64"}),
    "narrow": lambda d: d.astype({"x": "float32", "z": "uint8"}),
    "arrow dtypes": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "arrow": pa.Table.from_pandas,
    "polars": pl.from_pandas,
    "dict": lambda d: d.to_dict("list"),
    "unused columns": lambda d: d.assign(
        id=d.index.map("id{}".format), empty=np.nan, odd=[[]] * 120
    ),
    "repeated index": lambda d: d.set_axis([7] * 120),
    "two-level index": lambda d: d.set_axis(pd.MultiIndex.from_product([range(60), ["l", "r"]])),
}


@every_model()
def test_containers_and_dtypes_give_one_fit(model):
    expected = model.fit(DATA)
    for convert in CONTAINERS.values():
        fit = model.fit(convert(DATA))
        np.testing.assert_allclose(fit.fitted, expected.fitted, rtol=1e-10)
        np.testing.assert_allclose(expected.predict(convert(DATA)), expected.fitted, rtol=1e-9)
        assert len(fit.augment()) == 120


@with_a_factor
def test_booleans_are_two_levels(model):
    flags = DATA.assign(g=DATA.g == "b")
    words = flags.assign(g=np.where(flags.g, "yes", "no"))
    model.assert_same(model.fit(flags).fitted, model.fit(words).fitted)


@every_model()
def test_dates_are_days(model):
    dated = DATA.assign(x=pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA.x * 8, "D"))
    fit = model.fit(dated)
    np.testing.assert_allclose(
        fit.predict(dated), model.fit(DATA).fitted, 0, max(model.tolerance, 1e-6)
    )
    assert fit.effects("x")["x"].min() == dated.x.min()


@every_model()
@pytest.mark.parametrize(
    "names", [("Sepal.Length", "body mass", "lambda", "s"), ("größe", "fit", "df", "class")]
)
def test_odd_names_work_and_print_as_typed(model, names):
    quoted = [f"`{name}`" if " " in name else name for name in names]
    data = DATA.set_axis(list(names), axis=1)
    fit = model.fit(data, model.formula(*quoted))
    model.assert_same(fit.predict(data), model.fit(DATA).fitted)
    assert names[1] in set(fit.importance()["variable"]) and names[0] in str(fit.summary())
    assert fit.effects(names[1])["fit"].std() > 0


@every_model()
def test_incomplete_rows_go_and_are_counted(model):
    # Terms learn from every value of their variable, as in R; so the gaps are in extra copies.
    data = pd.concat([DATA, DATA.head(3).assign(x=np.nan, z=np.nan)]).assign(w=1.0)
    data.iloc[120, 0], data.iloc[121, 4] = np.nan, np.nan
    fit = model.fit(data, weights="w")
    model.assert_same(fit.fitted, model.fit(DATA).fitted)
    gaps = DATA.assign(w=1.0).set_axis([0, 1] * 60)
    gaps.iloc[3, 0], gaps.iloc[8, 1], gaps.iloc[20, 4] = np.nan, np.nan, np.nan
    fit = model.fit(gaps, weights="w")
    np.testing.assert_allclose(fit.fitted + fit.residuals, DATA.y.drop([3, 8, 20]))
    assert "117 used, weighted (3 incomplete)" in str(fit.summary())
    with pytest.raises(nl.DataError, match="x"):
        model.fit(gaps, na_action="fail")


@with_a_factor
def test_levels_are_matched_by_label(model):
    fit = model.fit(DATA)
    reordered = DATA.assign(g=pd.Categorical(DATA.g, ["c", "z", "b", "a"]))
    np.testing.assert_allclose(fit.predict(reordered), fit.fitted, rtol=1e-9)
    assert fit.predict(DATA.head(2).assign(g=["a", None])).isna().tolist() == [False, True]
    new = DATA.assign(g="zebra")
    if "bs='re'" in fit.formula:  # a level that a random effect never saw counts as zero
        np.testing.assert_allclose(fit.predict(new), fit.predict(DATA, exclude="random"))
        return
    with pytest.raises(nl.DataError, match=r"\bg\b.*'zebra'"):
        fit.predict(new)


@every_model()
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.assign(x=d.x.astype(str).mask(d.index == 4, "?")), r"\bx\b.*'\?'"),
        (lambda d: d.assign(x=d.x.astype(str).str.replace(".", ",")), r"\bx\b.*\d,\d"),
        (lambda d: d.assign(x=d.x.mask(d.index == 4, np.inf)), r"\bx\b.*infinite"),
        (lambda d: d.assign(x=d.x.mask(d.index == 4, 1e300)), r"\bx\b.*limit"),
        (lambda d: d.assign(y=d.y.mask(d.index == 4, -np.inf)), r"\by\b.*infinite"),
        (lambda d: d.assign(w=np.where(d.index == 4, -1, 1)), "weights.*negative"),
        (lambda d: d.assign(x=np.nan), r"\bx\b"),
        (lambda d: d.assign(y=d.g), r"\by\b"),
        (lambda d: d.head(0), "no rows"),
        (lambda d: d.rename(columns={"x": "X"}), "Did you mean 'X'"),
    ],
)
def test_bad_data_is_refused_by_name(model, spoil, message):
    with pytest.raises(nl.NlregError, match=message):
        model.fit(spoil(DATA.assign(w=1)), weights="w")


@every_model()
def test_misspelt_functions_and_arguments_get_the_nearest_name(model):
    with pytest.raises(nl.FormulaError, match="Did you mean 'sqrt'"):
        model.fit(DATA, model.formula(x="sqr(x)"))
    with pytest.raises(nl.NlregError, match="Did you mean 'subset'"):
        model.fit(DATA, subest="x > 1")


@every_model(lambda model: model.terms.startswith("{x}"))
def test_a_power_outside_i_has_r_meaning_and_a_warning(model):
    with pytest.warns(nl.NlregWarning, match=r"I\(x\^2\)"):
        fit = model.fit(DATA, model.formula(extra=" + x^2"))
    model.assert_same(fit.fitted, model.fit(DATA).fitted)


@with_a_factor
def test_a_constant_column_is_named_and_changes_nothing(model):
    fit = model.fit(DATA.assign(flat=3.0), model.formula(extra=" + flat"))
    model.assert_same(fit.fitted, model.fit(DATA).fitted)
    assert "flat" in str(fit.summary()).split("Formula")[1].split("\n", 1)[1]


@every_model()
def test_a_predictor_that_is_mostly_one_value(model):
    x = DATA.x.where(DATA.index % 5 == 0, 0)
    data = DATA.assign(x=x, y=DATA.y + 4 * (x > 0))
    fit = model.fit(data)
    assert np.isfinite(fit.predict(DATA)).all()
    # The jump has three quarters of the variance, so a fit that lost x would leave 0.85 of the sd.
    assert fit.residuals.std() < 0.75 * data.y.std()


@every_model(lambda model: model.fitter != "qgam")  # which refuses a response without noise
def test_a_constant_response_is_fitted_exactly(model):
    fit = model.fit(DATA.assign(y=2.5))
    np.testing.assert_allclose(fit.predict(DATA), 2.5, rtol=1e-9)
    assert "Effective df" in str(fit.summary())


# The most of the first rows on which a model is refused, and the cause that it must give.
TOO_FEW = {
    **dict.fromkeys(["lm", "glm", "gam fixed", "gam te"], (3, "constant|distinct values")),
    **dict.fromkeys(["gam REML", "smooth_spline"], (1, "x is constant")),
    "loess": (6, r"needs \d rows, but there are \d"),
}


@pytest.mark.parametrize("name", [name for name in MODELS if name != "qgam"])
@pytest.mark.parametrize("n", [1, 2, 3, 6, 12])
def test_a_handful_of_rows_is_fitted_unless_it_is_too_few_for_the_terms(name, n, recwarn):
    data, (most_refused, cause) = DATA.head(n), TOO_FEW.get(name, (0, ""))
    if n <= most_refused:
        with pytest.raises(nl.NlregError, match=cause):
            MODELS[name].fit(data)
    else:
        fit = MODELS[name].fit(data)
        # Little worse than the mean, which knn and the robust losses need not match.
        assert (
            np.mean((fit.predict(data) - data.y).to_numpy() ** 2)
            <= 1.25 * data.y.var(ddof=0) + 1e-12
        )
        assert fit.nobs == n and "GCV" in str(fit.summary())
    assert all(issubclass(caught.category, nl.NlregWarning) for caught in recwarn)


@every_model()
def test_input_past_a_limit_is_refused(model):
    wide = pd.DataFrame(np.ones((3, 201))).add_prefix("v")
    with pytest.raises(nl.NlregError, match="limit"):
        model.fit(wide, "v0 ~ .^5")
    with pytest.raises(nl.NlregError, match="limit"):
        model.fit(DATA, "y ~ " + "(" * 5000 + "x" + ")" * 5000)


@every_model(lambda model: model.uses("g") and model.fitter != "qgam")  # it would be an exact fit
def test_a_column_of_names_is_pointed_out(model):
    named = DATA.head(40).assign(name=[f"n{row}" for row in range(40)])
    with pytest.warns(nl.NlregWarning, match="name has 40 different values in 40 rows"):
        model.fit(named, model.formula(extra=" + name"))


@with_a_factor
def test_a_gap_inside_an_expression_drops_that_row_alone(model):
    data = DATA.assign(u=np.cos(np.arange(120)))
    data.loc[[5, 50], "u"] = np.nan
    for term in ("step(u)", "I(u > 0)"):
        fit = model.fit(data, model.formula(extra=f" + {term}"))
        assert fit.fitted.index.equals(DATA.index.drop([5, 50]))
        assert fit.predict(data).isna().to_numpy().nonzero()[0].tolist() == [5, 50]


@with_a_factor
def test_a_collinear_column_leaves_the_fit_whole(model):
    data = DATA.assign(twice=2 * DATA.z + 1)
    fit = model.fit(data, model.formula(extra=" + twice"))
    assert fit.converged and fit.residuals.std() < 0.85 * DATA.y.std()
    if model.fitter in ("lm", "glm", "rlm"):
        assert np.isnan(fit.coef["twice"])
        model.assert_same(fit.fitted, model.fit(DATA).fitted)


@with_a_factor
def test_a_factor_of_a_million_levels_is_refused(model):
    n = 1_000_000
    data = {"y": np.ones(n), "x": np.arange(n), "z": np.arange(n), "g": np.arange(n)}
    with pytest.raises(nl.NlregError, match="limit"):
        model.fit(data, "y ~ x + factor(g)")
