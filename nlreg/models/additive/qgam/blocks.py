"""Sums over the rows of the fits of some quantiles, whether or not the rows are in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple, TypeVar

from nlreg.data.chunks import add
from nlreg.families import Response
from nlreg.families.elf import Elf
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.large.all_rows import AllRows, Batch
from nlreg.models.additive.large.clusters import Clusters
from nlreg.models.additive.linear_predictor import LinearPredictor
from nlreg.numerics.rows import CHUNK
from nlreg.numerics.threads import blocks
from nlreg.records import Floats, Ints

T = TypeVar("T")


class Curve(NamedTuple):
    """A quantile's loss, its linear predictor, and the root R of its posterior covariance."""

    family: Elf
    predictor: LinearPredictor
    root: Floats


@dataclass(frozen=True)
class Block:
    """Some rows of one quantile's fit. `y` has the columns of `Elf.rows`."""

    curve: Curve
    scope: Scope
    y: Floats
    weights: Floats
    means: Floats
    clusters: Ints | None

    @cached_property
    def derivatives(self) -> tuple[Floats, Floats]:
        return self.curve.family.derivatives(self.y, self.means, self.weights)

    @cached_property
    def z(self) -> Floats:
        """R'x for each row."""
        return self.curve.predictor.times(self.scope, self.curve.root)


def blocks_of(
    curve: Curve, scope: Scope, response: Response, means: Floats, clusters: Ints | None = None
) -> Iterator[Block]:
    for at in blocks(scope.n, CHUNK):
        own = None if clusters is None else clusters[at]
        yield Block(curve, scope.take(at), response.y[at], response.weights[at], means[at], own)


def sum_over(function: Callable[..., T], of_curves: Sequence[Iterator[Block]]) -> T:
    """The sum of `function`, which takes each curve's block of the same rows."""
    return reduce(add, map(function, *of_curves))


def sum_over_all_rows(
    function: Callable[..., T],
    curves: Sequence[Curve],
    rows: AllRows,
    clusters: Clusters | None = None,
) -> T:
    respond = rows.respond
    assert respond is not None

    def of_batch(batch: Batch) -> T:
        scope, response = batch.sample.scope, respond(batch.sample, curves[0].family)
        codes = clusters.codes(batch) if clusters else None
        return sum_over(
            function,
            [
                blocks_of(each, scope, response, each.predictor.link(scope), codes)
                for each in curves
            ],
        )

    return rows.reduce(of_batch, also=[clusters.name] if clusters else [])
