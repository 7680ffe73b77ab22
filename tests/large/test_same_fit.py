"""A fit to files is the fit to the same rows in memory, however the rows are split."""

import cloudpickle
import numpy as np
import pandas as pd
import polars
import pyarrow.dataset
import pytest

import nlreg as nl
from nlreg.data.large.source import LargeData
from nlreg.errors import NlregWarning
from tests.large.rows import assert_same_fit, rows, write


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Sorted, so that no two files have the same range."""
    return write(rows().sort_values("x"), tmp_path_factory.mktemp("sorted"))


CASES = {
    "knots": (nl.gam, "y ~ s(x) + s(skewed, k=10) + s(cents, bs='cr') + s(zeros, bs='cr')", {}),
    "terms": (nl.lm, "y ~ poly(skewed, 3) + scale(cents) + ns(x, 5) + bs(log(zeros + 1), 5)", {}),
    "summaries": (nl.lm, "y ~ I((x - mean(x))^2 / sd(k)) + I(k > median(k)) + cut(x, 4)", {}),
    "breaks": (
        nl.lm,
        "y ~ step(cents, 3) + cut(x, quantile(x))",
        {"subset": "amount < quantile(amount, 0.9)"},
    ),
    "rows": (nl.lm, "y ~ ns(holes, 3) + g - zeros", {"weights": "w", "subset": "x > mean(x)"}),
    "aliased": (nl.lm, "y ~ x * g + I(2 * x)", {"vcov": "HC3"}),
    "no intercept": (nl.glm, "count ~ 0 + x", {"family": "poisson"}),
    "growth": (nl.gam, "wavy ~ s(x) + s(k)", {}),
    "surface": (nl.gam, "y ~ s(x, zeros, k=20)", {}),
    "tensor": (nl.gam, "y ~ s(x, by=g, k=8) + ti(x, k, k=4) + g", {"method": "ML"}),
    "given df": (nl.gam, "y ~ s(x, df=5) + s(skewed, df=4)", {}),
    "random": (nl.gam, "y ~ s(x, k=8) + (1 | id)", {}),
    "curves": (nl.gam, "y ~ s(x, k=8) + s(x, g, bs='fs', k=4) + s(w, id=1) + s(zeros, id=1)", {}),
    "shape": (nl.gam, "y ~ s(x, k=8) + s(log(skewed), shape='increasing')", {}),
    "binomial": (nl.gam, "event ~ s(x) + g", {"family": "binomial", "cluster": "id"}),
    "trials": (nl.glm, "cbind(count, k) ~ x + factor(w)", {"family": "quasibinomial"}),
    "offset": (nl.gam, "count ~ s(x, k=8)", {"family": "nb", "offset": "0.3 * log(skewed)"}),
    "gamma": (nl.glm, "amount ~ ns(x, 4)", {"family": "Gamma(link=log)", "cluster": "g"}),
    "tweedie": (nl.glm, "I(amount * event) ~ x", {"family": "tw"}),
    "ordered": (nl.gam, "grade ~ s(x, k=8)", {"family": "ocat"}),
    "classes": (nl.glm, "grade ~ ns(x, 3)", {"family": "multinomial"}),
    "spread": (nl.gam, ["y ~ s(x, k=8)", "~ g"], {"family": "gaulss"}),
    "quantile": (nl.qgam, "y ~ s(x, k=8) + g", {"qu": 0.9, "weights": "w"}),
    "quantiles": (nl.qgam, ["amount ~ ns(x, 4)", "~ x"], {"qu": [0.3, 0.8], "cluster": "id"}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_fit_is_that_in_memory(case, folder, monkeypatch):
    def as_on_a_worker(data, function, *arguments):
        sent = cloudpickle.dumps(function)
        assert b"ParquetFiles" not in sent  # a pass must not take the data with it
        return reduce(data, cloudpickle.loads(sent), *arguments)

    reduce = LargeData.reduce
    monkeypatch.setattr(LargeData, "reduce", as_on_a_worker)
    fitter, formula, options = CASES[case]
    large, small = fitter(formula, folder, **options), fitter(formula, rows(), **options)
    assert_same_fit(large, small, rows())
    assert large.family_parameters == pytest.approx(small.family_parameters, rel=1e-3)
    assert large.fit.row_counts.incomplete == small.fit.row_counts.incomplete
    assert large.fit.row_counts.left_out == small.fit.row_counts.left_out
    # Means of the columns are sums, and differ only as the knots do.
    assert large.fit.column_means == pytest.approx(small.fit.column_means, rel=1e-3, abs=1e-4)
    if case == "growth":
        assert large.smooths["edf"][0] > 20


def test_knots_are_at_quantiles_of_the_distinct_values_where_many_are_tied(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": np.round(rng.lognormal(10, 0.8, 500_000)), "y": rng.random(500_000)})
    fit = nl.gam("y ~ s(x, bs='cr', k=9)", write(frame, tmp_path / "prices"))
    distinct, knots = np.unique(frame.x), fit.fit.solution.smooths[0].basis.breaks
    shares = distinct.searchsorted(knots) / (len(distinct) - 1)
    assert shares == pytest.approx(np.linspace(0, 1, 9), abs=2e-4)  # five times the bits' error


def test_a_note_counts_all_the_rows(folder):
    fit = nl.glm("share ~ x", folder, family="betar")
    assert f"({rows().share.isin([0, 1]).sum():,} of them)" in " ".join(str(fit.summary()).split())


def test_nothing_depends_on_how_the_rows_are_split_or_read(folder, tmp_path):
    formula, other = "y ~ s(skewed, bs='cr', k=8) + ns(cents, 3) + g", tmp_path / "shuffled"
    write(rows().sample(frac=1, random_state=1), other, 7, row_group_size=3000)
    first = nl.gam(formula, folder)
    sources = [
        str(other / "*.parquet"),
        sorted(other.iterdir(), reverse=True),
        pyarrow.dataset.dataset(other),
        polars.scan_parquet(other),
    ]
    for source in sources:
        fit = nl.gam(formula, source)
        # Sums in another order differ by rounding, and so then does the chosen smoothness.
        assert fit.coef.to_numpy() == pytest.approx(first.coef.to_numpy(), rel=1e-6, abs=1e-9)
        assert fit.importance().iloc[:, 1].tolist() == pytest.approx(first.importance().iloc[:, 1])


def test_a_level_in_one_row_of_one_file_is_found(tmp_path):
    frame = rows().copy()
    frame.loc[55_000, "g"], frame.loc[5, "k"] = "rare", 99
    # Neither is an extreme of its column, or a level of one.
    frame.loc[frame.zeros.between(2.5, 3.5), "zeros"] = 2.0
    frame.loc[7, "zeros"] = 3.0
    folder = write(frame, tmp_path / "rare")
    formula = "y ~ s(x, k=8) + relevel(g, 'rare') + factor(k) + factor(round(zeros))"
    large = nl.gam(formula, folder)
    assert {"factor(k)99", "factor(round(zeros))3"} <= set(large.coef.index)
    assert_same_fit(large, nl.gam(formula, frame), frame)
    formula = "y ~ cut(zeros, c(-1, 2.6, 3.4, 99))"
    assert_same_fit(nl.lm(formula, folder), nl.lm(formula, frame), frame)


def test_a_column_that_is_aliased_only_in_the_sample_is_estimated(tmp_path):
    frame = rows().assign(g=lambda d: d.g.mask(d.index < 2, "rare"))
    formula = "y ~ x * g + I(2 * x)"
    large = nl.lm(formula, write(frame, tmp_path / "few"))
    assert np.isfinite(large.coef["x:grare"])
    assert_same_fit(large, nl.lm(formula, frame), frame)


def test_rare_events_and_separation_are_as_in_memory(tmp_path):
    frame = rows().assign(event=lambda d: (d.index % 12_000 == 0) & (d.g != "c"))
    folder = write(frame, tmp_path / "events")
    assert_same_fit(*(nl.glm("event ~ x", d, family="binomial") for d in (folder, frame)), frame)
    with pytest.warns(NlregWarning, match="Separation.*g = 'c'"):
        nl.glm("event ~ x + g", folder, family="binomial")


def test_repeated_rows_are_sampled_in_proportion(tmp_path):
    """A hash of the values alone would take all of a row's copies or none."""
    frame = rows()[["y", "x", "g"]]
    frame = pd.concat([frame, frame.iloc[[0] * 30_000 + [1] * 10_000]])
    fit = nl.gam("y ~ s(x, bs='cr', k=8)", write(frame, tmp_path / "copies"))
    assert_same_fit(fit, nl.gam("y ~ s(x, bs='cr', k=8)", frame), frame)
    drawn = fit.fit.sample.table.columns["x"][: fit.fit.sample.drawn]
    assert [np.mean(drawn == x) for x in frame.x[:2]] == pytest.approx([0.3, 0.1], abs=1e-4)


def test_the_questions_allow_for_their_sample(folder):
    large, small = (nl.lm("y ~ ns(x, 4) + g", data) for data in (folder, rows()))
    answer = large.avg_predictions(at={"g": "a"}, by="w")  # w is not in the formula
    ours, theirs = answer.table, small.avg_predictions(at={"g": "a"}, by="w").table
    assert "a sample of 50,000 of the 60,000 training rows" in str(answer)
    added = np.sqrt(ours.std_error**2 - theirs.std_error**2)
    # The mean of 12,500 of 15,000 rows. Twenty parts give its error to within about a sixth.
    wanted = small.predict(rows().assign(g="a")).std() * np.sqrt(1 / 12_500 - 1 / 15_000)
    assert added.mean() == pytest.approx(wanted, rel=0.3)
    assert (np.abs(ours.estimate - theirs.estimate) < 4 * wanted).all()
    # A difference that is the same in every row needs no rows.
    ours, theirs = (fit.avg_comparisons("g").table for fit in (large, small))
    assert ours.std_error.tolist() == pytest.approx(theirs.std_error, rel=1e-5)


def test_tests_that_refit_use_all_the_rows(folder):
    large, small = (nl.glm("count ~ x + k", data, family="poisson") for data in (folder, rows()))
    for tables in (
        [nl.anova(fit).table for fit in (large, small)],
        [nl.anova(fit.update(". ~ . - k"), fit).table for fit in (large, small)],
    ):
        pd.testing.assert_frame_equal(*tables, rtol=1e-6)


def test_a_saved_model_reports_plots_and_predicts(folder, tmp_path):
    fit = nl.gam("y ~ s(x) + g", folder, weights="w + 1")
    assert "from a sample of 50,000 of the rows" in str(fit.summary())
    for data in (False, True):
        fit.save(tmp_path / "fit.nlreg", data=data)
        loaded = nl.load(tmp_path / "fit.nlreg")
        assert str(loaded.summary()) == str(fit.summary())
        assert loaded.predict(folder).head().equals(fit.predict(folder).head())
    assert len(loaded.plot().axes) == 2
    assert loaded.update(data=folder).coef.equals(fit.coef)
    for needs_rows in (lambda: loaded.fitted, lambda: loaded.update(". ~ x")):
        with pytest.raises(nl.NlregError, match="only a sample"):
            needs_rows()
