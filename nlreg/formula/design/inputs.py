"""The expressions that a model is built from, such as `x`, `log(y)` or `bs(x, 5)`."""

import math

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.data.levels import Levels
from nlreg.data.reading import check_finite
from nlreg.data.table import all_finite
from nlreg.errors import NlregError
from nlreg.formula.language.evaluate import Scope, error_in
from nlreg.formula.language.syntax import Call, Constant, Learned, Name, Node, names_in, walk
from nlreg.formula.language.values import Value, as_factor, numbers
from nlreg.records import Floats, record, require
from nlreg.terms.base import Basis, HasKnots
from nlreg.terms.parametric.contrasts import contrast_names


@record("input")
class Input:
    """An expression over the source `variables`. If it is a factor or logical, it has `levels`."""

    label: str
    expression: Node
    variables: tuple[str, ...]
    levels: Levels | None = None

    @property
    def knots(self) -> Floats | None:
        """The interior knots or breaks, if the expression is a term that has them."""
        node = self.expression
        if isinstance(node, Learned) and isinstance(node.transform, HasKnots):
            return node.transform.knots
        return None

    def contrast_count(self, coding: str) -> int | None:
        """How many of a coding's columns are kept, as by C(f, poly, 1); None for all."""
        return self.levels.how_many if self.levels and coding != "indicators" else None

    def suffixes(self, coding: str) -> tuple[str, ...]:
        """What each column of a factor adds to its label."""
        assert self.levels is not None
        return contrast_names(coding, self.levels.levels)[: self.contrast_count(coding)]

    def value(self, scope: Scope) -> Column:
        """A factor in the levels of training, or numbers with one axis or, for a basis, two."""
        node = self.expression
        if self.levels is None and isinstance(node, Name):
            return scope.table.columns[node.name]
        if self not in scope.evaluated:
            scope.evaluated[self] = self._evaluate(scope)
        return scope.evaluated[self]

    def _evaluate(self, scope: Scope) -> Column:
        with np.errstate(all="ignore"):
            value = scope.replay(self.expression)
        if self.levels is not None:
            return scope.recode(self.levels, as_factor(value), self.label)
        try:
            values = numeric_columns(value)
        except NlregError as error:  # a function from env gave another kind than in training
            raise error_in(self.label, error) from None
        if not all_finite(values):
            if scope.table.held_out:
                return np.where(np.isinf(values), np.nan, values)
            check_finite(self.label, values)
        return values

    def validated_width(self, no_rows: Scope) -> int | None:
        """Check an input from a file by evaluating it on no rows, and give its number of columns.

        That is None if it calls the user's code, which loading does not run.
        """
        nodes = list(walk(self.expression))
        if any(isinstance(node, Call) and node.function in no_rows.functions for node in nodes):
            used = set(names_in(self.expression))
            require(used <= no_rows.table.columns.keys(), "a column is lacking")
            return None
        # On no rows, an empty constant would look like one that has a value for each row.
        sizes = (np.size(node.value) for node in nodes if isinstance(node, Constant))  # type: ignore[arg-type]
        require(all(sizes) or "%in%" in self.label, f"{self.label} has an empty constant")
        value = self.value(no_rows)
        require(isinstance(value, Factor) == bool(self.levels), f"{self.label} is not of its kind")
        shape = value.codes.shape if isinstance(value, Factor) else value.shape
        require(shape[:1] == (0,) and len(shape) <= 2, f"{self.label} has no value for each row")
        return math.prod(shape[1:])


def numeric_columns(value: Value) -> Floats:
    """Numbers as one column, or as a matrix if there are several."""
    if isinstance(value, Basis) and len(value.names) > 1:
        return np.ascontiguousarray(value.values)
    return np.ascontiguousarray(numbers(value))
