"""The words that stand for variables and their levels in tables, plots and documents."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from nlreg.errors import NlregError

# As users write them: a label, the levels' labels, or both, for each variable or term.
Given = Mapping[str, str | Mapping[Any, str] | tuple[str, Mapping[Any, str]]] | None
# As a model keeps them: the label, which may be "", and the levels' labels.
Entries = dict[str, tuple[str, dict[str, str]]]

_LONGEST = 10_000
# Quoted text, a name in backticks, or a name that is neither a function's nor an argument's.
_NAME = re.compile(r""""[^"]*"|'[^']*'|`([^`]+)`|(?<![\w.])([^\W\d][\w.]*+)(?!\(| ?=[^=])""")
# Unicode reserves these three for a program's own use, so no text holds them.
_OPEN, _LEVEL, _CLOSE = "\ufdd0\ufdd1\ufdd2"
_MARKED = re.compile(f"{_OPEN}([^{_LEVEL}{_CLOSE}]*)(?:{_LEVEL}([^{_CLOSE}]*))?{_CLOSE}")


def named(name: str) -> str:
    """A variable or a term within a report's text, which gets its label when that is printed."""
    return f"{_OPEN}{name}{_CLOSE}"


def named_level(variable: str, level: str) -> str:
    """The same for a level."""
    return f"{_OPEN}{variable}{_LEVEL}{level}{_CLOSE}"


def is_named(text: str) -> bool:
    """Whether the text holds what one of those two gives."""
    return _OPEN in text


def unlabelled(text: str) -> str:
    """The text with those variables and levels by their own names."""
    return _MARKED.sub(lambda found: found[1] if found[2] is None else found[2], text)


@dataclass(frozen=True, eq=False)
class Labels:
    """Labels by the names of variables or whole terms. What has none keeps its own name.

    `columns` has the factor and the level behind each name such as "sexF", which R runs together.
    `predictors` are the names of several linear predictors, one of which opens each coefficient's.
    With no labels at all, names stay as R has them, unless they are `for_readers`.

    >>> labels = Labels(columns={"sexF": ("sex", "F")}).updated(
    ...     {"age": "Age (years)", "sex": ("Sex", {"F": "Female"})}
    ... )
    >>> labels.name("log(age)"), labels.level("sex", "F"), labels.name("age:sexF")
    ('log(Age (years))', 'Female', 'Age (years) × Sex: Female')
    """

    entries: Entries = field(default_factory=dict)
    columns: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    predictors: tuple[str, ...] = ()
    response: str = ""
    for_readers: bool = False

    def __bool__(self) -> bool:
        return bool(self.entries)

    def updated(self, given: "Given | Labels") -> "Labels":
        """These labels, with the user's `labels=` in place of any that both have."""
        if not isinstance(given, Labels):
            given = Labels(_checked(given))
        entries = dict(self.entries)
        for name, (label, levels) in given.entries.items():
            old_label, old_levels = entries.get(name, ("", {}))
            entries[name] = label or old_label, old_levels | levels
        return Labels(
            entries,
            {**self.columns, **given.columns},
            tuple(dict.fromkeys((*self.predictors, *given.predictors))),
            given.response or self.response,
            self.for_readers or given.for_readers,
        )

    def without(self, names: set[str]) -> "Labels":
        return replace(self, entries={k: v for k, v in self.entries.items() if k not in names})

    def name(self, text: str) -> str:
        """The label of a variable, an expression, a term or a coefficient."""
        if not (self.entries or self.for_readers) or is_named(text):
            return text
        if own := self._own(text):
            return own
        for predictor in self.predictors:
            if text.startswith(f"{predictor}:"):
                rest = replace(self, predictors=()).name(text[len(predictor) + 1 :])
                return f"{self.level(self.response, predictor)}: {rest}"
        pieces = self._pieces(text)
        labelled = [self._piece(piece) for piece in pieces]
        return text if labelled == pieces else " × ".join(labelled)

    def level(self, variable: str, level: object) -> str:
        """The label of a level of a variable, or of an expression such as factor(cyl)."""
        names = [variable, *(found[1] or found[2] for found in _NAME.finditer(variable))]
        for name in filter(self.entries.__contains__, names):
            if (key := _level_key(level)) in self.entries[name][1]:
                return self.entries[name][1][key]
        return str(level)

    def filled(self, text: str) -> str:
        """The text with a label for whatever is `named` in it.

        >>> Labels().updated({"y": "Yield"}).filled(f"The mean of {named('y')}")
        'The mean of Yield'
        """

        def label(found: re.Match[str]) -> str:
            if found[2] is not None:
                return self.level(found[1], found[2])
            return self.name(re.sub("^`([^`]+)`$", r"\1", found[1]))

        return _MARKED.sub(label, text) if is_named(text) else text

    def _own(self, name: str) -> str:
        return self.entries[name][0] if name in self.entries else ""

    def _pieces(self, text: str) -> list[str]:
        """What an interaction multiplies. A colon may also be in a level, or inside a call."""
        parts, pieces = text.split(":"), []
        while parts:
            joined = [":".join(parts[: count + 1]) for count in range(len(parts))]
            known = [each for each in joined if each in self.columns or each in self.entries]
            closed = [each for each in joined if each.count("(") <= each.count(")")]
            pieces.append(known[-1] if known else [*closed, joined[-1]][0])
            parts = parts[joined.index(pieces[-1]) + 1 :]
        return pieces

    def _piece(self, text: str) -> str:
        if own := self._own(text):
            return own
        if text in self.columns:
            factor, level = self.columns[text]
            return f"{self._piece(factor)}: {self.level(factor, level)}"
        return _NAME.sub(lambda found: self._own(found[1] or found[2]) or found[0], text)


def labels_in(data: Any) -> Labels:
    """A pandas frame's ``attrs["labels"]``. Anything else that is kept there is passed over."""
    given = data.attrs.get("labels") if isinstance(data, pd.DataFrame) else None
    pairs = given.items() if isinstance(given, Mapping) else ()
    return Labels({str(name): entry for name, value in pairs if (entry := _entry(value))})


def _checked(given: object) -> Entries:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise NlregError(
            f"labels must be a dict, as in {{'age': 'Age (years)'}}, not {given!r:.60}."
        )
    entries = {}
    for name, value in given.items():
        if (entry := _entry(value)) is None:
            raise NlregError(
                f"labels[{name!r}] must be text, a dict of the levels' labels, or both, as in "
                f"('Sex', {{'F': 'Female'}}), not {value!r:.60}."
            )
        if (length := max(map(len, [entry[0], *entry[1].values()]))) > _LONGEST:
            raise NlregError(
                f"A label of {name!r} has {length:,} characters, and the limit is {_LONGEST:,}."
            )
        entries[str(name)] = entry
    return entries


def _entry(value: object) -> tuple[str, dict[str, str]] | None:
    match value:
        case str():
            return str(value), {}
        case Mapping():
            return _entry(("", value))
        case (str() as label, Mapping() as levels):
            return str(label), {_level_key(level): str(text) for level, text in levels.items()}
    return None


def _level_key(level: object) -> str:
    """A level as a formula names it, so that True is TRUE and 4.0 is 4."""
    if isinstance(level, bool | np.bool_) or level in ("True", "False"):
        return str(level).upper()
    return f"{level:.15g}" if isinstance(level, float | np.floating) else str(level)
