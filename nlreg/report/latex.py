"""A report as LaTeX that needs only the package booktabs."""

import math
import re
from typing import Unpack

from nlreg.errors import check_number
from nlreg.report import latex_text
from nlreg.report.column_widths import fit_type
from nlreg.report.document import Document, Heading, Note, Picture
from nlreg.report.latex_text import escape
from nlreg.report.layout import Cells, Grid, Pairs, Role, lay_out, split_estimate
from nlreg.report.style import Settings
from nlreg.report.wrapping import typeset_width, wrap

# Type sizes to try for a table, with the digits that an inch of each holds in a 10 pt document.
_SIZES = {r"\small": 15.7, r"\footnotesize": 17.0, r"\scriptsize": 18.1}
_DIGIT_EM = 0.5
# The lines of a table that a page of the article class holds, with its title and notes.
_LINES = 38

_PAGE = """\
\\documentclass{{article}}
\\usepackage{{booktabs}}
\\begin{{document}}
{body}\\end{{document}}
"""
_ALIGNMENT = {"number": "r", "estimate": "c", "stars": r"@{\,}l"}


def to_latex(
    report: Document, *, standalone: bool = False, width: float = 4.8, **settings: Unpack[Settings]
) -> str:
    r"""The report as LaTeX to ``\input`` or, if `standalone`, as a whole document.

    A table that is taken alone, or given a caption or label, is a numbered float. Tables are
    fitted to text `width` inches wide; the default is that of the article class.

    >>> table = nl.lm("wage ~ age", nl.datasets.load("wage")).summary()["coefficients"]
    >>> r"\caption{Wage by age}\label{tab:wage}" in table.to_latex(
    ...     caption="Wage by age", label="tab:wage"
    ... )
    True
    """
    inches = check_number("width", width, least=2, most=20)
    title, blocks = lay_out(report, report.style.updated(settings))
    paragraphs = [rf"\subsection*{{{_prose(title)}}}"] if title else []
    for block in blocks:
        match block:
            case Grid():
                is_alone = not title and len(blocks) == 1
                paragraphs += _table(block, inches, floating=block.captioned or is_alone)
            case Pairs():
                paragraphs.append(_fields(block))
            case Heading(text):
                paragraphs.append(rf"\subsubsection*{{{_prose(text)}}}")
            case Note(text) | Picture(caption=text):
                paragraphs.append(_flush_left([_prose(text)]))
    body = latex_text.with_definitions("\n\n".join(paragraphs)) + "\n"
    return _PAGE.format(body=body) if standalone else body


def _prose(text: str, longest: int = 40) -> str:
    """Escaped text, in which a word too long for a line may break, at punctuation if it has any."""
    words = []
    for word in text.split(" "):
        pieces = re.split(r"(?<=[:*+,_/)])", word) if len(word) > longest else [word]
        parts = [part for piece in pieces for part in wrap(piece, longest)]
        words.append(r"\allowbreak{}".join(map(escape, parts)))
    return " ".join(words)


def _value(text: str, role: Role) -> str:
    return f"${latex_text.number(text)}$" if text and role == "number" else _prose(text)


def _flush_left(lines: list[str]) -> str:
    return "\n".join([r"\begin{flushleft}\frenchspacing", *lines, r"\end{flushleft}"])


def _fields(block: Pairs) -> str:
    lines = [rf"\textbf{{{_prose(block.title)}}}\par\nopagebreak"] if block.title else []
    if block.compact:
        items = [escape(pair.lead) + _value(pair.value, pair.role) for pair in block.pairs]
        boxed = [
            rf"\mbox{{{item}}}" if len(pair.lead + pair.value) < 50 else item
            for item, pair in zip(items, block.pairs, strict=True)
        ]
        return _flush_left([*lines, "\\qquad\n".join(boxed)])
    # Hanging paragraphs, unlike the cells of a table, can break across pages.
    indent = (min(max(typeset_width(pair.label) for pair in block.pairs), 30) + 2) * _DIGIT_EM
    for label, value, role in block.pairs:
        lead = _prose(label) + ":"
        lead = rf"\makebox[{indent:g}em][l]{{{lead}}}" if typeset_width(label) <= 30 else lead + " "
        lines.append(rf"\hangindent={indent:g}em\relax{lead}{_value(value, role)}\par")
    return _flush_left(lines)


def _table(grid: Grid, inches: float, floating: bool) -> list[str]:
    """A table in as many pieces as the width and the height of a page require."""
    chosen, tables = fit_type(grid.columns, [int(inches * digits) for digits in _SIZES.values()])
    tabulars = [each for columns in tables for each in _tabulars(columns, grid.footer)]
    setup = list(_SIZES)[chosen] + r"\frenchspacing\setlength{\tabcolsep}{0.5em}"
    note_size = r"\scriptsize" if chosen else r"\footnotesize"
    pieces = []
    for position, tabular in enumerate(tabulars):
        title = _prose(grid.title) + (" (continued)" if position else "")
        notes = grid.notes if position == len(tabulars) - 1 else []
        small_print = note_size + r"\raggedright " + "\\par\n".join(map(_prose, notes))
        if floating:
            key = rf"\label{{{grid.label}}}" if grid.label else ""
            head = rf"{title}\par" if position else rf"\caption{{{title}}}{key}"
            lines = [r"\begin{table}[!htbp]", r"\centering", head, r"\smallskip", setup]
            if notes:
                # The notes are set to the width of the table, unless that is very narrow.
                size = r"\ifdim\wd0>0.7\linewidth\wd0\else0.7\linewidth\fi"
                lines += [r"\sbox0{%", tabular + "}", r"\usebox0\par\smallskip"]
                lines.append(rf"\parbox{{{size}}}{{{small_print}}}")
            else:
                lines.append(tabular)
            pieces.append("\n".join([*lines, r"\end{table}"]))
        else:
            lines = [r"\begin{minipage}{\linewidth}\raggedright"]
            lines += [rf"\textbf{{{title.strip()}}}\par\smallskip"] if title else []
            lines += [setup, tabular]
            lines += [rf"\par\smallskip{small_print}"] if notes else []
            pieces.append(_flush_left([*lines, r"\end{minipage}"]))
    return pieces


def _tabulars(columns: list[tuple[Cells, int]], footer: int | None) -> list[str]:
    """The rows, a page at a time, each time under the header."""
    alignment = "".join(_ALIGNMENT.get(column.role, "l") for column, _ in columns)
    header = " & ".join(_label(column, size) for column, size in columns)
    cells = [_cells(column, size) for column, size in columns]
    pages: list[list[str]] = [[]]
    used = 0
    for at, row in enumerate(zip(*cells, strict=True)):
        height = max(
            math.ceil(typeset_width(column.cells[at]) / size)
            if column.role == "text" and size
            else 1
            for column, size in columns
        )
        # A row with no name holds standard errors, which stay under their estimates.
        if used + height > _LINES and used and (row[0] or used > _LINES):
            pages.append([])
            used = 0
        if at == footer and used:
            pages[-1].append(r"\midrule")
        pages[-1].append(" & ".join(row) + r" \\")
        used += max(height, 1)
    top = [
        rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
        r"\toprule",
        header + r" \\",
        r"\midrule",
    ]
    return ["\n".join([*top, *rows, r"\bottomrule", r"\end{tabular}"]) for rows in pages]


def _wrapped(text: str, size: int, position: str, setting: str) -> str:
    # A letter that may be printed as its code point has no width that can be known here.
    if typeset_width(text) <= size and "\\nlregchar" not in escape(text):
        return escape(text)
    body = _prose(text, longest=max(size // 2, 10))
    return rf"\parbox[{position}]{{{size * _DIGIT_EM:g}em}}{{{setting}\strut {body}\strut}}"


def _label(column: Cells, size: int) -> str:
    setting = {"number": r"\raggedleft", "estimate": r"\centering"}.get(
        column.role, r"\raggedright"
    )
    return _wrapped(column.label, size, "b", setting)


def _cells(column: Cells, size: int) -> list[str]:
    match column.role:
        case "number":
            return [_value(cell, "number") for cell in column.cells]
        case "bar":
            return [rf"\rule{{{int(cell) * 0.08:.2f}em}}{{1ex}}" for cell in column.cells]
        case "estimate":
            before, after = (f"\\makebox[{half * _DIGIT_EM:g}em]" for half in column.halves())
            return [
                f"{before}[r]{{{_value(piece[0], 'number')}}}"
                f"{after}[l]{{{_value(piece[1], 'number')}{escape(piece[2])}}}"
                if (piece := split_estimate(cell))
                else _wrapped(cell, size, "t", r"\centering")
                for cell in column.cells
            ]
    return [_wrapped(cell, size, "t", r"\raggedright\hangindent=1em") for cell in column.cells]
