"""Plots drawn from frames: what they show, that it can be read, and what they leave alone."""

import itertools

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from matplotlib.text import Text

from nlreg.errors import NlregError
from nlreg.inference.effects import Panel
from nlreg.plots import canvas
from nlreg.plots.diagnostics import plot_diagnostics
from nlreg.plots.effects import plot_effects
from nlreg.plots.importance import plot_importance
from nlreg.plots.selection import plot_comparison, plot_pruning, plot_tuning

NAMES = ["1. < HS Grad", "cost_$ & 5%", "a|b", "<script>", r"\input{x}", r"$\x$ or \$", "_a"]


def effect(values, name="x", fit=None, half=0.2, **options):
    fit = np.linspace(-1, 1, len(values)) if fit is None else np.asarray(fit, float)
    band = {"fit": fit, "se": half, "lower": fit - half, "upper": fit + half}
    frame = pd.DataFrame({name: values, **band})
    return Panel(frame, name, f"Effect of {name}", frame[[name]], **options)


def curves(levels):
    panel = effect(np.tile(np.linspace(0, 1, 20), len(levels)), by="g")
    panel.frame["g"] = panel.rows["g"] = np.repeat(levels, 20)
    return panel


def surface():
    x, z = (grid.ravel() for grid in np.meshgrid(np.arange(9.0), np.arange(7.0)))
    frame = pd.DataFrame({"x": x, "z": z, "fit": x - 2 * z})
    return Panel(frame, "x", "y", frame, y="z")


def tuning(**grid):
    results = pd.DataFrame(itertools.product(*grid.values()), columns=list(grid))
    return results.assign(rmse=np.linspace(2, 1, len(results)), rmse_se=0.1)


def residuals(n):
    fitted, error = np.random.default_rng(0).normal(size=(2, n))
    columns = {"observed": fitted + error, "residual": error, "standardized": error}
    return pd.DataFrame({"fitted": fitted, **columns})


def drawn_text(figure, monkeypatch):
    """Each text that is really drawn, as the reader sees it, with its box."""
    seen, draw = {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            seen[text] = (
                text._preprocess_math(text.get_text())[0],
                text.get_window_extent(renderer),
            )

    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    monkeypatch.setattr(Text, "draw", record)
    figure.draw_without_rendering()
    return list(seen.values())


LONG = [f"Manufacture of things of kind {i}, not elsewhere classified" for i in range(12)]
DAYS = pd.date_range("2020-01-01", periods=900, tz="Europe/Paris")
FIGURES = {
    "effects": lambda: plot_effects(
        [effect(NAMES), curves(NAMES), effect(LONG, LONG[0]), effect(DAYS), surface()]
    ),
    "many levels": lambda: plot_effects(
        [effect([f"g{i}" for i in range(2000)]), curves(range(40))]
    ),
    "importance": lambda: plot_importance(
        pd.DataFrame({"variable": NAMES + LONG * 19, "importance": np.linspace(100, 0, 235)})
    ),
    "diagnostics": lambda: plot_diagnostics(residuals(300), "y", f"Observed {NAMES[5]}"),
    "tuning": lambda: plot_tuning(
        tuning(C=2.0 ** np.arange(-2, 12), kernel=NAMES, degree=[1, 2]),
        ["kernel", "C", "degree"],
        chosen=3,
    ),
    "comparison": lambda: plot_comparison(
        pd.DataFrame({"model": NAMES, "rmse": range(7), "rmse_se": 0.3, "test_rmse": range(7)})
    ),
}


@pytest.mark.parametrize("name", FIGURES)
def test_labels_are_as_typed_inside_the_figure_and_apart(name, monkeypatch):
    before = dict(mpl.rcParams)
    figure = FIGURES[name]()
    texts = drawn_text(figure, monkeypatch)
    assert dict(mpl.rcParams) == before
    for (first, box), (second, other) in itertools.combinations(texts, 2):
        assert not box.padded(-0.5).overlaps(other), (first, second)
    for text, box in texts:
        assert figure.bbox.padded(1).contains(box.x0, box.y0), text
        assert figure.bbox.padded(1).contains(box.x1, box.y1), text
    expected = {"many levels": [], "diagnostics": [f"Observed {NAMES[5]}"]}.get(name, NAMES)
    assert set(expected) <= {text for text, _ in texts}


def test_a_curve_and_its_band_are_the_frames():
    panel = effect(np.linspace(3, 9, 30))
    (ax,) = plot_effects([panel]).axes
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), panel.frame[["x", "fit"]])
    band, rug = ax.collections
    assert band.get_paths()[0].get_extents().extents.tolist() == [3, -1.2, 9, 1.2]
    assert len(rug.get_segments()) == 30
    assert len(plot_effects([panel], rug=False).axes[0].collections) == 1


def test_panels_share_a_scale_that_an_undetermined_level_does_not_set():
    separated = effect(list("abcd"), fit=[-15, 0, 1, 2], half=np.array([1500, 0.5, 0.5, 0.5]))
    first, second = plot_effects([effect(np.arange(50.0)), separated]).axes
    low, high = first.get_ylim()
    assert second.get_ylim() == (low, high)
    assert -2 < low < -1.2
    assert 2.5 < high < 3
    assert [line.get_ydata().tolist() for line in second.lines if line.get_marker() == "v"] == [
        [low]
    ]


def test_a_million_residuals_are_thinned_but_for_the_outermost():
    frame = residuals(1_000_000)
    dots = plot_diagnostics(frame, "y", "y").axes[0].lines[0].get_ydata()
    assert len(dots) < 5000
    assert set(frame["residual"].nlargest(10)) | set(frame["residual"].nsmallest(10)) <= set(dots)


@pytest.mark.parametrize(
    ("values", "scale", "places"),
    [
        ([0.25, 1, 4, 16], "log", [0.25, 1, 4, 16]),
        ([0, 0.01, 0.1], "linear", [0, 1, 2]),
        ([1, 3, 5], "linear", [1, 3, 5]),
        ([(2,), (2, 2), None], "linear", [0, 1, 2]),
    ],
)
def test_the_tuning_axis_suits_the_grid(values, scale, places):
    results = tuning(a=values)
    (ax,) = plot_tuning(results, ["a"], chosen=1).axes
    assert ax.get_xscale() == scale
    profile, ring = ax.lines
    np.testing.assert_array_equal(profile.get_xydata().T, [places, results["rmse"]])
    assert ring.get_xydata().tolist() == [[places[1], results["rmse"][1]]]
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 1], [1.9, 2.1])


def test_pruning_rings_the_chosen_size():
    frame = pd.DataFrame({"terms": [4, 3, 2, 1], "gcv": [np.inf, 1.1, 1.0, 9.0]})
    path, ring = plot_pruning(frame, 2).axes[0].lines
    assert path.get_xydata().tolist() == [[1, 9], [2, 1], [3, 1.1]]
    assert ring.get_xydata().tolist() == [[2, 1]]


def test_the_users_axes_are_drawn_on():
    figure, axes = plt.subplots(1, 2)
    assert plot_effects([effect(np.arange(9.0)), surface()], ax=axes) is figure
    assert plt.get_fignums() == [figure.number]
    assert all(ax.has_data() for ax in axes)
    with pytest.raises(NlregError, match="2 panels, but ax holds 1"):
        plot_effects([effect(np.arange(9.0)), surface()], ax=axes[0])


def test_pyplot_knows_a_figure_unless_it_is_for_a_file():
    with canvas.detached():
        canvas.single_panel(None)
    assert not plt.get_fignums()
    assert canvas.single_panel(None)[0] is plt.gcf()


def test_a_surface_over_two_values_is_two_curves():
    frame = surface().frame.query("x < 2").rename(columns={"z": "upper_"})
    (ax,) = plot_effects([Panel(frame, "x", "y", frame, y="upper_")]).axes
    assert [line.get_ydata()[1] for line in ax.lines] == [-2, -1]
    assert ax.get_xlabel() == "upper"
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["0", "1"]


def test_a_flat_surface_is_drawn():
    frame = surface().frame.assign(fit=3.0)
    (ax,) = plot_effects([Panel(frame, "x", "y", frame, y="z")]).axes
    assert ax.collections[0].levels.min() <= 3 <= ax.collections[0].levels.max()
