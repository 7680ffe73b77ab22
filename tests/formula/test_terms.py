"""The terms that R lacks, against their definitions, and what every term must do."""

import numpy as np
import pandas as pd
import pytest

import nlreg as nl
from nlreg.formula.sample import prepare
from nlreg.records import KINDS, record
from nlreg.terms.base import TERMS

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(10, 90, 200)
DATA = pd.DataFrame({"x": X, "y": np.sin(X / 9) + RANDOM.normal(size=200)})
EVERY_TERM = [
    *["bs(x, df=7)", "bs(x, knots=3)", "ns(x, 5)", "poly(x, 6)", "cut(x, 4)", "step(x)"],
    *["tp(x)", "pw(x, knots=2, degree=2)", "pw(x, knots=3, continuity=1)", "scale(x)"],
]


def columns(term, data=DATA, **arguments):
    return nl.model_matrix(f"y ~ {term}", data, **arguments)[1].iloc[:, 1:]


def knots(term, data=DATA):
    return prepare(f"y ~ {term}", data).design.terms[0].knots[0][1]


def predicted(term, x, data=DATA):
    design = prepare(f"y ~ {term}", data).design
    return design.matrix(design.scope(design.read({"x": x})[0]))[:, 1:]


def fitted(term, data=DATA):
    x = np.column_stack([np.ones(len(data)), columns(term, data)])
    q = np.linalg.qr(x / np.abs(x).max(axis=0))[0]
    return q @ (q.T @ data["y"])


@pytest.mark.parametrize("name", ["bs", "ns", "tp", "pw"])
def test_a_bare_whole_number_of_knots_is_a_count(name):
    np.testing.assert_allclose(knots(f"{name}(x, knots=3)"), np.quantile(X, [0.25, 0.5, 0.75]))
    for spelling in ("c(30)", "[30]", "30.5"):
        assert knots(f"{name}(x, knots={spelling})") // 1 == [30]
    with pytest.raises(nl.FormulaError, match=r"knots=c\(30\) for the position, or df=") as error:
        columns(f"{name}(x, knots=30)")
    offered = str(error.value).split(", or ")[-1].split()[0]
    assert len(knots(f"{name}(x, {offered})")) == 30
    assert len(knots(f"{name}(x, knots=12)", DATA + 100)) == 12


def test_a_learned_or_dated_knot_is_a_position():
    whole = DATA.round().iloc[:199]
    assert knots("bs(x, knots=median(x))", whole) == [whole["x"].median()]
    dated = DATA.assign(x=pd.date_range("1971-01-01", periods=200))
    assert knots("ns(x, knots=as.Date('1971-02-01'))", dated) == [365 + 31]


def test_step_is_closed_on_the_left_and_unbounded():
    x = predicted("step(x, breaks=c(30, 50))", [-1e9, 29.999, 30, 50, 1e9, np.nan])
    np.testing.assert_array_equal(x, [[0, 0], [0, 0], [1, 0], [0, 1], [0, 1], [np.nan] * 2])
    assert columns("step(x)").sum().tolist() == [50] * 3
    assert columns("step(x, 5)").sum().tolist() == [40] * 4


def test_step_labels_show_where_the_cut_is():
    years = {"y": range(4), "x": [2003, 2004, 2005, 2006]}
    assert list(columns("step(x, 2)", years)) == ["step(x, 2)[2004.5,Inf)"]


def test_cut_extends_the_ends_that_it_took_from_the_data():
    for term in ("cut(x, 3)", "cut(x, quantile(x, 0:3/3), include.lowest=TRUE)"):
        np.testing.assert_array_equal(predicted(term, [-500, 500]), [[0, 0], [0, 1]])


def test_an_interval_that_was_empty_joins_its_neighbour():
    data = {"y": range(4), "x": [0, 1, 9, 10]}
    np.testing.assert_array_equal(predicted("cut(x, 3)", [5], data), [[0]])
    np.testing.assert_array_equal(predicted("step(x, c(-5, 5, 20))", [-9, 30], data), [[0], [1]])


def test_truncated_powers_equal_their_definition():
    expected = [X, X**2, X**3, np.maximum(X - 30, 0) ** 3, np.maximum(X - 60, 0) ** 3]
    np.testing.assert_allclose(columns("tp(x, knots=c(30, 60))").T, expected, rtol=1e-14)
    # The same space by another basis; the powers cost about three digits.
    np.testing.assert_allclose(fitted("tp(x, knots=4)"), fitted("bs(x, knots=4)"), atol=1e-10)


def test_pw_without_continuity_fits_each_piece_alone():
    expected = np.empty(len(X))
    for piece in (X < 40, X >= 40):
        expected[piece] = np.polynomial.Polynomial.fit(X[piece], DATA["y"][piece], 2)(X[piece])
    np.testing.assert_allclose(fitted("pw(x, knots=c(40), degree=2)"), expected, atol=1e-10)


@pytest.mark.parametrize("continuity", [0, 1, 2])
def test_pw_has_exactly_the_continuity_asked_for(continuity):
    term, step = f"pw(x, knots=c(40), continuity={continuity})", np.arange(1.0, 5)
    left, right = (np.polyfit(s, predicted(term, 40 + s), 3)[::-1] for s in (-step, step))
    jumps = np.abs(left - right).max(axis=1) > 1e-6  # far above rounding; a jump has size 1
    assert jumps.tolist() == [order > continuity for order in range(4)]


def test_fourier_equals_its_definition():
    expected = [wave(2 * np.pi * j * X / 12) for j in (1, 2) for wave in (np.sin, np.cos)]
    np.testing.assert_allclose(columns("fourier(x, 2, 12)").T, expected, atol=1e-13)  # rounding
    at_nyquist = columns("fourier(x, 6, 12)", DATA.round())
    assert (at_nyquist["fourier(x, 6, 12)sin6"] == 0).all()


@pytest.mark.parametrize("term", EVERY_TERM)
@pytest.mark.parametrize("tied", [False, True])
def test_fits_do_not_depend_on_units_or_row_order(term, tied):
    data = DATA.assign(x=X.round()) if tied else DATA
    expected = fitted(term, data)
    for x in (data["x"] * 1e-6, data["x"] * 1e6, data["x"] + 1e8):
        # The shift leaves x with 8 decimals.
        np.testing.assert_allclose(fitted(term, data.assign(x=x)[::-1])[::-1], expected, atol=1e-6)


@pytest.mark.parametrize("term", [*EVERY_TERM, "fourier(x, 2, 7)", "poly(x, 2, raw=T)"])
def test_gaps_stay_gaps_and_far_values_stay_finite(term):
    x = predicted(term, [-1e4, np.nan, X[0], 1e4])
    assert np.isnan(x[1]).all()
    assert np.isfinite(x[[0, 3]]).all()
    np.testing.assert_allclose(x[2], columns(term).iloc[0], atol=1e-14)
    assert len(columns(term, DATA.assign(x=np.where(X > 80, np.nan, X)))) == (X <= 80).sum()


def test_tied_quantile_knots_give_no_column_that_the_data_cannot_determine():
    data = DATA.assign(x=np.where(X < 65, 0, X))
    share = (data["x"] == 0).mean()
    assert 0.6 < share < 0.8
    for term in ("bs(x, knots=4)", "ns(x, knots=4)"):
        x = columns(term, data).assign(constant=1)
        assert np.linalg.matrix_rank(x) == x.shape[1]
    assert columns("tp(x, knots=4)", data).shape[1] == 4
    assert columns("step(x, 2)", data).sum().item() == (data["x"] > 0).sum()


def test_a_natural_spline_of_mostly_zeros_is_not_a_line():
    data = DATA.assign(x=np.where(X < 80, 0, X))
    between = data["x"][(data["x"] > 0) & (data["x"] < X.max())]
    expected = np.quantile([0, *between, X.max()], [1 / 3, 2 / 3])
    np.testing.assert_allclose(knots("ns(x, 3)", data), expected)


def test_given_knots_that_repeat_too_often_or_lie_outside_are_left_out_aloud():
    with pytest.warns(nl.NlregWarning, match="which leaves 30, 50"):
        assert knots("tp(x, knots=c(50, 30, 30, 200))").tolist() == [30, 50]
    with pytest.warns(nl.NlregWarning, match="which leaves 30, 30, 50"):
        assert knots("bs(x, knots=c(50, 30, 30, 30), degree=1)").tolist() == [30, 30, 50]


@pytest.mark.parametrize("term", ["bs(x, df=6)", "ns(x, 5)", "poly(x, 5)", "tp(x, knots=2)"])
def test_more_df_than_distinct_values_is_refused(term):
    with pytest.raises(nl.DataError, match=r"In \w+\(x.*only 5 distinct.*largest usable \w+ is 4"):
        columns(term, DATA.assign(x=np.arange(200) % 5))


def test_polynomial_contrasts_stay_orthonormal_with_many_levels():
    x = columns("ordered(x)", {"y": range(90), "x": range(90)}).to_numpy()
    np.testing.assert_allclose(x.T @ x, np.eye(89), atol=1e-12)
    assert np.corrcoef(x[:, 1], (np.arange(90) - 44.5) ** 2)[0, 1] == pytest.approx(1)


def test_a_new_term_is_a_record_and_a_function(monkeypatch):
    monkeypatch.setitem(KINDS, "test_hinge", None)  # so that the kind is forgotten afterwards

    @record("test_hinge")
    class Hinge:
        knots: np.ndarray

        def __call__(self, x):
            return np.maximum(x - self.knots[0], 0)

    def hinge(x, share=0.5):
        return Hinge(np.nanquantile(x, [share]))

    monkeypatch.setitem(TERMS, "hinge", hinge)
    assert predicted("hinge(x, share=0.25)", [100]) == [100 - np.quantile(X, 0.25)]
