"""What a file holds of a model: the rows and columns that the fit used, and nothing else.

The user's frame and functions never go in. Records that stand for them are written instead, and
are turned back as the file is read.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.columns import Factor
from nlreg.data.frames import OFFSET_COLUMN, Frame
from nlreg.data.levels import MISSING, Levels, drop_unused
from nlreg.data.reading import read_columns
from nlreg.data.row_labels import RowLabels, row_labels
from nlreg.data.table import Table, Variable
from nlreg.data.timeline import Timeline
from nlreg.errors import collected_warnings
from nlreg.formula.design.blueprint import Blueprint, modelled_inputs
from nlreg.formula.design.design import Design
from nlreg.formula.design.inputs import Input
from nlreg.formula.language.syntax import Call, Learned, Name, Plain
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Source
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.model import Model, model_of, summary_of
from nlreg.records import Floats, Ints, record, require, shapes
from nlreg.selection.resampling import Folds
from nlreg.selection.stepwise.result import Stepwise
from nlreg.selection.tuning import Tuned

_EXACT_INTEGERS = 2**53


@record("function_name")
class FunctionName:
    """A function from `env`, which `load` must be given again."""

    name: str


@record("stored_rows")
class StoredRows:
    """The columns that the formula names, on the rows used. `integers` were of an integer type."""

    variables: tuple[Variable, ...]
    table: Table
    labels: RowLabels
    integers: tuple[str, ...]
    weights: Floats | None
    clusters: Ints | None = None
    timeline: Timeline | None = None

    def validate(self) -> None:
        self.table.validate_against(self.variables)
        require(len(self.labels.index) == self.table.n, "the labels are not those of the rows")
        shapes(self, {"n": self.table.n}, weights="n", clusters="n")
        require(
            not self.timeline or len(self.timeline.times) == self.table.n, "the times are others'"
        )

    def frame(self) -> pd.DataFrame:
        columns = {}
        for variable in self.variables:
            values = variable.display(self.table.columns[variable.name])
            if variable.categories:
                values = pd.Categorical(values, variable.categories, variable.ordered)
            columns[variable.name] = values
        columns |= {name: columns[name].astype(np.int64) for name in self.integers}
        return pd.DataFrame(columns, self.labels.index)


@record("stored_source")
class StoredSource:
    """What `update` needs. `first_given` is as in `Source`, and `constants` came from `env`."""

    rows: StoredRows | None
    first_given: dict[str, str | None]
    constants: dict[str, Plain]

    def source(self, env: Mapping[str, Any]) -> Source:
        source = Source(None, env={**env, **self.constants}, first_given=self.first_given)
        if (rows := self.rows) is None:
            return source
        data, offset = rows.frame(), self.first_given.get("offset")
        if offset is None and "offset" in self.first_given:
            offset = Frame(data).column(OFFSET_COLUMN)
        return replace(
            source,
            data=data,
            weights=rows.weights,
            cluster=rows.clusters,
            offset=offset,
            timeline=rows.timeline,
        )


@record("stored_model")
class StoredModel:
    """A fit, with its solver's `fitted` means: computed again, they would differ by rounding."""

    model: Fitted
    fitted: Floats | None

    def validate(self) -> None:
        fit = self.model
        if self.fitted is not None:
            sizes = {"n": fit.sample.n, "c": len(fit.family.classes) or fit.family.predictors}
            shapes(self, sizes, fitted="nc" if fit.family.is_multivariate else "n")
        if fit.digest is not None:
            str(summary_of(fit).report())  # which reads the digest, and no rows


class Storing:
    """Maps each record to what is written of it. `data` says whether the rows are."""

    def __init__(self, data: bool) -> None:
        self._data = data

    def __call__(self, value: Any) -> Any:
        if isinstance(value, Model):
            fit = _as_stored(value.fit, self._data)
            cached_means = vars(value.fit).get("means")
            return StoredModel(fit, cached_means if fit.training else None)
        if isinstance(value, Tuned) and value.fit.training is not None:
            folds = _renumbered(value.folds, value.fit.training.rows, self._data)
            return replace(value, scores=replace(value.scores, folds=folds))
        if isinstance(value, Stepwise):
            return _with_stored_scope(value, self._data)
        if isinstance(value, Design):
            names: dict[str, Any] = {name: FunctionName(name) for name in value.functions}
            return replace(value, functions=names)
        return _without_dropped_levels(value) if isinstance(value, Input) else value


def opened(value: Any, env: Mapping[str, Any]) -> Any:
    """The function, source or model that a stored record stands for; any other record itself."""
    if isinstance(value, FunctionName):
        return env[value.name]
    if isinstance(value, StoredSource):
        return value.source(env)
    if isinstance(value, StoredModel):
        fit = value.model
        return model_of(fit if value.fitted is None else fit.with_cache(means=value.fitted))
    return value


def _as_stored(model: Fitted, data: bool) -> Fitted:
    """The model with no trace of other rows or columns and, without `data`, none of its own."""
    source, sample, rows = model.call.source, model.training, None
    assert source is not None
    if sample is not None:
        rows, clusters, timeline = _used_rows(sample, source.data), model.clusters, model.timeline
        trim_levels = _level_trimmer(rows, sample.plan.blueprint)
        if data:
            design = trim_levels(model.design)
            sample = replace(
                sample,
                design=design if sample.design is model.design else trim_levels(sample.design),
                rows=np.arange(sample.n),
                labels=rows.labels,
                all_rows=None,
            )
            model = replace(model, design=design, training=sample)
            variables = tuple(map(trim_levels, rows.variables))
            rows = replace(rows, variables=variables, clusters=clusters, timeline=timeline)
        else:
            rows, design = None, _without_open_text(trim_levels(model.design))
            model = replace(model.without_rows(), design=design)
    stored: Any = StoredSource(rows, _first_given(source), model.design.constants)
    # A dot, or a column that it leaves out, would mean something else among the stored columns.
    return replace(model, call=replace(model.call, formula=model.design.expanded, source=stored))


def _first_given(source: Source) -> dict[str, str | None]:
    given = {"weights": source.weights, "subset": source.subset, "cluster": source.cluster}
    given |= {"offset": source.offset, "AR_start": source.AR_start}
    texts = {k: v if isinstance(v, str) else None for k, v in given.items() if v is not None}
    return texts | source.first_given


def _with_stored_scope(found: Stepwise, data: bool) -> Stepwise:
    """With `data`, it keeps the columns of every candidate term, so that it can select again."""
    call, rows, folds, constants = found.call, None, None, {}
    assert call.source is not None
    if data and found.fit.training is not None:
        with collected_warnings():
            sample = found.fit.prepare(call)[1]
        rows, constants = _used_rows(sample, call.source.data), sample.design.constants
        trim_levels = _level_trimmer(rows, sample.plan.blueprint)
        variables = tuple(map(trim_levels, rows.variables))
        rows = replace(
            rows, variables=variables, clusters=found.fit.clusters, timeline=found.fit.timeline
        )
        folds = found.folds and found.folds.among(sample.rows)
    stored: Any = StoredSource(rows, _first_given(call.source), constants)
    return replace(found, call=replace(call, source=stored), folds=folds)


def _renumbered(folds: Folds, rows: Ints, data: bool) -> Folds:
    """The folds as positions among the stored rows; without `data`, as many empty folds."""
    if data:
        return folds.among(rows)
    return replace(folds, n=0, held=(np.zeros(0, int),) * len(folds), training=None)


def _used_rows(sample: Sample, data: pd.DataFrame) -> StoredRows:
    blueprint, frame = sample.plan.blueprint, Frame(data)
    others = [*filter(None, [blueprint.outcome]), *blueprint.removed]
    names = {*sample.table.columns, *(name for each in others for name in each.variables)}
    ordered = sorted(names, key=frame.position)
    used = data.iloc[sample.rows, list(map(frame.position, ordered))]
    variables, columns, integers = [], {}, []
    for (variable, column), dtype in zip(
        read_columns(Frame(used), ordered), used.dtypes, strict=True
    ):
        if isinstance(column, Factor):
            column = drop_unused(column)
            variable = replace(variable, levels=column.levels)
        elif dtype.kind in "iu" and (np.abs(column) < _EXACT_INTEGERS).all():
            integers.append(variable.name)
        variables.append(variable)
        columns[variable.name] = sample.table.columns.get(variable.name, column)
    weights = sample.weights if sample.weighted else None
    labels = row_labels(sample.index)
    return StoredRows(
        variables=tuple(variables),
        table=Table(columns, sample.n),
        labels=labels,
        integers=tuple(integers),
        weights=weights,
    )


def _level_trimmer(rows: StoredRows, blueprint: Blueprint) -> Callable[[Any], Any]:
    """Maps a variable, or a design's, to one that lists only the levels of the rows used."""
    seen, in_expressions = (
        {each.name: each.levels for each in rows.variables},
        _in_expressions(blueprint),
    )

    def trim_levels(value: Any) -> Any:
        if isinstance(value, Design):
            groups = {"variables": value.variables, "outcome_variables": value.outcome_variables}
            changes: dict[str, Any] = {k: tuple(map(trim_levels, v)) for k, v in groups.items()}
            return replace(value, **changes)
        levels = seen[value.name]
        is_trimmed = value.categories and value.name not in in_expressions
        return replace(value, levels=levels, categories=levels if is_trimmed else value.categories)

    return trim_levels


def _in_expressions(blueprint: Blueprint) -> Collection[str]:
    """The variables that the formula computes with, so that an unused category may matter."""
    names: set[str] = set()
    for each in filter(None, [*modelled_inputs(blueprint), *blueprint.offsets, blueprint.outcome]):
        node = each.expression
        if isinstance(node, Call) and node.function in ("factor", "as.factor", "C"):
            node = node.arguments[0] if len(node.arguments) == 1 else node
        if not isinstance(node, Name):
            names.update(each.variables)
    return names


def _without_open_text(design: Design) -> Design:
    """Drop the levels of text that is only converted, as by as.numeric(): they are the data."""

    def emptied(variables: tuple[Variable, ...]) -> tuple[Variable, ...]:
        return tuple(replace(v, levels=()) if v.name in design.open_text else v for v in variables)

    variables, outcome = emptied(design.variables), emptied(design.outcome_variables)
    return replace(design, variables=variables, outcome_variables=outcome)


def _without_dropped_levels(given: Input) -> Input:
    """factor(g) learns its levels before incomplete rows go. Those of such rows are forgotten."""
    node = given.expression
    if given.levels is None or not isinstance(node, Learned):
        return given
    old, used = node.transform, set(given.levels.sources)
    if not isinstance(old, Levels) or old.commonest == MISSING or used.issuperset(old.levels):
        return given
    place = {level: code for code, level in enumerate(filter(used.__contains__, old.levels))}
    pairs = zip(old.sources, old.targets.tolist(), strict=True)
    targets = {source: place[old.levels[at]] for source, at in pairs if old.levels[at] in used}
    new = replace(
        old,
        levels=tuple(place),
        sources=tuple(targets),
        targets=np.array(list(targets.values())),
        commonest=place.get(old.levels[old.commonest], 0),
    )
    return replace(given, expression=replace(node, transform=new))
