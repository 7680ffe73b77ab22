"""Labels reach every table, plot and document, and are saved with the model."""

import numpy as np
import pytest
from matplotlib.text import Text

import nlreg as nl
from nlreg.report.labels import Labels
from tests.contract.models import frame

LABELS = {"y": "Yield", "x": "Dose (mg)", "g": ("Site", {"a": "Leeds", "b": "York"})}
FORMULA = "y ~ s(x) + poly(z, 2) + g"


@pytest.fixture(scope="module")
def fit():
    return nl.gam(FORMULA, frame())


TABLES = {
    "summary": lambda fit, **labels: fit.summary(**labels),
    "journal": lambda fit, **labels: fit.journal_table(**labels),
    "table": lambda fit, **labels: nl.table([fit], **labels),
    "comparisons": lambda fit, **labels: fit.avg_comparisons(["x", "g"], **labels),
    "predictions": lambda fit, **labels: fit.avg_predictions(at={"x": 1}, by="g", **labels),
}


@pytest.mark.parametrize("name", TABLES)
def test_every_way_to_give_them_prints_the_same(fit, name, tmp_path):
    make, data = TABLES[name], frame()
    data.attrs["labels"] = LABELS
    nl.gam(FORMULA, data).save(tmp_path / "fit")
    printed = str(make(fit, labels=LABELS))
    assert all(word in printed for word in ("Yield", "Dose (mg)", "Site", "York"))
    assert printed == make(fit).to_text(labels=LABELS) == str(make(fit.with_labels(LABELS)))
    assert printed == str(make(nl.load(tmp_path / "fit")))
    assert "York" in str(nl.document([make(fit)], labels=LABELS))


def test_frames_keep_the_names(fit):
    labelled = fit.with_labels(LABELS)
    assert labelled.summary().table.equals(fit.summary().table)
    assert "s(x), edf" in nl.table([labelled]).table["term"].tolist()
    assert labelled.avg_comparisons("g").tables["estimates"]["contrast"][0] == "b - a"
    assert "Dose (mg)" in str(nl.anova(labelled)) and "Dose" not in str(nl.anova(fit))


def test_the_plots_of_questions_have_them(fit):
    for question, words in (
        (fit.avg_predictions(at={"x": [1, 2, 3]}, by="g"), {"Dose (mg)", "Site", "York"}),
        (fit.avg_comparisons("g"), {"Site", "York - Leeds", "Difference in Yield"}),
    ):
        assert words <= {text.get_text() for text in question.plot(labels=LABELS).findobj(Text)}


def test_a_model_keeps_only_its_own_and_passes_over_what_is_no_label():
    data = frame()
    data.attrs["labels"] = {"x": "Dose", "g": {"a": "Secret"}, "z": None}
    fit = nl.lm("y ~ x + z", data)
    assert fit.fit.labels.entries == {"x": ("Dose", {})}
    assert "Secret" in str(fit.update(". ~ . + g").journal_table())
    data.attrs["labels"] = {"x": "Amount"}
    assert "Amount" in str(fit.update(data=data).summary())


def test_names_are_found_within_terms():
    labels = Labels(columns={"g9:30": ("g", "9:30")}, predictors=("mu",)).updated(
        {"k": "K", "log": "L", "a b": "AB", "g": ("G", {"9:30": "Late"}), "n": {4.0: "Four"}}
    )
    assert labels.name("s(log(k), k = 5, bs = 'k')") == "s(log(K), k = 5, bs = 'k')"
    assert labels.name("`a b`:g9:30") == "AB × G: Late"
    assert labels.name("mu:k") == "mu: K" and labels.name("kk") == "kk"
    assert labels.level("factor(n)", "4") == labels.level("n", np.int64(4)) == "Four"
