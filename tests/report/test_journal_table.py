"""journal_table(): its numbers against R, its names for the ratios, and every kind of term."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nlreg as nl
from nlreg.report.document import Estimate
from nlreg.report.rounding import format_column, format_intervals
from nlreg.report.style import Style
from tests.contract.models import every_model, frame

R = json.loads((Path(__file__).parents[1] / "reference/journal.json").read_text())
LIMITS = ["estimate", "lower", "upper"]


def same(ours, theirs):
    # Both programs stop scoring near 1e-8 in the deviance, which a tiny p-value magnifies.
    np.testing.assert_allclose(np.squeeze(np.array(ours, float)), np.squeeze(theirs), rtol=1e-4)


def words(report):
    return " ".join(str(report).split())


def estimates(table, term):
    return table.loc[table["term"] == term, LIMITS].dropna().to_numpy()


@pytest.fixture(scope="module")
def data():
    data = frame(300)
    noise = np.random.default_rng(1).logistic(size=300)
    return data.assign(
        sick=np.where(data["y"] + noise > 7, "yes", "no"),
        count=np.random.default_rng(2).poisson(data["y"]),
        grade=pd.qcut(data["y"] + noise, 3, labels=["low", "mid", "top"]),
        seen=noise > -1,
    )


def test_a_logistic_table_is_rs():
    credit = nl.datasets.load("credit").dropna()
    fit = nl.glm("Status ~ Job + Time + ns(Age, 3) + Records", credit, family="binomial")
    report = fit.journal_table(per={"Time": 12}, at={"Age": [35, 25, 55]})
    table, r = report.table, R["logistic"]
    same(estimates(table, "Job"), r["job"])
    same(estimates(table, "Time"), r["time_per_12"])
    same(estimates(table, "ns(Age, 3)"), r["age"])
    same(table["p_value"].dropna(), r["p_values"])
    levels = table[(table["term"] == "Job") & (table["level"] != "")]
    assert levels["reference"].tolist() == [True, False, False, False]
    assert (levels["n"].tolist(), levels["events"].tolist()) == (r["n"], r["events"])
    assert f"N = {sum(r['n']):,}; {sum(r['events']):,} events (Status = good)." in words(report)
    assert "Time, per 12" in str(report) and "55 vs 35" in str(report)


def test_a_linear_table_is_rs_whatever_the_coding():
    wage = nl.datasets.load("wage")
    wage["education"] = wage["education"].astype("category").cat.as_ordered()
    fit = nl.lm("wage ~ education + year + I(year^2) + age * jobclass", wage)
    table, r = fit.journal_table(level=0.9).table, R["linear"]
    same(estimates(table, "education"), r["education"])
    same(estimates(table, "age:jobclass")[0, 1:], r["interaction"])
    p_values = table.dropna(subset="p_value").set_index("term")["p_value"]
    same(p_values[["education", "year"]], [r["p_education"], r["p_year"]])


def test_a_cox_table_is_rs():
    rossi = nl.datasets.load("rossi")
    report = nl.glm("Surv(week, arrest) ~ age + prio", rossi, family="cox.ph").journal_table()
    same(report.table[LIMITS], R["cox"]["ratios"])
    same(report.table["p_value"], R["cox"]["p_values"])
    assert "Hazard ratio" in str(report) and "N = 432; 114 events." in words(report)


@pytest.mark.parametrize(
    ("response", "family", "heading"),
    [
        ("sick", "binomial", "Odds ratio"),
        ("sick", "binomial(cloglog)", "Hazard ratio"),
        ("sick", "binomial(probit)", "Estimate"),
        ("I(y > 8)", "binomial(log)", "Risk ratio"),
        ("count", "quasipoisson", "Rate ratio"),
        ("y", "Gamma(log)", "Ratio of means"),
        ("y", "Gamma", "Estimate"),
        ("grade", "ocat", "Odds ratio"),
    ],
)
def test_the_ratio_is_named_for_the_link(data, response, family, heading):
    fit = nl.glm(f"{response} ~ g", data, family=family)
    report, expected = fit.journal_table(), fit.coef["gb"]
    assert f"{heading} (95% CI)" in str(report)
    same(report.table["estimate"][2], expected if heading == "Estimate" else math.exp(expected))
    same(fit.journal_table(exponentiate=False).table["estimate"][2], expected)


def test_a_smooth_has_its_test_and_differences_of_predictions(data):
    fit = nl.gam("y ~ s(x) + s(z, by=g) + g", data)
    table = fit.journal_table(at={"x": [1, 3], "z": [10, 20]}).table
    same(table.dropna(subset="edf")[["edf", "p_value"]], fit.smooths[["edf", "p_value"]])
    for term, new in {
        "s(x)": {"x": [1, 3], "z": 5, "g": "a"},
        "s(z):gc": {"x": 2, "z": [10, 20], "g": "c"},
    }.items():
        same(estimates(table, term)[0, 0], np.diff(fit.predict(new)))
    theirs = fit.avg_comparisons({"x": (1, 3)}).table[LIMITS]
    same(estimates(table, "s(x)"), theirs)


def test_classes_have_a_column_each_and_one_test(data):
    fit = nl.glm("grade ~ z + g", data, family="multinomial")
    report = fit.journal_table(test="Wald")
    table = report.table.set_index(["class", "term", "level"])
    same(table.loc[("top", "g", "b"), "estimate"], math.exp(fit.coef["top:gb"]))
    assert table.loc[("top", "z", ""), "p_value"] == table.loc[("mid", "z", ""), "p_value"]
    assert "mid vs low" in str(report) and "top vs low" in str(report)


def test_each_linear_predictor_has_a_section_on_its_own_scale(data):
    fit = nl.gam(["y ~ x", "~ z"], data, family="gaulss")
    table = fit.journal_table().table.set_index("section")
    same(table["estimate"], [fit.coef["mu:x"], math.exp(fit.coef["sigma:z"])])


def test_random_effects_follow_with_their_deviations(data):
    fit = nl.gam("y ~ x + (1 | g)", data)
    table = fit.journal_table().table
    same(table[LIMITS][1:], fit.variance_components[["sd", "lower", "upper"]])
    assert table["n"][1] == 3
    assert fit.journal_table(level=0.5).table["upper"][1] < table["upper"][1]


def test_random_curves_are_not_called_slopes(data):
    fit = nl.gam("y ~ s(x, g, bs='fs', k=4)", data)
    assert "a random curve in x (thin plate spline, k = 4) for each of the 3" in words(
        fit.methods()
    )
    assert fit.journal_table().table["n"].dropna().tolist() == [3]


def test_a_slope_within_each_level_is_not_called_a_difference(data):
    named = data.rename(columns={"x": "a b"})
    fit = nl.lm("y ~ factor(g) / `a b`", named)
    report = fit.journal_table(per={"a b": 2})
    assert "g × a b, per 2" in str(report) and "difference" not in str(report)
    same(report.table["estimate"][-3:], 2 * fit.coef[-3:])


def test_trials_are_counted():
    data = pd.DataFrame({"g": list("aabb"), "dead": [1, 2, 5, 7], "alive": [9, 8, 5, 3]})
    report = nl.glm("cbind(dead, alive) ~ g", data, family="binomial").journal_table()
    assert report.table[["n", "events"]][1:].to_numpy().tolist() == [[20, 3], [20, 12]]
    same(report.table["estimate"][2], (12 / 8) / (3 / 17))


def test_what_cannot_be_estimated_says_so(data):
    separated = data.assign(sick=data["sick"].where(data["g"] != "c", "no"), twice=2 * data["z"])
    with pytest.warns(nl.NlregWarning):
        report = nl.glm("sick ~ g + z + twice", separated, family="binomial").journal_table()
    lost = [line.split()[0] for line in str(report).splitlines() if "Not estimable" in line]
    assert lost == ["c", "twice"]


def test_a_model_without_coefficients_has_its_average_comparisons(data):
    fit = nl.mars("y ~ x + g + seen", data)
    table = fit.journal_table(at={"x": [1, 3]}).table
    rows = table.dropna(subset="estimate").set_index("level")["estimate"]
    for level, before, after in (("3 vs 1", {"x": 1}, {"x": 3}), ("b", {"g": "a"}, {"g": "b"})):
        change = fit.predict(data.assign(**after)) - fit.predict(data.assign(**before))
        same(rows[level], change.mean())
    assert table.loc[table["level"] == "True", "n"].item() == data["seen"].sum()
    assert "bootstrap=200" in str(fit.journal_table())
    assert "bootstrap=200" not in fit.journal_table().to_html()
    bounded = fit.journal_table(bootstrap=10).table.query("level == 'b'")
    assert bounded["lower"].item() < rows["b"] < bounded["upper"].item()


@every_model()
def test_every_model_has_a_table_and_methods_whose_citations_are_listed(model):
    fit = model.fit(frame()).with_labels({"x": "Dose", "y": "Yield"})
    assert "Dose" in str(fit.journal_table()) and "Yield" in str(fit.journal_table())
    methods, _, references = words(fit.methods()).partition("References")
    assert "The response was Yield." in methods
    for author, year in pd.Series([methods]).str.findall(r"([A-Z][\w-]+|al\.) (\d{4})\b")[0]:
        assert f"({year})" in references and author.replace("al.", "") in references


def test_a_model_saved_without_rows_keeps_its_estimates(data, tmp_path):
    fit = nl.gam("sick ~ s(x) + g", data, family="binomial")
    fit.save(tmp_path / "fit", data=False)
    slim, at = nl.load(tmp_path / "fit"), {"x": [1, 3]}
    columns = [*LIMITS, "p_value"]
    same(slim.journal_table(at=at).table[columns], fit.journal_table(at=at).table[columns])
    assert "Table 1" in str(slim.sections())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"per": {"x": 10}}, "not a straight line"),
        ({"per": {"g": 10}}, "for numeric predictors"),
        ({"per": {"zz": 10}}, "Did you mean 'z'"),
        ({"at": {"x": [1]}}, "needs a reference value"),
        ({"exponentiate": True}, "log, logit or cloglog"),
        ({"bootstrap": 200}, "standard errors of its own"),
        ({"labels": ["x"]}, "must be a dict"),
    ],
)
def test_bad_arguments_are_refused(data, arguments, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.lm("y ~ poly(x, 2) + z + g", data).journal_table(**arguments)


def test_a_journals_rounding():
    style = Style().for_journal()
    p_values = format_column([0.0004, 0.0496, 0.234, 0.996], "p_value", style)
    assert p_values == ["<0.001", "0.050", "0.23", ">0.99"]
    ratios = [(2.151, 0.9998, 14.63), (0.2, 0.0271, 1.51), (1.0141, 1.0113, 1.0162)]
    texts = format_intervals([Estimate(*each, is_ratio=True) for each in ratios], style)
    assert [" ".join(each) for each in texts] == [
        "2.15 (1.00 to 14.6)",
        "0.20 (0.027 to 1.51)",
        "1.014 (1.011 to 1.016)",
    ]
    assert format_column([-3.9435861, 0.00012345], "number", Style()) == ["-3.944", "0.0001234"]
