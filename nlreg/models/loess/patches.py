"""Checked polynomial patches that stand in for an expensive function where rows are dense.

The rows are split, as in a k-d tree, until a polynomial follows the function over a cell's box. It
is fitted by least squares to two or three times as many exact values as it has coefficients, so its
residuals test it. A cell with too few rows to repay that work gets no patch, and neither does any
place outside the boxes: there the caller computes the function itself.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement, product

import numpy as np

from nlreg.models.loess.kernels.patches import evaluate_patches
from nlreg.numerics.kdtree import OFF_MIDDLE, widest_axis
from nlreg.numerics.threads import blocks, map_threads
from nlreg.records import Floats, Ints

# By the number of predictors: a patch's total degree, and the exact values that it is fitted to.
_SIZES = {1: (6, 22), 2: (6, 72), 3: (6, 200), 4: (6, 460)}
# A patch is tried only where it would serve this many times as many rows as it costs.
_ROWS_PER_NODE = 3


@dataclass(frozen=True)
class _Stencil:
    """The points at which a patch is fitted, and the matrices of that fit."""

    nodes: Floats  # in the cube [-1, 1]ᵈ
    recipe: Ints  # see evaluate_patches
    solve: Floats  # values at the nodes to coefficients
    check: Floats  # values at the nodes to residuals, each divided by √(1 − leverage)


@cache
def monomials(d: int, degree: int) -> tuple[list[tuple[int, ...]], Ints]:
    """The coordinates in each monomial, low degrees first; and each as an earlier one times one."""
    powers = [c for k in range(degree + 1) for c in combinations_with_replacement(range(d), k)]
    return powers, np.array([(powers.index(c[:-1]), c[-1]) if c else (0, 0) for c in powers])


@cache
def _stencil(d: int) -> _Stencil:
    degree, count = _SIZES[d]
    if d == 1:
        even = np.linspace(0, 1, count)[:, None]
    else:  # the corners, and a Kronecker sequence on the generalised golden ratio
        ratio = np.roots([1, *[0] * (d - 1), -1, -1]).real.max()
        sequence = (0.5 + np.outer(np.arange(count - 2**d), ratio ** -np.arange(1.0, d + 1))) % 1
        even = np.vstack([list(product((0, 1), repeat=d)), sequence])
    nodes = -np.cos(np.pi * even)  # Chebyshev's density, which holds a polynomial at the edges
    powers, recipe = monomials(d, degree)
    basis = np.column_stack([nodes[:, list(c)].prod(axis=1) for c in powers])
    solve = np.linalg.pinv(basis)
    residual = np.eye(count) - basis @ solve
    return _Stencil(nodes, recipe, solve, residual / np.sqrt(np.diag(residual))[:, None])


@dataclass(frozen=True)
class Patches:
    """The arrays of `evaluate_patches`."""

    tree: Ints
    cuts: Floats
    boxes: Floats
    coefficients: Floats

    def __call__(self, at: Floats) -> Floats:
        """The three values at each point; NaN where no patch covers it."""
        out = np.empty((len(at), 3))
        recipe = _stencil(at.shape[1]).recipe

        def run(block: slice) -> None:
            evaluate_patches(
                tree=self.tree,
                cuts=self.cuts,
                boxes=self.boxes,
                coefficients=self.coefficients,
                recipe=recipe,
                at=at[block],
                out=out[block],
            )

        map_threads(run, blocks(len(at), 1 << 14))
        return out


@dataclass(frozen=True)
class _Cell:
    node: int
    x: Floats  # its rows, as columns
    largest_to_try: float  # the largest half-diagonal at which to try a patch again


def fit_patches(
    x: Floats,
    function: Callable[[Floats], Floats],
    tolerance: Callable[[Floats], Floats],
    reach: Callable[[Floats], Floats],
) -> Patches | None:
    """Cover the dense parts of the rows `x`; None if no patch is worth its cost.

    `function` gives three values at each point, and `tolerance` the errors allowed in such values.
    No patch is tried on a box that extends further from its middle than `reach` there.
    """
    stencil = _stencil(x.shape[1])
    tree, cuts, coefficients = [(-1, -1)], [0.0], []
    boxes: list[tuple[Floats, Floats]] = []
    cells, least = [_Cell(0, x.T.copy(), np.inf)], _ROWS_PER_NODE * len(stencil.nodes)
    while cells := [cell for cell in cells if cell.x.shape[1] >= least]:
        low = np.array([cell.x.min(axis=1) for cell in cells])
        high = np.array([cell.x.max(axis=1) for cell in cells])
        middle, half = (low + high) / 2, (high - low) / 2
        size, largest_to_try = (
            np.linalg.norm(half, axis=1),
            np.array([cell.largest_to_try for cell in cells]),
        )

        tried = (size <= largest_to_try) & (half.max(axis=1) <= reach(middle))
        values, excess = np.zeros((len(cells), len(stencil.nodes), 3)), np.full(len(cells), np.inf)
        if tried.any():
            nodes = middle[tried, None] + half[tried, None] * stencil.nodes
            values[tried] = function(nodes.reshape(-1, x.shape[1])).reshape(len(nodes), -1, 3)
            allowed = np.maximum(tolerance(values[tried]), 1e-100)
            excess[tried] = (np.abs(stencil.check @ values[tried]) / allowed).max(axis=(1, 2))
            # Errors seldom fall faster than the fourth power of the size, which spares some tries.
            largest_to_try[tried] = size[tried] / np.clip(excess[tried], 1, 16) ** 0.25

        children = []
        for i, cell in enumerate(cells):
            if excess[i] <= 1:
                tree[cell.node] = (-1, len(boxes))
                boxes.append((middle[i], half[i]))
                coefficients.append(stencil.solve @ values[i])
                continue
            axis = widest_axis(half[i])
            cut = middle[i, axis] + OFF_MIDDLE * half[i, axis]
            tree[cell.node] = (axis, len(tree))
            cuts[cell.node] = cut if cut < high[i, axis] else low[i, axis]
            above = cell.x[axis] > cuts[cell.node]
            for side in (~above, above):
                children.append(_Cell(len(tree), cell.x.compress(side, axis=1), largest_to_try[i]))
                tree.append((-1, -1))
                cuts.append(0.0)
        cells = children
    if not boxes:
        return None
    return Patches(np.array(tree), np.array(cuts), np.array(boxes), np.array(coefficients))
