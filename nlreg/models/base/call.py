"""What the user asked for, kept so that a model can be refitted."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar

from nlreg.data.frames import OFFSET_COLUMN, Frame, snapshot, snapshot_of_rows
from nlreg.data.timeline import Timeline
from nlreg.errors import NlregError
from nlreg.formula.design.design import Design
from nlreg.formula.language.lists import as_text
from nlreg.formula.language.members import with_members
from nlreg.formula.rows import new_weights, read_numbers
from nlreg.formula.sample import Sample, prepare
from nlreg.models.base.clusters import read_clusters
from nlreg.models.base.not_offered import check_names
from nlreg.records import (
    Floats,
    Ints,
    record,
)
from nlreg.report.labels import Entries, Labels, labels_in

# The arguments from which a timeline is made.
_TIMING = frozenset(("data", "time", "time_step", "series", "AR_start"))


@dataclass(frozen=True, eq=False)
class Source:
    """The user's own objects: the data, and whatever is lined up with its rows or named in it.

    A loaded model has only the rows that were used, already subset and with their weights and
    clusters as arrays. `first_given` then holds those arguments for other data: text, or None.
    It also has those rows' `timeline`, since the gaps between them can no longer be seen.
    """

    data: Any
    weights: Any = None
    subset: Any = None
    env: Mapping[str, Any] | None = None
    cluster: Any = None
    first_given: dict[str, str | None] = field(default_factory=dict)
    offset: Any = None
    AR_start: Any = None
    timeline: Timeline | None = None

    def as_given(self, name: str) -> Any:
        """An argument that is lined up with the rows, as the user wrote it."""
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


class WithRowArguments:
    """Options whose fitting function also takes these fields of `Source`."""

    row_arguments: ClassVar[tuple[str, ...]] = ("offset",)

    def timeline(self, source: Source) -> Timeline | None:
        """Where the rows of the data lie in time, if their errors are correlated."""
        return None


def row_arguments(options: Any) -> tuple[str, ...]:
    return options.row_arguments if isinstance(options, WithRowArguments) else ()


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
        formula = as_text(self.formula)
        if isinstance(source := self.source, Source) and source.data is not None:
            formula, data = with_members(formula, source.data, source.env)
            object.__setattr__(self, "source", replace(source, data=data))
        object.__setattr__(self, "formula", formula)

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
        return own + shared + list(row_arguments(self.options))

    @property
    def offset_text(self) -> str | None:
        """The argument `offset` in words, if it was given."""
        source = self.source
        if source is None or (source.offset is None and "offset" not in source.first_given):
            return None
        return text if isinstance(text := source.as_given("offset"), str) else "an array"

    def timeline(self) -> Timeline | None:
        if self.source is None or not isinstance(self.options, WithRowArguments):
            return None
        return self.source.timeline or self.options.timeline(self.source)

    def without_data(self) -> "Call":
        """The call with only what a refit to some of its rows needs."""
        timeline = self.timeline()
        return replace(self, source=None if timeline is None else Source(None, timeline=timeline))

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

        own = among(self.options)  # svr's offset is its kernel's
        of_rows = {name: value for name, value in among(Source).items() if name not in own}
        source = (self.source or Source(None)).changed(**of_rows)
        if not _TIMING.isdisjoint(changes):
            source = replace(source, timeline=None)
        options = replace(self.options, **own)
        labels = Labels(self.labels).updated(labels_in(changes.get("data"))).entries
        return replace(self, options=options, source=source, labels=labels, **among(self))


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
        offset=snapshot_of_rows(source.offset),
        AR_start=snapshot_of_rows(source.AR_start),
    )
    if (offset := source.offset) is not None and not isinstance(offset, str):
        values = read_numbers("offset", offset, Frame(kept.data), source.env or {})
        kept, offset = (
            replace(kept, data=kept.data.assign(**{OFFSET_COLUMN: values})),
            OFFSET_COLUMN,
        )
    sample = prepare(
        call.formula,
        kept.data,
        weights=source.weights,
        subset=source.subset,
        na_action=call.na_action,
        preprocess=call.preprocess,
        env=source.env,
        offset=offset,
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


def stretches_of(call: Call, sample: Sample) -> Ints | None:
    return None if (timeline := call.timeline()) is None else timeline.take(sample.rows).stretches()


def clusters_of(call: Call, sample: Sample) -> Ints | None:
    if call.source is None or call.source.cluster is None:
        return None
    return read_clusters(call.source.cluster, call.source.data, sample.rows)
