"""Markov random fields: the ways to give a map, regions without rows, and the plots."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.collections import PathCollection
from numpy.testing import assert_allclose

import nlreg as nl
from tests.terms.mgcv_bases import POLYGONS, SETS, R

DATA, NAMES = pd.DataFrame(SETS["mrf"]), list(POLYGONS)
BY_NAME = {name: [NAMES[at - 1] for at in others] for name, others in R["nb"].items()}
ADJACENT = np.array([[b in BY_NAME[a] for b in NAMES] for a in NAMES], float)
PENALTY = pd.DataFrame(np.diag(ADJACENT.sum(axis=1)) - ADJACENT, NAMES, NAMES)


def fitted(source, given, data=DATA, more=""):
    formula = f'crime ~ s(district, bs="mrf", xt=list({source}=given){more})'
    return nl.gam(formula, data, env={"given": given})


@pytest.mark.parametrize(
    ("source", "given"),
    [
        ("nb", BY_NAME),
        ("nb", {int(name): set(map(int, others)) for name, others in reversed(BY_NAME.items())}),
        ("penalty", PENALTY.iloc[::-1]),
        ("penalty", PENALTY.to_dict()),
        ("polys", {name: points.tolist() for name, points in POLYGONS.items()}),
        (
            "polys",
            {name: {"x": points[:, 0], "y": points[:, 1]} for name, points in POLYGONS.items()},
        ),
    ],
)
@pytest.mark.parametrize("kind", [str, int, "category"])
def test_every_way_to_give_a_map_gives_one_fit(source, given, kind, tmp_path):
    data = DATA.astype({"district": kind})
    fit = fitted(source, given, data)
    assert_allclose(fit.fitted, fitted("nb", R["nb"]).fitted, rtol=1e-6)
    fit.save(tmp_path / "fit.nlreg")
    assert_allclose(nl.load(tmp_path / "fit.nlreg").update(method="REML").predict(data), fit.fitted)


def test_a_penalty_without_names_is_in_the_order_of_the_levels():
    fit = fitted("penalty", PENALTY.to_numpy(), DATA.astype({"district": int}))
    assert_allclose(fit.fitted, fitted("nb", BY_NAME).fitted, rtol=1e-6)
    assert np.isfinite(nl.compare({"map": fit}, folds=3).table["rmse"]).all()
    with pytest.raises(nl.FormulaError, match="49 rows, and district has 48 levels"):
        fitted("penalty", PENALTY.to_numpy(), DATA[1:])


@pytest.mark.parametrize("kind", [str, int, "category"])
def test_a_region_without_rows_is_the_mean_of_its_neighbours(kind):
    data = DATA.astype({"district": kind})
    fit = fitted("nb", BY_NAME, data.drop(index=10))
    predicted = fit.predict(data).set_axis(DATA.district)
    assert predicted["10"] == pytest.approx(predicted[BY_NAME["10"]].mean())
    assert len(fit.effects("district")) == 49
    with pytest.raises(nl.DataError, match="'99'"):
        fit.predict({"district": [99]})


def test_held_out_regions_borrow_from_their_neighbours():
    table = nl.compare(
        {"map": fitted("nb", BY_NAME), "mean": nl.lm("crime ~ 1", DATA)}, folds=5
    ).table
    assert table["rmse"].min() < 0.85 * table["rmse"].max()
    assert table.sort_values("rmse")["model"].iloc[0] == "map"


def test_a_penalty_of_full_rank_gives_the_constrained_ridge_fit():
    penalty = (PENALTY + 0.3 * np.diag(ADJACENT.sum(axis=1))).to_numpy()
    fit = fitted("penalty", pd.DataFrame(penalty, NAMES, NAMES))
    effects, residuals = fit.fitted - fit.coef.iloc[0], fit.residuals
    # At the optimum, the residuals are λ·S·β and a multiple of the constraint's row of ones.
    normal = np.column_stack([penalty @ effects, np.ones(49)])
    assert_allclose(normal @ np.linalg.lstsq(normal, residuals)[0], residuals, atol=1e-8)
    assert effects.sum() == pytest.approx(0, abs=1e-8)


def test_an_island_has_an_effect_of_its_own():
    apart = {name: [x for x in others if "0" not in (name, x)] for name, others in BY_NAME.items()}
    for more in ("", ", k=10"):
        assert fitted("nb", apart, more=more).residuals[0] == pytest.approx(0, abs=1e-8)


def test_the_test_of_a_map_with_one_row_to_a_region_has_its_level_and_finds_a_pattern():
    fit = fitted("nb", BY_NAME)
    assert fit.smooths["p_value"][0] < 0.001  # mgcv has 0.0002
    rng = np.random.default_rng(0)
    nulls = [fit.update(data=DATA.assign(crime=rng.normal(size=49))) for _ in range(60)]
    assert sum(each.smooths["p_value"][0] < 0.05 for each in nulls) <= 7  # 99% of a binomial


def test_the_plot_is_a_map_of_the_effects_with_its_hole():
    fit = nl.gam(
        'crime ~ s(district, bs="mrf", k=20, xt=list(polys=p)) + income', DATA, env={"p": POLYGONS}
    )
    figure = fit.plot("district")
    (regions,) = (x for x in figure.axes[0].collections if isinstance(x, PathCollection))
    assert_allclose(
        regions.get_array(), fit.effects("district").set_index("district")["fit"][NAMES]
    )
    outer, hole = regions.get_paths()[1].to_polygons()
    areas = [x @ np.roll(y, -1) - y @ np.roll(x, -1) for x, y in (outer.T, hole.T)]
    assert areas[0] > 0 > areas[1]
    pyplot.close(figure)


def test_a_surface_is_cut_to_its_polygon():
    outline = [(0, 0), (1, 0), (0.5, 1)]
    fit = nl.gam("y ~ s(x, z, xt=list(polys=outline))", SETS["ds"], env={"outline": outline})
    figure = fit.plot()
    clip = figure.axes[0].collections[0].get_clip_path().get_transformed_path_and_affine()[0]
    assert_allclose(clip.vertices[:3], outline)
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("source", "given", "message"),
    [
        ("nb", BY_NAME | {"0": []}, "but not the other way round"),
        ("nb", BY_NAME | {"0": ["Paris"]}, "'Paris', which is not one of its regions"),
        ("nb", {name: [at - 1 for at in x] for name, x in R["nb"].items()}, "positions from 1"),
        ("nb", {"a": ["b"], "b": ["a"]}, "which the map lacks"),
        ("nb", [[2], [1]], "must be a dict"),
        ("penalty", -PENALTY, "positive semi-definite"),
        ("penalty", PENALTY.assign(**{"0": 1.0}), "symmetric"),
        ("polys", POLYGONS | {"0": [1, 2, 3]}, "the shape of '0' must be rows of x and y"),
        ("graph", BY_NAME, "xt takes penalty=, nb=, polys="),
        ("nb", None, "needs the neighbours"),
        ("nb", {str(i): [] for i in range(5001)}, "the limit is 5,000"),
    ],
)
def test_a_wrong_map_is_refused(source, given, message):
    with pytest.raises(nl.NlregError, match=message):
        fitted(source, given)
