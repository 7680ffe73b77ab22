"""What a step of preprocessing learns from, and what it may change."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nlreg.data.columns import Column
from nlreg.data.table import Table, Variable
from nlreg.errors import first_few
from nlreg.formula.design.blueprint import Blueprint, modelled_inputs
from nlreg.formula.design.design import Step
from nlreg.formula.design.inputs import Input
from nlreg.formula.language.syntax import names_in, untested_names
from nlreg.records import Floats


@dataclass
class Stage:
    """The training rows and the formula, as the steps so far have left them."""

    blueprint: Blueprint
    table: Table
    variables: Mapping[str, Variable]
    y: Column | None
    weights: Floats
    steps: list[Step] = field(default_factory=list)

    def columns_used(self) -> list[str]:
        """The columns that the remaining terms and smooths use."""
        inputs = modelled_inputs(self.blueprint)
        return list(dict.fromkeys(name for each in inputs for name in names_in(each.expression)))

    def predictors(self) -> list[str]:
        """The columns used that have no missing values by now, and that a step may drop."""
        return complete_predictors(self.blueprint)

    def is_number(self, name: str) -> bool:
        """Whether a column is a quantity: a number or date that does not stand for groups."""
        kind = self.variables[name].kind if name in self.variables else "number"
        return kind in ("number", "date") and name not in self.blueprint.grouping

    def drop(self, names: Collection[str]) -> None:
        """Remove every term and smooth that uses one of these columns, but not is.na() of one."""
        dropped = set(names)

        def survives(inputs: Sequence[Input]) -> bool:
            return all(dropped.isdisjoint(untested_names(each.expression)) for each in inputs)

        self.blueprint = replace(
            self.blueprint,
            terms=tuple(term for term in self.blueprint.terms if survives(term)),
            smooths=tuple(each for each in self.blueprint.smooths if survives(each.arguments)),
        )


def complete_predictors(blueprint: Blueprint) -> list[str]:
    """The columns that some term or smooth uses with no test such as is.na(x) beside them."""
    inputs = modelled_inputs(blueprint)
    return list(dict.fromkeys(name for each in inputs for name in untested_names(each.expression)))


def stacked(table: Table, names: Sequence[str]) -> Floats:
    """Numeric columns as the rows of a new matrix."""
    return np.array([table.columns[name] for name in names]).reshape(len(names), table.n)


def standardize(rows: Floats) -> tuple[Floats, Floats]:
    """Centre and scale each row in place, and return the means and deviations (1 if constant)."""
    first = rows[:, 0].copy()
    rows -= first[:, None]  # so that a constant becomes exactly zero
    means = rows.mean(axis=1)
    rows -= means[:, None]
    deviations = np.sqrt(np.einsum("ij,ij->i", rows, rows) / max(rows.shape[1] - 1, 1))
    deviations[deviations == 0] = 1
    rows /= deviations[:, None]
    return first + means, deviations


def naming(names: Sequence[str], most: int = 5) -> str:
    """The first few names after a colon, for a step's sentence."""
    return f": {first_few(names, most)}" if names else ""
