"""Smooths of matrix columns: each row has the sum over j of by[j]·f(x[j]) (Wood 2017)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.errors import DataError
from nlreg.numerics.rows import Part, Sparse, transposed_times
from nlreg.numerics.threads import blocks
from nlreg.records import Floats
from nlreg.terms.smooth.space import Request, SmoothBasis, Space, as_dense

# The entries whose basis functions are held at once.
_BLOCK = 8192
# The made-up rows on which a function's sum is seen to vary.
_TRIAL_ROWS = 50


def _is_matrix(column: Column | None) -> bool:
    return isinstance(column, np.ndarray) and column.ndim == 2


def _aligned(columns: Sequence[Column]) -> list[Floats]:
    """Matrices of one shape. A row's one value goes with each entry of the others."""
    matrices = [x if x.ndim == 2 else x[:, None] for x in map(np.asarray, columns)]
    if len(widths := {each.shape[1] for each in matrices} - {1}) > 1:
        counts = " and ".join(map(str, sorted(widths)))
        raise DataError(
            f"A smooth's matrices must have one width, and these have {counts} columns."
        )
    return list(np.broadcast_arrays(*matrices))


def _have_one_row(matrices: Sequence[Floats]) -> bool:
    """Whether each repeats its first row, as the wavelengths of spectra do."""
    return all(len(each) and (each == each[0]).all() for each in matrices)


def of_entries(request: Request) -> Request:
    """The request, with each entry of its matrices as a row. The basis is built on those."""
    if not any(map(_is_matrix, request.inputs)):
        return request
    if any(isinstance(each, Factor) for each in request.inputs):
        request.fail("a factor cannot be smoothed with a matrix. Give it as by=.")
    matrices = _aligned(request.inputs)
    rows = slice(1) if _have_one_row(matrices) else slice(None)
    return replace(request, inputs=tuple(each[rows].flatten() for each in matrices))


def for_sums(request: Request, space: Space, inputs: Sequence[Column], by: Column | None) -> Space:
    """The space, which must suit a sum. Residuals say nothing of its size, so it does not grow."""
    if space.transform is None or space.smoother is not None:
        request.fail(
            "a matrix column goes with a spline in s(), te() or ti(), and not with a random "
            "effect or lo(). For a coefficient for each column, write it as a plain term."
        )
    if space.df is not None:
        request.fail("df cannot be used with a matrix column. Drop it, or give k= and fx=TRUE.")
    if not isinstance(by, np.ndarray) and _have_one_row(_aligned(inputs)):
        request.fail(
            "every row has the same values, so the sum is a constant. Give the matrix of "
            "measurements as by=, as in s(lag, by=exposure)."
        )
    return replace(_without_constant_sums(space, inputs, by), most=0)


def _without_constant_sums(space: Space, inputs: Sequence[Column], by: Column | None) -> Space:
    """A line in the lag alone has the same sum in every row, so the intercept stands for it. A
    curve in it has too, but is kept, as its penalty holds it at zero."""
    assert space.transform is not None
    weights = by if by is not None and _is_matrix(by) else np.ones(len(inputs[0]))
    rng, trials = np.random.default_rng(0), []
    for x in _aligned([weights, *inputs]):
        low, high = (x[0], x[0]) if _have_one_row([x]) else (x.min(), x.max())
        trials.append(rng.uniform(low, high, (_TRIAL_ROWS, x.shape[1])))
    sums = _sums(space.basis, *trials)
    sizes = (np.abs(sums) @ np.abs(space.transform)).max(axis=0)
    kept = np.ptp(sums @ space.transform, axis=0) > 1e-10 * sizes
    kept[0] = True  # the constant, which centring removes
    if not space.unpenalised:
        kept |= space.penalties.any(axis=0)
    if kept.all():
        return space
    return replace(
        space,
        transform=space.transform.compress(kept, axis=1),
        penalties=space.penalties.compress(kept, axis=1),
        shrinkage=None if space.shrinkage is None else space.shrinkage.compress(kept, axis=1),
    )


def evaluate(
    basis: SmoothBasis, inputs: Sequence[Column], by: Column | None
) -> tuple[Part, Column | None]:
    """The basis, summed over any matrices; and `by`, unless the sum has used it."""
    if not any(map(_is_matrix, (*inputs, by))):
        return basis.evaluate(inputs), by
    if by is None or isinstance(by, Factor):
        return _sums(basis, *_aligned([np.ones(len(inputs[0])), *inputs])), by
    return _sums(basis, *_aligned([by, *inputs])), None


def _sums(basis: SmoothBasis, weights: Floats, *inputs: Floats) -> Floats:
    n, width = weights.shape
    if _have_one_row(inputs):
        return weights @ as_dense(basis.evaluate([x[0].copy() for x in inputs]))
    sums = np.empty((n, basis.size))
    for rows in blocks(n, max(_BLOCK // width, 1)):
        part, own = basis.evaluate([x[rows].flatten() for x in inputs]), weights[rows]
        if isinstance(part, Sparse):
            offsets = np.repeat(np.arange(len(own), dtype=np.int32) * part.size, width)
            apart = Sparse(part.start + offsets, part.values, len(own) * part.size)
            sums[rows] = transposed_times([apart], own.flatten()[:, None]).reshape(len(own), -1)
        else:
            sums[rows] = (own[:, None] @ part.reshape(len(own), width, -1))[:, 0]
    return sums
