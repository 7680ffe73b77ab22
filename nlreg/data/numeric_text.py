"""Recognising a column of numbers that was read as text."""

import math
import re

from nlreg.data.columns import Factor
from nlreg.data.levels import level_counts, listed, number_in

MISSING_MARKS = {"", "?", ".", "-", "--", "*", "na", "n/a", "#n/a", "nan", "null", "missing"}

_COMMA_NUMBER = re.compile(r"\s*[+-]?[0-9]+(?:[.,][0-9]{3})*(?:,[0-9]+|\.[0-9]+)\s*").fullmatch
# A number with a currency sign, a per cent sign, a bound such as <5, or separators of thousands.
_DECORATED = re.compile(r"\s*[<>$€£+-]{0,2}\s?[0-9][0-9., ]*%?\s*").fullmatch
# Text with no more distinct numbers than this may well be codes for groups.
_FEW_CODES = 10


def numbers_as_text(text: Factor) -> str:
    """Why text looks like numbers that were read wrongly, or "" if it looks like categories."""
    numeric = {level for level in text.levels if _is_number(level) or _DECORATED(level)}
    if len(numeric) < 2:
        return ""
    counts = zip(text.levels, level_counts(text).tolist(), strict=True)
    rows_at = {level: count for level, count in counts if count}
    numbers = [level for level in rows_at if level in numeric]
    words = [level for level in rows_at if level not in numeric]
    odd = [level for level in rows_at if not _is_number(level)]
    numeric_rows = sum(rows_at[level] for level in numbers)

    only_marks = all(word.strip().casefold() in MISSING_MARKS for word in words)
    has_missing_marks = only_marks and len(words) > 0
    has_commas = only_marks and any(map(_COMMA_NUMBER, odd))
    is_varied = len(numbers) > _FEW_CODES or 2 * len(numbers) > numeric_rows
    is_mostly_numbers = is_varied and 2 * numeric_rows > sum(rows_at.values())
    if len(numbers) < 2 or not (has_missing_marks or has_commas or is_mostly_numbers):
        return ""
    if not odd:
        return f"holds numbers stored as text, such as {listed(text.levels, 3)}"
    cause = " (decimal commas?)" if has_commas else ""
    return f"holds numbers stored as text, with the odd values {listed(odd)}{cause}"


def _is_number(label: str) -> bool:
    return not math.isnan(number_in(label))
