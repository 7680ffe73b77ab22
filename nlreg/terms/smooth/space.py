"""What a smooth term is built from, and what it becomes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NoReturn, Protocol

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.errors import FormulaError, check_count, suggest
from nlreg.numerics.rows import CHUNK, Part, Sparse, times, transposed_times
from nlreg.numerics.threads import blocks, map_threads
from nlreg.numerics.ties import distinct_values, with_exact_ties
from nlreg.records import Floats, finite, record, shapes
from nlreg.terms.smooth import not_offered
from nlreg.terms.smooth.shape import Shape

# The most basis functions that one smooth may have, random effects aside.
MAX_FUNCTIONS = 2000


@record("basis")
class SmoothBasis:
    """Functions of a term's inputs. A row with a missing input is NaN."""

    @property
    def is_costly(self) -> bool:
        """Whether a row costs as much as hundreds of a spline's."""
        return False

    @property
    def input_count(self) -> int | None:
        """The number of its inputs, or None if any will do."""
        return 1

    @property
    def level_names(self) -> tuple[tuple[str, ...], ...]:
        """The levels of each input that is a factor."""
        return ()

    @property
    def size(self) -> int:
        """The number of functions."""
        raise NotImplementedError

    @property
    def function_names(self) -> list[str]:
        """What each function adds to the name of its coefficient, if it has one of its own."""
        return [str(at + 1) for at in range(self.size)]

    def evaluate(self, inputs: Sequence[Any]) -> Part:
        """A column for each function, as a matrix or as `Sparse`, from a column for each input."""
        raise NotImplementedError

    def means(self, inputs: Sequence[Column]) -> Floats:
        """The mean of each function over the rows."""

        def sums(rows: slice) -> Floats:
            part = self.evaluate([column[rows] for column in inputs])
            return transposed_times([part], np.ones((part.shape[0], 1)))[:, 0]

        return reduce(np.add, map_threads(sums, blocks(len(inputs[0]), CHUNK))) / len(inputs[0])


def as_dense(part: Part) -> Floats:
    """A basis's values as a matrix."""
    return times([part], np.eye(part.size)) if isinstance(part, Sparse) else part


@record("combined_basis")
class CombinedBasis(SmoothBasis):
    """A few combinations, the columns of `weights`, of the many functions of another `basis`."""

    basis: SmoothBasis
    weights: Floats

    def validate(self) -> None:
        shapes(self, {"b": self.basis.size}, weights="bk")
        finite(self, "weights")

    @property
    def input_count(self) -> int | None:
        return self.basis.input_count

    @property
    def size(self) -> int:
        return self.weights.shape[1]

    def evaluate(self, inputs: Sequence[Any]) -> Floats:
        return times([self.basis.evaluate(inputs)], self.weights)


@dataclass(frozen=True)
class Space:
    """Combinations of a basis, the columns of `transform`, in which every penalty is diagonal.

    Each row of `penalties` is one such diagonal. A `transform` of None is the identity.
    """

    basis: SmoothBasis
    transform: Floats | None
    penalties: Floats
    description: str
    # Whether the first combination is the constant.
    has_constant: bool = True
    # Any one of these three fixes the smoothness; see `Curve`.
    df: float | None = None
    lam: float | None = None
    smoother: Callable[[Floats], Floats] | None = None
    # Added to `penalties` in the fit, so that they reach their null space.
    shrinkage: Floats | None = None
    unpenalised: bool = False
    # The size of the basis, and the size to which it may grow, or 0 if it may not.
    k: int = 0
    most: int = 0
    # For each input, the lower edges of the bins in which residuals are searched for a pattern.
    bins: tuple[Floats, ...] = ()
    # Whether a surface's distances could be either standardised or in the inputs' own units.
    rescalable: bool = False
    # Those of its `BasisType`.
    at_quantiles: str | None = None
    frees_lines: bool = True
    # The point at which it is zero, if its mean is not.
    zero_at: tuple[float, ...] | None = None
    # For a random effect of several penalties, what the variance of each is called.
    components: tuple[str, ...] = ()
    # Each column a says that a'β = 0 for the coefficients β of the combinations.
    constraints: Floats | None = None
    shape: Shape | None = None
    # Whether its mean is zero even with a numeric by=.
    is_always_centred: bool = False
    # What ML takes for `transform`. Unlike REML and GCV, it depends on how much of a line each
    # penalised function holds.
    ml_transform: Floats | None = None

    @property
    def is_fixed(self) -> bool:
        """Whether its smoothness is given, and not chosen from the data."""
        given = (self.df, self.lam, self.smoother)
        return self.unpenalised or any(each is not None for each in given)


class Summarised(Protocol):
    """`n` rows that are not in memory. Their variables go by their labels in the formula."""

    @property
    def n(self) -> int: ...

    def distinct(self, label: str) -> Floats:
        """Sorted values with the quantiles of the variable's distinct values."""

    def means(self, basis: SmoothBasis, labels: Sequence[str]) -> Floats:
        """The mean of each of the basis's functions of these variables."""

    def moments(self, label: str) -> tuple[float, float]:
        """The variable's mean and standard deviation."""

    def points(self, labels: Sequence[str], shift: Floats, scale: Floats, count: int) -> Floats:
        """The `GridPoints` of these variables, once they are shifted and scaled."""


@dataclass(frozen=True)
class Request:
    """A smooth as the formula wrote it, with its inputs evaluated on the training rows.

    `grown` is the size that the basis needs, once a smaller one has proved too small.
    `raw_distances` keeps a surface's inputs in their own units, however their deviations differ.
    `knots` are the user's, by the name of the variable. Where the inputs are only a sample,
    `all_rows` stands for the rest.
    """

    label: str
    names: tuple[str, ...]
    inputs: tuple[Column, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    positional: tuple[Any, ...] = ()
    grown: int = 0
    raw_distances: bool = False
    knots: Mapping[str, Any] = field(default_factory=dict)
    all_rows: Summarised | None = None

    @property
    def id(self) -> str | None:
        """id=, by which smooths share their smoothing parameters. Every smooth takes it."""
        if not isinstance(given := self.options.get("id"), str | float | None):
            self.fail("id must be one number or name, as in id=1.")
        return f"{given:g}" if isinstance(given, float) else given

    def fail(self, message: str) -> NoReturn:
        raise FormulaError(f"In {self.label}: {message}")

    def arguments(self, *unnamed: str, **defaults: Any) -> dict[str, Any]:
        """The options over their defaults. Those in `unnamed` may be given by position."""
        if len(self.positional) > len(unnamed):
            self.fail(f"name its arguments, as in {next(iter(defaults))}=.")
        given = dict(zip(unnamed, self.positional, strict=False))
        options = {name: value for name, value in self.options.items() if name != "id"}
        for name in options:
            if name in given:
                self.fail(f"{name} is given twice.")
            if name not in defaults and name in not_offered.ARGUMENTS:
                self.fail(f"{name}= is not offered. {not_offered.ARGUMENTS[name]}")
            if name not in defaults:
                hint = suggest(name, defaults) or f" It takes {', '.join(defaults)} and by."
                self.fail(f"there is no argument {name!r}.{hint}")
        return defaults | given | options

    def numbers(self, least: int, most: int) -> list[Floats]:
        """The inputs, which must be between `least` and `most` numeric variables."""
        if not least <= len(self.inputs) <= most:
            self.fail(f"it takes {least} to {most} variables, not {len(self.inputs)}.")
        numbers = []
        for name, column in zip(self.names, self.inputs, strict=True):
            if isinstance(column, Factor):
                self.fail(
                    f"{name} is a factor, which cannot be smoothed. Write it as a term of its "
                    f'own, as s({name}, bs="re"), or as s(x, by={name}).'
                )
            if (column == column[0]).all():
                self.fail(f"{name} is constant, so there is nothing to smooth. Drop the term.")
            numbers.append(column)
        return numbers

    def distinct(self, least: int, most: int) -> list[Floats]:
        """The sorted distinct values of each of the `numbers`."""
        columns = self.numbers(least, most)
        if self.all_rows is not None:
            columns = list(map(self.all_rows.distinct, self.names))
        return list(map(distinct_values, columns))

    def means(self, basis: SmoothBasis) -> Floats:
        """The mean over the training rows of each of the basis's functions of the inputs."""
        if self.all_rows is None:
            return basis.means(self.inputs)
        return self.all_rows.means(basis, self.names)

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each input."""
        if self.all_rows is None:
            pairs = [(float(x.mean()), float(x.std())) for x in self.numbers(1, 4)]
        else:
            pairs = list(map(self.all_rows.moments, self.names))
        means, deviations = np.array(pairs).T.copy()
        return means, deviations

    def of_inputs(self, at: slice) -> "Request":
        """The request for a smooth of some of the inputs, such as a margin."""
        return replace(self, names=self.names[at], inputs=self.inputs[at])

    def with_exact_ties(self) -> "Request":
        """The same request, with values that differ only by rounding error made equal."""
        return replace(self, inputs=tuple(map(with_exact_ties, self.numbers(1, 4))))

    def size(self, k: Any, *, default: int, least: int, distinct: int, of: str) -> int:
        """The size of the basis: the user's `k`, or as near the default as the data allow."""
        if k is None:
            return min(max(default, self.grown), distinct)
        k = check_count(f"In {self.label}: k", k, least=least, most=MAX_FUNCTIONS)
        if k > distinct:
            self.fail(f"{of} has {distinct} distinct values, so k can be at most {distinct}.")
        return k
