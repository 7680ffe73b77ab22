"""The errors and warnings that nlreg raises, and the checks that every layer shares."""

import difflib
import inspect
import math
import numbers
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar


class NlregError(ValueError):
    """Input that nlreg cannot use. The message names the cause and what to do.

    >>> try:
    ...     nl.datasets.load("wages")
    ... except nl.NlregError:
    ...     print("refused")
    refused
    """


class NoSuchFunction(NlregError, AttributeError):
    """A function of R's that has another name here."""


class FormulaError(NlregError):
    """A formula, or a term in it, that cannot be read or built.

    >>> try:
    ...     nl.lm("y ~ x +", {"x": [1, 2, 3], "y": [2, 4, 7]})
    ... except nl.FormulaError:
    ...     print("refused")
    refused
    """


class DataError(NlregError):
    """Values in the data that the model cannot take.

    >>> try:
    ...     nl.glm("y ~ x", {"x": [1, 2, 3], "y": [2, -4, 7]}, family="poisson")
    ... except nl.DataError:
    ...     print("refused")
    refused
    """


class NlregWarning(UserWarning):
    """A result that stands, but that the user should look at.

    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=nl.NlregWarning):
    ...     fit = nl.lm("y ~ x + x^2", {"x": [1, 2, 3], "y": [2, 4, 7]})
    """


class ConvergenceWarning(NlregWarning):
    """A solver stopped at its cap, so the model has ``converged=False``.

    >>> issubclass(nl.ConvergenceWarning, nl.NlregWarning)
    True
    """


_collector: ContextVar[list[NlregWarning] | None] = ContextVar("collector", default=None)


@contextmanager
def collected_warnings() -> Iterator[list[NlregWarning]]:
    """Gather this thread's warnings in a list, instead of showing them.

    `warnings.catch_warnings` changes the whole process's filters, so threads cannot use it.
    """
    found: list[NlregWarning] = []
    token = _collector.set(found)
    try:
        yield found
    finally:
        _collector.reset(token)


def warn(message: str, category: type[NlregWarning] = NlregWarning) -> None:
    """Warn, pointing at the user's line however deep the call is."""
    if (found := _collector.get()) is not None:
        found.append(category(message))
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("nlreg.", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def suggest(name: object, known: Iterable[str]) -> str:
    """The sentence " Did you mean 'x'?" for a known name that `name` may misspell, or ""."""
    typed, by_folded = _folded(str(name)), {_folded(option): option for option in known}
    for option in difflib.get_close_matches(typed, by_folded, n=5):
        if _is_near(typed, option):
            return f" Did you mean {by_folded[option]!r}?"
    return ""


def _folded(name: str) -> str:
    """A name without its case and the marks between its words."""
    return re.sub(r"[\s._-]", "", name[:100]).casefold() or name


def _is_near(typed: str, option: str) -> bool:
    """Whether `typed` is `option` cut short, has doubled letters, or has one edit in four."""
    if len(typed) >= 4 and option.startswith(typed):
        return True
    if re.sub(r"(\D)\1", r"\1", typed) == option:
        return True
    edits = _edit_distance(typed, option)
    swapped = edits == 1 and sorted(typed) == sorted(option)
    return swapped or edits <= max(len(typed), len(option)) // 4


def _edit_distance(first: str, second: str) -> int:
    """The fewest insertions, deletions, substitutions and swaps of neighbours between the two."""
    rows = [list(range(len(second) + 1))]
    for i, letter in enumerate(first):
        row = [i + 1]
        for j, other in enumerate(second):
            substituted = rows[i][j] if letter == other else rows[i][j] + 1
            cost = min(rows[i][j + 1] + 1, row[j] + 1, substituted)
            if i and j and (first[i - 1], letter) == (other, second[j - 1]):
                cost = min(cost, rows[i - 1][j - 1] + 1)
            row.append(cost)
        rows.append(row)
    return rows[-1][-1]


def first_few(names: Sequence[str], most: int = 5) -> str:
    """The first `most` names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 row" or "1,200 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    """The argument `name`, which must be one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise NlregError(f"{name} must be one of {listed}, not {value!r}.{suggest(value, choices)}")
    return str(value)


def check_number(
    name: str,
    value: object,
    *,
    above: float = -math.inf,
    least: float = -math.inf,
    below: float = math.inf,
    most: float = math.inf,
) -> float:
    """The argument `name` as a float, which must be finite and within the given bounds."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if above < number < below and least <= number <= most:
            return number
    bounds = {"above": above, "at least": least, "below": below, "at most": most}
    wanted = " and".join(f" {word} {at:,g}" for word, at in bounds.items() if math.isfinite(at))
    raise NlregError(f"{name} must be a finite number{wanted}, not {value!r}.")


def check_count(name: str, value: object, *, least: int = 1, most: float = math.inf) -> int:
    """The argument `name` as an int. A whole float such as 3.0 will do, as it does in R."""
    number = check_number(name, value, least=least, most=most)
    if not number.is_integer():
        raise NlregError(f"{name} must be a whole number, not {value!r}.")
    return int(number)


def check_flag(name: str, value: object) -> bool:
    """The argument `name` as a bool."""
    # numpy's bool is no Real. It is known by name, so that importing nlreg does not import numpy.
    if not isinstance(value, numbers.Real) and type(value).__name__ != "bool":
        raise NlregError(f"{name} must be True or False, not {value!r}.")
    return bool(value)
