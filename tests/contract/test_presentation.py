"""Fitted models in every format, on every plot, side by side, and in one file."""

import base64
import io

import docx
import numpy as np
import pandas as pd
import pytest
from lxml import html
from matplotlib import pyplot as plt
from matplotlib.text import Text
from scipy import stats

import nlreg as nl
from nlreg.families import Binomial, NegativeBinomial, Poisson
from nlreg.inference.quantile_residuals import quantile_residuals
from tests.report.typesetting import compile_latex

LEVELS = ["1. < HS Grad", "a|b", r"\input{x}"]
COST, GROUP, RESPONSE = "cost_$ & 5%", "<script>", "$y$"
SUM = f"`{RESPONSE}` ~ `{COST}` + `{GROUP}`"
ALONE = f"`{RESPONSE}` ~ `{COST}`"
FORMULAS = {
    **dict.fromkeys(["lm", "glm", "rlm", "mars", "nnet", "svr", "knn", "som"], SUM),
    "gam": f"`{RESPONSE}` ~ s(`{COST}`) + `{GROUP}`",
    "smooth_spline": ALONE,
    "loess": ALONE,
}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, group = rng.random(120), rng.integers(0, 3, 120)
    y = np.sin(5 * x) + group + rng.normal(0, 0.3, 120)
    return pd.DataFrame({COST: x, GROUP: np.array(LEVELS)[group], RESPONSE: y})


@pytest.fixture(scope="module")
def fits(data):
    return {name: getattr(nl, name)(formula, data) for name, formula in FORMULAS.items()}


@pytest.fixture(scope="module")
def wage():
    return nl.datasets.load("wage")


def test_every_models_latex_compiles_within_the_page(fits, tmp_path):
    reports = [fit.summary() for fit in fits.values()] + [nl.table(fits), nl.anova(fits["gam"])]
    pieces = [each.to_latex() for each in reports + [fit.equation() for fit in fits.values()]]
    log = compile_latex(tmp_path, "\n".join(pieces), r"\usepackage{booktabs,amsmath}")
    assert "Overfull \\hbox" not in log


@pytest.mark.parametrize("name", FORMULAS)
def test_every_models_effect_plot_keeps_the_names(fits, name):
    texts = {text.get_text().replace("\\$", "$") for text in fits[name].plot().findobj(Text)}
    texts = {text.replace("\n", " ") for text in texts}
    assert {COST} | (set() if FORMULAS[name] == ALONE else {GROUP, *LEVELS}) <= texts
    assert any(RESPONSE in text for text in texts)


def test_the_plot_is_of_the_frame_that_the_user_can_have(fits):
    _, ax = plt.subplots()
    assert fits["gam"].plot(COST, ax=ax) is ax.figure
    np.testing.assert_array_equal(
        ax.lines[0].get_xydata(), fits["gam"].effects(COST)[[COST, "fit"]]
    )


def test_a_report_in_html_is_self_contained(fits, tmp_path):
    fits["mars"].report(tmp_path / "fit.html")
    assert not plt.get_fignums()
    page = html.fromstring((tmp_path / "fit.html").read_bytes())
    assert not page.xpath("//script | //link")
    assert f"The formula {SUM} was fitted to 120 observations." in page.text_content()
    sources = page.xpath("//@src")
    assert len(sources) == 4  # effects, importance, pruning, diagnostics
    for source in sources:
        picture = plt.imread(io.BytesIO(base64.b64decode(source.partition("base64,")[2])))
        assert picture.std() > 0


def test_a_report_in_word_has_the_tables_and_the_plots(fits, tmp_path):
    fits["loess"].report(tmp_path / "fit.docx")
    document = docx.Document(tmp_path / "fit.docx")
    assert len(document.inline_shapes) == 2
    assert len(document.tables) == len(fits["loess"].sections().tables) > 2
    with pytest.raises(nl.NlregError, match=r"\.docx, \.html, \.md, \.tex or \.pdf"):
        fits["loess"].report(tmp_path / "fit.rtf")


def test_standardized_residuals_are_rs_rstandard(data):
    weights = np.resize([1.0, 4.0], len(data))
    x = np.column_stack([np.ones(len(data)), data[COST]]) * np.sqrt(weights)[:, None]
    hat = x @ np.linalg.pinv(x)
    residuals = (np.eye(len(data)) - hat) @ (data[RESPONSE] * np.sqrt(weights))
    expected = residuals / np.sqrt(residuals @ residuals / (len(data) - 2) * (1 - np.diag(hat)))
    frame = nl.lm(ALONE, data, weights=weights).diagnostics()
    np.testing.assert_allclose(frame["standardized"], expected, atol=1e-9)  # rounding error


@pytest.mark.parametrize(
    ("family", "mean", "trials", "law"),
    [
        (Poisson(), 2.5, 1, stats.poisson(2.5)),
        (Binomial(), 0.3, 6, stats.binom(6, 0.3)),
        (NegativeBinomial(theta=1.5), 2.5, 1, stats.nbinom(1.5, 1.5 / 4)),
    ],
)
def test_quantile_residuals_follow_their_definition(family, mean, trials, law):
    counts, uniform = np.arange(7.0), np.linspace(0.1, 0.9, 7)
    expected = stats.norm.ppf(law.cdf(counts - 1) + uniform * law.pmf(counts))
    found = quantile_residuals(
        family, counts / trials, np.full(7, mean), np.full(7, trials), uniform
    )
    np.testing.assert_allclose(found, expected, atol=1e-9)  # rounding error


def test_a_far_outlier_has_a_finite_quantile_residual():
    one = np.ones(1)
    (found,) = quantile_residuals(Poisson(), 60 * one, one, one, one / 2)
    assert found == pytest.approx(
        stats.norm.isf(stats.poisson.sf(60, 1) + stats.poisson.pmf(60, 1) / 2)
    )


def test_side_by_side_holds_each_models_own_numbers(wage):
    line, smooth = nl.lm("wage ~ age + year", wage), nl.gam("log(wage) ~ s(age, 4) + year", wage)
    report = nl.table({"(1)": line, "(2)": smooth})
    frame = report.table.set_index("term")
    assert frame.loc["age", "(1)"] == line.coef["age"]
    assert np.isnan(frame.loc["age", "(2)"])
    assert (
        frame.loc["year", "(2) std_error"] == smooth.tidy().set_index("term")["std_error"]["year"]
    )
    assert frame.loc["s(age, 4), edf", "(2)"] == smooth.smooths["edf"][0]
    assert frame.index.str.startswith("s(").sum() == 1
    assert frame.loc["aic", ["(1)", "(2)"]].tolist() == [line.aic, smooth.aic]
    assert frame.loc["response", ["(1)", "(2)"]].tolist() == ["wage", "log(wage)"]
    assert "*" not in report.to_text(stars=False)


def test_side_by_side_chooses_and_renames_rows(wage):
    fit = nl.lm("wage ~ age", wage)
    lines = str(nl.table([fit], terms={"age": "Age"}, statistics=["nobs"])).splitlines()
    # R: 0.70728 with standard error 0.06475.
    assert [line.split() for line in lines[3:5]] == [["Age", "0.7073", "***"], ["(0.0648)"]]
    assert lines[6].split() == ["Observations", "3000"]
    with pytest.raises(nl.NlregError, match="Did you mean 'age'"):
        nl.table([fit], terms=["agee"])
    with pytest.raises(nl.NlregError, match="not a fitted model"):
        nl.table({"a": fit.summary()})
