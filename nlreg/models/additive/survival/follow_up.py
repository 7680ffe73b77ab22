"""The time and the stratum of any rows, which a survival model's design has in its response."""

from typing import Any

import numpy as np

from nlreg.data.columns import Factor
from nlreg.data.frames import Frame
from nlreg.data.levels import Levels
from nlreg.data.reading import read_like
from nlreg.data.table import Table, Variable
from nlreg.formula.design.design import Design
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.language.syntax import Call, Learned, Node, deparse, names_in
from nlreg.formula.language.values import Value, numbers
from nlreg.records import Floats, Ints, require


class FollowUp:
    """Evaluates them on a table that holds their variables."""

    def __init__(self, design: Design) -> None:
        call = design.outcome and design.outcome.expression
        require(isinstance(call, Call) and call.function == "Surv.columns", "it has no times")
        assert isinstance(call, Call)
        self._design, self._time = design, call.arguments[0]
        self._stratum = call.arguments[2] if len(call.arguments) > 2 else None

    @property
    def time_label(self) -> str:
        return deparse(self._time)

    @property
    def strata(self) -> tuple[str, ...]:
        """Their names; none if the model has no strata."""
        node = self._stratum
        if isinstance(node, Learned) and isinstance(node.transform, Levels):
            return node.transform.levels
        return ()

    @property
    def time_variables(self) -> tuple[Variable, ...]:
        return self._variables(self._time)

    @property
    def stratum_variables(self) -> tuple[Variable, ...]:
        return () if self._stratum is None else self._variables(self._stratum)

    def _variables(self, node: Node) -> tuple[Variable, ...]:
        return tuple(each for each in self._design.outcome_variables if each.name in names_in(node))

    def read(self, data: Any, variables: tuple[Variable, ...]) -> Table:
        return read_like(Frame(data), variables, self._design.open_text)

    def _value(self, node: Node, table: Table) -> Value:
        variables = {each.name: each for each in self._design.outcome_variables}
        with np.errstate(all="ignore"):
            return Scope(table, variables, self._design.functions).replay(node)

    def time(self, table: Table) -> Floats:
        return np.broadcast_to(numbers(self._value(self._time, table)), table.n)

    def stratum(self, table: Table) -> Ints:
        """-1 where it is missing."""
        if self._stratum is None:
            return np.zeros(table.n, np.intp)
        factor = self._value(self._stratum, table)
        assert isinstance(factor, Factor)
        return factor.codes.astype(np.intp)
