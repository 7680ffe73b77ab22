"""som(): against R's kohonen, and against brute-force definitions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import nlreg as nl
from nlreg.models.base.matrix import FittedMatrix
from nlreg.models.som.grid import adjacency, positions
from nlreg.models.som.kernels import transfer
from nlreg.models.som.smoothing import smooth_values
from nlreg.models.som.solver import padded_codes

KOHONEN = json.loads((Path(__file__).parents[2] / "reference/som.json").read_text())
NAMES = ["weight", "horsepower", "year"]
SIDE = "~ " + " + ".join(NAMES)
# Rows are rounded to 2⁻¹² deviations before distances are taken.
ROUNDING = 5e-4


@pytest.fixture(scope="module")
def auto():
    return nl.datasets.load("auto")


def test_errors_are_on_average_no_worse_than_kohonens():
    ratios = []
    for case in KOHONEN:
        data = nl.datasets.load(case["data"])
        held, grid = np.arange(len(data)) % 3 == 0, (case["side"],) * 2
        fit = nl.som(case["formula"], data[~held], grid=grid)
        response, right = fit.fit.design.expanded.split("~")
        errors = fit.predict(data[held]) - data[held][response.strip()]
        plain = nl.som(f"~ {right}", data[~held], grid=grid)
        rmse = np.sqrt(np.mean(errors**2))
        ratios.append((plain.quantization_error / case["quantization"], rmse / case["rmse"]))
    assert np.all(np.mean(ratios, axis=0) <= 1)


def test_what_an_unsupervised_map_reports_follows_from_its_codes(auto):
    fit = nl.som(SIDE, auto, grid=(4, 6))
    x, units = auto[NAMES], fit.units
    distances = cdist(x / x.std(), fit.codes / x.std())
    least = distances.min(axis=1)
    chosen = fit.fitted.to_numpy(int) - 1
    assert_allclose(distances[np.arange(len(x)), chosen], least, atol=ROUNDING)
    assert_allclose(fit.residuals, least, atol=ROUNDING)
    assert_allclose(
        fit.locate(auto).astype(float), np.column_stack([chosen + 1, least]), atol=ROUNDING
    )
    assert fit.quantization_error == pytest.approx(np.mean(least**2), rel=ROUNDING)
    assert fit.r_squared == pytest.approx(1 - least @ least / (3 * 391), rel=ROUNDING)
    assert_array_equal(units["count"], np.bincount(chosen, minlength=24))
    assert fit.edf == np.count_nonzero(units["count"])
    touching = np.isclose(cdist(units[["x", "y"]], units[["x", "y"]]), 1)
    first, second = distances.argsort(axis=1)[:, :2].T
    assert fit.topographic_error == pytest.approx(1 - touching[first, second].mean(), abs=2 / 392)
    gaps = cdist(fit.codes / x.std(), fit.codes / x.std())
    assert_allclose(units["distance"], np.mean(gaps, axis=1, where=touching))
    assert fit.coef["unit 2: year"] == fit.codes.loc[2, "year"]


def test_a_sheet_is_mapped_in_order():
    points = pd.DataFrame(np.random.default_rng(0).random((3000, 2)), columns=["a", "b"])
    fit = nl.som("~ a + b", points, grid=(7, 6))
    on_map = cdist(fit.units[["x", "y"]], fit.units[["x", "y"]]).ravel()
    assert np.corrcoef(on_map, cdist(fit.codes, fit.codes).ravel())[0, 1] > 0.9


def test_a_pass_of_transfers_lowers_the_sum_of_squares_by_what_it_says():
    rng = np.random.default_rng(0)
    x, weights, units = rng.normal(size=(200, 3)), rng.uniform(0.2, 3, 200), np.arange(200) % 7

    def means_and_sum():
        codes = np.array([np.average(x[units == k], 0, weights[units == k]) for k in range(7)])
        return codes, weights @ np.sum((x - codes[units]) ** 2, axis=1)

    codes, before = means_and_sum()
    moving = padded_codes(codes)
    masses = np.append(np.bincount(units, weights), np.ones(moving.shape[1] - 7))
    fall = transfer(x, weights, units, moving, masses)
    codes, after = means_and_sum()
    assert_allclose(moving.T[:7], codes, atol=1e-10)
    assert fall == pytest.approx(before - after) and fall > 0


def test_values_are_the_penalised_means_of_least_gcv():
    rng = np.random.default_rng(0)
    units, weights = rng.integers(0, 17, 80), np.resize([0.5, 1.5], 80)  # three units are empty
    y, touching = units / 5 + rng.normal(size=80), adjacency(positions(4, 5))
    member, laplacian = np.eye(20)[units], np.diag(touching.sum(axis=1)) - touching
    candidates = []
    for penalty in np.geomspace(1e-3, 1e5, 65):
        solve = np.linalg.solve(
            member.T * weights @ member + penalty * laplacian, member.T * weights
        )
        edf = np.trace(member @ solve)
        gcv = weights @ (y - member @ solve @ y) ** 2 / (80 - 1.4 * edf) ** 2
        candidates.append((gcv, solve @ y, edf))
    _, values, edf = min(candidates, key=lambda candidate: candidate[0])
    found = smooth_values(units, y, weights, touching)
    assert_allclose([*found[0], found[1]], [*values, edf], atol=1e-9)


def test_weights_draw_the_codes():
    x = np.linspace(0, 1, 400)
    fit = nl.som("~ x", {"x": x}, weights=np.where(x < 0.5, 100, 1), grid=(1, 10))
    assert (fit.codes["x"] < 0.5).sum() >= 7  # density^⅓ would put 8.2 there


@pytest.mark.parametrize("left", ["", "wage"])
def test_order_and_units_leave_no_trace(left):
    data = nl.datasets.load("wage")[:500]
    fit = nl.som(f"{left} ~ age + year + education", data)
    levels = list(data["education"].cat.categories[::-1])
    other = data.sample(frac=1, random_state=0).assign(
        age=lambda d: d["age"] * 1e-6,
        year=lambda d: d["year"] + 1e8,
        education=lambda d: d["education"].cat.reorder_categories(levels),
    )
    again = nl.som(f"{left} ~ education + year + age", other)
    assert_allclose(again.fitted.loc[data.index], fit.fitted, rtol=1e-10)
    assert_allclose(again.importance()["importance"], fit.importance()["importance"], rtol=1e-8)


def test_importance_puts_real_predictors_first():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((1500, 6))).add_prefix("x")
    fit = nl.som("y ~ .", data.assign(y=np.sin(4 * data["x2"]) + 2 * data["x4"]))
    assert set(fit.importance()["variable"][:2]) == {"x2", "x4"}


def test_replacing_columns_equals_searching_afresh(auto):
    x, columns = auto[NAMES].to_numpy(float), np.array([0, 2])
    values, changed = x[::-1, columns], x.copy()
    changed[:, columns] = values
    fit, plain = nl.som(f"mpg {SIDE}", auto), nl.som(SIDE, auto)
    expected = FittedMatrix.replacing(fit.fit, x, None)(columns, values)
    assert_array_equal(fit.fit.replacing(x, None)(columns, values), expected)
    distances = plain.locate(pd.DataFrame(changed, columns=NAMES))["distance"]
    assert_allclose(plain.fit.replacing(x, None)(columns, values), distances**2, atol=1e-12)


def test_incomplete_rows_have_no_unit(auto):
    new = auto[NAMES][:3].assign(year=[70, np.nan, 75]).set_axis(["a", "b", "c"])
    fit = nl.som(SIDE, auto)
    assert fit.predict(new).isna().to_dict() == {"a": False, "b": True, "c": False}
    assert fit.locate(new).isna().sum(axis=1).tolist() == [0, 2, 0]
    assert fit.locate(new[:0]).empty


@pytest.mark.parametrize("grid", [None, (1, 2), (9, 1), (20, 20)])
@pytest.mark.parametrize(
    ("formula", "n"), [("~ c", 30), ("c ~ year", 30), ("mpg ~ c", 30), ("mpg ~ year", 1), (SIDE, 3)]
)
def test_degenerate_data_gives_a_finite_fit(auto, formula, n, grid):
    fit = nl.som(formula, auto[:n].assign(c=3.0), grid=grid)
    assert np.isfinite([*fit.fitted, *fit.coef, fit.edf]).all()
    assert "Quantisation error" in str(fit.summary())


def test_a_response_can_be_added_and_is_asked_for(auto):
    fit = nl.som(SIDE, auto)
    assert_array_equal(fit.update("mpg ~ .").fitted, nl.som(f"mpg {SIDE}", auto).fitted)
    for call in (fit.plot_diagnostics, fit.equation, lambda: fit.effects("year")):
        with pytest.raises(nl.NlregError, match="needs a response"):
            call()


def test_the_plot_draws_the_frames(auto):
    fit = nl.som(f"mpg {SIDE} + count", auto.assign(count=auto["acceleration"]), grid=(3, 4))
    panels = {ax.get_title(): ax.collections[0].get_array() for ax in fit.plot_map().axes}
    assert_array_equal(panels["Predicted mpg"], fit.units["fit"])
    assert_array_equal(panels["Rows in the unit"], fit.units["count"])
    assert_array_equal(panels["count"], fit.codes["count"])
    assert [ax.get_title() for ax in fit.plot_map(["count", "fit"]).axes] == [
        "count",
        "Predicted mpg",
    ]
    with pytest.raises(nl.NlregError, match="Did you mean 'year'"):
        fit.plot_map("yaer")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (SIDE, {"grid": 5}, "rows, columns"),
        (SIDE, {"grid": (0, 5)}, "side of grid"),
        (SIDE, {"grid": (100, 100)}, "2,500 units"),
        (SIDE, {"seed": -1}, "seed"),
        ("mpg ~ 1", {}, "at least one predictor"),
        ("~ year + offset(weight)", {}, "offset needs a response"),
    ],
)
def test_bad_arguments_are_named(auto, formula, options, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.som(formula, auto, **options)
