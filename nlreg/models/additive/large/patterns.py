"""The residuals by which a basis grows, summed over all the rows in cells of its variables."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from nlreg.data.chunks import InMemory
from nlreg.data.columns import Factor
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.large.all_rows import Batch
from nlreg.inference.basis_size import Binned, Residuals
from nlreg.inference.residual_pattern import cell_edges
from nlreg.models.additive.engine.scoring import Scored
from nlreg.models.additive.engine.working import RowScores
from nlreg.models.additive.large.streamed import Streamed
from nlreg.records import Floats

# For some rows and their scores, the residuals along each smooth.
Along = Callable[[Scope, RowScores], Sequence[Residuals]]


@dataclass(frozen=True)
class _Pooled(Residuals):
    """Its rows stand for the cells of all the rows. `sample` has some real ones."""

    whole: Binned
    sample: Residuals

    def binned(self) -> Binned:
        return self.whole

    def correlation(self) -> float | None:
        return self.sample.correlation()


def pooled(
    scored: Scored, along: Along, in_sample: Sequence[Residuals], labels: Sequence[Sequence[str]]
) -> list[Residuals]:
    """Each of the sample's residuals, for all the rows. `labels` are those of their inputs."""
    chunks = scored.problem.chunks
    assert isinstance(chunks, Streamed)

    def summed(edges: dict[int, tuple[Floats, ...]]) -> dict[int, Binned]:
        def of_batch(batch: Batch, own: InMemory) -> tuple[Binned, ...]:
            fit = scored.on(own)
            rows = RowScores.of(fit.problem, fit.linear_predictor(), fit.shortfall())
            found = along(batch.sample.scope, rows)
            return tuple(found[at].binned_at(bins) for at, bins in edges.items())

        sums = chunks.reduce_batches(of_batch) if edges else ()
        return {at: Binned(*each) for at, each in zip(edges, sums, strict=True)}

    coarse = summed({at: each.space.bins for at, each in enumerate(in_sample)})
    found = [
        _Pooled(
            **{own.name: getattr(each, own.name) for own in fields(each)},
            whole=coarse[at],
            sample=each,
        )
        for at, each in enumerate(in_sample)
    ]
    edges = {
        at: cell_edges([chunks.rows.distinct(label) for label in labels[at]], chunks.n)
        for at, each in enumerate(found)
        if each.has_pattern
    }
    for at, cells in summed(edges).items():
        found[at] = _as_rows(found[at], edges[at], cells)
    return list(found)


def _as_rows(residuals: _Pooled, edges: Sequence[Floats], cells: Binned) -> _Pooled:
    """Three rows for each cell, which have its sums, and between them the noise of its rows."""
    by, shape = residuals.by, residuals.shape(edges)
    used = np.flatnonzero(cells.totals[:, 1] > 0)
    sums, weights = cells.totals[used].T
    noise = max(cells.squares - sums @ (sums / weights), 0) / max(cells.rows - len(used), 1)
    steps = [-1.0, 0.0, 1.0] if cells.rows >= 3 * math.prod(shape[1:]) else [0.0]
    copies = len(steps)
    scores = sums[:, None] / copies + np.outer(np.sqrt(noise * weights / copies), steps)
    level, *places = np.unravel_index(used.repeat(copies), shape)
    return replace(
        residuals,
        inputs=[own[at] for own, at in zip(edges, places, strict=True)],
        by=replace(by, codes=level.astype(np.int32)) if isinstance(by, Factor) else None,
        scores=scores.ravel(),
        weights=weights.repeat(copies) / copies,
    )
