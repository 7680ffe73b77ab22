"""What the user asked for, kept so that a model can be refitted."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, fields, replace
from typing import Any

from nlreg.data.frames import snapshot, snapshot_of_rows
from nlreg.errors import NlregError, suggest
from nlreg.formula.sample import Sample, prepare
from nlreg.records import (
    record,
)


@dataclass(frozen=True, eq=False)
class Source:
    """The user's own objects: the data, and whatever is lined up with its rows or named in it.

    A loaded model has only the rows that were used, already subset and with their weights as an
    array. `first_given` then holds those two arguments for other data: their text, or None.
    """

    data: Any
    weights: Any = None
    subset: Any = None
    env: Mapping[str, Any] | None = None
    first_given: dict[str, str | None] = field(default_factory=dict)

    def changed(self, **changes: Any) -> "Source":
        """The same source with some arguments replaced."""
        pending = {name: text for name, text in self.first_given.items() if name not in changes}
        if "data" not in changes:
            return replace(self, first_given=pending, **changes)
        for name, text in pending.items():
            if text is None:
                raise NlregError(
                    f"This model was fitted with {name}= as an array, which a saved file does not "
                    f"keep for other data. Pass {name}= with data=, or {name}=None for none."
                )
            changes[name] = text
        return replace(self, first_given={}, **changes)


@record("call")
class Call:
    """A call of a fitting function. `options` is the record of that model's own arguments."""

    formula: str
    options: Any
    na_action: str = "omit"
    preprocess: Any = None
    source: Source | None = None

    @property
    def argument_names(self) -> list[str]:
        own = [each.name for each in fields(self.options)]
        return [*own, "formula", "data", "weights", "subset", "na_action", "preprocess", "env"]

    def changed(self, **changes: Any) -> "Call":
        """The same call with some arguments replaced."""
        check_names(changes, self.argument_names)

        def among(holder: Any) -> dict[str, Any]:
            return {f.name: changes[f.name] for f in fields(holder) if f.name in changes}

        source = (self.source or Source(None)).changed(**among(Source))
        options = replace(self.options, **among(self.options))
        return replace(self, options=options, source=source, **among(self))


def check_names(given: Mapping[str, Any], known: list[str]) -> None:
    """Refuse a misspelt argument, with the nearest name."""
    for name in given:
        if name == "offset" and name not in known:
            raise NlregError("offset= is not offered. Put it in the formula: y ~ x + offset(z).")
        if name not in known:
            hint = suggest(name, known) or f" The arguments are {', '.join(known)}."
            raise NlregError(f"There is no argument {name!r}.{hint}")


def prepared(call: Call, **reading: Any) -> tuple[Call, Sample]:
    """The call, made safe from the caller's later edits, and the rows that it selects.

    `reading` is how the model reads a formula, as for `prepare`.
    """
    if call.source is None or call.source.data is None:
        raise NlregError("There are no data to fit. Pass data=.")
    source = call.source
    kept = replace(
        source,
        data=snapshot(source.data),
        weights=snapshot_of_rows(source.weights),
        subset=snapshot_of_rows(source.subset),
        env=copy(source.env),
    )
    sample = prepare(
        call.formula,
        kept.data,
        weights=source.weights,
        subset=source.subset,
        na_action=call.na_action,
        preprocess=call.preprocess,
        env=source.env,
        **reading,
    )
    return replace(call, source=kept), sample
