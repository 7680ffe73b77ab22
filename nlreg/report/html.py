"""A report as HTML that takes its colours from the page, and so suits light and dark themes."""

import base64
from html import escape
from typing import Unpack

from nlreg.report.document import Document, Heading, Note, Picture
from nlreg.report.grid import INDENT, Cells, Grid, Role, split_estimate, unpadded
from nlreg.report.layout import Pairs, lay_out
from nlreg.report.rounding import split_powers
from nlreg.report.style import Settings

# The selectors are long so as to outweigh the striped, right-aligned tables of notebooks.
_CSS = """\
div.nlreg{line-height:1.4;overflow-wrap:break-word}
div.nlreg p{margin:.9em 0;max-width:48em;white-space:pre-wrap}
div.nlreg p.title{font-size:1.2em;font-weight:bold}
div.nlreg p.heading{font-size:1.1em;font-weight:bold;margin-top:1.4em}
div.nlreg h1{font-size:1.6em;line-height:1.2}
div.nlreg h2{font-size:1.25em;margin:1.5em 0 .4em}
div.nlreg h3,div.nlreg h4{font-size:1.05em;margin:1.3em 0 .3em}
div.nlreg h2,div.nlreg h3,div.nlreg h4{break-after:avoid}
div.nlreg p.reference{margin:.35em 0;padding-left:1.5em;text-indent:-1.5em}
div.nlreg p.bullet{display:list-item;margin:.3em 0 .3em 1.5em}
div.nlreg p.note{font-size:.85em;margin:.3em 0 0;max-width:56em;opacity:.85}
div.nlreg div.block{margin:1.1em 0;overflow-x:auto;break-inside:avoid}
div.nlreg div.block table{border:0;border-collapse:collapse;color:inherit;font-size:inherit;\
font-variant-numeric:lining-nums tabular-nums;margin:0;table-layout:auto;width:auto}
div.nlreg div.block table.grid{border-top:2px solid;border-bottom:2px solid}
div.nlreg div.block caption{caption-side:top;color:inherit;font-weight:bold;padding:0 0 .3em;\
text-align:left}
div.nlreg div.block table tbody tr,div.nlreg div.block table thead{background:none;border:0}
div.nlreg div.block table tr>*{background:none;border:0;font-weight:normal;max-width:36em;\
padding:.15em 0 .15em 1.2em;text-align:left;vertical-align:top;white-space:pre-wrap}
div.nlreg div.block table tr>:first-child{padding-left:0}
div.nlreg div.block table thead tr>*{border-bottom:1px solid;vertical-align:bottom}
div.nlreg div.block table tr.rule>*{border-top:1px solid}
div.nlreg div.block table tr>.number{text-align:right}
div.nlreg div.block table.grid tr>td{white-space:pre}
div.nlreg div.block table.grid tr>td.long{min-width:14em;overflow-wrap:anywhere;\
white-space:pre-wrap}
div.nlreg div.block table tr>.estimate{text-align:center}
div.nlreg div.block table tr>.stars{padding-left:.2em}
div.nlreg div.block table tr>.limits{padding-left:.4em}
div.nlreg div.block table tr.level>:first-child{padding-left:1.2em}
div.nlreg div.block table tr.section>*{font-weight:bold;padding-top:.5em}
div.nlreg div.block table caption.numbered{font-weight:normal}
div.nlreg div.block table.numbered{min-width:min(36em,100%)}
div.nlreg div.block table tr>.bar{padding-left:.6em}
div.nlreg .bar span{background:#2b8cc4;display:inline-block;height:.7em;print-color-adjust:exact}
div.nlreg span.whole{display:inline-block;text-align:right}
div.nlreg span.tail{display:inline-block;text-align:left}
div.nlreg span.pair{display:inline-block;margin-right:1.2em}
div.nlreg sup{line-height:0}
div.nlreg figure{margin:1.4em 0;break-inside:avoid}
div.nlreg figure img{max-width:100%}
div.nlreg figcaption{font-size:.9em;max-width:53em}"""

_PAGE = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
<style>body{{font-family:system-ui,sans-serif;margin:2em auto;max-width:52em;padding:0 1em}}
@media print{{body{{font-size:10pt}}}}</style>
</head>
<body>
{body}</body>
</html>
"""


def to_html(report: Document, *, standalone: bool = False, **settings: Unpack[Settings]) -> str:
    """The report as a fragment of HTML or, if `standalone`, as a whole page.

    >>> fit = nl.lm("wage ~ age", nl.datasets.load("wage"))
    >>> "<caption>Wage by age</caption>" in fit.summary().to_html(caption="Wage by age")
    True
    """
    title, blocks = lay_out(report, report.style.updated(settings))
    # The last two classes keep MathJax from reading the dollar signs in names.
    lines = ['<div class="nlreg tex2jax_ignore mathjax_ignore">', f"<style>\n{_CSS}\n</style>"]
    if title:
        lines.append(_heading(title, 1, report.is_paper))
    for block in blocks:
        match block:
            case Grid():
                lines += _table(block)
            case Pairs():
                lines += _fields(block)
            case Heading(text, level):
                lines.append(_heading(text, level + 1, report.is_paper))
            case Note(text, form):
                opening = "<p>" if form == "paragraph" else f'<p class="{form}">'
                lines.append(f"{opening}{_text(text)}</p>")
            case Picture():
                lines.append(_figure(block))
    body = "\n".join([*lines, "</div>\n"])
    return _PAGE.format(title=_text(title or "Report"), body=body) if standalone else body


def _text(text: str) -> str:
    return escape(text, quote=False)


def _heading(text: str, level: int, is_paper: bool) -> str:
    """A report within a notebook adds nothing to its table of contents."""
    if is_paper:
        return f"<h{level}>{_text(text)}</h{level}>"
    kind = "title" if level == 1 else "heading"
    return f'<p class="{kind}" role="heading" aria-level="{level}">{_text(text)}</p>'


def _caption(lead: str, text: str) -> str:
    return (f"<b>{lead}</b>" if lead else "") + _text(text)


def _figure(picture: Picture) -> str:
    source = "data:image/png;base64," + base64.b64encode(picture.png).decode()
    key = f' id="{picture.label}"' if picture.label else ""
    size, words = f"{picture.inches * 110:.0f}", escape(picture.caption)
    caption = f"<figcaption>{_caption(picture.lead, picture.caption)}</figcaption>"
    return f'<figure{key}><img src="{source}" width="{size}" alt="{words}">{caption}</figure>'


def _value(text: str, role: Role) -> str:
    if role in ("text", "stars"):
        return _text(text)
    number, spare = unpadded(text)
    typeset = "".join(
        before + (f"&nbsp;&times;&nbsp;10<sup>{power}</sup>" if power else "")
        for before, power in split_powers(_text(number))
    ).replace("-", "&minus;")
    return f'<span style="padding-right:{spare}ch">{typeset}</span>' if spare else typeset


def _cells(column: Cells) -> list[str]:
    if column.role == "bar":
        return [f'<span style="width:{int(cell) * 0.08:.2f}em"></span>' for cell in column.cells]
    if column.role != "estimate":
        return [_value(cell, column.role) for cell in column.cells]
    before, after = column.halves()
    return [
        f'<span class="whole" style="width:{before}ch">{_value(piece[0], "number")}</span>'
        f'<span class="tail" style="width:{after}ch">{_value(piece[1], "number")}'
        f"{_text(piece[2])}</span>"
        if (piece := split_estimate(cell))
        else _text(cell)
        for cell in column.cells
    ]


def _table(grid: Grid) -> list[str]:
    key = f' id="{grid.label}"' if grid.label else ""
    kind = "grid numbered" if grid.number else "grid"
    lines = [
        '<div class="block">',
        f'<table class="{kind}"{key} data-quarto-disable-processing="true">',
    ]
    if grid.number:
        lines.append(f'<caption class="numbered">{_caption(grid.lead, grid.title)}</caption>')
    elif grid.title:
        lines.append(f"<caption>{_text(grid.title)}</caption>")
    roles = [
        "long"
        if column.role == "text" and any(len(cell) > 32 for cell in column.cells)
        else column.role
        for column in grid.columns
    ]
    header = "".join(
        f'<th scope="col" class="{column.role}">{_text(column.label)}</th>'
        for column in grid.columns
    )
    lines += [f"<thead><tr>{header}</tr></thead>", "<tbody>"]
    for position, row in enumerate(zip(*map(_cells, grid.columns), strict=True)):
        rank = "rule" if position == grid.footer else grid.rank(position)
        texts = (row[0].removeprefix(INDENT), *row[1:]) if rank == "level" else row
        cells = "".join(
            f'<td class="{role}">{cell}</td>' for role, cell in zip(roles, texts, strict=True)
        )
        lines.append(("<tr>" if rank == "row" else f'<tr class="{rank}">') + cells + "</tr>")
    notes = [f'<p class="note">{_text(note)}</p>' for note in grid.notes]
    return [*lines, "</tbody>", "</table>", *notes, "</div>"]


def _fields(block: Pairs) -> list[str]:
    if block.compact:
        title = f"<b>{_text(block.title)}</b><br>" if block.title else ""
        items = (
            f'<span class="pair">{_text(pair.lead)}{_value(pair.value, pair.role)}</span>'
            for pair in block.pairs
        )
        return [f"<p>{title}{' '.join(items)}</p>"]
    lines = ['<div class="block">', '<table data-quarto-disable-processing="true">']
    if block.title:
        lines.append(f"<caption>{_text(block.title)}</caption>")
    for label, value, role in block.pairs:
        lines.append(f'<tr><th scope="row">{_text(label)}:</th><td>{_value(value, role)}</td></tr>')
    return [*lines, "</table>", "</div>"]
