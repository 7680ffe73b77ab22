"""The expressions that a model is built from, such as `x`, `log(y)` or `bs(x, 5)`."""

import numpy as np

from nlreg.data.columns import Column
from nlreg.data.levels import Levels
from nlreg.data.reading import check_finite
from nlreg.data.table import all_finite
from nlreg.errors import NlregError
from nlreg.formula.language.evaluate import Scope, within
from nlreg.formula.language.syntax import Learned, Name, Node
from nlreg.formula.language.values import Value, as_factor, numbers
from nlreg.records import Floats, record
from nlreg.terms.base import Basis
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
        return getattr(node.transform, "knots", None) if isinstance(node, Learned) else None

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
            values = as_array(value)
        except NlregError as error:  # a function from env gave another kind than in training
            raise within(self.label, error) from None
        if not all_finite(values):
            if scope.table.held_out:
                return np.where(np.isinf(values), np.nan, values)
            check_finite(self.label, values)
        return values


def as_array(value: Value) -> Floats:
    """Numbers as one column, or as a matrix if there are several."""
    several = isinstance(value, Basis) and len(value.names) > 1
    return np.ascontiguousarray(value.values if several else numbers(value))  # type: ignore[union-attr]
