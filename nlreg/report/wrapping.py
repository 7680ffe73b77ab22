"""Measuring and wrapping text by the columns that it takes in a terminal."""

import math
import re
import unicodedata

_LINE_BREAKS = re.compile(r" *[\t\n\r\v\f\x85\u2028\u2029]\s*")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Text on one line, with control characters spelt out: no format can hold them."""
    if text.isprintable():
        return text
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], _LINE_BREAKS.sub(" ", text))


def width(text: str) -> int:
    """The columns taken: two by an East Asian character, none by a combining mark."""
    if text.isascii():
        return len(text)
    return sum(map(_character_width, text))


def _character_width(char: str) -> int:
    if unicodedata.category(char) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(char) in ("W", "F") else 1


def typeset_width(text: str) -> int:
    """About how many digits wide the text is in a book face, erring on the wide side."""
    size = float(width(text))
    for char in text:
        if char in "MWmw%@&<>=+~#":
            size += 0.8
        elif char.isupper() or char == "-" or not char.isascii():
            size += 0.5
        elif char in ".,:;()[]|!'ijlft ":
            size -= 0.3
    # A power of ten is typeset with a spaced multiplication sign.
    return math.ceil(size) + (1 if re.search(r"\de[+-]\d", text) else 0)


def wrap(text: str, columns: int) -> list[str]:
    """Lines of at most `columns`, broken at a space, else after punctuation, else anywhere."""
    lines = []
    start = 0
    while (end := _line_end(text, start, columns)) < len(text):
        cut = _best_break(text, start, end)
        lines.append(text[start:cut].rstrip(" "))
        start = cut + 1 if text[cut] == " " else cut
    return [*lines, text[start:].rstrip(" ")]


def _line_end(text: str, start: int, columns: int) -> int:
    """Where the longest piece from `start` that fits ends."""
    end = start + columns
    if text[start : end + 1].isascii():
        return end
    for end in range(start, len(text)):
        columns -= width(text[end])
        if columns < 0:
            return max(end, start + 1)
    return len(text)


def _best_break(text: str, start: int, end: int) -> int:
    middle = start + max((end - start) // 2, 1)
    # A formula reads best when its terms stay whole.
    if (plus := text.rfind(" + ", max(middle, end - 30), end + 1)) >= 0:
        return plus + 2
    if (space := text.rfind(" ", middle, end + 1)) >= 0:
        return space
    mark = max(text.rfind(char, middle, end) for char in ":*+,_)/")
    if mark >= 0:
        return mark + 1
    space = text.rfind(" ", start + 1, middle)
    return space if space >= 0 else end
