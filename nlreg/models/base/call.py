"""What the user asked for, kept so that a model can be refitted."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, fields, replace
from typing import Any

from nlreg.data.frames import snapshot, snapshot_of_rows
from nlreg.errors import NlregError, suggest
from nlreg.formula.design.design import Design
from nlreg.formula.language.lists import as_text
from nlreg.formula.rows import new_weights
from nlreg.formula.sample import Sample, prepare
from nlreg.models.base.clusters import read_clusters
from nlreg.models.base.not_offered import advice_on
from nlreg.records import (
    Floats,
    Ints,
    record,
)
from nlreg.report.labels import Entries, Labels, labels_in


@dataclass(frozen=True, eq=False)
class Source:
    """The user's own objects: the data, and whatever is lined up with its rows or named in it.

    A loaded model has only the rows that were used, already subset and with their weights and
    clusters as arrays. `first_given` then holds those arguments for other data: text, or None.
    """

    data: Any
    weights: Any = None
    subset: Any = None
    env: Mapping[str, Any] | None = None
    cluster: Any = None
    first_given: dict[str, str | None] = field(default_factory=dict)

    def as_given(self, name: str) -> Any:
        """`weights`, `subset` or `cluster`, as the user wrote it."""
        return self.first_given.get(name, getattr(self, name))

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
    labels: Entries = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "formula", as_text(self.formula))

    @property
    def argument_names(self) -> list[str]:
        own = [each.name for each in fields(self.options)]
        shared = [
            "formula",
            "data",
            "weights",
            "subset",
            "na_action",
            "preprocess",
            "env",
            "cluster",
        ]
        return own + shared

    def new_weights(self, data: Any) -> Floats | None:
        """The weights of new rows, if the call's are an expression over columns that these have."""
        if self.source is None or not isinstance(given := self.source.as_given("weights"), str):
            return None
        return new_weights(data, given, self.source.env or {})

    def changed(self, **changes: Any) -> "Call":
        """The same call with some arguments replaced."""
        check_names(changes, self.argument_names)

        def among(holder: Any) -> dict[str, Any]:
            return {f.name: changes[f.name] for f in fields(holder) if f.name in changes}

        source = (self.source or Source(None)).changed(**among(Source))
        options = replace(self.options, **among(self.options))
        labels = Labels(self.labels).updated(labels_in(changes.get("data"))).entries
        return replace(self, options=options, source=source, labels=labels, **among(self))


def check_names(given: Mapping[str, Any], known: list[str]) -> None:
    """Refuse a misspelt argument, with the nearest name."""
    for name in given:
        if name in known:
            continue
        if advice := advice_on(name):
            raise NlregError(f"{name}= is not offered. {advice}")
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
        cluster=snapshot_of_rows(source.cluster),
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
    call = replace(call, source=kept, labels=_labels(call, sample.design))
    clusters_of(call, sample)  # so that a wrong argument is refused before any fitting
    return call, sample


def _labels(call: Call, design: Design) -> Entries:
    """The call's own, over those that the frame has for the columns that the formula uses."""
    assert call.source is not None
    if labels := labels_in(call.source.data):
        used = {each.name for each in (*design.variables, *design.outcome_variables)}
        labels = labels.without(set(map(str, call.source.data.columns)) - used)
    return labels.updated(call.labels).entries


def clusters_of(call: Call, sample: Sample) -> Ints | None:
    if call.source is None or call.source.cluster is None:
        return None
    return read_clusters(call.source.cluster, call.source.data, sample.rows)
