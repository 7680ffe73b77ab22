"""nl.document(): what it joins, how it numbers, and its five formats."""

import re
import shutil

import docx
import numpy as np
import pandas as pd
import pytest
from lxml import html
from matplotlib.figure import Figure

import nlreg as nl
from nlreg.report.references import REFERENCES
from tests.contract.models import frame
from tests.report.typesetting import run

MARKUP = r"<b>\input{x} *a* $5 & 10%_|[b](c)"


@pytest.fixture(scope="module")
def fit():
    return nl.lm("y ~ x + g", frame())


def figure():
    drawn = Figure((2, 1))
    drawn.add_subplot().plot([0, 1])
    return drawn


@pytest.fixture(scope="module")
def marked_up(fit):
    """Markup in the title, a heading, a paragraph, a bullet, two captions, a name and a level."""
    text = f"# {MARKUP}\n{MARKUP}\n\n- {MARKUP}"
    items = [text, (fit.journal_table(), MARKUP), (figure(), MARKUP)]
    return nl.document(items, title=MARKUP, labels={"g": (MARKUP, {"b": MARKUP})})


def test_markup_stays_text_in_html(marked_up, tmp_path):
    marked_up.save(tmp_path / "a.html")
    body = html.fromstring((tmp_path / "a.html").read_bytes()).body
    assert body.text_content().count(MARKUP) == 8


def test_markup_stays_text_in_word(marked_up, tmp_path):
    marked_up.save(tmp_path / "a.docx")
    file = docx.Document(tmp_path / "a.docx")
    texts = [each.text for each in (*file.paragraphs, *file.tables[0].columns[0].cells)]
    assert "\n".join(texts).count(MARKUP) == 8
    assert {f"Table 1. {MARKUP}", f"Figure 1. {MARKUP}"} <= set(texts)


def test_markup_stays_text_on_github(marked_up, tmp_path):
    marked_up.save(tmp_path / "my paper.md")
    source = (tmp_path / "my paper.md").read_text(encoding="utf-8")
    (image,) = re.findall(r"!\[\]\((\S+)\)", source)
    assert (tmp_path / image).read_bytes().startswith(b"\x89PNG")
    assert "**Table 1.** " in source and "\n: " not in source
    page = html.fromstring(run("pandoc", "-f", "gfm", "--wrap=none", text=source))
    assert page.text_content().count(MARKUP) == 8


def test_markup_stays_text_in_a_pdf(marked_up, tmp_path):
    run("pdflatex", "-version")
    marked_up.save(tmp_path / "a.pdf")
    assert [each.name for each in tmp_path.iterdir()] == ["a.pdf"]
    page = re.sub(r"\s", "", run("pdftotext", "-raw", "a.pdf", "-", folder=tmp_path))
    # The standard fonts draw an underscore as a rule, which is not text.
    assert page.count(MARKUP.replace(" ", "").replace("_", "")) == 8


def test_a_pdf_needs_pdflatex(marked_up, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(nl.NlregError, match="needs the program pdflatex"):
        marked_up.save(tmp_path / "a.pdf")


@pytest.mark.parametrize("suffix", [".md", ".tex"])
def test_a_figure_that_cannot_be_written_leaves_every_old_file_whole(suffix, tmp_path):
    nl.document(["Old", figure()]).save(tmp_path / f"a{suffix}")
    (tmp_path / "a_files/figure-2.png").mkdir()
    old = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(nl.NlregError, match="not a file"):
        nl.document(["New", Figure((1, 1)), figure()]).save(tmp_path / f"a{suffix}")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == old


def test_tables_and_figures_are_numbered_through_the_models(fit):
    sections = nl.gam("y ~ s(x)", frame()).sections()
    items = ["See @last, @plot and me@last.", (sections, "One"), (sections, "Two")]
    items += [(figure(), "A line", "plot"), (fit.journal_table(), "The end", "last")]
    text = " ".join(str(nl.document(items)).split())
    count = len(sections.tables)
    assert f"See Table {2 * count + 1}, Figure 5 and me@last." in text
    assert re.findall(r"Table (\d) gives", text) == ["1", str(count + 1)]
    assert text.count("Wood, S. N. (2011)") == 1 and text.index("The end") < text.index(
        "References"
    )
    page = html.fromstring(nl.document(items).to_html())
    assert [each.text for each in page.xpath("//h2")] == ["One", "Two", "References"]


def test_a_frame_is_a_table_with_its_index_and_sensible_digits():
    data = pd.DataFrame(
        {"year": [2003, 2009], "b": [-3.9435861, np.nan], "p": [1e-9, 0.2], "x": [None, "u"]},
        index=["age", "other"],
    )
    paper = nl.document([(data, "Mine")], labels={"age": "Age", "b": "Slope"})
    assert [line.split() for line in str(paper).splitlines()] == [
        ["Table", "1.", "Mine"],
        ["year", "Slope", "p", "x"],
        ["Age", "2003", "-3.94", "<0.001"],
        ["other", "2009", "0.20", "u"],
    ]
    assert paper.table.equals(data)


def test_a_file_has_every_row_that_a_screen_leaves_out(tmp_path):
    data = frame(200).assign(many=np.arange(200) % 60)
    summary = nl.lm("y ~ factor(many)", data).summary()
    assert "20 more rows not shown" in str(summary) and "not shown" in summary._repr_html_()
    for text in (summary.to_html(), summary.to_markdown(), summary.to_latex()):
        assert "factor(many)59" in text and "not shown" not in text


def test_a_level_is_parted_from_its_factor_even_with_no_labels(fit):
    assert "gb " in str(fit.summary()) and "g: b " in str(nl.document([fit.summary()]))


def test_a_documents_settings_reach_its_tables(fit):
    paper = nl.document([fit.summary()["coefficients"], fit.journal_table().styled(digits=5)])
    assert "<0.001" in str(paper) and "***" not in str(paper)
    assert "***" in paper.to_text(stars=True) and "N = 120" not in paper.to_text(notes=False)
    assert str(fit.journal_table().styled(digits=5)).splitlines()[2] in str(paper)


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ("text", "takes a list"),
        (["text", 3], "Item 2 of the document is an? int"),
        ([(figure(), 3)], "must be \\(table or figure, caption\\)"),
        ([(figure(), "A", "a"), (figure(), "B", "a")], "Figure 1 and Figure 2 both have"),
    ],
)
def test_bad_items_are_refused(items, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.document(items)


def test_methods_name_the_event_and_group_like_terms():
    data = frame().assign(sick=lambda rows: np.where(rows["y"] > 7, "yes", "no"))
    fit = nl.gam("sick ~ s(x, k=5) + s(z, k=5) + g", data.assign(y=0), family="binomial")
    text = html.fromstring(fit.methods(labels={"sick": {"yes": "Ill"}}).to_html()).text_content()
    assert "with “Ill” as the event" in text
    assert text.count("thin plate spline") == 1 and "effects of x and z were each" in text


def test_each_reference_has_its_keys_authors_and_year():
    for key, reference in REFERENCES.items():
        *authors, year = re.split(r",? (?:and |et al\. )?", key)
        assert re.match(".*".join(authors) + rf".* \({year}\)\. ", reference), key


def test_a_footnote_is_true_of_its_terms():
    plain, curved = (nl.gam(f"y ~ s(x) + {rest}", frame()) for rest in ("z", "poly(z, 2) * g"))
    assert "one unit" in plain.summary().to_html() and "joint_tests" not in plain.summary().tables
    assert not re.search("one unit|held fixed", curved.summary().to_html())
    joint = curved.summary().tables["joint_tests"].set_index("term")
    last = nl.anova(curved).table.set_index("term").loc["poly(z, 2):g"]
    assert joint["df"].tolist() == [2, 2, 4]
    assert joint.loc["poly(z, 2):g", "p_value"] == pytest.approx(last["p_value"])


def test_a_pdf_warns_of_letters_that_it_lacks(tmp_path):
    run("pdflatex", "-version")
    with pytest.warns(nl.NlregWarning, match="lacks some of the letters"):
        nl.document(["体重 and größe"]).save(tmp_path / "a.pdf")
