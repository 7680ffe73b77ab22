"""What the columns span: rows that the fit cannot predict, and a constant with no intercept."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl

# Two codings of one model differ only by rounding, and by the tolerance of local scoring.
SAME = 1e-6


def simulated(n=240):
    rng = np.random.default_rng(0)
    x, u = rng.uniform(0, 3, n), rng.normal(size=n)
    a, b = rng.choice(list("ABC"), n), rng.choice(list("pq"), n)
    b[a == "C"] = "p"  # an empty cell
    y = 20 + np.sin(2 * x) + u + (a == "B") + rng.normal(0, 0.5, n)
    kind = np.array(list("KLM"))[np.digitize(u + rng.logistic(size=n), [-1, 1])]
    columns = {"y": y, "x": x, "z": 2 * x, "u": u, "a": a, "b": b, "kind": kind}
    return pd.DataFrame(columns).assign(count=rng.poisson(y))


DATA = simulated()
NEW = pd.DataFrame({"x": [1.0, 50, 1], "z": [2.0, 100, 2.001], "u": 0.0})
CELLS = pd.DataFrame({"a": list("ACC"), "b": list("qpq"), "u": 0.0})
MODELS = [
    (nl.lm, "y ~ {} + u", {}),
    (nl.rlm, "y ~ {} + u", {}),
    (nl.glm, "count ~ {} + u", {"family": "poisson"}),
    (nl.gam, "y ~ {} + s(u)", {}),
    (nl.glm, "kind ~ {} + u", {"family": "multinomial"}),
]


def missing(frame):
    return pd.DataFrame(frame).isna().all(axis=1).tolist()


@pytest.mark.parametrize(("fitter", "formula", "arguments"), MODELS)
@pytest.mark.parametrize(
    ("terms", "new", "named"),
    [("x + z", NEW, "z, x"), ("z + x", NEW, "x, z"), ("a * b", CELLS, "aC:bq")],
)
def test_an_inestimable_row_is_nan(fitter, formula, arguments, terms, new, named, tmp_path):
    fit = fitter(formula.format(terms), DATA, **arguments)
    fit.save(tmp_path / "bare.nlreg", data=False)
    fit.save(tmp_path / "whole.nlreg")
    asked = {"type": "class"} if formula.startswith("kind") else {"interval": "confidence"}
    for model in (fit, nl.load(tmp_path / "bare.nlreg"), nl.load(tmp_path / "whole.nlreg")):
        for options in ({}, asked):
            with pytest.warns(nl.NlregWarning, match=f"1 of 3 rows.*{named}") as caught:
                assert missing(model.predict(new, **options)) == [False, False, True]
            assert len(caught) == 1
        assert_allclose(model.predict(DATA), fit.fitted, rtol=SAME)


def test_only_the_terms_in_the_broken_relation_are_nan():
    fit = nl.lm("y ~ x + z + u", DATA)
    with pytest.warns(nl.NlregWarning, match="z, x"):
        terms = fit.predict(NEW, type="terms", se=True)
    for key in ("fit", "se"):
        assert terms[key].isna().to_numpy().tolist() == [[0, 0, 0], [0, 0, 0], [1, 1, 0]]


def test_an_empty_baseline_cell_of_large_factors_is_found():
    rng = np.random.default_rng(0)
    cells = pd.MultiIndex.from_product([range(14), range(15)], names=["a", "b"]).to_frame(False)
    empty = (rng.random(len(cells)) < 0.2) | (cells.index == 0)
    data = pd.concat([cells[~empty]] * 2).assign(y=lambda rows: rng.normal(size=len(rows)))
    with pytest.warns(nl.NlregWarning, match="not estimable"):
        predicted = nl.lm("y ~ factor(a) * factor(b)", data).predict(cells)
    assert predicted.isna().tolist() == empty.tolist()


def test_a_relation_far_from_zero_is_kept_to_its_own_scale():
    data = DATA.assign(start=1.7e9 + 100 * DATA.x).assign(end=lambda rows: rows.start + 60)
    new = {"start": [1.7e9 + 5000] * 2, "end": [1.7e9 + 5060, 1.7e9 + 5070]}
    with pytest.warns(nl.NlregWarning, match="end, start"):
        assert missing(nl.lm("y ~ start + end", data).predict(new)) == [False, True]


def test_a_smooth_that_is_aliased_by_the_data_is_caught():
    with pytest.warns(nl.NlregWarning, match=r"s\(x\)"):
        assert missing(nl.gam("y ~ z + s(x)", DATA).predict(NEW)) == [False, False, True]


@pytest.mark.parametrize(
    "terms",
    [
        "s(x) + x",
        "s(x, bs='ps') + x",
        "s(x, df=4) + poly(x, 2)",
        "lo(x) + x",
        "a + s(x) + s(x, by=a)",
        "a + b + s(x, by=a) + s(x, by=b)",
        "u + s(x, by=u)",
        "s(x) + s(u) + te(x, u)",
        "x * u + s(x, u)",
        "x + bs(x, 5) + I(2 * x)",
    ],
)
def test_aliasing_by_construction_costs_no_prediction(terms):
    fit = nl.gam(f"y ~ {terms}", DATA)
    new = pd.DataFrame({"x": [-30, 0.5, 2, 400], "u": [9, -1, 70, 0], "a": list("ABCC"), "b": "q"})
    assert fit.predict(new, se=True).notna().all(axis=None)
    assert fit.predict(new, type="terms").notna().all(axis=None)
    assert fit.effects("x").notna().all(axis=None) and fit.curve("x").notna().all(axis=None)


@pytest.mark.parametrize("scale", ["link", "response"])
def test_effects_are_nan_where_they_are_not_estimable(scale):
    fit = nl.glm("count ~ a * b + x + z + u", DATA, family="poisson")
    with pytest.warns(nl.NlregWarning, match="aC:bq"):
        cells, levels = fit.effects(("a", "b"), scale), fit.effects("a", scale)
    assert cells.fit.isna().tolist() == ((cells.a == "C") & (cells.b == "q")).tolist()
    assert levels.upper.isna().tolist() == [False, False, True]
    assert fit.effects("u", scale).notna().all(axis=None)
    with pytest.warns(nl.NlregWarning, match="z, x"):
        panel = fit.plot(["x", "u", ("x", "u")], scale=scale).axes[0]
    assert panel.texts[0].get_text() == "Not estimable"


def test_held_out_rows_that_are_not_estimable_are_scored_in_any_order_of_the_terms():
    data = DATA.copy()
    data.loc[data.index[data.a == "C"][0], ["b", "z"]] = "q", 9.0  # alone in its cell and off line
    fits = {terms: nl.lm(f"y ~ a * b + {terms}", data) for terms in ("x + z", "z + x")}
    first, second = (nl.tune(nl.lm, fit.formula, data, folds=5) for fit in fits.values())
    assert_allclose(first.predictions.predicted, second.predictions.predicted, rtol=SAME)
    assert "not estimable" in " ".join(str(first.summary()).split())
    fits = {name: fit.update(data=DATA) for name, fit in fits.items()}
    with pytest.warns(nl.NlregWarning, match="not estimable"):
        table = nl.compare(fits, folds=5, test=data).table.select_dtypes("number")
    assert table.filter(like="rmse").notna().all(axis=None)


@pytest.mark.parametrize(
    ("fitter", "without", "usual", "arguments"),
    [
        (nl.gam, "y ~ a - 1 + s(x)", "y ~ a + s(x)", {}),
        (nl.lm, "y ~ a - 1", "y ~ a", {}),
        (nl.lm, "y ~ 0 + x + I(1 - x) + u", "y ~ x + u", {}),
        (nl.lm, "y ~ 0 + bs(x, 6, intercept=TRUE)", "y ~ bs(x, 5)", {}),
        (nl.rlm, "y ~ a + x - 1", "y ~ a + x", {}),
        (
            nl.glm,
            "count ~ a - 1 + offset(u / 9)",
            "count ~ a + offset(u / 9)",
            {"family": "poisson"},
        ),
        (nl.glm, "kind ~ a + u - 1", "kind ~ a + u", {"family": "multinomial"}),
    ],
)
def test_a_model_that_spans_a_constant_is_measured_against_one(fitter, without, usual, arguments):
    found, expected = (fitter(each, DATA, **arguments).glance() for each in (without, usual))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-4)  # the search for smoothness


def test_a_line_through_the_origin_is_measured_against_zero():
    fit = nl.lm("y ~ x - 1", DATA)
    assert fit.null_deviance == pytest.approx((DATA.y**2).sum())
    assert "F on 1 df" in str(fit.summary())


def test_a_total_stored_in_single_precision_is_aliased():
    """R's lm drops it too: the others leave 3e-8 of its length, and its tolerance is 1e-7."""
    data = DATA.assign(total=(DATA.x + DATA.u).astype(np.float32))
    fit = nl.lm("y ~ x + u + total", data[:120])
    assert np.isnan(fit.coef["total"])
    assert_allclose(fit.predict(data), nl.lm("y ~ x + u", data[:120]).predict(data), rtol=SAME)
