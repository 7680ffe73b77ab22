"""HTML, Markdown, LaTeX and Word, each read back by a program that did not write it."""

import math

import docx
import numpy as np
import pytest
from lxml import html

from nlreg.report.document import Column, Field, Fields, Heading, Note, Table
from nlreg.report.equation import Equation, Hinge, Indicator, Name, Summand
from nlreg.report.report import Report
from tests.report.typesetting import compile_latex, run

NAMES = [
    "1. < HS Grad",
    "cost_$ & 5%",
    "a|b",
    "<script>",
    r"\input{x}",
    "[a](b) *c* _d_ `e`",
    "*$x$ ~ y^2 #1",
    '- "q" it\'s a--b... @c :smile:',
    r"a\|b &amp; \$",
    "größe ą λ² ≤ 体重",
]


def awkward_report():
    """Every name in every place where a report holds text."""
    count = len(NAMES)
    values = np.array([-1.5, 2e-9, 3e12, math.nan, math.inf, *range(count - 5)])
    columns = (
        Column("term", "", NAMES, "text"),
        Column("estimate", "Estimate", values),
        Column("p_value", "Pr(>|t|)", np.geomspace(1e-20, 1, count), "p_value"),
        Column("importance", "Importance", np.linspace(100, 0, count), "bar"),
    )
    models = [Column(name, name, [-1.5], std_errors=[0.25], p_values=[0.001]) for name in NAMES]
    footer = (Column("n", "n", [30] * count, "count"), Column("y", "y", NAMES, "text"))
    fields = tuple(Field(name, name) for name in NAMES)
    parts = (
        Table("coefficients", NAMES[1], columns, NAMES[0]),
        Table("models", NAMES[4], (Column("term", "", ["x"], "text"), *models), footer=footer),
        Fields(fields),
        Fields(fields, NAMES[3], compact=True),
        *(kind(name) for name in NAMES for kind in (Heading, Note)),
    )
    return Report(NAMES[3], parts)


def texts(tree, path):
    return [" ".join(element.text_content().split()) for element in tree.xpath(path)]


def check_names_survive(page):
    tree = html.fromstring(page)
    assert not tree.xpath("//script | //a | //em | //code | //ol | //ul")
    assert texts(tree, "(//table)[1]/tbody/tr/td[1]") == NAMES
    assert texts(tree, "(//table)[2]/thead//th")[1:] == NAMES
    assert set(NAMES) <= set(texts(tree, "//p"))
    for name in NAMES:
        assert f"{name} = {name}" in texts(tree, ".")[0]
    return tree


def test_html():
    tree = check_names_survive(awkward_report().to_html(standalone=True, label="tbl-a"))
    assert texts(tree, "//table[@id='tbl-a']/tbody/tr/td[2]")[:2] == ["−1.500", "2.000 × 10−9"]
    assert texts(tree, "(//table)[2]/tbody/tr/td[2]") == ["−1.500**", "(0.250)", "30", NAMES[0]]


@pytest.mark.parametrize("dialect", ["markdown", "gfm"])
def test_markdown(dialect):
    check_names_survive(
        run("pandoc", "-f", dialect, "--wrap=none", text=awkward_report().to_markdown())
    )


def test_word(tmp_path):
    awkward_report().to_docx(tmp_path / "report.docx", caption="Mine & yours", label="tab_a")
    document = docx.Document(tmp_path / "report.docx")
    first, *pieces = document.tables
    assert [row.cells[0].text for row in first.rows[1:]] == NAMES
    assert first.rows[1].cells[1].text == "−1.500"
    assert [cell.text for piece in pieces for cell in piece.rows[0].cells[1:]] == NAMES
    paragraphs = [paragraph.text for paragraph in document.paragraphs]
    assert set(NAMES) <= set(paragraphs)
    assert paragraphs[1].endswith("Mine & yours")


def test_latex_needs_only_booktabs_and_keeps_within_the_page(tmp_path):
    names = [f"term_{i}" * (1 + 20 * (i % 40 == 0)) for i in range(120)]
    long = Table("long", "Long", (Column("term", "", names, "text"), Column("x", "x", range(120))))
    body = awkward_report().to_latex(caption=NAMES[1], label="tab:a_b")
    body += Report("Long", (Fields((Field("Formula", "+".join(names)),)), long)).to_latex()
    log = compile_latex(tmp_path, body + Report("", (long,)).to_latex(), r"\usepackage{booktabs}")
    assert "Overfull" not in log
    assert "too large" not in log
    assert r"\newlabel{tab:a_b}{{1}" in (tmp_path / "paper.aux").read_text()


def test_latex_takes_any_character(tmp_path):
    points = [*range(1, 0x500), *range(0x1E00, 0x2300), 0x4F53, 0xD800, 0xFB01, 0x1F600]
    notes = tuple(
        Note(" ".join(map(chr, points[at : at + 50]))) for at in range(0, len(points), 50)
    )
    log = compile_latex(tmp_path, Report("Ж é", notes).to_latex(), r"\usepackage{booktabs}")
    assert "Output written" in log


def test_latex_prints_names_as_typed(tmp_path):
    summands = [Summand(-2e-7, (Hinge(name, 1.5, 1), Indicator(name, name))) for name in NAMES]
    equation = Equation(NAMES[1], (*summands, Summand(None, (Name(NAMES[4]),))), "logit", NAMES[4])
    body = awkward_report()["coefficients"].to_latex() + equation.to_latex()
    compile_latex(tmp_path, body, r"\usepackage{booktabs,amsmath}")
    page = run("pdftotext", "-layout", "paper.pdf", "-", folder=tmp_path).replace(" ", "")
    # The standard fonts draw an underscore as a rule, which is not text.
    for name in ["1.<HSGrad", "&5%", "a|b", "<script>", r"\input{x}", "[a](b)*c*", "a--b...@c"]:
        assert page.count(name) >= 4, name


def test_notebooks_get_each_format():
    report = awkward_report()
    assert report._repr_html_() == report.to_html()
    assert report._repr_markdown_() == report.to_markdown()
    assert report._repr_latex_() == report.to_latex()
    shown = Equation("a_$", (Summand(1.0, (Name(r"\b{"),)),))._repr_latex_()
    assert r"\text{a}\_\$ &= 1 \cdot {\backslash}\text{b}\{" in shown
