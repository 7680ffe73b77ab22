"""The figures of fitted models: their scales, axes, legends and residuals."""

import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from scipy import stats

import nlreg as nl
from nlreg.inference.envelope import normal_envelope
from nlreg.models.base.figures import effect_figures
from nlreg.models.base.model import summary_of
from tests.plots.test_plots import drawn_text


@pytest.fixture(scope="module")
def auto():
    data, random = nl.datasets.load("auto"), np.random.default_rng(0)
    origin = pd.Categorical.from_codes(data["origin"].astype(int) - 1, ["US", "Europe", "Japan"])
    return data.assign(origin=origin, u=random.random(len(data)), v=random.random(len(data)))


@pytest.fixture(scope="module")
def credit():
    formula = "Status ~ s(Seniority) + s(Assets) + s(Debt) + Records"
    return nl.gam(formula, nl.datasets.load("credit"), family="binomial")


def test_the_tail_of_a_band_does_not_set_the_scale(credit):
    assets, records = credit.effects("Assets"), credit.effects("Records")
    assert np.ptp(assets[["lower", "upper"]].to_numpy()) > 8
    (limits,) = {ax.get_ylim() for ax in credit.plot().axes}
    assert np.ptp(records["fit"]) > 0.35 * np.ptp(limits)  # the strongest effect is plain to see
    assert limits[0] < records["lower"].min() and records["upper"].max() < limits[1]


def test_each_panel_can_have_its_own_scale(credit):
    assert len({ax.get_ylim() for ax in credit.plot(same_scale=False).axes}) == 4


def test_an_axis_that_stops_short_of_a_long_tail_says_so(credit):
    (ax,), assets = credit.plot("Assets").axes, nl.datasets.load("credit")["Assets"].dropna()
    assert ax.figure.get_supxlabel() == "Not shown: the most extreme 1% of values of Assets."
    assert credit.plot("Assets", ax=plt.subplots()[1]).axes[0].get_xlabel().endswith("shown)")
    assert assets.between(*ax.get_xlim()).mean() == pytest.approx(0.99, abs=0.005)
    assert ax.lines[0].get_xdata().max() == assets.max() > 3 * ax.get_xlim()[1]


@pytest.mark.parametrize(
    ("term", "shift"),
    [
        ("s(log(weight))", 0),
        ("poly(log10(weight), 2)", 0),
        ("log1p(weight)", 1),
        ("s(log(500 + weight))", 500),
        ("log(weight) + weight", None),
        ("log(weight / year)", None),
    ],
)
def test_a_variable_that_enters_by_its_logarithm_has_a_log_axis(auto, term, shift):
    fit = nl.gam(f"mpg ~ {term} + year", auto)
    (ax,), grid = fit.plot("weight").axes, fit.effects("weight")["weight"].to_numpy()
    assert ("log scale" in ax.get_xlabel()) == (shift is not None)
    expected = grid if shift is None else np.log(grid + shift)
    for places in (expected, ax.xaxis.get_transform().transform(grid)):
        np.testing.assert_allclose(np.diff(places), np.diff(places)[0], rtol=1e-9)  # rounding


def test_tick_labels_keep_apart_however_long_they_are(auto, monkeypatch):
    data = auto.assign(
        wide=auto["weight"] * 19 - 80_000,
        narrow=1000 + auto["year"] / 900,
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(auto["u"] * 1500, "D"),
    )
    fit = nl.lm("mpg ~ wide + narrow + day + log(horsepower)", data)
    figure, axes = plt.subplots(1, 4, figsize=(7, 2), layout="constrained")
    for drawn in (fit.plot(), fit.plot(ax=axes)):
        texts = drawn_text(drawn, monkeypatch)
        for (first, box), (second, other) in itertools.combinations(texts, 2):
            assert not box.padded(-0.5).overlaps(other), (first, second)
    assert all(len(ax.get_xticks()) for ax in figure.axes)


def test_a_figure_names_the_effects_that_it_leaves_out():
    data = pd.DataFrame(np.random.default_rng(0).random((80, 18))).add_prefix("x")
    fit = nl.lm("y ~ .", data.assign(y=data.to_numpy() @ np.arange(18.0, 0, -1) ** 4))
    assert fit.plot().get_supxlabel().replace("\n", " ").endswith("x14 and 3 more.")
    assert not fit.plot(["x0", "x1"]).get_supxlabel()


def test_a_figure_names_the_third_variable_of_a_term(auto):
    figure = nl.gam("mpg ~ te(weight, year, u, k=3)", auto).plot()
    assert figure.get_supxlabel() == "The effects are averaged over u."


def test_the_pages_of_a_report_share_one_scale():
    data = pd.DataFrame(np.random.default_rng(0).random((80, 14))).add_prefix("x")
    fit = nl.lm("y ~ .", data.assign(y=data.to_numpy() @ np.arange(14.0)))
    pages = [figure for figure, _ in effect_figures(summary_of(fit.fit))]
    assert sum(len(page.axes) for page in pages) == 14
    assert len({ax.get_ylim() for page in pages for ax in page.axes}) == 1


def test_a_class_keeps_its_colour_under_one_legend(auto):
    fit, colours = nl.glm("origin ~ weight + year", auto, family="multinomial"), []
    for scale in ("response", "link"):
        figure = fit.plot(scale=scale, labels={"origin": ("Made in", {"US": "America"})})
        (legend,) = figure.legends
        assert legend.get_title().get_text() == "Made in"
        assert not any(ax.get_legend() for ax in figure.axes)
        names = [text.get_text() for text in legend.get_texts()]
        drawn = [[line.get_color() for line in ax.lines[: len(names)]] for ax in figure.axes]
        assert drawn == [[handle.get_color() for handle in legend.legend_handles]] * 2
        colours.append(dict(zip(names, drawn[0], strict=True)))
    assert list(colours[0]) == ["America", "Europe", "Japan"]
    assert colours[1].items() < colours[0].items()


@pytest.mark.parametrize(
    ("response", "event"),
    [
        ("I(mpg > 25)", "mpg > 25"),
        ("kind", "kind = thirsty"),
        ("flag", "flag = 1"),
        ("cbind(flag, 3 - flag)", "success"),
    ],
)
def test_the_axis_of_a_probability_names_its_event(auto, response, event):
    data = auto.assign(kind=np.where(auto["mpg"] > 25, "frugal", "thirsty"), flag=auto["mpg"] > 25)
    fit = nl.glm(f"{response} ~ weight", data.astype({"flag": int}), family="binomial")
    assert fit.plot().axes[0].get_ylabel().replace("\n", " ") == f"Probability of {event}"


def test_labels_are_drawn_as_typed(auto, monkeypatch):
    labels = {"mpg": "$a$ & b", "weight": r"$\x$ (lb)", "origin": ("_From", {"US": "$U$"})}
    fit = nl.lm("mpg ~ weight + origin", auto)
    for plot, expected in (
        (fit.plot, {"Effect on $a$ & b", r"$\x$ (lb)", "_From", "$U$"}),
        (fit.plot_importance, {r"$\x$ (lb)", "_From"}),
        (fit.plot_diagnostics, {"Observed $a$ & b"}),
        (fit.plot_centiles, {"$a$ & b", r"$\x$ (lb)", "_From = $U$"}),
    ):
        assert expected <= {text for text, _ in drawn_text(plot(labels=labels), monkeypatch)}


def test_a_surface_is_blank_far_from_the_data(auto):
    (ax,) = nl.gam("mpg ~ te(weight, horsepower)", auto).plot().axes

    def is_drawn(point):
        return any(path.contains_point(point) for path in ax.collections[0].get_paths())

    assert is_drawn((3000, 100)) and is_drawn((4300, 170))
    assert not is_drawn((1800, 220)) and not is_drawn((5000, 50))


def test_a_term_that_is_shrunk_to_zero_looks_flat(auto):
    curve = nl.gam("mpg ~ s(weight) + s(v, k=3)", auto, select=True)
    assert np.ptp(curve.effects("v")[["lower", "upper"]].to_numpy()) < 0.05
    assert np.ptp(curve.plot("v").axes[0].get_ylim()) > 0.5
    surface = nl.gam("mpg ~ s(weight) + te(u, v, k=3)", auto, select=True)
    assert np.ptp(surface.effects(("u", "v"))["fit"]) < 0.01
    filled = surface.plot([("u", "v")]).axes[0].collections[0]
    assert sum(len(path.vertices) > 0 for path in filled.get_paths()) == 1


@pytest.mark.parametrize(("family", "shape"), [("gamma", 0.7), ("inverse.gaussian", 1.5)])
def test_a_right_model_of_skewed_amounts_has_normal_residuals(family, shape):
    random = np.random.default_rng(1)
    x, weights = random.random(4000), random.integers(1, 4, 4000)
    mean, shapes = np.exp(x), shape * weights
    y = random.gamma(shapes, mean / shapes) if family == "gamma" else random.wald(mean, shapes)
    fit = nl.glm("y ~ x", {"x": x, "y": y}, family=family, link="log", weights=weights)
    assert stats.kstest(fit.diagnostics()["standardized"], "norm").pvalue > 0.01
    assert stats.kstest(fit.resid("standardized"), "norm").pvalue < 1e-6


def test_a_multinomial_fit_has_one_normal_residual_for_each_row():
    random = np.random.default_rng(2)
    x = random.normal(size=3000)
    y = (np.outer(x, [0, 1, -2]) + random.gumbel(size=(3000, 3))).argmax(axis=1)
    frame = nl.glm("y ~ x", {"x": x, "y": y}, family="multinomial").diagnostics()
    assert frame.index.equals(pd.RangeIndex(3000))
    assert stats.kstest(frame["standardized"], "norm").pvalue > 0.01
    assert frame["observed"].mean() == pytest.approx(frame["fitted"].mean(), abs=0.025)  # 3 s.e.


@pytest.mark.parametrize("standardised", [False, True])
@pytest.mark.parametrize("n", [12, 150, 2000])
def test_the_envelope_holds_nineteen_normal_samples_in_twenty(n, standardised):
    random, envelope = np.random.default_rng(3), normal_envelope(n, standardised)

    def share_inside(samples):
        if standardised:
            samples = stats.zscore(samples, axis=1)
        ordered = np.sort(samples)[:, envelope.ranks]
        return np.mean(((ordered >= envelope.lower) & (ordered <= envelope.upper)).all(axis=1))

    # Three standard errors of the two simulations.
    assert share_inside(random.normal(size=(1000, n))) == pytest.approx(0.95, abs=0.026)
    assert n < 100 or share_inside(random.standard_t(3, size=(100, n))) < 0.2


@pytest.mark.parametrize(("family", "has_one"), [("poisson", True), ("quasipoisson", False)])
def test_only_residuals_that_should_be_normal_have_an_envelope(auto, family, has_one):
    ax = nl.glm("cylinders ~ weight", auto, family=family).plot_diagnostics().axes[1]
    assert (bool(ax.collections), "envelope" in ax.get_title("left")) == (has_one, has_one)
