"""From a batch of the data to the rows of it that a fit uses. It travels to Dask's workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from nlreg.data.frames import Frame
from nlreg.data.reading import read_like
from nlreg.data.row_labels import row_labels
from nlreg.data.table import Table, Variable, missing_rows
from nlreg.formula.design.design import Design
from nlreg.formula.design.inputs import Input
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.large.choice import Choice
from nlreg.formula.sample import Sample
from nlreg.formula.training import Plan
from nlreg.records import Bools, Floats, Ints


class Chosen(NamedTuple):
    """The rows of a batch that count, at the positions `rows`, whether or not they are complete.

    The table is `held_out`, so a level that the design lacks is no error in it.
    """

    table: Table
    rows: Ints
    weights: Floats | None


@dataclass(frozen=True)
class Columns:
    """Reads the `variables` of a batch in the rows of the `choice`."""

    variables: dict[str, Variable]
    choice: Choice

    def names(self, wanted: Sequence[str]) -> list[str]:
        """The columns that must be read for those `wanted`."""
        return list(dict.fromkeys([*wanted, *self.choice.names]))

    def read(self, frame: Frame, wanted: Sequence[str]) -> Chosen:
        names = self.names(wanted)
        table = read_like(frame, [self.variables[name] for name in names], open_text=names)
        rows, weights = self.choice.rows_and_weights(table, self.variables)
        table = Table({name: table.columns[name] for name in wanted}, table.n, held_out=True)
        if rows is None:
            return Chosen(table, np.arange(table.n), weights)
        return Chosen(table.take(rows), rows, weights)


def inputs_of(design: Design) -> list[Input]:
    """Every expression that a row must have a value of."""
    inputs = [design.outcome, *(each for term in design.terms for each in term.inputs)]
    inputs += [each for call in design.smooths for each in (*call.arguments, call.by_argument)]
    return list(dict.fromkeys(filter(None, [*inputs, *design.offsets])))


@dataclass(frozen=True)
class Reader:
    """Unless some row `is_incomplete`, no batch is searched for missing values."""

    columns: Columns
    design: Design
    plan: Plan
    is_incomplete: bool = True

    def wanted(self, predictors: Sequence[str] | None = None) -> list[str]:
        """The formula's columns. Given `predictors`, those and the response's and offsets'."""
        inputs = [*filter(None, [self.design.outcome]), *self.design.offsets]
        if predictors is None or self.is_incomplete:
            inputs += [*inputs_of(self.design), *self.plan.blueprint.removed]
        names = [name for each in inputs for name in each.variables]
        return list(dict.fromkeys([*names, *(predictors or ())]))

    def missing(self, scope: Scope, weights: Floats | None) -> dict[str, Bools]:
        """The incomplete rows, by the label of what they lack."""
        values = {each.label: each.value(scope) for each in inputs_of(self.design)}
        for each in self.plan.blueprint.removed:
            values |= {name: scope.table.columns[name] for name in each.variables}
        if weights is not None:
            values["the weights"] = weights
        found = {label: missing_rows(column) for label, column in values.items()}
        return {label: rows for label, rows in found.items() if rows is not None}

    def sample(self, frame: Frame, predictors: Sequence[str] | None = None) -> Sample | None:
        """The rows of a batch that are used, or None if there are none."""
        table, rows, weights = self.columns.read(frame, self.wanted(predictors))
        is_searched = self.is_incomplete and table.n > 0
        if is_searched and (missing := self.missing(self.design.scope(table), weights)):
            kept = np.flatnonzero(~np.logical_or.reduce(list(missing.values())))
            table, rows = table.take(kept), rows[kept]
            weights = None if weights is None else weights[kept]
        if not table.n:
            return None
        table = Table(table.columns, table.n)
        assert self.design.outcome is not None
        return Sample(
            design=self.design,
            table=table,
            y=self.design.outcome.value(self.design.scope(table)),
            weights=np.ones(table.n) if weights is None else weights,
            weighted=weights is not None,
            rows=rows,
            labels=row_labels(pd.RangeIndex(frame.n)),
            n_missing=0,
            n_excluded=0,
            plan=self.plan,
        )
