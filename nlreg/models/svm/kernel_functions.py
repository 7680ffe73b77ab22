"""The kernels of support vector machines, in kernlab's parametrisation.

Each is a function of one inner product, so a block of values is one matrix product and a pass.
"""

import numpy as np

from nlreg.models.svm.kernels import gram
from nlreg.numerics.changes import Changes
from nlreg.numerics.distinct import spread
from nlreg.numerics.threads import blocks, map_threads
from nlreg.records import Floats, Ints, record

# The multiply-adds in one thread's task: about a millisecond of work.
TASK = 1 << 25
# What a link costs, in multiply-adds.
LINK_COST = 20
# The default sigma comes from all pairs of at most this many rows.
SIGMA_ROWS = 300


@record("svr_kernel")
class Kernel:
    """exp(−sigma·‖x − u‖²), x'u, (scale·x'u + offset)^degree or tanh(scale·x'u + offset)."""

    name: str
    sigma: float = 1.0
    degree: int = 1
    scale: float = 1.0
    offset: float = 0.0

    @property
    def link(self) -> gram.Link:
        """The function of the inner product, as `gram.apply_link` takes it."""
        return {"rbf": gram.EXP, "tanh": gram.TANH}.get(self.name, self.degree)

    @property
    def definite(self) -> bool:
        """Whether the dual is convex."""
        return self.name != "tanh" and (self.offset >= 0 or self.degree == 1)

    def left(self, x: Floats) -> Floats:
        """Rows whose inner products with those of `right` are the kernel's arguments."""
        if self.name == "rbf":
            with np.errstate(over="ignore"):  # a row infinitely far away has the kernel 0
                return _extended(x, 2 * self.sigma, -self.sigma * np.vecdot(x, x), 1.0)
        # The intercept absorbs a constant that is added to a linear kernel.
        return _extended(x, self.scale, 0.0 if self.link == 1 else self.offset)

    def right(self, u: Floats) -> Floats:
        """The other factor of the kernel's arguments."""
        if self.name == "rbf":
            return _extended(u, 1.0, 1.0, -self.sigma * np.vecdot(u, u))
        return _extended(u, 1.0, 1.0)


def _extended(x: Floats, multiple: float, *columns: Floats | float) -> Floats:
    """A multiple of x, with more columns after it."""
    n, p = x.shape
    out = np.empty((n, p + len(columns)))
    np.multiply(x, multiple, out=out[:, :p])
    for j, column in enumerate(columns):
        out[:, p + j] = column
    return out


def kernel_matrix(left: Floats, right: Floats, link: gram.Link, space: Floats) -> Floats:
    """The symmetric matrix link(left · rightᵀ), written in the vector `space`."""
    n = len(left)
    matrix = space.view(left.dtype)[: n * n].reshape(n, n)

    def fill(rows: slice) -> None:
        np.matmul(left[rows], right[rows.start :].T, out=matrix[rows, rows.start :])
        gram.link_and_mirror(matrix, rows.start, rows.stop, link)

    if n * n * (left.shape[1] + LINK_COST) < TASK // 2:
        fill(slice(0, n))
    else:
        map_threads(fill, blocks(n, gram.TILE_ROWS))
    return matrix


def expansion(left: Floats, right: Floats, coefficients: Floats, link: gram.Link) -> Floats:
    """link(left · rightᵀ) · coefficients, a vector or a matrix, one tile of the product at a time.

    A tile is transposed, as with that layout BLAS need not repack the factors of a short product.
    """
    if link == 1:
        return left @ (right.T @ coefficients)
    out = np.zeros((len(left), *coefficients.shape[1:]))
    coefficients = coefficients.astype(left.dtype, copy=False)
    parts = [(right[each], coefficients[each]) for each in blocks(len(right), gram.TILE_COLUMNS)]

    def add(task: slice) -> None:
        space = np.empty(gram.TILE_ROWS * gram.TILE_COLUMNS, left.dtype)
        for rows in blocks(task.stop - task.start, gram.TILE_ROWS):
            sums, factor = out[task][rows], left[task][rows].T.copy()
            for columns, weights in parts:
                values = space[: len(columns) * len(sums)]
                tile = np.matmul(columns, factor, out=values.reshape(len(columns), -1))
                gram.apply_link(values, link)
                sums += tile.T @ weights

    tile_work = gram.TILE_ROWS * (len(right) + 1) * (right.shape[1] + LINK_COST)
    map_threads(add, blocks(len(left), gram.TILE_ROWS * (TASK // tile_work + 1)))
    return out


def changed_expansion(
    kernel: Kernel, x: Floats, changes: Changes, right: Floats, coefficients: Floats
) -> Floats:
    """The expansion at `x` after each change, from the changed columns alone."""
    left, old, new = kernel.left(x), x.T[changes.columns], changes.values
    arguments, partners = left @ right.T, np.ascontiguousarray(right.T)
    out = np.tile(expansion(left, right, coefficients, kernel.link), (len(changes), 1))
    if kernel.name == "rbf":
        shifts = 2 * kernel.sigma * (new - old)
        constants = changes.totals(shifts * (new + old) / -2)
    else:
        shifts, constants = kernel.scale * (new - old), np.zeros(out.shape)

    def shift(part: slice) -> None:
        gram.shifted_expansion(
            arguments,
            starts=changes.starts[part.start : part.stop + 1],
            columns=changes.columns,
            shifts=shifts,
            constants=constants[part],
            partners=partners,
            coefficients=coefficients,
            link=kernel.link,
            out=out[part],
        )

    map_threads(shift, blocks(len(changes), 16))
    return out


def default_sigma(x: Floats, order: Ints) -> float:
    """The mean of the reciprocals of the 10th and 90th percentiles of non-zero squared distance.

    This is the rule of Caputo et al. (2002). The rows are taken at even steps through `order`.
    """
    sample = x[spread(order, SIGMA_ROWS)]
    if (sample == sample[0]).all():  # nearly every row is the same: compare the others with it
        squares = np.square(x - sample[0]).sum(axis=1)
        squares = np.sort(squares[squares > 0])
    else:
        sample -= sample[len(sample) // 2].copy()
        squares = sample @ sample.T
        lengths = squares.diagonal().copy()
        squares *= -2
        squares += lengths
        squares += lengths[:, None]
        squares = np.sort(squares, axis=None)
        # Skip the distances between equal rows, which are rounding error. Each pair occurs twice.
        squares = squares[np.searchsorted(squares, 1e-13 * lengths.max(), "right") :: 2]
    if not len(squares):
        return 1.0
    places = np.array([0.1, 0.9]) * (len(squares) - 1)
    return float(np.mean(1 / np.interp(places, np.arange(len(squares)), squares)))
