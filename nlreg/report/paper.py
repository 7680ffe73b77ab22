"""Joining text, tables and figures into one document, with numbered captions."""

import io
import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

from nlreg.errors import NlregError
from nlreg.report import document as doc
from nlreg.report.equation import Equation
from nlreg.report.frames import is_frame, table_of
from nlreg.report.labels import Given, Labels
from nlreg.report.layout import pair_of
from nlreg.report.prose import one
from nlreg.report.report import Report
from nlreg.report.saving import checked_path
from nlreg.report.style import Settings, Style

_DPI = 300  # what journals ask for
_DEEPEST = 3
_MOST_ITEMS, _MOST_CELLS = 2000, 100_000
_MENTION = re.compile(r"(?<!\w)@([\w:./-]*\w)")


class HasSections:
    """What writes its own Methods and Results: a model, a search or a comparison."""

    def report(self, path: str | os.PathLike[str], **settings: Unpack[Settings]) -> None:
        """Write its Methods and Results, with tables, figures and references, to one file.

        The file is .docx, .html, .md, .tex or .pdf. `settings`, such as `labels` and `digits`, are
        those of a report's `styled`.

        >>> nl.lm("mpg ~ weight", nl.datasets.load("auto")).report("fit.html")
        """
        checked_path(path)  # before any figure is drawn
        style = Style().updated(settings)
        self.sections(style.labels).save(path, **settings)

    def sections(self, labels: Given | Labels = None) -> Report:
        """Its Methods and Results, as a document that `report` writes and `nl.document` joins.

        >>> fit = nl.lm("wage ~ age", nl.datasets.load("wage"))
        >>> "Table 1" in str(fit.sections())
        True
        """
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Paper(Report):
    """A report that was joined from `pieces`, which are its parts before they were numbered."""

    pieces: "tuple[doc.Part, ...]"

    def _tables(self) -> list[doc.Table]:
        return [replace(table, name=f"table {table.number}") for table, _ in self._styled_tables()]

    def _styled_tables(self) -> Iterator[tuple[doc.Table, Style]]:
        for part in self.parts:
            if isinstance(part, doc.Document) and isinstance(part.parts[0], doc.Table):
                yield part.parts[0], part.style.within(self.style)

    def __getitem__(self, name: str) -> Report:
        table = super().__getitem__(name).parts[0]
        assert isinstance(table, doc.Table)
        style = [style for _, style in self._styled_tables()][table.number - 1]
        return Report("", (replace(table, number=0),), style=style)


def paper(items: Sequence[Any], title: str = "", labels: Given | Labels = None) -> Paper:
    """The document of these items, which are those of `nl.document` or parts of a report."""
    if len(items) > _MOST_ITEMS:
        raise NlregError(
            f"The document has {len(items):,} items, and the limit is {_MOST_ITEMS:,}. Split it."
        )
    style = Style().updated({"labels": labels})
    pieces: list[doc.Part] = []
    depth = 0
    for position, item in enumerate(items):
        for piece in _pieces(*_with_caption(item, position), position, style.labels):
            if isinstance(piece, doc.Heading) and isinstance(item, str | doc.Heading):
                depth = piece.level
            else:
                piece = _beneath(piece, depth)
            pieces.append(piece)
    parts = _numbered(pieces, {"table": 0, "figure": 0})
    return Paper(title, tuple(parts), style=style, is_paper=True, pieces=tuple(pieces))


def _with_caption(item: Any, position: int) -> tuple[Any, str, str]:
    """The item itself, its caption and its label."""
    if not isinstance(item, tuple):
        return item, "", ""
    if len(item) not in (2, 3) or not all(isinstance(each, str) for each in item[1:]):
        raise NlregError(
            f"Item {position + 1} of the document is a tuple, which must be (table or figure, "
            "caption) or (table or figure, caption, label)."
        )
    label = Style().updated({"label": item[2] if len(item) > 2 else ""}).label
    return item[0], item[1], label


def _pieces(item: Any, caption: str, label: str, position: int, labels: Labels) -> list[doc.Part]:
    if isinstance(item, HasSections):
        item = item.sections(labels)
    if isinstance(item, Paper):
        # Any caption that it was given heads its sections.
        heading = [doc.Heading(caption)] if caption else []
        own = replace(item.style, labels=item.style.labels.updated(labels))
        inner = tuple(_beneath(_styled(each, own), len(heading)) for each in item.pieces)
        return [*heading, replace(item, parts=(), pieces=inner)]
    if isinstance(item, Equation):
        item = doc.Note(item.to_text())
    elif is_frame(item):
        if (cells := math.prod(item.shape)) > _MOST_CELLS:
            raise NlregError(
                f"Item {position + 1} of the document is a table of {cells:,} cells, and the limit "
                f"is {_MOST_CELLS:,}. Show part of it, and share the rest as a CSV file."
            )
        item = table_of(item)
    elif isinstance(item, doc.Table):
        item = Report("", (item,))
    if isinstance(item, Report):
        own = Style(labels=item.style.labels.updated(labels))
        return [_styled(each, own) for each in _report_pieces(item, caption, label)]
    if (figure := _figure(item)) is not None:
        return [_picture(figure, caption, label)]
    if caption or not isinstance(item, str | doc.Heading | doc.Note):
        kind = "text with a caption" if isinstance(item, str) else one(type(item).__name__)
        raise NlregError(
            f"Item {position + 1} of the document is {kind}. A document takes text, reports, "
            "fitted models, data frames and matplotlib figures."
        )
    return list(_text(item)) if isinstance(item, str) else [item]


def _text(text: str) -> Iterator[doc.Part]:
    """Blank lines part paragraphs, "# " opens a heading and "- " a bullet. The rest is plain."""
    for block in re.split(r"\n\s*\n|\n(?=\s*(?:#{1,3}|-) )", text.strip()):
        if heading := re.match(r"\s*(#{1,3}) +([^\n]*)\n?", block):
            yield doc.Heading(heading[2].strip(), len(heading[1]))
            block = block[heading.end() :]
        if block.strip().startswith("- "):
            yield doc.Note(block.strip()[2:], "bullet")
        elif block.strip():
            yield doc.Note(block.strip())


def _report_pieces(report: Report, caption: str, label: str) -> list[doc.Part]:
    """Each table stands alone. The only one takes the report's title, and its fields as a note."""
    if report.for_paper:
        report = Report("", report.for_paper, style=report.style)
    style = report.style.for_journal()
    caption, label = caption or style.caption, label or style.label
    style = replace(style, caption="", label="")
    tables = [part for part in report.parts if isinstance(part, doc.Table) and part.columns]
    pieces: list[doc.Part] = []
    parts = list(report.parts)
    if len(tables) == 1:
        heads = [part for part in parts if isinstance(part, doc.Fields) and not part.title]
        pairs = [pair_of(field, style) for head in heads for field in head.fields]
        note = " ".join([*(f"{pair.label}: {pair.value}." for pair in pairs), tables[0].note])
        only = replace(tables[0], title=tables[0].title or report.title, note=note.strip())
        parts = [
            only if part is tables[0] else part
            for part in parts
            if not any(part is head for head in heads)
        ]
    elif report.title:
        pieces.append(doc.Heading(report.title))
    for part in parts:
        if isinstance(part, doc.Table) and part.columns:
            part = replace(part, title=caption or part.title)
            pieces.append(doc.Document("", (part,), style=replace(style, label=label)))
            caption = label = ""
        elif isinstance(part, doc.Fields):
            pieces.append(doc.Document("", (part,), style=style))
        else:
            pieces.append(_beneath(part, 1 if pieces and report.title else 0))
    return pieces


def _figure(item: Any) -> Any:
    """A matplotlib figure, or that of an Axes; None for anything else."""
    if isinstance(item, str | doc.Heading | doc.Note):
        return None
    from matplotlib.artist import Artist

    return item.figure.figure if isinstance(item, Artist) and item.figure else None


def _picture(figure: Any, caption: str, label: str) -> doc.Picture:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=_DPI)
    return doc.Picture(png.getvalue(), caption, figure.get_figwidth(), label)


def _beneath(piece: doc.Part, depth: int) -> doc.Part:
    """The piece with its headings so many levels lower."""
    if isinstance(piece, doc.Heading):
        return replace(piece, level=min(piece.level + depth, _DEEPEST))
    if isinstance(piece, Paper):
        return replace(piece, pieces=tuple(_beneath(each, depth) for each in piece.pieces))
    return piece


def _styled(piece: doc.Part, outer: Style) -> doc.Part:
    if isinstance(piece, Paper):
        return replace(piece, pieces=tuple(_styled(each, outer) for each in piece.pieces))
    if isinstance(piece, doc.Note | doc.Heading):
        return replace(piece, text=outer.labels.filled(piece.text))
    if isinstance(piece, doc.Document):
        return replace(piece, style=piece.style.within(outer))
    return piece


def _numbered(
    pieces: Sequence[doc.Part], counts: dict[str, int], is_inner: bool = False
) -> list[doc.Part]:
    """The pieces with their numbers, which replace each mention such as @tbl-wages.

    The labels of an inner paper hold only within it, so that two models can use the same.
    """
    parts: list[doc.Part] = []
    named: list[tuple[str, str]] = []
    for piece in pieces:
        match piece:
            case Paper():
                parts += _numbered(piece.pieces, counts, is_inner=True)
            case doc.Picture():
                counts["figure"] += 1
                named.append((piece.label, f"Figure {counts['figure']}"))
                label = "" if is_inner else piece.label
                parts.append(replace(piece, number=counts["figure"], label=label))
            case doc.Document(parts=[doc.Table() as table], style=style):
                counts["table"] += 1
                named.append((style.label, f"Table {counts['table']}"))
                style = replace(style, label="") if is_inner else style
                parts.append(
                    doc.Document("", (replace(table, number=counts["table"]),), style=style)
                )
            case _:
                parts.append(piece)
    names: dict[str, str] = {}
    for label, name in named:
        if label and names.setdefault(label, name) != name:
            raise NlregError(f"{names[label]} and {name} both have the label {label!r}.")

    def resolved(text: str) -> str:
        return _MENTION.sub(lambda found: names.get(found[1], found[0]), text)

    return [
        replace(part, text=resolved(part.text)) if isinstance(part, doc.Note) else part
        for part in parts
    ]
