"""The three questions on every model and on awkward data, against means of predict()."""

import io
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from tqdm import tqdm

import nlreg as nl
from benchmarks.studies.question_coverage import STUDIES
from nlreg.inference.bands import simultaneous_multiplier
from nlreg.models.base.margins import bootstrap
from tests.contract.models import every_model, frame

DATA = frame()
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(DATA))
ROUNDING = 1e-9
# A difference over a step of 1e-5 quartile ranges keeps about this many digits.
DIFFERENCING = 1e-5


def estimates(report):
    return report.table["estimate"].to_numpy()


def mean_at(fit, data=DATA, weights=None, **values):
    return np.average(fit.predict(data.assign(**values)), axis=0, weights=weights)


def assert_close(ours, theirs, tolerance=ROUNDING):
    np.testing.assert_allclose(ours, theirs, tolerance, tolerance, equal_nan=False)


# ---- Every model ----


@every_model()
def test_the_answers_are_weighted_means_of_predictions(model):
    fit = model.fit(DATA, weights=WEIGHTS)
    low, high = (mean_at(fit, weights=WEIGHTS, x=x) for x in (1.0, 3.0))
    assert_close(estimates(fit.avg_predictions(at={"x": [1, 3]})), [low, high])
    assert_close(estimates(fit.avg_comparisons({"x": (1, 3)})), high - low)
    assert_close(estimates(fit.avg_comparisons({"x": (1, 3)}, ratio=True)), high / low)
    groups = [(DATA[DATA.g == g], WEIGHTS[DATA.g == g]) for g in "abc"]
    by_group = [mean_at(fit, rows, weights, x=1.0) for rows, weights in groups]
    assert_close(estimates(fit.avg_predictions(at={"x": 1}, by="g")), by_group)
    new = DATA[DATA.x.between(1, 3)].assign(x=lambda d: d.x + 0.01)  # off every knot
    rise = mean_at(fit, new, x=new.x + 0.5) - mean_at(fit, new)
    assert_close(estimates(fit.avg_comparisons({"x": 0.5}, data=new)), rise)
    if model.fitter not in ("rlm", "knn", "som"):  # whose fits are step functions of x
        slope = (mean_at(fit, new, x=new.x + 1e-5) - mean_at(fit, new, x=new.x - 1e-5)) / 2e-5
        assert_close(estimates(fit.avg_slopes("x", data=new)), slope, DIFFERENCING)


@pytest.mark.parametrize("fitter", [nl.knn, nl.som])
def test_a_step_function_has_about_the_slope_of_its_data(fitter):
    x = np.linspace(0, 1, 500)
    report = fitter("y ~ x", {"x": x, "y": 3 * x}).avg_slopes()
    assert estimates(report) == pytest.approx(3, rel=0.1)  # the steps flatten the ends
    assert "step function" in " ".join(str(report).split())


@every_model()
def test_effects_on_the_response_scale_are_average_predictions(model):
    fit = model.fit(DATA)
    effect = fit.effects("x", scale="response")
    table = fit.avg_predictions(at={"x": effect["x"]}).table
    assert_close(table["estimate"], effect["fit"])
    if "lower" in effect:
        assert_close(table[["std_error", "lower", "upper"]], effect[["se", "lower", "upper"]])


def test_loess_has_its_own_standard_errors_where_nothing_is_averaged():
    fit = nl.loess("y ~ x", DATA)
    found = fit.avg_predictions(at={"x": [1, 2]}).table.drop(columns="x")
    assert_close(found, fit.predict({"x": [1, 2]}, interval="confidence"))


@every_model()
def test_a_loaded_model_gives_the_same_answers(model, tmp_path):
    fit, point = model.fit(DATA), {"x": [1, 2], "z": 5, "g": "b"}
    at = {name: values for name, values in point.items() if model.uses(name)}
    questions = [
        lambda fit, **_: fit.avg_predictions(at=at),
        lambda fit, **rows: fit.avg_predictions(by="x", **rows),
        lambda fit, **rows: fit.avg_comparisons(**rows),
    ]
    if model.fitter != "rlm":
        questions.append(lambda fit, **rows: fit.avg_slopes(**rows))
    for with_data in (True, False):
        fit.save(tmp_path / "fit.nlreg", data=with_data)
        loaded, rows = nl.load(tmp_path / "fit.nlreg"), {} if with_data else {"data": DATA}
        for ask in questions:
            pd.testing.assert_frame_equal(ask(loaded, **rows).table, ask(fit).table)
    with pytest.raises(nl.NlregError, match=r"Pass data=, or set x.* with at="):
        loaded.avg_predictions()
    with pytest.raises(nl.NlregError, match="bootstrap refits to the training rows"):
        loaded.avg_predictions(data=DATA, bootstrap=10)


@every_model()
def test_the_bootstrap_gives_every_model_intervals(model):
    table = model.fit(DATA).avg_comparisons({"x": (1, 3.5)}, bootstrap=5).table
    assert (table["lower"] < table["estimate"]).all()
    assert table["upper"][0] < 0  # the true change is -1.95, and the noise 0.3


def test_a_tuned_result_answers_as_its_best_model():
    tuned = nl.tune(nl.knn, "y ~ x + z + g", DATA, {"k": [1, 3, 30]})
    for name in ("avg_predictions", "avg_slopes", "avg_comparisons"):
        ours, best = (getattr(each, name)(bootstrap=3).table for each in (tuned, tuned.best))
        pd.testing.assert_frame_equal(ours, best)


# ---- Kinds of response ----


def test_classes_each_have_an_estimate_with_the_error_of_the_two_class_model():
    data = DATA.assign(three=pd.qcut(DATA.y, 3, ["low", "mid", "top"]), two=DATA.y > 7)
    fit = nl.gam("three ~ s(x) + g", data, family="multinomial")
    table = fit.avg_comparisons({"x": (1, 3)}).table
    assert table["class"].tolist() == ["low", "mid", "top"]
    assert_close(table["estimate"], mean_at(fit, x=3.0) - mean_at(fit, x=1.0))
    assert fit.avg_slopes("x", scale="link").table["class"].tolist() == ["mid", "top"]
    many, one = (
        nl.glm("factor(two) ~ x + g", data, family=family).avg_slopes().table
        for family in ("multinomial", "binomial")
    )
    columns = ["estimate", "std_error"]
    assert_close(many[many["class"] == "TRUE"][columns], one[columns], 1e-4)  # two solvers


def test_a_location_and_scale_model_answers_for_the_mean_or_for_each_parameter():
    fit = nl.gam(["y ~ x + g", "~ z"], DATA, family="gaulss")
    tidy = fit.tidy().set_index("term")[["estimate", "std_error"]]
    of_mean = fit.avg_slopes("x").table[list(tidy)]
    assert_close(of_mean, tidy.loc[["mu:x"]], DIFFERENCING)
    table = fit.avg_slopes("z", scale="link").table.set_index("parameter")[list(tidy)]
    assert_close(table, [[0, 0], tidy.loc["sigma:z"]], DIFFERENCING)


def test_odds_ratios_against_a_reference_are_one_there():
    fit = nl.glm("I(y > 7) ~ x + z", DATA, family="binomial")
    table = fit.avg_comparisons({"x": (2, range(1, 4))}, scale="link", exponentiate=True).table
    row = fit.tidy(conf_int=True, exponentiate=True).set_index("term").loc["x"]
    assert table["contrast"].tolist() == ["1 / 2", "2 / 2", "3 / 2"]
    columns = ["estimate", "lower", "upper"]
    assert_close(table[columns][1:], [[1, 1, 1], row[columns].astype(float)])


# ---- Awkward data ----


@pytest.mark.parametrize("fitter", [nl.lm, nl.mars])
def test_dates_logicals_categoricals_missing_values_and_a_repeated_index(fitter):
    start = pd.Timestamp("2020-01-01", tz="Europe/Paris")
    data = DATA.assign(
        day=start + pd.to_timedelta(DATA.z, "D"),
        ok=DATA.g == "b",
        g=pd.Categorical(DATA.g, ["unused", "c", "b", "a"]),
        x=DATA.x.where(DATA.index > 9),
        site=np.where(DATA.index % 3, "north", None),
    ).set_axis([7] * len(DATA))
    fit, used = fitter("y ~ x + day + ok", data), data[10:]
    slopes = fit.avg_slopes()
    assert slopes.table["contrast"].tolist() == ["slope", "slope", "True - False"]
    assert "unit of day is a day" in " ".join(str(slopes).split())
    week = pd.Timedelta(days=7)
    rise = mean_at(fit, used, day=used.day + week) - mean_at(fit, used)
    assert_close(estimates(fit.avg_comparisons({"day": week})), rise)
    rise = mean_at(fit, used, day=start + week) - mean_at(fit, used, day=start)
    assert_close(estimates(fit.avg_comparisons({"day": (start, start + week)})), rise)
    used = used.assign(fit=fit.fitted.to_numpy())
    means = used.groupby(["g", "site"], observed=True, dropna=False)["fit"].mean()
    for rows in ({}, {"data": data}):
        table = fit.avg_predictions(by=["g", "site"], **rows).table
        assert table["g"].tolist() == list("ccbbaa")
        assert_close(table["estimate"], means)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_a_slope_is_right_for_values_that_crowd_towards_zero(scale):
    data = DATA.assign(x=scale * np.random.default_rng(0).gamma(0.1, size=len(DATA)))
    fit = nl.lm("y ~ x", data)
    # The step is smallest at the smallest values, where it keeps three digits.
    np.testing.assert_allclose(estimates(fit.avg_slopes()), fit.coef["x"], 2e-3)


def test_a_slope_is_right_under_a_logarithm_of_skewed_values():
    data = DATA.assign(x=np.exp(3 * DATA.x))
    fit = nl.lm("y ~ log(x)", data)
    truth = np.mean(fit.coef["log(x)"] / data.x)
    assert estimates(fit.avg_slopes()) == pytest.approx(truth, rel=1e-3)  # one-sided at the least


@pytest.mark.parametrize("steps", ["impute_mean", ["impute_mean", "yeo_johnson", "pca"]])
def test_questions_are_of_the_variables_before_preprocessing(steps):
    data = DATA.assign(x=DATA.x.where(DATA.index % 4 > 0))
    fit, known = nl.lm("y ~ x + z", data, preprocess=steps), data.dropna()
    assert_close(estimates(fit.avg_predictions(at={"x": 2})), mean_at(fit, data, x=2.0))
    # An imputed value cannot be moved, so its row does not count.
    rise = mean_at(fit, known, x=known.x + 1) - mean_at(fit, known)
    assert_close(estimates(fit.avg_comparisons("x")), rise)
    slope = (mean_at(fit, known, x=known.x + 1e-7) - mean_at(fit, known)) / 1e-7
    assert_close(estimates(fit.avg_slopes("x")), slope, DIFFERENCING)


def test_columns_named_like_the_tables_own_get_an_underscore():
    data = DATA.rename(columns={"x": "estimate", "g": "variable", "z": "fit"})
    fit = nl.lm("y ~ estimate * variable + fit", data)
    report = fit.avg_slopes("fit", at={"estimate": [1, 2, 3]}, by="variable")
    assert list(report.table)[:5] == ["variable", "contrast", "estimate_", "variable_", "estimate"]
    assert len(report.plot().axes[0].get_legend().get_texts()) == 3
    assert fit.avg_predictions(at={"fit": [1, 2, 3]}).plot().axes[0].get_xlabel() == "fit"


def test_keys_are_printed_in_full():
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA.z, "D")
    fit = nl.lm("y ~ x + day", DATA.assign(id=1234560 + DATA.index % 2, day=days))
    text = str(fit.avg_comparisons({"day": ("2020-01-02", "2020-01-09")}, by="id"))
    assert "2020-01-09 - 2020-01-02  1234561" in text


def test_the_users_text_stays_text(tmp_path):
    name, level = "<i>$a^^b$ & 5%_*", r"<i>$\oops{$|"
    fit = nl.lm(f"y ~ x * `{name}`", DATA.assign(**{name: DATA.g.replace("b", level)}))
    for report in (fit.avg_comparisons(name), fit.avg_slopes("x", at={"x": [1, 2, 3]}, by=name)):
        assert level in str(report)
        assert "<i>" not in report.to_html()
        assert "&lt;i&gt;" in report.to_html()
        assert "<i>" not in report.to_markdown().replace(r"\<", "")
        assert r"\oops" not in report.to_latex()
        report.to_docx(tmp_path / "report.docx")
        with zipfile.ZipFile(tmp_path / "report.docx") as file:
            assert "&lt;i&gt;" in file.read("word/document.xml").decode()
        report.plot().savefig(io.BytesIO())  # as mathematics, the level could not be drawn


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("avg_slopes('xx')", "'xx', which is not a variable"),
        ("avg_slopes(3)", "variables must be a column's name"),
        ("avg_slopes({'x': (1, 2)})", "use avg_comparisons"),
        ("avg_slopes('z')", r"jumps with z, in cut\(z, 3\)"),
        ("avg_slopes('x', exclude='log(x + 1)', data=DATA)", "no term that holds x"),
        ("avg_predictions(at={'w': 1})", "at names 'w'"),
        ("avg_predictions(at={'g': 'd'})", "'g' has the level 'd'"),
        ("avg_predictions(at={'k': 7})", "k has no level 7 in"),
        ("avg_predictions(at={'x': np.array(-3.0)})", "no estimate for x = -3"),
        ("avg_predictions(at={'x': [1, None]})", "given for x is missing"),
        ("avg_predictions(at={'x': []})", "values of x"),
        ("avg_predictions(by='site')", "by names 'site'"),
        ("avg_predictions(by=DATA.g)", "not the column itself"),
        ("avg_predictions(data=DATA[['x']])", "no column 'z'"),
        ("avg_predictions(exclude='s(x)')", r"exclude names 's\(x\)'"),
        ("avg_predictions(cluster='g')", "needs bootstrap"),
        ("avg_comparisons({'g': ('a', 'd')})", "'g' has the level 'd'"),
        ("avg_comparisons({'x': [1, 2, 3]})", "To compare x, give a pair"),
        ("avg_comparisons('g', at={'g': 'a'})", "g is both compared and set"),
        ("avg_comparisons('g', exponentiate=True)", "has the identity link"),
        ("avg_comparisons('g', adjust='Holm')", "Did you mean 'holm'"),
    ],
)
def test_a_question_that_cannot_be_answered_is_named(call, message):
    fit = nl.lm("y ~ log(x + 1) + cut(z, 3) + g + factor(k)", DATA.assign(k=DATA.index % 3))
    with pytest.raises(nl.NlregError, match=message):
        eval(f"fit.{call}", {"fit": fit, "DATA": DATA.assign(k=1), "np": np})


# ---- Intervals ----


@pytest.mark.parametrize("title", ["slope, gam", "band, lm"])
def test_intervals_cover_the_truth(title):
    # Three standard errors of a share of 200.
    assert STUDIES[title].run(200)["covered"].mean() == pytest.approx(0.95, abs=0.046)


def test_a_band_over_independent_estimates_is_sidaks():
    sidak = stats.norm.ppf((1 + 0.95 ** (1 / 8)) / 2)
    found = simultaneous_multiplier(np.diag(np.arange(1.0, 9)), 0.95, np.inf)
    assert found == pytest.approx(sidak, abs=0.04)  # the error of 10,000 draws


@pytest.mark.parametrize("arguments", [{"vcov": "HC0"}, {"cluster": "site"}])
def test_the_bootstrap_agrees_with_the_sandwich(arguments):
    data = STUDIES["slope, gam, 40 clusters"].simulate(0)
    fit = nl.lm("y ~ x + g", data, **arguments)
    delta, refits = (fit.avg_slopes(bootstrap=each).table for each in (None, 200))
    assert_close(refits["estimate"], delta["estimate"])
    # A standard error from 200 draws varies by 5%.
    np.testing.assert_allclose(refits["std_error"], delta["std_error"], 0.15)


def test_the_bootstrap_of_mars_is_not_inflated_by_repeated_rows():
    found = STUDIES["bootstrap slope, mars"].run(20, refits=10)
    # Samples with repeats gave over twice the true deviation, which 20 sets measure to 16%.
    assert 0.6 < found["std_error"].median() / found["error"].std() < 1.6


def test_the_bootstrap_depends_on_the_seed_and_not_on_threads_or_the_order_of_rows(monkeypatch):
    def errors(threads, data=DATA, seed=0):
        monkeypatch.setenv("NLREG_THREADS", threads)
        fit = nl.mars("y ~ x + z + g", data)
        return fit.avg_slopes(bootstrap=8, seed=seed).table["std_error"].to_numpy()

    np.testing.assert_array_equal(errors("1"), errors("2"))
    assert_close(errors("1", DATA[::-1])[:3], errors("1")[:3], DIFFERENCING)
    assert (errors("1") != errors("1", seed=1))[:3].all()


def test_an_effect_that_no_refit_selects_has_no_interval_and_not_one_of_width_zero():
    answer = nl.mars("y ~ x + z + g", DATA).avg_slopes(bootstrap=8)
    assert answer.table["estimate"][3] == 0
    assert answer.table["lower"].isna().tolist() == [False, False, False, True]
    assert "did not vary among the refits" in " ".join(str(answer).split())


def test_the_bootstrap_shows_its_progress(monkeypatch):
    bars = []

    def progress(total, label):
        bars.append(tqdm(total=total, desc=label, file=io.StringIO()))
        return bars[-1]

    monkeypatch.setattr(bootstrap, "progress", progress)
    nl.knn("y ~ x", DATA).avg_predictions(bootstrap=6)
    assert [(bar.desc, bar.n, bar.total) for bar in bars] == [("bootstrap", 6, 6)]


@pytest.mark.parametrize("fitter", [nl.lm, nl.mars])
def test_a_refit_that_lacks_a_level_does_not_answer_for_it(fitter):
    rng = np.random.default_rng(0)
    g = np.repeat(["a", "b", "rare"], [50, 48, 2])
    fit = fitter("y ~ g", {"g": g, "y": 100.0 * (g == "rare") + rng.normal(size=100)})
    for question in ({"at": {"g": "rare"}}, {"by": "g"}):
        table = fit.avg_predictions(**question, bootstrap=40).table
        assert table["std_error"].max() < 2  # one refit in eight would be out by 100


# ---- Size ----


@pytest.mark.parametrize("fitter", [nl.glm, nl.mars])
def test_no_model_matrix_of_all_the_rows_is_formed(fitter):
    rng, n, levels = np.random.default_rng(0), 200_000, 150
    rows = pd.DataFrame({"x": rng.random(n), "g": pd.Categorical(np.arange(n) % levels)})
    training = rows[:6000].assign(y=rng.random(6000) < rows.x[:6000])
    fit = fitter("y ~ x + g", training, family="binomial")
    tracemalloc.start()
    fit.avg_slopes("x", data=rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * levels * 8 / 4
