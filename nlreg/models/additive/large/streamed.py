"""The engine's chunks, made from each batch of the data as it is read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from nlreg.data.chunks import Chunk, Chunks, InMemory
from nlreg.data.columns import Factor
from nlreg.errors import NlregError
from nlreg.families import Family, Response
from nlreg.formula.design.design import Design
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.large.all_rows import AllRows, Batch
from nlreg.models.additive.engine.scoring import Scored, local_scoring, runs_away
from nlreg.models.additive.engine.steps import Stepper
from nlreg.models.additive.engine.working import Problem, fit_at
from nlreg.models.additive.large.clusters import Clusters
from nlreg.models.base.large import IN_MEMORY, batch_response
from nlreg.numerics.rows import Rows
from nlreg.records import Floats

T = TypeVar("T")

# The chunks of some rows in memory.
Build = Callable[[Scope, Response], InMemory]


@dataclass(frozen=True)
class _Maker:
    """What a worker needs to make chunks. `designs` have each linear predictor's offsets."""

    build: Build
    designs: tuple[Design, ...]
    family: Family
    respond: Callable[..., Response]
    largest: float  # of the responses
    reads_designs: bool = True
    clusters: Clusters | None = None

    def chunks(self, batch: Batch) -> InMemory:
        scope, response = batch.sample.scope, self.respond(batch.sample, self.family)
        if self.reads_designs:
            chunks = self.build(scope, response).for_one_pass()
        else:
            if not isinstance(batch.sample.y, Factor) and response.y.ndim == 1:
                self._check(response, batch.sample.design)
            offsets = tuple(design.offset(scope) for design in self.designs)
            no_columns = (Rows(scope.n, 0, lambda _: ()),)
            chunks = InMemory(no_columns, offsets, response.y, response.weights).without_designs()
        return chunks.with_extra(cluster=self.clusters.codes(batch)) if self.clusters else chunks

    def _check(self, response: Response, design: Design) -> None:
        """A family may also ask that some response is large enough, which no batch need show."""
        if not self.family.has_class_columns:
            self.family.check(np.append(response.y, self.largest), design.response_label or "")


def _of_batch(maker: _Maker, function: Callable[[Batch, InMemory], T], batch: Batch) -> T:
    return function(batch, maker.chunks(batch))


@dataclass(frozen=True)
class Streamed(Chunks):
    """Unless it `needs_predictors`, its designs are made without them, as a constant's is."""

    rows: AllRows
    maker: _Maker
    n: int
    needs_predictors: bool = True

    def __getstate__(self) -> dict[str, Any]:
        """A pass's function may hold its problem, and must not take the data to each worker."""
        return {"n": self.n}

    def map(self, function: Callable[[Chunk], T]) -> Iterator[T]:
        raise NlregError(f"This model needs all the rows in memory at once. {IN_MEMORY}")

    def reduce(self, function: Callable[[Chunk], T]) -> T:
        return self.reduce_batches(lambda _, chunks: chunks.reduce(function))

    def reduce_batches(self, function: Callable[[Batch, InMemory], T]) -> T:
        """The sum of `function` of each batch and its chunks."""
        maker = self.maker
        predictors = self.needs_predictors and maker.reads_designs
        return self.rows.reduce(
            partial(_of_batch, maker, function),
            predictors=None if predictors or self.rows.respond else (),
            also=[maker.clusters.name] if maker.clusters else [],
        )

    def without_designs(self) -> Self:
        return replace(self, maker=replace(self.maker, reads_designs=False))

    def with_clusters(self, clusters: Clusters) -> Self:
        return replace(self, maker=replace(self.maker, clusters=clusters))


def total(scored: Scored, measure: Callable[[Floats, Floats, Floats], float]) -> float:
    """The sum over the rows of a measure of their responses, means and weights."""
    chunks, rows = fit_at(scored.problem, scored.beta)
    return float(chunks.reduce(lambda chunk: measure(*rows(chunk)[:3])))


def score_all_rows(
    rows: AllRows,
    build: Build,
    designs: tuple[Design, ...],
    in_sample: Problem,
    stepper: Stepper,
    needs_predictors: bool = True,
) -> Scored:
    """Local scoring on all the rows. It begins where it ends on the sample, which saves passes."""
    family, start = in_sample.family, None
    if not family.is_linear:
        trial = local_scoring(in_sample, replace(stepper, centres=()))
        if trial.converged and not runs_away(trial):  # as a rare level's coefficient may
            family, start = trial.problem.family, trial.beta
    largest = max(in_sample.chunks.without_designs().map(lambda chunk: chunk.y.max()))
    maker = _Maker(build, designs, family, rows.respond or batch_response, largest)
    chunks = Streamed(rows, maker, rows.n, needs_predictors)
    return local_scoring(Problem.of(chunks, in_sample.predictors, family), stepper, start)
