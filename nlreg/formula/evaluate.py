"""Evaluates R expressions over columns.

`Scope.learn` evaluates an expression on the training rows and returns it with all that depended on
those rows (means, knots, levels) filled in. `Scope.replay` evaluates the result on any rows.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nlreg.errors import FormulaError, NlregError
from nlreg.formula.environment import call_user
from nlreg.formula.levels import (
    UNSEEN,
    Levels,
    Text,
    codes_in,
    labels_of,
    learn_levels,
    number_in,
    unseen_error,
)
from nlreg.formula.operators import binary
from nlreg.formula.reading import check_finite
from nlreg.formula.registry import Function, find, match
from nlreg.formula.syntax import Call, Chain, Constant, Learned, Name, Node, deparse
from nlreg.formula.table import Table, Variable
from nlreg.formula.values import Logical, Value, as_factor, from_plain, length, numbers, to_plain
from nlreg.records import Bools
from nlreg.terms.base import Basis
from nlreg.terms.columns import Factor

_Bound = tuple[Node, Value]


def within(label: str, error: NlregError) -> NlregError:
    """The same error, saying which term it arose in."""
    label = label if len(label) <= 120 else label[:117] + "..."
    message = str(error)
    if message.startswith(("It ", "Its ", "There ", "The ", "A ", "Every ", "Give ", "None ")):
        message = message[0].lower() + message[1:]
    kind = FormulaError if type(error) is NlregError else type(error)
    return kind(f"In {label}, {message}")


class Scope:
    """The rows on which a design is evaluated, and the expressions already evaluated on them."""

    def __init__(
        self,
        table: Table,
        variables: Mapping[str, Variable],
        functions: Mapping[str, Callable[..., Any]],
        *,
        in_fold: bool = False,
    ) -> None:
        self.table, self.n, self.in_fold = table, table.n, in_fold
        self.variables, self.functions = variables, functions
        self.evaluated: dict[object, Any] = {}
        self.unseen: dict[str, tuple[list[str], Bools]] = {}  # levels, and their held-out rows

    def take(self, rows: slice) -> "Scope":
        """A run of rows, as views of the columns and of what is already evaluated."""
        columns = {name: column[rows] for name, column in self.table.columns.items()}
        table = Table(columns, len(range(self.n)[rows]), self.table.held_out)
        part = Scope(table, self.variables, self.functions)
        part.evaluated = {key: value[rows] for key, value in self.evaluated.copy().items()}
        part.unseen = {key: (new, at[rows]) for key, (new, at) in self.unseen.copy().items()}
        return part

    def column(self, name: str) -> Value:
        """A column as an R value."""
        column, variable = self.table.columns[name], self.variables.get(name)
        if variable is None:
            return column
        if not isinstance(column, Factor):
            return Logical(column) if variable.kind == "logical" else column
        if not variable.categories:
            return Text(column.codes, column.levels)
        # Ranks and comparisons must not change with the levels that happen to be in use.
        return Factor(codes_in(column, variable.categories), variable.categories, variable.ordered)

    def recode(self, levels: Levels, value: Value, label: str) -> Factor:
        """`value` in the levels of training."""
        given = as_factor(value)
        factor = levels(given)
        if factor.codes is given.codes or factor.codes.min(initial=0) > UNSEEN:
            return factor
        unseen = [given.levels[code] for code in np.unique(given.codes[factor.codes == UNSEEN])]
        if not self.table.held_out:
            raise unseen_error(label, unseen, levels.levels)
        self.unseen[label] = unseen, factor.codes == UNSEEN
        factor.codes[factor.codes == UNSEEN] = levels.commonest
        return factor

    def replay(self, node: Node) -> Value:
        """The value of a learned expression."""
        if isinstance(node, Name):
            return self.column(node.name)
        if isinstance(node, Constant):
            return from_plain(node.value)
        if isinstance(node, Chain):
            value = self.replay(node.arguments[0])
            for sign, operand in zip(node.operators, node.arguments[1:], strict=True):
                value = binary(sign, value, self.replay(operand))
            return value
        return self._apply(node, [self.replay(argument) for argument in node.arguments])

    def _apply(self, node: Call | Learned, values: list[Value]) -> Value:
        if isinstance(node, Learned):
            if isinstance(node.transform, Levels):
                return self.recode(node.transform, values[0], node.label)
            return node.transform(*map(numbers, values))
        if node.function in self.functions:
            pairs = zip(node.arguments, values, strict=True)
            given = [each.value if isinstance(each, Constant) else value for each, value in pairs]
            return call_user(node.function, self.functions[node.function], given, node.keys)
        return _invoke(_function(node.function), list(zip(node.keys, values, strict=True)))

    def learn(self, node: Node) -> _Bound:
        """The learned form of a resolved expression, and its value. A constant one is folded."""
        if not isinstance(node, Call | Chain):
            return node, self.replay(node)
        if isinstance(node, Chain):
            return self._learn_chain(node)
        bound = [self.learn(argument) for argument in node.arguments]
        try:
            if node.function in self.functions:
                return self._learn_user(node, bound)
            return self._learn_call(node, bound)
        except NlregError as error:
            raise within(deparse(node), error) from error.__cause__

    def _learn_chain(self, node: Chain) -> _Bound:
        left, value = self.learn(node.arguments[0])
        operands, signs = [left], list[str]()
        for sign, operand in zip(node.operators, node.arguments[1:], strict=True):
            right, other = self.learn(operand)
            constant = not signs and isinstance(operands[0], Constant)
            try:
                if sign in (":", "%in%") and not isinstance(right, Constant):
                    raise FormulaError(f"The right side of {sign} must be a constant.")
                if sign == ":" and not constant:
                    raise FormulaError("The left side of : must be a constant.")
                if sign != "%in%":
                    _check_lengths([operands[-1] if not signs else node, right])
                value = binary(sign, value, other)
            except NlregError as error:
                raise within(deparse(node), error) from None
            if constant and isinstance(right, Constant):
                operands = [Constant(to_plain(value))]
            else:
                operands.append(right)
                signs.append(sign)
        if signs:
            return Chain(tuple(operands), tuple(signs)), value
        return _folded(node, value)

    def _learn_call(self, node: Call, bound: list[_Bound]) -> _Bound:
        target = _function(node.function)
        value_of = {id(argument): value for argument, value in bound}
        matched = match(target, [argument for argument, _ in bound], node.keys)
        data = [(key, each) for key, each in matched if target.takes_rows(key)]
        values = [(key, value_of[id(each)]) for key, each in data]
        arguments = tuple(each for _, each in data)
        constant = all(isinstance(each, Constant) for each in arguments)
        if target.role == "rowwise":
            _check_lengths(arguments)
            value = _invoke(target, values)
            call = Call(node.function, arguments, tuple(key for key, _ in data))
            return _folded(node, value) if constant else (call, value)
        settings = []
        for key, each in matched:
            if not target.takes_rows(key):
                if not isinstance(each, Constant):
                    raise FormulaError(f"{key.strip('_')} must be a constant, not a column.")
                settings.append((key, each.value))
        if target.role == "constant" and not constant:
            raise FormulaError("It takes constants, not columns. Use cbind() to join columns.")
        if target.role in ("summary", "constant"):
            return _folded(node, _invoke(target, [*values, *settings]))
        if any(isinstance(each, Constant) for each in arguments):
            raise FormulaError("It needs a column of the data, and was given a constant.")
        convert = as_factor if target.role == "factor" else _finite_numbers
        columns = [(key, convert(value)) for key, value in values]
        try:
            transform = _invoke(target, [*columns, *settings])
        except NlregError:
            if not (self.in_fold and target.role == "factor"):
                raise
            # The call held for all the rows, so it names a level that this fold lacks.
            transform = learn_levels(as_factor(values[0][1]))
        if isinstance(transform, Levels):
            transform = self._named_by_date(transform, arguments[0])
        learned = Learned(transform, arguments, deparse(node))
        return learned, self._apply(learned, [column for _, column in columns])

    def _named_by_date(self, levels: Levels, node: Node) -> Levels:
        """The levels of factor(date) as dates, and not as numbers of days."""
        variable = self.variables.get(node.name) if isinstance(node, Name) else None
        if variable is None or variable.kind != "date" or levels.levels != levels.sources:
            return levels
        dates = variable.display(np.array([number_in(level) for level in levels.levels]))
        names = tuple(dates.astype(str))
        return replace(levels, levels=names) if len(set(names)) == len(names) else levels

    def _learn_user(self, node: Call, bound: list[_Bound]) -> _Bound:
        call = Call(node.function, tuple(argument for argument, _ in bound), node.keys)
        value = self._apply(call, [value for _, value in bound])
        rows = _rows_of(value)
        if rows.shape[:1] != (self.n,) or all(isinstance(a, Constant) for a in call.arguments):
            return _folded(node, value)
        # A function that looks across rows would silently learn again from each new data set.
        for part in np.array_split(np.arange(self.n)[:: self.n // 12 + 1], 3):
            if len(part):
                alone = Scope(self.table.take(part), self.variables, self.functions).replay(call)
                if not _same(_rows_of(alone), rows[part]):
                    raise FormulaError(
                        "The function's result for a row depends on the other rows, so it could "
                        "not be repeated for new data. Pass what it learns as an argument, as in "
                        "f(x, mean(x)), or add its result to the data as a column."
                    )
        return call, value


def _function(name: str) -> Function:
    if (target := find(name)) is None:
        raise FormulaError(f"The formula calls {name}(), which must be passed in env=.")
    return target


def _invoke(target: Function, arguments: list[tuple[str, Any]]) -> Any:
    unnamed = [value for key, value in arguments if not key]
    return target.call(*unnamed, **{key: value for key, value in arguments if key})


def _folded(node: Node, value: Value) -> _Bound:
    constant = Constant(to_plain(value), deparse(node))
    return constant, from_plain(constant.value)


def _check_lengths(operands: Any) -> None:
    """R would recycle a short vector along the rows, which would tie results to row order."""
    lengths = {length(each.value) for each in operands if isinstance(each, Constant)}
    lengths -= {1} | {0 for each in operands if isinstance(each, Constant) and each.value is None}
    if lengths and not all(isinstance(each, Constant) for each in operands):
        raise FormulaError(
            f"A column is combined with a vector of {max(lengths):,} constants. Write %in% to test "
            "against several values; put values that belong to rows in the data."
        )
    if len(lengths) > 1:
        raise FormulaError(f"Vectors of lengths {min(lengths)} and {max(lengths)} are combined.")


def _finite_numbers(value: Value) -> np.ndarray:
    check_finite("Its variable", numbers(value))
    return np.ascontiguousarray(numbers(value))


def _rows_of(value: Value) -> np.ndarray:
    if isinstance(value, Factor):
        return labels_of(value)
    return np.asarray(value.values if isinstance(value, Logical | Basis) else value)


def _same(alone: np.ndarray, together: np.ndarray) -> bool:
    if alone.shape != together.shape:
        return False
    if alone.dtype == object or together.dtype == object:
        return all(a == b or b is None for a, b in zip(alone.flat, together.flat, strict=True))
    # Loose enough for a function that works in float32, with other rounding for other lengths.
    size = np.abs(together[np.isfinite(together)]).max(initial=0)
    return np.allclose(alone, together, rtol=0, atol=1e-6 * size, equal_nan=True)
