"""Text whose levels are most likely a mistake: numbers, dates, or one word in several spellings."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence

from nlreg.data.columns import Factor
from nlreg.data.levels import Text, drop_unused, listed
from nlreg.data.numeric_text import MISSING_MARKS, numbers_as_text
from nlreg.errors import DataError, first_few
from nlreg.formula.language.registry import plain_name
from nlreg.formula.language.syntax import Call, Name, Node, quote_name, unwrapped

_ISO_DATE = re.compile(r"\s*[0-9]{4}([-/])[01][0-9]\1[0-3][0-9](?:[T ][0-9]{2}:.*)?\s*").fullmatch
_INVISIBLE = re.compile("[\u200b\ufeff]")
# In codes of up to this many letters, such as the genotypes Aa and aa, case has a meaning.
_CODE_LETTERS = 2
# Functions that pass their variable's levels on. factor() says that the levels are meant.
_KEEP_LEVELS = ("relevel", "droplevels", "C", "interaction", "as.character")


def sources_of_levels(node: Node) -> Iterator[str]:
    """The columns whose values become an expression's levels, other than through factor()."""
    node = unwrapped(node)
    if isinstance(node, Name):
        yield node.name
    elif isinstance(node, Call) and plain_name(node.function) in _KEEP_LEVELS:
        for argument in node.arguments:
            yield from sources_of_levels(argument)


def refuse_numbers_and_dates(name: str, text: Text) -> None:
    """Refuse text that holds numbers or dates, of which each would get a level."""
    spelt = quote_name(name)
    if reason := numbers_as_text(text):
        raise DataError(
            f"Column {name!r} {reason}. Convert it to numbers, with NaN for missing values, "
            f"or write factor({spelt}) if groups are meant."
        )
    if not any(map(_ISO_DATE, text.levels)):
        return
    used = drop_unused(text).levels
    levels = [each for each in used if each.strip().casefold() not in MISSING_MARKS]
    dates = list(filter(_ISO_DATE, levels))
    if len(dates) > 1 and 2 * len(dates) > len(levels):
        raise DataError(
            f"Column {name!r} holds dates stored as text, such as {listed(dates, 3)}. Convert it "
            f"with pd.to_datetime() or write as.Date({spelt}) for a trend in time, or write "
            f"factor({spelt}) if each date is a group."
        )


def refuse_variant_spellings(name: str, factor: Factor) -> None:
    """Refuse levels that differ only in case, in spaces or in Unicode form."""
    words = {" ".join(_visible(level).split()).casefold() for level in factor.levels}
    if len(words) == len(factor.levels) or not (variants := _variants(drop_unused(factor).levels)):
        return
    shown = first_few([" and ".join(_shown(group)) for group in variants], 3)
    raise DataError(
        f"Column {name!r} has levels that differ only in case, spaces or Unicode form: {shown}. "
        "Give each one spelling, as with .str.normalize('NFC').str.strip().str.lower(), or write "
        f"factor({quote_name(name)}) if they are different groups."
    )


def _variants(levels: Sequence[str]) -> list[list[str]]:
    """The groups of levels that are spellings of one word."""
    groups = defaultdict(list)
    for level in levels:
        word = " ".join(_visible(level).split())
        folded = word.casefold()
        is_code = folded != word and sum(map(str.isalpha, word)) <= _CODE_LETTERS
        groups[word if is_code else folded].append(level)
    return [group for group in groups.values() if len(group) > 1]


def _visible(level: str) -> str:
    return level if level.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", level))


def _shown(group: Sequence[str]) -> list[str]:
    """The spellings in quotes, with escapes where they would look the same."""
    look_alike = len(set(map(_visible, group))) < len(group)
    return [ascii(level[:60]) if look_alike else repr(level[:60]) for level in group[:4]]
