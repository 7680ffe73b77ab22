"""The working problem of a likelihood that is not a sum over the rows, as Cox's is not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nlreg.data.chunks import Chunk, Chunks, InMemory
from nlreg.errors import FormulaError
from nlreg.families.coupled import Coupled
from nlreg.numerics.rows import Part, Rows, Sparse, gram, transposed_times
from nlreg.records import Floats

# A column with less than this share of its squares left in the Hessian has only rounding error.
_UNSEEN = 1e-11
# The Hessian is dense, even in the levels of a random effect, and so are the sums that give it.
_MOST_COLUMNS, _MOST_CELLS = 5000, 500_000_000


def as_one_chunk(chunks: Chunks) -> Chunks:
    """The same rows, of one linear predictor, for passes that need them all at once."""
    pieces = list(chunks.map(lambda chunk: chunk))
    parts = [_stacked(each) for each in zip(*(piece.designs[0] for piece in pieces), strict=True)]
    size = sum(part.shape[1] for part in parts)
    if size > _MOST_COLUMNS or size * chunks.n > _MOST_CELLS:
        raise FormulaError(
            f"The terms have {size:,} columns in {chunks.n:,} rows, and this family's limits are "
            f"{_MOST_COLUMNS:,} columns and {_MOST_CELLS:,} cells. For a factor of many levels, "
            "use strata() or cluster=."
        )
    offsets = [piece.offsets[0] for piece in pieces if piece.offsets[0] is not None]
    return InMemory(
        designs=(Rows(chunks.n, size, lambda _: parts, chunk=chunks.n),),
        offsets=(np.concatenate(offsets) if offsets else None,),
        y=np.concatenate([piece.y for piece in pieces]),
        weights=np.concatenate([piece.weights for piece in pieces]),
    )


def _stacked(parts: Sequence[Part]) -> Part:
    if not (sparse := [part for part in parts if isinstance(part, Sparse)]):
        return np.concatenate([np.asarray(part) for part in parts])
    start = np.concatenate([part.start for part in sparse], axis=1)
    return replace(sparse[0], start=start, values=np.concatenate([p.values for p in sparse], 1))


def products(
    family: Coupled, chunk: Chunk, mean: Floats, score: Floats, information: Floats
) -> tuple:
    """The `score`, `diagonal` and `gram` of the working problem.

    The likelihood says nothing of a constant, so the Hessian gains information on the intercept, as
    if a Poisson total had been seen too. The equations are then those of any model with an
    intercept, and what they say of the other coefficients is unchanged.
    """
    parts = chunk.designs[0]
    whole = gram(parts, information)
    own = whole - family.coupling(mean, chunk.weights, parts)
    unseen = own.diagonal() <= _UNSEEN * whole.diagonal()  # as a column that is constant in strata
    own[unseen], own[:, unseen] = 0, 0
    gradient, totals = transposed_times(parts, np.column_stack([score, information])).T
    return (gradient,), np.zeros(0), ((own + np.outer(totals, totals / information.sum()),),)
