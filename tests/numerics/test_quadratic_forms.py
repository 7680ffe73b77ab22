"""x'Mx from sparse and dense parts, against the dense matrix."""

import numpy as np

from nlreg.numerics.rows import Sparse, quadratic_forms


def test_quadratic_forms_are_those_of_the_dense_matrix():
    random, n = np.random.default_rng(0), 50
    runs = Sparse(random.integers(6, size=(2, n), dtype=np.int32), random.random((2, n, 4)), 9)
    levels = Sparse.indicators(random.integers(-1, 5, n), 5)
    parts = [random.random((n, 3)), levels, runs, random.random((n, 2)), np.zeros((n, 0))]
    x = np.hstack([part.dense() if isinstance(part, Sparse) else part for part in parts])
    root = random.normal(size=(19, 19))
    expected = np.square(x @ root).sum(axis=1)
    np.testing.assert_allclose(quadratic_forms(parts, root @ root.T), expected, rtol=1e-12)
