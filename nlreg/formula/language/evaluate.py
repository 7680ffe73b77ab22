"""Evaluates R expressions over columns.

`Scope.learn` evaluates an expression on the training rows and returns it with all that depended on
those rows (means, knots, levels) filled in. `Scope.replay` evaluates the result on any rows.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nlreg.data.columns import Factor
from nlreg.data.levels import (
    UNSEEN,
    Levels,
    Text,
    codes_in,
    learn_levels,
    named_as_typed,
    unseen_error,
)
from nlreg.data.reading import check_finite
from nlreg.data.table import Table, Variable
from nlreg.errors import FormulaError, NlregError
from nlreg.formula.language.dates import DATE_METHODS, named_by_date
from nlreg.formula.language.environment import call_user
from nlreg.formula.language.matrices import OF_WHOLE_ROWS, entrywise
from nlreg.formula.language.operators import binary
from nlreg.formula.language.pitfalls import check_call
from nlreg.formula.language.registry import Function, find, match, plain_name
from nlreg.formula.language.row_guard import check_rows_are_independent, rows_of
from nlreg.formula.language.syntax import Call, Chain, Constant, Learned, Name, Node, deparse
from nlreg.formula.language.values import (
    Logical,
    Matrix,
    Value,
    as_factor,
    from_plain,
    length,
    numbers,
    to_plain,
)
from nlreg.records import Bools
from nlreg.terms.base import Basis
from nlreg.terms.lists import SettingList

# A learned expression, and its value on the training rows.
_Evaluated = tuple[Node, Value]


def error_in(label: str, error: NlregError) -> NlregError:
    """The same error, saying which term it arose in."""
    label = label if len(label) <= 120 else label[:117] + "..."
    message = str(error)
    if message.startswith(("It ", "Its ", "There ", "The ", "A ", "Every ", "Give ", "None ")):
        message = message[0].lower() + message[1:]
    kind = FormulaError if type(error) is NlregError else type(error)
    return kind(f"In {label}, {message}")


class Scope:
    """The rows on which a design is evaluated, and the expressions already evaluated on them.

    `raw` is `table` before preprocessing. A scope `in_fold` skips the checks and warnings that
    the fit to all the rows has already made. The factors whose labels are in `groupings` may have
    levels that training lacked.
    """

    is_sample = False  # of more rows, on which its expressions are checked and warned of

    def __init__(
        self,
        table: Table,
        variables: Mapping[str, Variable],
        functions: Mapping[str, Callable[..., Any]],
        *,
        raw: Table | None = None,
        in_fold: bool = False,
        groupings: Collection[str] = (),
    ) -> None:
        self.groupings = groupings
        self.table, self.n, self.in_fold = table, table.n, in_fold
        self.raw = table if raw is None else raw
        self.variables, self.functions = variables, functions
        self.evaluated: dict[object, Any] = {}
        self.unseen: dict[str, tuple[list[str], Bools]] = {}  # levels, and their held-out rows

    def take(self, rows: slice) -> "Scope":
        """A run of rows, as views of the columns and of what is already evaluated."""
        table = self.table.view(rows)
        raw = table if self.raw is self.table else self.raw.view(rows)
        part = Scope(table, self.variables, self.functions, raw=raw, groupings=self.groupings)
        part.evaluated = {key: value[rows] for key, value in self.evaluated.copy().items()}
        part.unseen = {key: (new, at[rows]) for key, (new, at) in self.unseen.copy().items()}
        return part

    def _scope_of(self, node: Node) -> "Scope":
        """The rows that `node` sees: for a test of missing values, those before imputation."""
        if isinstance(node, Call) and node.tests_missing and self.raw is not self.table:
            return Scope(self.raw, self.variables, self.functions, in_fold=self.in_fold)
        return self

    def column(self, name: str) -> Value:
        """A column as an R value."""
        column, variable = self.table.columns[name], self.variables.get(name)
        if variable is None:
            return column
        if not isinstance(column, Factor):
            if variable.width:
                return Matrix.numbered(column)
            return Logical(column) if variable.kind == "logical" else column
        if not variable.categories:
            return Text(column.codes, column.levels)
        # Ranks and comparisons must not change with the levels that happen to be in use.
        categories = variable.categories
        if column.levels is not variable.levels:  # new rows may bring new groups
            categories = tuple(dict.fromkeys((*categories, *column.levels)))
        return Factor(codes_in(column, categories), categories, variable.ordered)

    def recode(self, levels: Levels, value: Value, label: str) -> Factor:
        """`value` in the levels of training."""
        given = as_factor(value)
        factor = levels(given)
        if factor.codes is given.codes or factor.codes.min(initial=0) > UNSEEN:
            return factor
        unseen = [given.levels[code] for code in np.unique(given.codes[factor.codes == UNSEEN])]
        if not (self.table.held_out or label in self.groupings):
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
                value = _binary(sign, value, self.replay(operand))
            return value
        scope = self._scope_of(node)
        return self._apply(node, [scope.replay(argument) for argument in node.arguments])

    def _apply(self, node: Call | Learned, values: list[Value]) -> Value:
        if isinstance(node, Learned):
            if isinstance(node.transform, Levels):
                return self.recode(node.transform, values[0], node.label)
            return node.transform(*map(numbers, values))
        if node.function in self.functions:
            return self._call_user(node, values)
        return _rowwise(node.function, _function(node.function), node.keys, values)

    def _call_user(self, node: Call, values: list[Value]) -> Value:
        pairs = zip(node.arguments, values, strict=True)
        given = [each.value if isinstance(each, Constant) else value for each, value in pairs]
        found = call_user(node.function, self.functions[node.function], given, node.keys)
        if isinstance(found, Basis) and any(isinstance(each, Matrix) for each in values):
            return Matrix(found.values, found.names)
        return found

    def learn(self, node: Node) -> _Evaluated:
        """The learned form of a resolved expression, and its value. A constant one is folded."""
        if not isinstance(node, Call | Chain):
            return node, self.replay(node)
        if isinstance(node, Chain):
            return self._learn_chain(node)
        scope = self._scope_of(node)
        operands = [scope.learn(argument) for argument in node.arguments]
        try:
            if node.function in self.functions:
                return self._learn_user(node, operands)
            if node.function == "list":
                return _folded(node, _listed(node.keys, operands))
            return self._learn_call(node, operands)
        except NlregError as error:
            raise error_in(deparse(node), error) from error.__cause__

    def _learn_chain(self, node: Chain) -> _Evaluated:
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
                    _check_lengths([node if signs else operands[0], right])
                value = _binary(sign, value, other)
            except NlregError as error:
                raise error_in(deparse(node), error) from None
            if constant and isinstance(right, Constant):
                operands = [Constant(to_plain(value))]
            else:
                operands.append(right)
                signs.append(sign)
        if signs:
            return Chain(tuple(operands), tuple(signs)), value
        return _folded(node, value)

    def _learn_call(self, node: Call, operands: list[_Evaluated]) -> _Evaluated:
        target = _function(node.function)
        date = self._date_in(operands[0][0]) if operands else None
        if date and plain_name(node.function) in DATE_METHODS:
            target = DATE_METHODS[plain_name(node.function)]
        if date and target is find("as.character"):
            operands = [self.learn(Call("factor", node.arguments, node.keys))]
        value_of = {id(argument): value for argument, value in operands}
        matched = match(target, [argument for argument, _ in operands], node.keys)
        if not self.in_fold:
            check_call(node, {key: (each, value_of[id(each)]) for key, each in matched})
        data = [(key, each) for key, each in matched if target.takes_rows(key)]
        values = [(key, value_of[id(each)]) for key, each in data]
        arguments = tuple(each for _, each in data)
        constant = all(isinstance(each, Constant) for each in arguments)
        if target.role == "rowwise":
            _check_lengths(arguments)
            value = _rowwise(
                node.function, target, [key for key, _ in data], [x for _, x in values]
            )
            call = replace(node, arguments=arguments, keys=tuple(key for key, _ in data), at=0)
            return _folded(node, value) if constant else (call, value)
        settings = _settings(target, matched)
        if target.role == "constant" and not constant:
            raise FormulaError("It takes constants, not columns. Use cbind() to join columns.")
        if target.role in ("summary", "constant"):
            return _folded(node, self.learn_from(node, target, arguments, values, settings))
        if any(isinstance(each, Constant) for each in arguments):
            raise FormulaError("It needs a column of the data, and was given a constant.")
        convert = as_factor if target.role == "factor" else _finite_numbers
        columns = [(key, convert(value)) for key, value in values]
        try:
            transform = self.learn_from(node, target, arguments, columns, settings)
        except NlregError:
            if not (self.in_fold and target.role == "factor"):
                raise
            # The call held for all the rows, so it names a level that this fold lacks.
            transform = learn_levels(as_factor(values[0][1]))
        if isinstance(transform, Levels):
            transform = named_by_date(transform, date) if date else named_as_typed(transform)
        learned = Learned(transform, arguments, deparse(node))
        return learned, self._apply(learned, [column for _, column in columns])

    def learn_from(
        self,
        call: Node,
        target: Function,
        nodes: Sequence[Node],
        values: list[tuple[str, Any]],
        settings: list[tuple[str, Any]],
    ) -> Any:
        """What a call learns from the `values` of its arguments `nodes`."""
        return _invoke(target, [*values, *settings])

    def _date_in(self, node: Node) -> Variable | None:
        """The variable that shows an expression's values as dates, if they are dates."""
        if isinstance(node, Call) and plain_name(node.function) == "as.Date":
            return Variable(deparse(node), "date")
        variable = self.variables.get(node.name) if isinstance(node, Name) else None
        return variable if variable and variable.kind == "date" else None

    def _learn_user(self, node: Call, operands: list[_Evaluated]) -> _Evaluated:
        call = Call(node.function, tuple(argument for argument, _ in operands), node.keys)
        values = [value for _, value in operands]
        value = self._call_user(call, values)
        columns = [at for at, each in enumerate(call.arguments) if not isinstance(each, Constant)]
        if rows_of(value).shape[:1] != (self.n,) or not columns:
            return _folded(node, value)
        if not self.in_fold:
            check_rows_are_independent(partial(self._call_user, call), values, columns, value)
        return call, value


def _function(name: str) -> Function:
    if (target := find(name)) is None:
        raise FormulaError(f"The formula calls {name}(), which must be passed in env=.")
    return target


def _listed(keys: tuple[str, ...], operands: list[_Evaluated]) -> SettingList:
    items = [each.value for each, _ in operands if isinstance(each, Constant)]
    if len(items) < len(operands):
        raise FormulaError("It takes constants, not columns.")
    return SettingList(keys, tuple(items))


def _settings(target: Function, matched: list[tuple[str, Node]]) -> list[tuple[str, Any]]:
    """The values of the arguments that are not data, which must be constants."""
    settings = []
    for key, each in matched:
        if not target.takes_rows(key):
            if not isinstance(each, Constant):
                raise FormulaError(f"{key.strip('_')} must be a constant, not a column.")
            settings.append((key, each.value))
    return settings


def _invoke(target: Function, arguments: list[tuple[str, Any]]) -> Any:
    unnamed = [value for key, value in arguments if not key]
    return target.call(*unnamed, **{key: value for key, value in arguments if key})


def _rowwise(name: str, target: Function, keys: Sequence[str], values: list[Value]) -> Value:
    def apply(*given: Value) -> Value:
        return _invoke(target, list(zip(keys, given, strict=True)))

    return apply(*values) if plain_name(name) in OF_WHOLE_ROWS else entrywise(apply, values)


def _binary(sign: str, left: Value, right: Value) -> Value:
    if sign == "%in%":  # whose right side does not run along the rows
        return entrywise(lambda each: binary(sign, each, right), [left])
    return entrywise(partial(binary, sign), [left, right])


def _folded(node: Node, value: Value) -> _Evaluated:
    """The constant that takes the place of an expression."""
    constant = Constant(to_plain(value), deparse(node))
    return constant, from_plain(constant.value)


def _check_lengths(operands: Sequence[Node]) -> None:
    """R would recycle a short vector along the rows, which would tie results to row order."""
    constants = [each.value for each in operands if isinstance(each, Constant)]
    lengths = {length(value) for value in constants} - {1}
    if any(value is None for value in constants):  # NULL stands for an argument that is left out
        lengths.discard(0)
    if lengths and len(constants) < len(operands):
        raise FormulaError(
            f"A column is combined with a vector of {max(lengths):,} constants. Write %in% to test "
            "against several values; put values that belong to rows in the data."
        )
    if len(lengths) > 1:
        raise FormulaError(
            f"Vectors of lengths {min(lengths)} and {max(lengths)} are combined. Give them the "
            "same length."
        )


def _finite_numbers(value: Value) -> np.ndarray:
    check_finite("Its variable", numbers(value))
    return np.ascontiguousarray(numbers(value))
