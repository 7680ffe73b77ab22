"""The design: all that a formula learned from the training rows, replayed on any rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from nlreg.data.columns import Column, Factor
from nlreg.data.frames import Frame
from nlreg.data.levels import UNSEEN, listed
from nlreg.data.reading import read_like
from nlreg.data.table import Table, Variable
from nlreg.errors import DataError, FormulaError
from nlreg.formula.design.inputs import Input
from nlreg.formula.language.engine import contrast_matrix
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.language.syntax import Plain
from nlreg.numerics.threads import blocks
from nlreg.records import Floats, Ints, record, require
from nlreg.terms.base import MAX_COLUMNS, check_size
from nlreg.terms.parametric.contrasts import CONTRASTS, FIRST_INDICATED
from nlreg.terms.smooth.registry import is_random_effect

INTERCEPT = "(Intercept)"
# Columns are interleaved into rows this many cells at a time, so that the writes stay in cache.
_BLOCK_CELLS = 1 << 18


@record("term")
class Term:
    """A parametric term: the row-wise product of its `inputs`, the first varying fastest.

    `codings` has each factor's coding from nlreg.terms.parametric.contrasts, and "" for numbers.
    """

    label: str
    names: tuple[str, ...]
    variables: tuple[str, ...]
    start: int
    inputs: tuple[Input, ...]
    codings: tuple[str, ...]

    @property
    def span(self) -> slice:
        """Its columns in the design matrix."""
        return slice(self.start, self.start + len(self.names))

    @property
    def parts(self) -> frozenset[str]:
        """The labels of the expressions that it multiplies."""
        return frozenset(each.label for each in self.inputs)

    @property
    def is_indicator(self) -> bool:
        """Whether its columns are 0 or 1, with at most one 1 in a row."""
        return all(
            coding in FIRST_INDICATED and not each.contrast_count(coding)
            for each, coding in zip(self.inputs, self.codings, strict=True)
        )

    @property
    def knots(self) -> tuple[tuple[str, Floats], ...]:
        """The label and the interior knots or breaks of each expression that has some."""
        found = ((each.label, each.knots) for each in self.inputs)
        return tuple((label, knots) for label, knots in found if knots is not None and len(knots))

    def columns(self, scope: Scope) -> Floats:
        """Its columns, NaN in rows with a missing input. They may share the scope's memory."""
        if self.codings == ("",):
            values = np.asarray(self.inputs[0].value(scope))
            return values[:, None] if values.ndim == 1 else values
        check_size(scope.n, len(self.names), self.label)
        if self.is_indicator:
            return _indicators(self.indicator(scope), len(self.names))
        pairs = zip(self.inputs, self.codings, strict=True)
        product, *others = (
            _coded(each.value(scope), coding)[:, : each.contrast_count(coding)]
            for each, coding in pairs
        )
        for block in others:
            width = block.shape[1] * product.shape[1]
            product = (block[:, :, None] * product[:, None, :]).reshape(scope.n, width)
        return product

    def indicator(self, scope: Scope) -> Ints:
        """The column of each row's 1, with -1 for none and -2 for a missing input."""
        column, stride = np.zeros(scope.n, np.int32), 1
        none, missing = np.zeros(scope.n, bool), np.zeros(scope.n, bool)
        for each, coding in zip(self.inputs, self.codings, strict=True):
            factor, first = each.value(scope), FIRST_INDICATED[coding]
            assert isinstance(factor, Factor)
            if len(self.inputs) == 1:
                return np.where(factor.codes < 0, np.int32(-2), factor.codes - first)
            column += (factor.codes - first) * stride
            none |= factor.codes < first
            missing |= factor.codes < 0
            stride *= len(factor.levels) - first
        column[none] = -1
        column[missing] = -2
        return column

    def validate_against(self, no_rows: Scope) -> None:
        """Check that its codings suit its inputs, and that it has a name for each column."""
        widths = []
        for each, coding in zip(self.inputs, self.codings, strict=True):
            allowed = (*CONTRASTS, *FIRST_INDICATED) if each.levels else ("",)
            require(coding in allowed, f"{each.label} has the wrong coding")
            width = each.validated_width(no_rows)
            widths.append(len(each.suffixes(coding)) if each.levels else width)
        known = [width for width in widths if width is not None]
        if len(known) == len(widths):
            has_names = math.prod(known) == len(self.names)
            require(has_names, f"{self.label} has the wrong number of columns")


def _indicators(column: Ints, width: int) -> Floats:
    out, rows = np.zeros((len(column), width)), np.flatnonzero(column >= 0)
    out[rows, column[rows]] = 1
    out[column == -2] = np.nan
    return out


def _coded(value: Column, coding: str) -> Floats:
    if not isinstance(value, Factor):
        return value[:, None] if value.ndim == 1 else value
    if coding in FIRST_INDICATED:
        first = FIRST_INDICATED[coding]
        check_size(len(value), len(value.levels) - first, "The factor")
        column = np.where(value.codes < 0, -2, value.codes - first)
        return _indicators(column, len(value.levels) - first)
    out = contrast_matrix(coding, len(value.levels))[value.codes]
    out[value.codes < 0] = np.nan
    return out


@record("smooth_call")
class SmoothCall:
    """A call of s(), te(), ti() or lo(), with its constant arguments evaluated."""

    function: str
    label: str
    options: dict[str, object]
    positional: tuple[object, ...]
    variables: tuple[str, ...]
    arguments: tuple[Input, ...]
    by_argument: Input | None
    is_summed: bool = False  # whether it is summed over the columns of matrices

    @property
    def input_labels(self) -> tuple[str, ...]:
        """The expressions that are smoothed."""
        return tuple(each.label for each in self.arguments)

    @property
    def by_label(self) -> str | None:
        """The expression given as by=."""
        return self.by_argument.label if self.by_argument else None

    def inputs(self, scope: Scope) -> tuple[Column, ...]:
        """The values that are smoothed. A logical is a factor of FALSE and TRUE.

        In a random effect, a level that a fold lacks has the code UNSEEN, and so an effect of 0.
        """
        values = [each.value(scope) for each in self.arguments]
        for at, (label, value) in enumerate(zip(self.input_labels, values, strict=True)):
            if self.is_random and label in scope.unseen and isinstance(value, Factor):
                codes = np.where(scope.unseen[label][1], UNSEEN, value.codes)
                values[at] = Factor(codes, value.levels, value.ordered)
        return tuple(values)

    @property
    def is_random(self) -> bool:
        """Whether it is a random effect."""
        return is_random_effect(self.options.get("bs"))

    def by(self, scope: Scope) -> Column | None:
        """The values of by=."""
        return self.by_argument.value(scope) if self.by_argument else None


class Step(Protocol):
    """A learned step of preprocessing."""

    @property
    def sentence(self) -> str:
        """What it did, for the summary."""

    def __call__(self, table: Table) -> Table: ...


@record("right_side")
class RightSide:
    """One formula of a list. Its factors are coded for its own terms."""

    intercept: bool
    terms: tuple[Term, ...]
    smooths: tuple[SmoothCall, ...]
    offsets: tuple[Input, ...]


@record("design")
class Design:
    """A formula with everything that it learned. `functions` is the one field that is not data."""

    formula: str
    expanded: str
    variables: tuple[Variable, ...]
    intercept: bool
    terms: tuple[Term, ...]
    smooths: tuple[SmoothCall, ...]
    offsets: tuple[Input, ...]
    steps: tuple[Step, ...]
    outcome: Input | None
    outcome_variables: tuple[Variable, ...]
    offset_only: tuple[str, ...]
    open_text: tuple[str, ...]  # text that is only converted, so that new values are no new levels
    constants: dict[str, Plain]
    functions: dict[str, Callable[..., Any]]
    sides: tuple[RightSide, ...] = ()  # for a list of formulas; the other fields then hold them all

    def of_side(self, side: RightSide) -> "Design":
        """The design of one linear predictor."""
        return replace(self, **vars(side), sides=())

    def validate(self) -> None:
        for side in self.sides:
            self.of_side(side).validate()
        names = [variable.name for variable in self.variables]
        require(len(set(names)) == len(names), "two variables have one name")
        require(len(self.names) <= MAX_COLUMNS, f"there are more than {MAX_COLUMNS:,} columns")
        self.scope(Table.all_missing(self.variables, 1))  # preprocessing must run on such a row
        no_rows = self.scope(Table.all_missing(self.variables, 0))
        start = self._first_term_column
        modelled = set(names).difference(self.offset_only)
        for term in self.terms:
            require(term.inputs and term.start == start, f"{term.label} is out of place")
            require(modelled.issuperset(term.variables), f"{term.label} uses an unknown variable")
            term.validate_against(no_rows)
            start = term.span.stop
        for call in self.smooths:
            require(call.arguments, f"{call.label} has no input")
            require(modelled.issuperset(call.variables), f"{call.label} uses an unknown variable")
            own = [*call.arguments, *filter(None, [call.by_argument])]
            widths = {each.validated_width(no_rows) for each in own}
            require(call.is_summed or widths <= {1, None}, "an input is too wide")
        for each in self.offsets:
            require(each.validated_width(no_rows) in (1, None), "an input is too wide")
        require(not any(each.levels for each in self.offsets), "an offset is a factor")

    @property
    def response_label(self) -> str | None:
        """The left side of the formula."""
        return self.outcome.label if self.outcome else None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns of the design matrix, as R names them."""
        names = tuple(name for term in self.terms for name in term.names)
        return (INTERCEPT, *names) if self.intercept else names

    @cached_property
    def level_columns(self) -> dict[str, tuple[str, str]]:
        """The factor and the level behind each name such as "sexF"."""
        inputs = [each for term in self.terms for each in term.inputs]
        inputs += [call.by_argument for call in self.smooths if call.by_argument]
        levels = {each.label: each.levels.levels for each in inputs if each.levels}
        pairs = ((label, level) for label in levels for level in levels[label])
        return {label + level: (label, level) for label, level in pairs if level}

    @property
    def _first_term_column(self) -> int:
        return 1 if self.intercept else 0

    @property
    def preprocessing(self) -> tuple[str, ...]:
        """One sentence for each step of preprocessing."""
        return tuple(step.sentence for step in self.steps)

    @cached_property
    def matrices(self) -> tuple[Variable, ...]:
        """The variables that are matrix columns."""
        return tuple(each for each in self.variables if each.width)

    @cached_property
    def _by_name(self) -> dict[str, Variable]:
        return {each.name: each for each in (*self.outcome_variables, *self.variables)}

    @cached_property
    def random_only(self) -> frozenset[str]:
        """The variables that only random effects use, which may therefore have new levels."""
        random = [each for call in self.smooths if call.is_random for each in call.arguments]
        if not random:
            return frozenset()
        others = [each for call in self.smooths if not call.is_random for each in call.arguments]
        others += [call.by_argument for call in self.smooths if call.by_argument]
        others += [*self.offsets, *(each for term in self.terms for each in term.inputs)]
        names = frozenset(name for each in random for name in each.variables)
        return names.difference(*(each.variables for each in others))

    @cached_property
    def _groupings(self) -> frozenset[str]:
        """The labels of the random effects' factors."""
        random = [each for call in self.smooths if call.is_random for each in call.arguments]
        fixed = {each.label for term in self.terms for each in term.inputs if each.levels}
        fixed |= {call.by_label for call in self.smooths if call.by_label}
        return frozenset(each.label for each in random if each.levels) - fixed

    def read(self, newdata: Any) -> tuple[Table, pd.Index]:
        """The predictors of new data, checked against training, and the labels of its rows."""
        frame = Frame(newdata)
        is_open = (*self.open_text, *self.random_only)
        table = read_like(frame, self.variables, is_open)
        for each in self.matrices:  # a smooth can be summed over any number of columns
            width = np.shape(np.asarray(table.columns[each.name]))[1]
            if width != each.width and any(
                each.name in term.variables and len(term.names) >= each.width for term in self.terms
            ):
                raise DataError(
                    f"Column {each.name!r} had {each.width:,} columns in training, but now has "
                    f"{width:,}."
                )
        return table, frame.index

    def response(self, newdata: Any) -> Column:
        """The left side of the formula on new data, in the form of `Sample.y`."""
        if self.outcome is None:
            raise FormulaError(f"The formula {self.formula} has no response.")
        table = read_like(Frame(newdata), self.outcome_variables, self.open_text)
        return self.outcome.value(Scope(table, self._by_name, self.functions))

    def scope(self, table: Table) -> Scope:
        """The rows of `table`, preprocessed and ready for evaluation."""
        for each in self.matrices:
            if isinstance(value := table.columns.get(each.name), np.ndarray) and value.ndim == 1:
                table = table.replace(each.name, np.repeat(value[:, None], each.width, axis=1))
        processed = table
        for step in self.steps:
            processed = step(processed)
        return Scope(processed, self._by_name, self.functions, raw=table, groupings=self._groupings)

    def matrix(self, scope: Scope) -> Floats:
        """The parametric columns, in new C-ordered memory."""
        n, width = scope.n, len(self.names)
        check_size(n, width, "The design matrix")
        out = np.empty((n, width))
        if self.intercept:
            out[:, 0] = 1
        if not self.terms:
            return out
        parts = [term.columns(scope) for term in self.terms]
        size = max(_BLOCK_CELLS // width, 1024)
        for rows in blocks(n, size):
            block = [part[rows] for part in parts]
            np.concatenate(block, axis=1, out=out[rows, self._first_term_column :])
        return out

    def offset(self, scope: Scope) -> Floats | None:
        """The sum of the formula's offsets, or None if it has none."""
        if not self.offsets:
            return None
        return sum((np.asarray(each.value(scope)) for each in self.offsets), np.zeros(scope.n))

    def unseen(self, table: Table) -> tuple[str, ...]:
        """For held-out rows, a sentence on each factor with levels that training lacked."""
        scope = self.scope(table)
        inputs = [each for term in self.terms for each in term.inputs]
        random: list[Input] = []
        for smooth in self.smooths:
            if smooth.is_random:
                random += smooth.arguments
            else:
                inputs += smooth.arguments
            inputs += filter(None, [smooth.by_argument])
        for each in (*inputs, *random):
            if each.levels is not None:
                each.value(scope)  # which records its unseen levels in the scope
        only_random = {each.label for each in random} - {each.label for each in inputs}
        return tuple(
            f"Held-out rows at a level of {label} that their fold lacked had a random effect of 0."
            if label in only_random
            else f"A fold lacked {listed(levels)} of {label}; its held-out rows at such a level "
            "were predicted at the fold's commonest level."
            for label, (levels, _) in scope.unseen.items()
        )
