"""From a document of raw numbers to blocks of rounded text, which each format only escapes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nlreg.report.document import Document, Field, Fields, Heading, Note, Picture, Table
from nlreg.report.grid import Cells, Grid, Role, floats, grid_of, left_out_note, plain, rows_shown
from nlreg.report.references import cited_in
from nlreg.report.rounding import format_column, format_distinct
from nlreg.report.style import Style
from nlreg.report.wrapping import printable


class Pair(NamedTuple):
    """A printed field."""

    label: str
    value: str
    role: Role

    @property
    def lead(self) -> str:
        """What comes before the value when fields run on in a line."""
        bound = self.role == "number" and self.value.startswith("<")
        return self.label + (" " if bound else " = ")


class Pairs(NamedTuple):
    """Printed fields."""

    title: str
    pairs: list[Pair]
    compact: bool


Block = Heading | Pairs | Grid | Note | Picture


def lay_out(
    document: Document, style: Style, spell: Callable[[str], str] = str
) -> tuple[str, list[Block]]:
    """The title and the blocks, which end with any works that are cited.

    `spell` rewrites the titles, labels, fields and notes, for a format that lacks some symbols.
    """
    blocks = _blocks(document, style)
    citing = [block.text for block in blocks if isinstance(block, Note) and block.cites]
    if references := cited_in(" ".join(citing)):
        blocks += [Heading("References"), *(Note(each, "reference") for each in references)]
    title = document.title
    if not any(isinstance(part, Table) and part.columns for part in document.parts):
        title = style.caption or title  # there is no table to take it
    return spell(printable(style.labels.filled(title))), [_spelt(block, spell) for block in blocks]


def _blocks(document: Document, style: Style) -> list[Block]:
    """Caption and label go to the first table, and the legend of the stars to the last."""
    blocks: list[Block] = []
    last_starred = None
    caption, label = style.caption, style.label
    for part in document.parts:
        match part:
            case Document():
                blocks += _blocks(part, part.style.within(style))
            case Table() if part.columns:
                grid = grid_of(part, style)
                if caption or label or part.number:
                    grid = grid._replace(
                        title=printable(caption) or grid.title, label=label, captioned=True
                    )
                caption = label = ""
                if style.stars and grid.has_codes:
                    last_starred = grid
                blocks.append(grid)
            case Fields() if part.fields:
                total = len(part.fields)
                shown = (
                    rows_shown(total, part.shown, style)
                    if part.shown and style.on_screen
                    else total
                )
                pairs = [pair_of(field, style) for field in part.fields[:shown]]
                blocks.append(Pairs(printable(part.title), pairs, part.compact))
                if shown < total:
                    blocks.append(Note(left_out_note(shown, total)))
            case Heading() | Note() if part.text:
                blocks.append(replace(part, text=printable(style.labels.filled(part.text))))
            case Picture():
                blocks.append(replace(part, caption=printable(style.labels.filled(part.caption))))
    if last_starred:
        levels = ", ".join(f"{printable(code)} p < {level:g}" for code, level in style.stars)
        last_starred.notes.append(f"{levels}." if style.journal else f"Signif. codes: {levels}")
    return blocks


def _spelt(block: Block, spell: Callable[[str], str]) -> Block:
    match block:
        case Grid():
            columns = [
                Cells(spell(label), list(map(spell, cells)), role)
                for label, cells, role in block.columns
            ]
            notes = list(map(spell, block.notes))
            return block._replace(title=spell(block.title), columns=columns, notes=notes)
        case Pairs():
            pairs = [Pair(spell(label), spell(value), role) for label, value, role in block.pairs]
            return block._replace(title=spell(block.title), pairs=pairs)
        case Picture():
            return replace(block, caption=spell(block.caption))
    return replace(block, text=spell(block.text))


def pair_of(field: Field, style: Style) -> Pair:
    name = style.labels.name(field.label) if field.is_term else field.label
    label, value = printable(name), field.value
    values: Sequence[Any] | np.ndarray = (
        value if isinstance(value, tuple | list | np.ndarray) else [value]
    )
    # A number that has no meaning is replaced by words that say so.
    if field.kind == "text" or isinstance(value, str):
        return Pair(
            label, style.labels.filled(", ".join([plain(each, style) for each in values])), "text"
        )
    numbers = floats(values, len(values))
    if field.kind == "number" and len(numbers) > 1:
        return Pair(label, ", ".join(format_distinct(numbers, style.digits)), "text")
    texts = format_column(numbers, field.kind, style)
    role: Role = "number" if len(texts) == 1 else "text"
    return Pair(label, ", ".join([text or "NA" for text in texts]), role)
