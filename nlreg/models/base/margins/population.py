"""The rows that a question averages over, how they are split, and what is set in them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.columns import Column, Factor
from nlreg.data.frames import Frame, is_scalar, snapshot
from nlreg.data.reading import read_like
from nlreg.data.table import Table, Variable, missing_rows
from nlreg.errors import DataError, NlregError, counted, first_few, suggest
from nlreg.formula.design.design import Design
from nlreg.inference.effects import crossed
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.large import with_columns
from nlreg.models.base.predictive import Predictive
from nlreg.numerics.rows import CHUNK
from nlreg.numerics.threads import blocks
from nlreg.records import Bools, Floats, Ints
from nlreg.report.keys import as_text

MOST_ROWS, _MOST_GROUPS = 100_000, 10_000


@dataclass(frozen=True)
class Group:
    """Rows to average over. If they are several groups at once, `codes` has each row's, from 0."""

    rows: Table
    weights: Floats
    codes: Ints | None = None

    @property
    def count(self) -> int:
        return 1 if self.codes is None else int(self.codes[-1]) + 1

    def take(self, at: Bools) -> "Group":
        codes = None if self.codes is None else self.codes[at]
        return Group(self.rows.take(at), self.weights[at], codes)

    def totals(self, values: Floats) -> Floats:
        """Each group's sum of a value of the rows."""
        if self.codes is None:
            return values.sum(keepdims=True)
        return np.bincount(self.codes, values).astype(float)


@dataclass(frozen=True)
class Population:
    """`at` has the values to set, and `by` a row for each group of the `whole`, whose `members` are
    None if it is not split. `description` says which rows they are. `training` is all of those, if
    the fit still has them. The groups may be a random `share` of the rows."""

    at: dict[str, Column]
    by: pd.DataFrame
    whole: Group
    members: Sequence[Ints] | None
    description: str
    training: Table | None
    share: float = 1.0

    @cached_property
    def groups(self) -> list[Group]:
        if self.members is None:
            return [self.whole]
        return [Group(self.whole.rows.take(own), self.whole.weights[own]) for own in self.members]

    @cached_property
    def batches(self) -> list[Group]:
        """The groups in order, with as many together as fill a chunk of rows."""
        assert self.members is not None
        sizes, batches = np.array([len(own) for own in self.members]), []
        edges = np.flatnonzero(np.diff(sizes.cumsum() // CHUNK)) + 1
        for first, stop in pairwise([0, *edges, len(sizes)]):
            own = np.concatenate(self.members[first:stop])
            codes = np.repeat(np.arange(stop - first), sizes[first:stop])
            batches.append(Group(self.whole.rows.take(own), self.whole.weights[own], codes))
        return batches

    def grid(self, **more: Column) -> Table:
        """Every combination of the values of `at`, the last changing fastest, then of `more`."""
        axes = dict(reversed(self.at.items())) | more
        return crossed(axes) if axes else Table({}, 1)

    def values_of(self, name: str) -> Column:
        """A variable in the training rows or, without those, in `at` or the rows at hand."""
        if self.training is not None:
            return self.training.columns[name]
        if name in self.at:
            return self.at[name]
        if isinstance(column := self.whole.rows.columns[name], Factor):
            return replace(column, codes=np.arange(len(column.levels), dtype=np.int32))
        return column


def model_variable(design: Design, name: object, argument: str) -> Variable:
    by_name = {variable.name: variable for variable in design.variables}
    if not isinstance(name, str) or name not in by_name:
        hint = suggest(name, by_name) or f" It has {first_few(list(by_name), 12) or 'none'}."
        raise NlregError(f"{argument} names {name!r}, which is not a variable of this model.{hint}")
    return by_name[name]


def read_values(variable: Variable, given: Any, known: Column | None) -> Column:
    """The user's value or values of a variable. A grouping number must be among the `known`."""
    if isinstance(given, np.ndarray):
        given = np.atleast_1d(given)
    values = [given] if is_scalar(given) else list(given)
    if not 0 < len(values) <= MOST_ROWS:
        raise NlregError(f"Give 1 to {MOST_ROWS:,} values of {variable.name}, not {len(values):,}.")
    plain = replace(variable, width=0)  # one value stands for all the columns of a matrix
    column = read_like(Frame({variable.name: values}), [plain], ()).columns[variable.name]
    if missing_rows(column) is not None:
        raise DataError(f"A value given for {variable.name} is missing.")
    if variable.grouping and known is not None:
        unseen = np.setdiff1d(np.asarray(column), np.asarray(known))
        if len(unseen):
            label = as_text(variable.display(unseen))[0]
            raise DataError(f"{variable.name} has no level {label} in training.")
    return column


def read_names(given: Any, argument: str) -> list[str]:
    """A name, or several."""
    names = [given] if is_scalar(given) else list(given)
    is_column = isinstance(given, pd.Series) and len(set(names)) < len(names)
    if is_column or not all(isinstance(name, str) for name in names):
        what = "the column itself" if is_column else f"{given!r:.60}"
        raise NlregError(f"{argument} must be a column's name or a list of names, not {what}.")
    return list(dict.fromkeys(names))


def population(
    fit: Fitted, source: Predictive, data: Any, at: Any, by: Any, also_set: Mapping[str, Column]
) -> Population:
    """`also_set` has values of variables that the question itself will set."""
    if not isinstance(at, Mapping | None):
        raise NlregError(f"at must be a dict, such as {{'age': [30, 50]}}, not {at!r:.60}.")
    training = fit.training.table if fit.training else None
    values = {}
    for name, given in (at or {}).items():
        variable = model_variable(fit.design, name, "at")
        values[name] = read_values(variable, given, training.columns[name] if training else None)
    names = [] if by is None else [name for name in read_names(by, "by") if name not in values]
    share = 1.0
    if data is None and fit.training is not None and fit.row_counts.sampled:
        share, fit = min(fit.row_counts.sampled / fit.nobs, 1), with_columns(fit, names)
    rows, weights, keys, description = _rows(fit, source, data, {**also_set, **values}, names)
    frame, members = _split(keys, rows.n)
    if len(frame) * math.prod(map(len, values.values())) > MOST_ROWS:
        raise NlregError(f"at and by give more than the limit of {MOST_ROWS:,} combinations.")
    if share < 1:  # the rows that were added for a rare level count only where no others have it
        drawn = np.count_nonzero(fit.response.weights[: fit.sample.drawn])
        members = [at[at < drawn] if at[0] < drawn else at for at in members or [np.arange(rows.n)]]
        description = f"a sample of {drawn:,} of {description}"
    return Population(values, frame, Group(rows, weights), members, description, training, share)


def _rows(
    fit: Fitted, source: Predictive, data: Any, given: Mapping[str, Column], by: list[str]
) -> tuple[Table, Floats, dict[str, Any], str]:
    """The rows, their weights, the columns `by`, and the rows in words."""
    design = source.design
    left = tuple(variable for variable in design.variables if variable.name not in given)
    if data is None and fit.training is None and (left or by):
        needed = f", or set {first_few([each.name for each in left])} with at=" if not by else ""
        raise NlregError(
            "The model was saved with data=False, so it has no rows to average over. Pass "
            f"data={needed}."
        )
    if data is None and fit.training:
        sample, weights = fit.sample, fit.response.weights
        assert fit.call.source is not None
        rows, frame, used = sample.table, fit.call.source.data, sample.rows
        words = f"the {fit.nobs:,} training rows"
        if np.ptp(weights):
            words += ", with their weights"
        usable = weights > 0
    else:
        frame = snapshot(data) if data is not None else pd.DataFrame(index=[0])
        own = replace(design, variables=left).read(frame)[0] if left else Table({}, len(frame))
        first = {name: column[np.zeros(own.n, int)] for name, column in given.items()}
        rows, used, weights = Table(first | own.columns, own.n), np.arange(own.n), np.ones(own.n)
        usable = _is_predicted(source, rows) if left else np.ones(own.n, bool)
        if not usable.any():
            setting = f", with {first_few(list(given))} set as asked" if given else ""
            raise DataError(f"data has no row that the model can predict{setting}.")
        words = f"{counted(int(usable.sum()), 'row')} of data" if data is not None else ""
        if not usable.all():
            words += f" ({np.count_nonzero(~usable):,} that cannot be predicted are left out)"
    columns = Frame(frame)
    keys = {name: _key(rows, columns, name, used, data is None)[usable] for name in by}
    return rows if usable.all() else rows.take(usable), weights[usable], keys, words


def _is_predicted(source: Predictive, rows: Table) -> Bools:
    found = np.ones(rows.n, bool)
    for at in blocks(rows.n, CHUNK):
        link = source.link(source.design.scope(rows.view(at)))
        found[at] = ~np.isnan(link.reshape(len(link), -1)).any(axis=1)
    return found


def _key(rows: Table, frame: Frame, name: str, used: Ints, is_training: bool) -> Any:
    """A column to split by. A factor of the model keeps the order of its levels."""
    if name not in frame.names:
        hint = suggest(name, frame.names)
        raise NlregError(f"by names {name!r}, which is not a column of the data.{hint}")
    if is_training and isinstance(column := rows.columns.get(name), Factor):
        return pd.Categorical.from_codes(column.codes, pd.Index(column.levels))
    return frame.column(name)[used]


def _split(keys: dict[str, Any], n: int) -> tuple[pd.DataFrame, Sequence[Ints] | None]:
    """A row for each combination of the keys that occurs, and its members; None if no keys."""
    if not keys:
        return pd.DataFrame(index=range(1)), None
    frame = pd.DataFrame(keys)
    numbers = frame.groupby(list(keys), observed=True, dropna=False).ngroup().to_numpy()
    if (count := numbers.max() + 1) > _MOST_GROUPS:
        raise NlregError(
            f"by splits the rows into {count:,} groups, and the limit is {_MOST_GROUPS:,}. To see "
            "a numeric variable's effect, use at= with a grid."
        )
    members = np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1])
    return frame.iloc[[own[0] for own in members]].reset_index(drop=True), members
