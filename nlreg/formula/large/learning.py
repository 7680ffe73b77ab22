"""Means, quantiles, knots and polynomials, learned from all the rows while only a sample is here.

What rests on moments is computed from sums. Any other function is given a stand-in for its column,
which has the same quantiles. Each costs a pass or two over the columns that it names.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.linalg import solve_triangular

from nlreg.data.frames import Frame
from nlreg.data.large.distribution import Distribution, Tallier
from nlreg.data.large.source import LargeData, Merge, summed
from nlreg.data.large.windows import Windows
from nlreg.data.reading import check_finite
from nlreg.errors import FormulaError
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.language.registry import Function, find
from nlreg.formula.language.syntax import Constant, Node, deparse, names_in
from nlreg.formula.language.values import numbers
from nlreg.formula.large.reader import Columns
from nlreg.records import Floats
from nlreg.terms.base import HasKnots
from nlreg.terms.knots import observed
from nlreg.terms.parametric.poly import Recurrence
from nlreg.terms.parametric.scale import Standardized
from nlreg.terms.settings import single

T = TypeVar("T")
Arguments = list[tuple[str, Any]]


class _Moments(NamedTuple):
    """`squares` are about the mean."""

    n: int
    mean: float
    squares: float


_BY_MOMENTS: dict[str, Callable[[_Moments], float]] = {
    "mean": lambda of: of.mean,
    "sum": lambda of: of.mean * of.n,
    "var": lambda of: of.squares / (of.n - 1) if of.n > 1 else math.nan,
    "sd": lambda of: math.sqrt(_BY_MOMENTS["var"](of)),
    "np.var": lambda of: of.squares / of.n,
    "np.std": lambda of: math.sqrt(of.squares / of.n),
}


def _of_batch(
    columns: Columns,
    functions: dict[str, Callable[..., Any]],
    node: Node,
    function: Callable[[Floats], T],
    batch: Any,
) -> T | None:
    table = columns.read(Frame(batch), names_in(node)).table
    if not table.n:
        return None
    with np.errstate(all="ignore"):
        x = numbers(Scope(table, columns.variables, functions).replay(node))
    check_finite(deparse(node), x)
    return function(x[~np.isnan(x)])


@dataclass(frozen=True)
class _Column:
    """An expression over all the rows, of which `sample` has some values."""

    source: LargeData
    columns: Columns
    functions: dict[str, Callable[..., Any]]
    node: Node
    sample: Floats

    def reduce(self, function: Callable[[Floats], T], merge: Merge[T] = summed) -> T:
        of_batch = partial(_of_batch, self.columns, self.functions, self.node, function)
        found = self.source.reduce(of_batch, self.columns.names(names_in(self.node)), merge)
        assert found is not None
        return found

    def distribution(self) -> Distribution:
        tallier = Tallier(self.sample)
        return tallier.distribution(self.reduce(tallier.of, tallier.merge))

    def by_quantiles(self, learn: Callable[[Floats], Any]) -> Any:
        """What `learn` makes of a stand-in. The knots or quantiles that it gives are then made
        exact, as they may name levels or choose rows."""
        whole = self.distribution()
        found = learn(stand_in := whole.stand_in())
        places = found.knots if isinstance(found, HasKnots) else found
        if whole.is_value.all() or not isinstance(places, np.ndarray):
            return found
        if not len(places := places[(stand_in[0] < places) & (places < stand_in[-1])]):
            return found
        windows = Windows(stand_in, round(whole.counts.sum()), places)
        return learn(windows.corrected(stand_in, self.reduce(windows.of, windows.merge)))

    def moments(self) -> _Moments:
        near = float(self.sample[0] + (self.sample - self.sample[0]).mean())
        n, total, squares = self.reduce(lambda x: (len(x), (d := x - near).sum(), d @ d))
        return _Moments(n, float(near + total / n), max(float(squares - total**2 / n), 0.0))

    def recurrence(self, near: Recurrence) -> Recurrence:
        """That of all the rows, from their sums of the polynomials of the sample's.

        Cholesky's factor makes those orthonormal, and the products with x are then the recurrence.
        """

        def sums(x: Floats) -> tuple[int, Floats, Floats]:
            p = np.column_stack([np.full(len(x), 1 / near.norms[0]), near(x)])
            return len(x), p.T @ p, p.T * (x - near.center) @ p

        n, gram, products = self.reduce(sums)
        inverse = solve_triangular(np.linalg.cholesky(gram), np.eye(len(gram)), lower=True)
        jacobi = inverse @ products @ inverse.T
        shifts, mean = jacobi.diagonal()[:-1], float(jacobi[0, 0])
        return Recurrence(near.center + mean, shifts - mean, np.append(n**0.5, jacobi.diagonal(-1)))


@dataclass(frozen=True)
class Learning:
    """Of the `n` rows that `columns` reads from the `source`. It keeps what each call learned."""

    source: LargeData
    columns: Columns
    n: int
    known: dict[str, Any] = field(default_factory=dict)

    def scope(self, *arguments: Any, **options: Any) -> Scope:
        return _SampleScope(self, *arguments, **options)


class _SampleScope(Scope):
    """A sample, on which functions learn what they would from all the rows."""

    is_sample = True

    def __init__(self, learning: Learning, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._learning = learning

    def learn_from(
        self,
        call: Node,
        target: Function,
        nodes: Sequence[Node],
        values: Arguments,
        settings: Arguments,
    ) -> Any:
        in_sample = partial(super().learn_from, call, target, nodes)
        if target.role == "factor" or all(isinstance(node, Constant) for node in nodes):
            return in_sample(values, settings)
        known, text = self._learning.known, deparse(call)
        if text not in known:
            known[text] = self._from_all(target, nodes, values, settings, in_sample)
        return known[text]

    def _from_all(
        self,
        target: Function,
        nodes: Sequence[Node],
        values: Arguments,
        settings: Arguments,
        learn: Callable[[Arguments, Arguments], Any],
    ) -> Any:
        learning = self._learning
        if target is find("length"):
            return np.array(float(learning.n))
        columns = [
            _Column(learning.source, learning.columns, dict(self.functions), node, observed(x))
            for node, x in zip(nodes, (np.atleast_1d(numbers(x)) for _, x in values), strict=True)
        ]
        if target is find("poly"):
            near = learn(values, settings)
            recurrences = map(_Column.recurrence, columns, near.recurrences)
            return replace(near, recurrences=tuple(recurrences))
        if len(columns) > 1 and (target.role == "term" or target is find("sum")):
            raise FormulaError(
                "It learns from several columns at once, which needs them in memory."
            )
        if target is find("scale"):
            return _standardized(learn(values, settings), columns[0].moments(), dict(settings))
        for name, formula in _BY_MOMENTS.items():
            if target is find(name):
                return np.array([formula(columns[0].moments())])
        if len(columns) == 1:
            return columns[0].by_quantiles(lambda x: learn([(values[0][0], x)], settings))
        stand_ins = [
            (key, value if isinstance(column.node, Constant) else column.distribution().stand_in())
            for column, (key, value) in zip(columns, values, strict=True)
        ]
        return learn(stand_ins, settings)


def _standardized(near: Standardized, of: _Moments, settings: dict[str, Any]) -> Standardized:
    center = of.mean if single(settings.get("center", True)) is True else near.center
    if single(settings.get("scale", True)) is not True:
        return Standardized(center, near.scale)
    squares = of.squares + of.n * (of.mean - center) ** 2
    return Standardized(center, math.sqrt(squares / max(of.n - 1, 1)) or 1.0)
