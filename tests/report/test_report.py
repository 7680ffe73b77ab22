"""Rounding, layout and the text form of reports and equations."""

import math
import re

import numpy as np
import pandas as pd
import pytest

from nlreg.errors import NlregError
from nlreg.report.document import Column, Field, Fields, Heading, Note, Table
from nlreg.report.equation import Equation, Hinge, Indicator, Name, Summand
from nlreg.report.report import Report
from nlreg.report.rounding import format_column, format_distinct, format_estimates, format_number
from nlreg.report.style import Style
from nlreg.report.wrapping import width, wrap


def coefficients(names, name="coefficients", p_values=None, **options):
    count = len(names)
    columns = (
        Column("term", "", names, "text"),
        Column("estimate", "Estimate", 1.5 * np.arange(count) - 1),
        Column("p_value", "Pr(>|t|)", p_values or [0.004] * count, "p_value"),
    )
    return Table(name, name.capitalize(), columns, **options)


def test_layout():
    fit = (Field("edf", 3.456, "df"), Field("GCV", "not meaningful", "number"))
    parts = (
        Fields((Field("Formula", "y ~ x +\n   g"), Field("Knots", (33.75, 42.0), "number"))),
        coefficients(["(Intercept)", "x", "gb"], p_values=[0, 0.07, math.nan], note="By hand."),
        Heading("Fit"),
        Fields(fit, compact=True),
        Note("Converged."),
    )
    assert repr(Report("A model", parts)).splitlines() == [
        "A model",
        "",
        "Formula: y ~ x + g",
        "Knots:   33.75, 42",
        "",
        "Coefficients:",
        "             Estimate  Pr(>|t|)",
        "(Intercept)   -1.0000    <2e-16 ***",
        "x              0.5000    0.0700 .",
        "gb             2.0000",
        "By hand.",
        "Signif. codes: *** p < 0.001, ** p < 0.01, * p < 0.05, . p < 0.1",
        "",
        "Fit",
        "---",
        "",
        "edf = 3.46   GCV = not meaningful",
        "",
        "Converged.",
    ]


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("number", [111.7036, -77.9112], ["111.70", "-77.91"]),
        ("number", [1234.5, 1e-9, 0, -0.0], ["1234", "1.000e-09", "0", "0"]),
        ("number", [9.99996, math.nan, -math.inf], ["10.00", "", "-Inf"]),
        ("number", [3689770.4, 2e15], ["3689770", "2.000e+15"]),
        ("statistic", [-0.001, 143.593, math.inf], ["0.00", "143.59", "Inf"]),
        ("df", [1, 2986 - 1e-11, math.nan], ["1", "2986", ""]),
        ("df", [1, 4.816], ["1.00", "4.82"]),
        ("count", [3000], ["3000"]),
        ("percent", [0.2934, math.nan], ["29.3%", ""]),
        ("p_value", [1, 0.00041, 3.14e-7, 1e-300], ["1.0000", "0.0004", "3.1e-07", "<2e-16"]),
    ],
)
def test_rounding(kind, values, expected):
    assert format_column(values, kind, Style()) == expected


@pytest.mark.parametrize("digits", [1, 2, 4, 8, 17])
def test_no_magnitude_loses_more_than_one_digit(digits):
    rng = np.random.default_rng(digits)
    for _ in range(300):
        values = rng.normal(size=4) * 10.0 ** (rng.uniform(-14, 14) + rng.normal(0, 3, 4))
        texts = format_column(values.tolist(), "number", Style(digits))
        # Half a unit in the last of digits - 1 places, and a float's own rounding.
        tolerance = min(5 * 10.0 ** (1 - digits), 0.5) + 1e-15
        np.testing.assert_allclose([float(text) for text in texts], values, rtol=tolerance)
        assert max(map(len, texts)) <= max(digits + 9, 13)


def test_single_numbers():
    assert [format_number(x) for x in (-0.0, 2005.0, 12345.6, math.nan)] == [
        "0",
        "2005",
        "12346",
        "NA",
    ]
    assert format_distinct([1e8 + 0.25, 1e8 + 0.5]) == ["100000000.2", "100000000.5"]


def test_estimates_take_the_decimals_of_their_standard_errors():
    texts = format_estimates([0.003, 81.7047], [2.846, 31.0], Style())
    assert texts == ["0.00", "81.70", "2.85", "31.00"]


def test_any_names_stay_within_100_columns_and_lose_nothing():
    rng = np.random.default_rng(0)
    for _ in range(40):
        letters = list("ab_:. 体重e\u0301"[: rng.integers(1, 11)])
        names = ["x" + "".join(rng.choice(letters, rng.integers(1, 150))) + "z" for _ in range(3)]
        numbers = [
            Column(f"c{i}", names[i % 3], rng.normal(size=3)) for i in range(rng.integers(15))
        ]
        table = Table("t", names[0], (Column("term", "", names, "text"), *numbers), names[1])
        fields = tuple(Field(name, " + ".join(names)) for name in names)
        parts = (Fields(fields), Fields(fields, compact=True), table, Heading(names[2]))
        assert max(map(width, str(Report(names[0], parts)).splitlines())) <= 100
        assert "".join(wrap(names[0], 17)).replace(" ", "") == names[0].replace(" ", "")


def test_wide_characters_keep_the_numbers_aligned():
    rows = str(Report("", (coefficients(["体重", "gro\u0308ße", "abcdef"]),))).splitlines()[2:5]
    assert [row[: row.index("0.0040")] for row in rows] == [
        "体重     -1.0000    ",
        "gro\u0308ße     0.5000    ",
        "abcdef    2.0000    ",
    ]


def test_a_wide_table_continues_with_its_first_column():
    numbers = [Column(f"c{i}", f"c{i}", [1000.0 + i]) for i in range(40)]
    text = str(Report("", (Table("t", "", (Column("term", "", ["row"], "text"), *numbers)),)))
    assert re.findall(r"\d{4}", text) == [str(1000 + i) for i in range(40)]
    assert text.count("row") == 3


def test_control_characters_are_spelt_out():
    assert r"a\x1b[0m b" in str(Report("", (coefficients(["a\x1b[0m\nb"]),)))


def test_the_legend_comes_once_and_only_with_codes():
    report = Report("", (coefficients(["a"]), coefficients(["b"], "smooths")))
    assert str(report).count("Signif. codes") == 1
    assert "Signif. codes" in str(report["coefficients"])
    assert "*" not in report.to_text(stars=False)
    assert "Signif" not in str(Report("", (coefficients(["a"], p_values=[0.5]),)))
    own = report.to_text(stars={"+": 0.1, "++": 0.01})
    assert "0.0040 ++" in own
    assert own.endswith("++ p < 0.01, + p < 0.1")


def test_a_cut_table_says_so_and_its_frame_is_whole():
    report = Report("", (coefficients([f"x{i}" for i in range(30)], shown=4),))
    assert "26 more rows not shown" in str(report)
    assert "x4" not in str(report)
    assert "x29" in report.to_text(rows="all")
    assert "1 more row not" in report.to_text(rows=29)
    assert len(report.table) == 30


def test_tables_are_taken_alone():
    report = Report("Title", (Note("A note."), coefficients(["a"]), coefficients(["b"], "smooths")))
    expected = pd.DataFrame({"term": ["b"], "estimate": [-1.0], "p_value": [0.004]})
    pd.testing.assert_frame_equal(report["smooths"].table, expected)
    pd.testing.assert_frame_equal(report.tables["smooths"], expected)
    assert report.table["term"].tolist() == ["a"]
    assert str(report.styled(caption="Mine")["smooths"]).startswith("Mine:")
    with pytest.raises(NlregError, match="Did you mean 'smooths'"):
        report["smooth"]


def test_a_frame_is_the_users_to_change():
    report = Report("", (coefficients(["a"]),))
    frame = report.table
    frame.loc[0, "estimate"] = 7.0
    assert report.table.loc[0, "estimate"] == -1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"digit": 3}, "Did you mean 'digits'"),
        ({"digits": 0}, "digits must be"),
        ({"stars": {"*": 5}}, "at most 1"),
        ({"rows": "every"}, "rows"),
        ({"label": r"a}\input{x"}, "label may hold only"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(NlregError, match=message):
        Report("", (coefficients(["a"]),)).to_latex(**settings)


EQUATION = Equation(
    "y",
    (
        Summand(-3.0),
        Summand(2e-7, (Hinge("x", -3.0, 1), Indicator("g", "b"))),
        Summand(math.nan, (Name("aliased"),)),
        Summand(-1.23456789, (Hinge("year", 2005.5, -1),)),
        Summand(None, (Name("s(z)"),)),
    ),
    "logit",
)


def test_equation_as_text():
    assert EQUATION.to_text(digits=3) == (
        "logit(y) = -3 + 2e-07 * max(0, x + 3) * [g = b] - 1.23 * max(0, 2005.5 - year) + s(z)"
    )
    assert "1.23457 " in repr(EQUATION)


def test_equation_as_latex():
    latex = EQUATION.styled(digits=3).to_latex()
    assert r"\operatorname{logit}(\text{y}) &= -3 \\" in latex
    assert r"+ 2{\times}10^{-7} \cdot \max(0, \text{x} + 3) \cdot [\text{g} = \text{b}]" in latex
    assert r"- 1.23 \cdot \max(0, 2005.5 - \text{year})" in latex


def test_a_long_equation_takes_a_line_for_each_summand():
    summands = tuple(Summand(i - 1.5, (Name(f"variable{i}"),)) for i in range(9))
    unit = Equation("h", (Summand(2.0, (Name("x"),)),))
    lines = str(
        Equation("y", summands, note="A note.", definitions=(unit, "x is raw."))
    ).splitlines()
    assert lines[:4] == ["y =", "  - 1.5 * variable0", "  - 0.5 * variable1", "  + 0.5 * variable2"]
    assert lines[10:] == ["", "where", "h = 2 * x", "x is raw.", "", "A note."]
