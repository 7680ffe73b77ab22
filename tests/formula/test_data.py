"""Data as users have it: dtypes, gaps, levels, weights, subsets and folds."""

import dataclasses
import datetime
import decimal
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import nlreg as nl
from nlreg.data.frames import snapshot
from nlreg.data.row_labels import row_labels
from nlreg.formula.sample import prepare
from nlreg.records import KINDS

RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": RANDOM.normal(size=30),
        "x": RANDOM.integers(1, 90, 30).astype(float),
        "g": np.resize(["b", "a", "C"], 30),
        "b": RANDOM.random(30) < 0.5,
        "d": pd.date_range("2020-01-01", periods=30),
    }
)
# The same, with one gap in each predictor.
GAPS = DATA.astype({"b": "boolean"}).mask(np.eye(30, 5, dtype=bool) & (DATA.columns != "y"))
FORMULA = "y ~ x + g + b + d"
EXPECTED = np.column_stack(
    [np.ones(30), DATA["x"], DATA["g"] == "b", DATA["g"] == "C", DATA["b"], 18262 + np.arange(30)]
)


def matrix(design, data):
    return design.matrix(design.scope(design.read(data)[0]))


def plain(column):
    return [None if pd.isna(value) else value for value in column.tolist()]


FORMS = {
    "object": lambda d: d.astype(object),
    "nullable": lambda d: d.convert_dtypes(),
    "arrow dtypes": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "python strings": lambda d: d.astype({"g": "string[python]", "x": "float32"}),
    "category": lambda d: d.astype({"g": pd.CategoricalDtype(["a", "unused", "b", "C"])}),
    "sparse": lambda d: d.astype({"x": pd.SparseDtype(float, 0)}),
    "decimal": lambda d: d.assign(
        x=[v if v is None else decimal.Decimal(v) for v in plain(d["x"])]
    ),
    "date objects": lambda d: d.assign(d=d["d"].dt.date),
    "seconds": lambda d: d.astype({"d": "datetime64[s]"}),
    "periods": lambda d: d.assign(d=d["d"].dt.to_period("D")),
    "wide": lambda d: d.assign(id=[f"r{i}" for i in range(30)], no=np.nan, lists=[{"a": 1}] * 30),
    "dict of series": lambda d: dict(d.items()) | {"x": d["x"][::-1]},
    "dict of lists": lambda d: {name: plain(column) for name, column in d.items()},
    "dict of arrays": lambda d: {name: column.to_numpy() for name, column in d.items()},
    "masked": lambda d: dict(d.items()) | {"x": np.ma.masked_invalid(d["x"].to_numpy())},
    "records": lambda d: d.to_dict("records"),
    "polars": lambda d: pl.from_pandas(d),
    "polars categorical": lambda d: pl.from_pandas(d).cast({"g": pl.Categorical, "d": pl.Date}),
    "polars enum": lambda d: pl.from_pandas(d).cast({"g": pl.Enum(["a", "b", "C"]), "x": pl.UInt8}),
    "arrow": lambda d: pa.table(d),
    "arrow dates": lambda d: pa.table(d.assign(d=d["d"].dt.date)),
    "arrow date dtype": lambda d: d.astype({"d": "date32[pyarrow]"}),
    "arrow dictionary": lambda d: pa.table(FORMS["category"](d)).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("data", [DATA, GAPS], ids=["complete", "gaps"])
def test_every_form_of_data_gives_the_same_matrix(form, data):
    complete, given = data.notna().all(axis=1).to_numpy(), FORMS[form](data.copy())
    for each in (given, snapshot(given)):
        x = nl.model_matrix(FORMULA, each)[1]
        assert list(x) == ["(Intercept)", "x", "gb", "gC", "bTRUE", "d"]
        np.testing.assert_array_equal(x, EXPECTED[complete])
    new = matrix(prepare(FORMULA, DATA).design, given)
    np.testing.assert_array_equal(new[complete], EXPECTED[complete])
    assert np.isnan(new[~complete]).any(axis=1).all()


def test_many_columns_are_read_as_few_are():
    numbers = pd.DataFrame(RANDOM.integers(0, 9, (30, 20))).add_prefix("n").astype({"n3": "Int8"})
    x = nl.model_matrix("y ~ .", pd.concat([DATA, numbers], axis=1))[1]
    np.testing.assert_array_equal(x, np.hstack([EXPECTED, numbers.astype(float)]))


def test_one_new_row_may_be_scalars_or_a_series():
    design = prepare(FORMULA, DATA).design
    scalars = {"x": DATA["x"][1], "g": "a", "b": int(DATA["b"][1]), "d": "2020-01-02"}
    for new in (scalars, scalars | {"d": datetime.date(2020, 1, 2)}, DATA.iloc[1]):
        np.testing.assert_array_equal(matrix(design, new), EXPECTED[[1]])
    assert matrix(design, DATA.iloc[:0]).shape == (0, 6)
    assert np.isnan(matrix(design, dict.fromkeys(scalars))[0, 1:]).all()


def test_the_callers_data_and_ours_are_separate():
    data = {"y": np.arange(3.0), "x": np.arange(3.0)}
    sample, kept = prepare("y ~ x", data), snapshot(data)
    data["x"][:] = data["y"][:] = -1
    for values in (sample.y, sample.table.columns["x"], kept["x"]):
        np.testing.assert_array_equal(values, [0, 1, 2])
    assert prepare("y ~ x", DATA).table.columns["x"].flags.writeable


@pytest.mark.parametrize(
    "name",
    ["Sepal.Length", "`body mass`", "lambda", "s", "größe", "体重", "आयु", "_id", "`a\\`b`", "`1`"],
)
def test_odd_names_work_and_print_as_typed(name):
    data = DATA[["y", "x"]].rename(columns={"x": name.strip("`").replace("\\", "")})
    x = nl.model_matrix(f"y ~ . + log({name})", data, subset=f"{name} > 0")[1]
    assert list(x) == ["(Intercept)", name, f"log({name})"]


def test_dates_are_days_and_come_back_as_dates():
    local = DATA.assign(d=DATA["d"].dt.tz_localize("Europe/Berlin"))
    for data in (GAPS, local, pl.from_pandas(local)):
        design = prepare("y ~ d", data).design
        shown = design.variables[0].display(design.read(data)[0].columns["d"])
        assert plain(shown) == plain(snapshot(data)["d"])
    assert matrix(design, {"d": "2020-01-01 01:00"})[0, 1] == 18262
    assert nl.model_matrix("y ~ I(d >= '2020-01-21')", DATA)[1].sum().tolist() == [30, 10]
    assert nl.model_matrix("y ~ factor(d)", DATA[:2])[1].columns[1] == "factor(d)2020-01-02"


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([*map(str, range(29)), "?"], r"odd values '\?'"),
        ([*range(29), "unknown"], "odd values 'unknown'"),
        (["4", "6", "8"] * 9 + ["?"] * 3, r"odd values '\?'"),
        (["1,5", "2,25", "3"] * 10, "'1,5', '2,25' .decimal commas"),
        ([f"${i},000" for i in range(30)], r"'\$0,000'"),
        ([str(i / 4) for i in range(30)], "such as"),
    ],
)
@pytest.mark.filterwarnings("ignore:t has 30 different values")
def test_numbers_stored_as_text_are_refused_unless_groups_are_meant(values, shown):
    data = DATA.assign(t=values)
    for formula in ("y ~ t", "y ~ g:t", "t ~ x", "y ~ log(t)", "y ~ s(t)", "y ~ I(t > 2)"):
        with pytest.raises(nl.DataError, match=rf"\bt\b.*numbers stored as text.*{shown}"):
            prepare(formula, data, smooths=True)
    assert len(prepare("y ~ factor(t)", data).design.names) == len(set(values))
    assert len(prepare("y ~ t", data.astype({"t": "category"})).design.names) == len(set(values))


@pytest.mark.parametrize("levels", [["1", "2", "3+"], ["4", "6", "8"], ["0-9", "10-19", "20+"]])
def test_a_few_codes_are_groups(levels):
    assert len(prepare("y ~ t", DATA.assign(t=levels * 10)).design.names) == 3


def test_converted_text_may_have_new_values():
    with pytest.warns(nl.NlregWarning, match="undefined .NaN. in 1 of 3 rows"):
        design = prepare("y ~ as.numeric(t)", {"y": [1, 2, 3], "t": ["5", "?", "20"]}).design
    assert matrix(design, {"t": ["7.5"]})[0, 1] == 7.5


@pytest.mark.parametrize(
    ("right", "new", "message"),
    [
        ("g", {"g": ["a", "z"]}, "Column 'g' has the level 'z', not seen"),
        ("I(g == 'a')", {"g": "A"}, "Column 'g' has the level 'A'.*Did you mean 'a'"),
        ("factor(x)", {"x": 0.5}, r"factor\(x\) has the level '0.5'"),
        ("as.numeric(factor(x))", {"x": 0.5}, r"factor\(x\) has the level '0.5'"),
        ("x", {"X": 1}, "no column 'x'. Did you mean 'X'"),
        ("x", {"x": ["1", "?"]}, r"'x' held numbers in training, but now holds text such as '\?'"),
        ("x", {"x": np.inf}, "Column 'x' is infinite"),
        ("log(x)", {"x": 0}, r"log\(x\) is infinite"),
        ("b", {"b": 2}, "'b' held booleans"),
        ("d", {"d": 2020}, "'d' held dates"),
        ("d", {"d": "soon"}, "'d' held dates"),
        ("d", {"d": pd.Timestamp("2020-01-01", tz="UTC")}, "no time zone in training"),
    ],
)
def test_new_data_that_cannot_be_predicted_is_named(right, new, message):
    design = prepare(f"y ~ {right}", DATA).design
    with pytest.raises(nl.DataError, match=message):
        matrix(design, new)


def test_levels_are_matched_by_label():
    design = prepare("y ~ g", DATA).design
    reordered = {"g": pd.Categorical(["C", "a"], ["z", "C", "b", "a"], ordered=True)}
    np.testing.assert_array_equal(matrix(design, reordered), [[1, 0, 1], [1, 0, 0]])
    coded = prepare("y ~ k", {"y": [1, 2], "k": pd.Categorical([10, 2])}).design
    np.testing.assert_array_equal(matrix(coded, {"k": [10.0, 2.0]}), [[1, 1], [1, 0]])


def test_ranks_of_levels_survive_a_subset():
    data = {"y": range(3), "o": pd.Categorical(["lo", "mid", "hi"], ["lo", "mid", "hi"], True)}
    design = prepare("y ~ as.numeric(o) + I(o > 'lo')", data, subset="o != 'lo'").design
    np.testing.assert_array_equal(matrix(design, {"o": "hi"}), [[1, 3, 1]])


def test_incomplete_rows_go_and_no_others():
    data = DATA.assign(w=1.0, z=DATA["x"]).set_axis(["same"] * 30)
    for row, name in enumerate(["y", "x", "w", "z"]):
        data.iloc[2 * row, data.columns.get_loc(name)] = np.nan
    sample = prepare("y ~ step(x) + I(z > 40)", data, weights="w", subset=np.arange(30) < 29)
    assert sample.rows.tolist() == [1, 3, 5, *range(7, 29)]
    assert (sample.n_missing, sample.n_excluded, list(sample.index)) == (4, 1, ["same"] * 25)
    assert prepare("y ~ . - x - z - w", data).n_missing == 1
    with pytest.raises(nl.DataError, match=r"missing in y \(1\), x \(1\)"):
        prepare("y ~ x", data, na_action="fail")


def test_rows_of_weight_zero_teach_nothing():
    wild = pd.concat([DATA, DATA[:3].assign(x=[1e9, np.inf, -5], g="new")])
    formula = "scale(y) ~ bs(x, df=5) + g + I(x^4 - mean(x))"
    with_wild = prepare(formula, wild, weights=[2] * 30 + [0] * 3)
    without = prepare(formula, DATA)
    np.testing.assert_array_equal(matrix(with_wild.design, DATA), matrix(without.design, DATA))
    np.testing.assert_array_equal(with_wild.y, without.y)
    assert (with_wild.n_excluded, with_wild.weights.tolist()) == (3, [2] * 30)


def test_the_ways_to_give_a_subset_and_weights():
    data = DATA.set_axis(np.arange(30)[::-1])
    chosen = data["x"] > 40
    positions = np.flatnonzero(chosen)
    for subset in ("x > cut", chosen, chosen.sort_index(), list(chosen), chosen.astype(int)):
        assert prepare("y ~ x", data, subset=subset, env={"cut": 40}).rows.tolist() == list(
            positions
        )
    for subset in (positions, pd.Series(positions), data.index[chosen]):
        assert prepare("y ~ x", data, subset=subset).index.equals(data.index[chosen])
    for weights in ("1/x", 1 / data["x"].sort_index(), list(1 / data["x"])):
        np.testing.assert_array_equal(
            prepare("y ~ x", data, weights=weights).weights, 1 / data["x"]
        )


@pytest.mark.parametrize(
    ("formula", "data", "arguments", "message"),
    [
        ("y ~ x", DATA.assign(x=np.inf), {}, "Column 'x' is infinite in 30 rows"),
        ("y ~ x", DATA.assign(y=-np.inf), {}, "Column 'y' is infinite"),
        ("y ~ log(x - min(x))", DATA, {}, r"log\(x - min\(x\)\) is infinite"),
        ("y ~ x", DATA, {"weights": "y"}, "weights='y' is negative"),
        ("y ~ x", DATA, {"weights": "1/(x - x)"}, "weights=.* is infinite"),
        ("y ~ x", DATA, {"weights": [1, 2]}, "2 values, but the data have 30"),
        ("y ~ x", DATA, {"weights": "0 * x"}, "zero in every row"),
        ("y ~ x", DATA, {"weights": DATA["x"][:5]}, "index does not match"),
        ("y ~ x", DATA, {"subset": "x > 100"}, "leaves no rows"),
        ("y ~ x", DATA, {"subset": "x"}, "must be a condition"),
        ("y ~ x", DATA, {"subset": [True, False]}, "2 values"),
        ("y ~ x", DATA, {"subset": [-1]}, "positions from 0 to 29"),
        ("I(x/0) ~ x", DATA, {"preprocess": "screen"}, "response is infinite"),
        ("y ~ x", DATA[:0], {}, "no rows"),
        ("y ~ x", DATA.assign(x=np.nan), {}, r"No rows are complete.*x \(30\)"),
        ("y ~ x", DATA[["y", "x", "x"]], {}, "several columns named 'x'"),
        ("y ~ x", DATA.assign(x=1j), {}, "Column 'x' holds values"),
        ("y ~ x", DATA.assign(x=[{"a": 1}] * 30), {}, "Column 'x' holds values"),
        ("y ~ factor(x)", DATA.assign(x=2**60 + np.arange(30)), {}, "Convert it to text"),
        ("y ~ x", {"y": [1, 2], "x": [1, 2, 3]}, {}, "one length"),
        ("y ~ x", np.ones((3, 2)), {}, "not ndarray"),
        ("y ~ x", pl.from_pandas(DATA).lazy(), {}, "collect"),
    ],
)
def test_unusable_data_is_named(formula, data, arguments, message):
    with pytest.raises(nl.DataError, match=message):
        prepare(formula, data, **arguments)


def test_responses():
    assert nl.model_matrix("g ~ x", DATA)[0].cat.categories.tolist() == ["a", "b", "C"]
    assert nl.model_matrix("b ~ x", DATA)[0].tolist() == DATA["b"].astype(float).tolist()
    assert list(nl.model_matrix("cbind(x, 100 - x) ~ g", DATA)[0]) == ["x", "100 - x"]
    assert nl.model_matrix("~ x", DATA)[0] is None
    design = prepare("scale(y) ~ x", DATA).design
    assert design.response({"y": DATA["y"].mean() + DATA["y"].std()}) == pytest.approx([1])


def test_indicator_coding_gives_every_level_a_column():
    design = prepare("y ~ g + b + ordered(x > 40)", DATA, coding="indicators").design
    ranked = ("ordered(x > 40)FALSE", "ordered(x > 40)TRUE")
    assert design.names == ("ga", "gb", "gC", "bTRUE", *ranked)


@pytest.mark.parametrize("right", ["g", "g - 1", "g * b", "g:b", "b/g"])
def test_indicators_agree_with_columns(right):
    design = prepare(f"y ~ {right}", DATA).design
    scope = design.scope(design.read(GAPS)[0])
    for term in design.terms:
        x = term.columns(scope)
        expected = np.where(np.isnan(x[:, 0]), -2, np.where(x.any(axis=1), x.argmax(axis=1), -1))
        np.testing.assert_array_equal(term.indicator(scope), expected)


def test_a_fold_learns_what_its_rows_alone_would():
    formula = "y ~ ns(x, 3) * b + cut(x, 3) + I(x - median(x)) + g + offset(log(x/max(x)))"
    rows = RANDOM.integers(0, 30, 30)
    fold, alone = prepare(formula, DATA).relearn(rows), prepare(formula, DATA.iloc[rows])
    np.testing.assert_array_equal(fold.design.matrix(fold.scope), alone.design.matrix(alone.scope))
    np.testing.assert_array_equal([fold.y, fold.offset], [alone.y, alone.offset])
    assert fold.index.equals(alone.index)


@pytest.mark.parametrize(
    "term",
    [
        "t",
        "factor(k)",
        "relevel(t, 'v')",
        "interaction(t, one)",
        "relevel(factor(k), '0')",
        "factor(k, labels=7:9)",
    ],
)
def test_a_level_that_a_fold_lacks_counts_as_its_commonest(term):
    data = {"y": range(6), "t": list("uvvvur"), "k": [1, 2, 2, 2, 1, 0], "one": ["a"] * 6}
    sample = prepare(f"y ~ {term}", data)
    fold, held_out = sample.relearn(np.arange(5)).design, sample.held_out(np.array([5, 1, 0]))
    rare, commonest, other = fold.matrix(fold.scope(held_out)).tolist()
    assert rare == commonest != other
    assert "commonest level" in fold.unseen(held_out)[0]


def test_a_factor_of_one_level_keeps_a_constant_column():
    x = nl.model_matrix("y ~ g", DATA, subset="g == 'a'")[1]
    assert x.mean().to_dict() == {"(Intercept)": 1, "ga": 1}


def test_part_of_a_scope_gives_part_of_the_matrix():
    sample = prepare("y ~ g * ns(x, 2) + b", DATA)
    whole = sample.design.matrix(sample.scope)
    np.testing.assert_array_equal(sample.design.matrix(sample.scope.take(slice(7, 99))), whole[7:])


def rebuilt(value):
    """A copy made from fields alone, as loading a saved model makes it."""
    if type(value) in KINDS.values():
        return type(value)(*(rebuilt(getattr(value, f.name)) for f in dataclasses.fields(value)))
    if isinstance(value, dict):
        return {str(key): rebuilt(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(rebuilt, value))
    plain_array = isinstance(value, np.ndarray) and value.dtype.kind in "fiub"
    assert plain_array or type(value) in (bool, int, float, str, type(None)), type(value)
    return value


@pytest.mark.parametrize("preprocess", [None, ["impute_knn", "yeo_johnson", "pca"], "impute_mean"])
def test_a_sample_is_plain_data(preprocess):
    formula = """y ~ x + d + bs(x, 4) + ns(x, 2):g + poly(x, 2) + cut(x, 2) + step(x) + pw(x, 1)
        + fourier(d, 1, 7) + scale(x) + C(g, sum) + I(g %in% c('a', NA) | x > mean(x))
        + s(x, k=k)"""
    sample = prepare(formula, GAPS, env={"k": 5}, smooths=True, preprocess=preprocess)
    expected = sample.design.matrix(sample.scope)
    for copy in (rebuilt(sample), pickle.loads(pickle.dumps(sample))):
        np.testing.assert_allclose(copy.design.matrix(copy.scope), expected, rtol=1e-14)
        rows = np.arange(20)
        assert copy.relearn(rows).design.names == sample.relearn(rows).design.names


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(9, 3, -2, name="n"),
        pd.Index([3, 3, 1.5]),
        pd.Index(["a", "b", "b"], name="id"),
        pd.date_range("2020-01-01", periods=3, tz="Asia/Tokyo"),
        pd.period_range("2020-01", periods=3, freq="M"),
        pd.MultiIndex.from_arrays([["a", "a", "b"], [1, 2, 1]], names=["g", "k"]),
    ],
)
def test_row_labels_are_plain_data(index):
    restored = rebuilt(row_labels(index)).index
    assert restored.equals(index)
    assert (restored.names, restored.dtype) == (index.names, index.dtype)
