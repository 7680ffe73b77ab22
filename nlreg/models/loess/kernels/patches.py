"""Evaluation of a piecewise polynomial whose pieces are the leaves of a k-d tree."""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.records import Floats, Ints


@kernel(reorder=True, allocates=True)
def evaluate_patches(
    tree: Ints,
    cuts: Floats,
    boxes: Floats,
    coefficients: Floats,
    recipe: Ints,
    at: Floats,
    out: Floats,
) -> None:
    """Write three values for each point, or NaN where no patch covers it.

    A row of `tree` is a node's axis and first child or, with axis -1, a leaf's patch (-1 for none).
    `boxes` is patches × (middle, half-width) × axes. Monomial k is monomial `recipe[k, 0]` times
    coordinate `recipe[k, 1]`, scaled to [-1, 1].
    """
    u, monomials = np.empty(at.shape[1]), np.ones(len(recipe))
    patch = -1
    for i in range(len(at)):
        same = patch >= 0  # rows come in order, so most are well inside the last one's patch
        for k in range(len(u) if same else 0):
            same &= abs(at[i, k] - boxes[patch, 0, k]) < 0.999 * boxes[patch, 1, k]
        if not same:
            node = 0
            while tree[node, 0] >= 0:
                child = tree[node, 1]
                node = child + 1 if at[i, tree[node, 0]] > cuts[node] else child
            patch = tree[node, 1]
        covered = patch >= 0
        for k in range(len(u) if covered else 0):
            offset, half = at[i, k] - boxes[patch, 0, k], boxes[patch, 1, k]
            covered &= abs(offset) <= half * (1 + 1e-6)
            u[k] = offset / half if half else 0.0
        a = b = c = np.nan
        if covered and len(u) == 1:  # Horner's rule, which needs no table of monomials
            a = b = c = 0.0
            for k in range(len(recipe) - 1, -1, -1):
                a = a * u[0] + coefficients[patch, k, 0]
                b = b * u[0] + coefficients[patch, k, 1]
                c = c * u[0] + coefficients[patch, k, 2]
        elif covered:
            a = b = c = 0.0
            for k in range(len(recipe)):
                lower, axis = np.uint64(recipe[k, 0]), np.uint64(recipe[k, 1])
                value = monomials[lower] * u[axis] if k else 1.0
                monomials[k] = value
                a += value * coefficients[patch, k, 0]
                b += value * coefficients[patch, k, 1]
                c += value * coefficients[patch, k, 2]
        out[i, 0], out[i, 1], out[i, 2] = a, b, c
