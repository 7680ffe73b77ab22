"""Learns a design from a blueprint and the training rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.data.levels import Levels, Text, learn_levels
from nlreg.data.reading import check_finite
from nlreg.data.table import missing_rows
from nlreg.errors import FormulaError, NlregError, warn
from nlreg.formula.design.blueprint import Blueprint, SmoothBlueprint
from nlreg.formula.design.design import SmoothCall, Term
from nlreg.formula.design.groups import factor_slope_message
from nlreg.formula.design.inputs import Input, numeric_columns
from nlreg.formula.design.misread import (
    refuse_numbers_and_dates,
    refuse_variant_spellings,
    sources_of_levels,
)
from nlreg.formula.language.bars import correlated_message
from nlreg.formula.language.evaluate import Scope, error_in
from nlreg.formula.language.syntax import (
    Call,
    Chain,
    Constant,
    Learned,
    Name,
    Node,
    unwrapped,
    walk,
)
from nlreg.formula.language.values import Logical, Matrix, Value, as_factor
from nlreg.records import Bools, Ints
from nlreg.terms.base import Basis, check_size
from nlreg.terms.lists import as_option
from nlreg.terms.smooth.registry import is_random_effect

_MAKE_GROUPS = ("factor", "as.factor", "interaction")
_LOGICAL_LEVELS = Levels(
    levels=("FALSE", "TRUE"),
    ordered=False,
    sources=("FALSE", "TRUE"),
    targets=np.arange(2),
    commonest=0,
)


@dataclass(slots=True)
class Evaluated:
    """An input on the training rows, while it is not yet known which of them are complete."""

    input: Input
    column: Column
    suffixes: tuple[str, ...] = ("",)
    logical: bool = False


@dataclass
class Learner:
    """Evaluates each input once, gathers the incomplete rows, and then learns the levels.

    `missing_in_columns` holds the missing rows of each source column that has any, and `missing`
    those of each input. The data are checked in the fit to all the rows, and not in each fold.
    """

    scope: Scope
    missing_in_columns: Mapping[str, Bools]
    evaluated: dict[Input, Evaluated] = field(default_factory=dict)
    missing: dict[str, Bools] = field(default_factory=dict)
    width: int = 0  # the columns of the bases built so far

    def evaluate(self, given: Input, *, logical: bool = True) -> Evaluated:
        """Learn one input. A logical is a factor, or without `logical`, 0 or 1."""
        if given in self.evaluated:
            return self.evaluated[given]
        node = given.expression
        if isinstance(node, Name):
            value = self.scope.column(node.name)
            if isinstance(value, np.ndarray):
                if node.name in self.missing_in_columns:
                    self.missing[given.label] = self.missing_in_columns[node.name]
                found = self.evaluated[given] = Evaluated(given, value)
                return found
        node, value = self._learn(given)
        if isinstance(node, Constant):
            raise FormulaError(
                f"{given.label:.120} is a constant, not a column of the data. Values that belong "
                "to rows must be in the data, so that new data can supply them."
            )
        return self._keep(given, node, value, logical=logical)

    def _learn(self, given: Input) -> tuple[Node, Value]:
        node = given.expression
        if isinstance(node, Name):
            return node, self.scope.column(node.name)
        if isinstance(node, Chain) and "|" in node.operators and not self.scope.in_fold:
            self._refuse_random_effect(given.label, node)
        with np.errstate(all="ignore"):
            return self.scope.learn(node)

    def _refuse_random_effect(self, label: str, node: Chain) -> None:
        last = unwrapped(node.arguments[-1])
        if isinstance(last, Name):
            names_groups = not isinstance(self.scope.column(last.name), Logical)
        elif isinstance(last, Chain):
            names_groups = last.operators[0] in ("/", ":", "+", "*")
        else:
            names_groups = isinstance(last, Call) and last.function in _MAKE_GROUPS
        if names_groups:
            raise FormulaError(f'{correlated_message(node)} For a logical "or", write I({label}).')

    def _refuse_misread_text(self, given: Input, value: Factor, groups: bool) -> None:
        if isinstance(value, Text) and not groups and isinstance(unwrapped(given.expression), Name):
            refuse_numbers_and_dates(given.variables[0], value)
        for name in sources_of_levels(given.expression):
            if isinstance(column := self.scope.column(name), Factor):
                refuse_variant_spellings(name, column)

    def _keep(
        self, given: Input, node: Node, value: Value, *, groups: bool = False, logical: bool = True
    ) -> Evaluated:
        """Keep an input's value and its missing rows. With `groups`, numbers become levels."""
        learned = Input(given.label, node, given.variables)
        if not self.scope.in_fold and isinstance(value, Factor):
            self._refuse_misread_text(given, value, groups)
        if isinstance(value, Factor) or groups or (isinstance(value, Logical) and logical):
            found = Evaluated(learned, as_factor(value), logical=isinstance(value, Logical))
        elif isinstance(value, Basis) and len(value.names) > 1:
            found = Evaluated(learned, numeric_columns(value), value.names)
            self.width += 0 if isinstance(value, Matrix) else len(value.names)
            check_size(self.scope.n, self.width, "The design")
        else:
            found = Evaluated(learned, numeric_columns(value))
        if (missing := missing_rows(found.column)) is not None:
            self.missing[given.label] = missing
            if not self.scope.in_fold and not isinstance(value, Factor):
                self._warn_if_undefined(given, missing)
        self.evaluated[given] = found
        return found

    def _warn_if_undefined(self, given: Input, missing: Bools) -> None:
        for name in given.variables:
            if name in self.missing_in_columns:
                missing = missing & ~self.missing_in_columns[name]
        if not self.scope.is_sample:
            warn_of_undefined(given, int(missing.sum()), len(missing))

    def smooth(self, call: SmoothBlueprint, groups: Sequence[Input]) -> Callable[[], SmoothCall]:
        """Evaluate a smooth's arguments. Call the result after `learn_levels`.

        In a random effect, the numeric variables that are among `groups` become factors.
        """
        options: dict[str, object] = {}
        positional, variables, by, is_summed = [], [], None, False
        for key, given in zip(call.keys, call.arguments, strict=True):
            node, value = self._learn(given)
            is_summed |= isinstance(value, Matrix)
            if isinstance(node, Constant):
                if key == "by" and (node.value is None or node.text == "NA"):
                    continue
                if key == "by":
                    raise FormulaError(f"In {call.label}, by= must be a column of the data.")
                if key:
                    options[key] = as_option(node.value)
                else:
                    positional.append(as_option(node.value))
            elif key not in ("", "by"):
                raise FormulaError(f"In {call.label}, {key} must be a constant, not a column.")
            elif type(value) is Basis and len(value.names) > 1:
                raise FormulaError(
                    f"In {call.label}, {given.label} must be a single column, or a matrix column "
                    "of the data."
                )
            elif key:
                by = self._keep(given, node, value)
            else:
                variables.append((given, node, value))
        if not variables:
            raise FormulaError(f"{call.label} names no column to smooth.")
        random, labels = is_random_effect(options.get("bs")), {each.label for each in groups}
        inputs = []
        for at, (given, node, value) in enumerate(variables):
            grouped = random and (given.label in labels or isinstance(value, Factor))
            if call.groups:
                grouped = at < call.groups
                if not grouped and isinstance(value, Factor | Logical):
                    raise FormulaError(factor_slope_message(call, given))
            inputs.append(self._keep(given, node, value, groups=grouped))
        names = [name for each in (*inputs, *filter(None, [by])) for name in each.input.variables]
        return lambda: SmoothCall(
            function=call.function,
            label=call.label,
            options=options,
            positional=tuple(positional),
            variables=tuple(dict.fromkeys(names)),
            arguments=tuple(each.input for each in inputs),
            by_argument=by.input if by else None,
            is_summed=is_summed,
        )

    def learn_levels(self, rows: Ints | None, into: Scope) -> None:
        """Keep these rows, learn the levels that occur in them, and hand the values to `into`."""
        for found in self.evaluated.values():
            if isinstance(found.column, Factor) or not isinstance(found.input.expression, Name):
                column = found.column if rows is None else found.column[rows]
                found.input, found.column = with_levels(found, column)
                into.evaluated[found.input] = found.column


def warn_of_undefined(given: Input, count: int, n: int) -> None:
    """Warn that an input is NaN in so many of `n` rows that have its columns."""
    constants = [each.value for each in walk(given.expression) if isinstance(each, Constant)]
    meant = any(isinstance(value, float) and math.isnan(value) for value in constants)
    if 0 < count < n and not meant:
        warn(
            f"{given.label} is undefined (NaN) in {count:,} of {n:,} rows, "
            "which are left out as incomplete. If that is not meant, change the expression; "
            "if it is, leave them out with subset=."
        )


def with_levels(found: Evaluated, column: Column) -> tuple[Input, Column]:
    """An input with the levels that occur in `column`, its values on the complete rows."""
    each = found.input
    if isinstance(column, Factor):
        levels = _LOGICAL_LEVELS if found.logical else _levels_of(each, column)
        return Input(each.label, each.expression, each.variables, levels), levels(column)
    if not isinstance(each.expression, Name):
        check_finite(each.label, column, "Change the expression or remove such rows.")
    return each, column


def warn_if_identifier(given: Input, n: int) -> None:
    """Warn of a factor with a level for nearly every row, such as names that `y ~ .` took in."""
    count = len(given.levels.levels) if given.levels else 0
    if isinstance(given.expression, Name) and n >= 10 and count > 0.9 * n:
        warn(
            f"{given.label} has {count:,} different values in {n:,} rows, so the model can fit "
            f"rows by name and cannot predict new ones. Leave it out (~ . - {given.label}), "
            f"convert it to numbers or dates, or write factor({given.label}) if it is meant."
        )


def _levels_of(given: Input, factor: Factor) -> Levels:
    levels = learn_levels(factor, intervals=given.knots is not None)
    node = unwrapped(given.expression)
    # R's as.factor() returns a factor as it is, with its contrasts.
    while isinstance(node, Learned) and node.label.startswith("as.factor("):
        node = unwrapped(node.arguments[0])
    if isinstance(node, Learned) and isinstance(inner := node.transform, Levels):
        return replace(levels, contrasts=inner.contrasts, how_many=inner.how_many)
    return levels


def code_terms(
    blueprint: Blueprint, evaluated: Mapping[Input, Evaluated], indicators: bool
) -> tuple[Term, ...]:
    """Choose each factor's coding by R's rule (Chambers and Hastie 1992, section 2.4.1).

    A factor has contrasts if the term without it lies within an earlier term, and otherwise an
    indicator for every level. Without an intercept, the first factor of all has indicators too.
    """
    terms: list[Term] = []
    start = 1 if blueprint.intercept and not indicators else 0
    spans_constant = blueprint.intercept
    earlier: dict[Input, list[tuple[Input, ...]]] = {}
    for inputs in blueprint.terms:
        parts = [evaluated[each] for each in inputs]
        only = parts[0]
        # A plain column is the common case, of which a wide design has thousands.
        if len(parts) == 1 and only.input.levels is None and len(only.suffixes) == 1:
            each = only.input
            terms.append(
                Term(
                    label=each.label,
                    names=(each.label,),
                    variables=each.variables,
                    start=start,
                    inputs=(each,),
                    codings=("",),
                )
            )
        else:
            codings = []
            for given, part in zip(inputs, parts, strict=True):
                if part.input.levels is None:
                    codings.append("")
                    continue
                rest = [each for each in inputs if each is not given]
                nested = not rest or any(
                    all(each in term for each in rest) for term in earlier.get(rest[0], ())
                )
                has_contrasts = part.logical if indicators else nested and spans_constant
                spans_constant = True
                codings.append(_coding(part.input.levels, has_contrasts))
            terms.append(_term(parts, codings, start))
        start += len(terms[-1].names)
        check_size(1, start, "The design")
        for each in inputs:
            earlier.setdefault(each, []).append(inputs)
    return tuple(terms)


def refuse_partial_contrasts(given: Input) -> None:
    """For a model that gives every level a column, which would ignore C(f, poly, 1)."""
    if given.levels and given.levels.how_many:
        raise FormulaError(
            f"{given.label} keeps only some contrasts, but this model has a column for every "
            "level. For a trend over the levels, write as.numeric() of the factor."
        )


def _coding(levels: Levels, has_contrasts: bool) -> str:
    # A factor of one level has no contrasts. Its constant column is kept, and the fit reports it.
    if not has_contrasts or len(levels.levels) == 1:
        return "indicators"
    return levels.contrasts or ("poly" if levels.ordered else "treatment")


def _term(parts: Sequence[Evaluated], codings: Sequence[str], start: int) -> Term:
    inputs = tuple(part.input for part in parts)
    label = ":".join(each.label for each in inputs)
    names = []
    for part, each, coding in zip(parts, inputs, codings, strict=True):
        try:
            suffixes = each.suffixes(coding) if each.levels else part.suffixes
        except NlregError as error:
            raise error_in(each.label, error) from None
        names.append([each.label + suffix for suffix in suffixes])
    check_size(1, math.prod(map(len, names)), f"The term {label}")
    columns = tuple(":".join(reversed(parts)) for parts in product(*reversed(names)))
    variables = tuple(dict.fromkeys(name for each in inputs for name in each.variables))
    return Term(
        label=label,
        names=columns,
        variables=variables,
        start=start,
        inputs=inputs,
        codings=tuple(codings),
    )
