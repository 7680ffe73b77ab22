"""The arguments `subset` and `weights`, as expressions that each batch of rows evaluates alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nlreg.data.table import Table, Variable
from nlreg.errors import DataError, NlregError
from nlreg.formula.language.environment import Environment
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.language.parser import parse_expression
from nlreg.formula.language.registry import find
from nlreg.formula.language.syntax import Call, Name, Node, names_in, walk
from nlreg.formula.rows import as_numbers, check_weights, is_zero_or_one
from nlreg.records import Floats, Ints


def check_text(argument: str, given: Any) -> None:
    if given is not None and not isinstance(given, str):
        raise NlregError(
            f"With data that are not in memory, {argument} cannot be an array. Make it a column, "
            "and give its name."
        )


@dataclass(frozen=True)
class Choice:
    """The rows that count are within the subset, and have a weight that is not zero.

    `texts` and `nodes` have the arguments that were given, as written and as resolved.
    """

    texts: dict[str, str] = field(default_factory=dict)
    nodes: dict[str, Node] = field(default_factory=dict)
    functions: dict[str, Callable[..., Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: tuple[str, ...], env: Mapping[str, Any], **given: Any) -> "Choice":
        choice, known = cls(), dict.fromkeys(columns)
        for argument, text in given.items():
            check_text(argument, text)
            if text is not None:
                environment = Environment(text, known, env)
                node = Name(text) if text in known else parse_expression(text)
                choice.texts[argument], choice.nodes[argument] = text, environment.resolve(node)
                choice.functions.update(environment.functions)
        return choice

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for node in self.nodes.values() for name in names_in(node)))

    @property
    def learns(self) -> bool:
        """Whether it needs something of all the rows, as x > mean(x) does."""
        calls = [
            each for node in self.nodes.values() for each in walk(node) if isinstance(each, Call)
        ]
        targets = [find(call.function) for call in calls if call.function not in self.functions]
        return any(each and each.role not in ("rowwise", "constant") for each in targets)

    def learned(self, scope: Scope) -> "Choice":
        with np.errstate(all="ignore"):
            nodes = {argument: scope.learn(node)[0] for argument, node in self.nodes.items()}
        return replace(self, nodes=nodes)

    def rows(self, table: Table, variables: Mapping[str, Variable]) -> Ints | None:
        return self.rows_and_weights(table, variables)[0]

    def rows_and_weights(
        self, table: Table, variables: Mapping[str, Variable]
    ) -> tuple[Ints | None, Floats | None]:
        """The positions that count (None for all), and their weights, which may be missing."""
        scope, rows, weights = Scope(table, variables, self.functions), None, None
        if "subset" in self.nodes:
            what, values = self._values("subset", scope)
            if not is_zero_or_one(values):
                raise DataError(f"{what} must be a condition, such as 'age > 30'.")
            rows = np.flatnonzero(values == 1)
        if "weights" in self.nodes:
            what, values = self._values("weights", scope)
            weights = np.ascontiguousarray(values if rows is None else values[rows])
            check_weights(what, weights)
            if not weights.all():
                kept = np.flatnonzero(weights)
                rows, weights = kept if rows is None else rows[kept], weights[kept]
        return rows, weights

    def _values(self, argument: str, scope: Scope) -> tuple[str, Floats]:
        what = f"{argument}={self.texts[argument]!r:.80}"
        with np.errstate(all="ignore"):
            values = as_numbers(what, scope.learn(self.nodes[argument])[1])
        if values.size not in (1, scope.n):
            raise DataError(f"{what} must have one value for each row.")
        return what, np.full(scope.n, values)
