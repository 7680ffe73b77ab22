"""The sparse factorisation of random effects' cross-products, against dense linear algebra."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import nlreg as nl
from nlreg.numerics.levels import elimination, ordering
from nlreg.numerics.levels.coupling import Coupling, level_products
from nlreg.numerics.levels.inverse import SparseInverse
from nlreg.numerics.penalised import CrossProducts, Factorisation
from nlreg.numerics.rows import Sparse

RANDOM, N = np.random.default_rng(0), 1200
SUBJECT = np.arange(N) // 6
STRUCTURES = {
    "curves": [SUBJECT * 3, SUBJECT * 3 + 1, SUBJECT * 3 + 2],
    "nested": [SUBJECT, 200 + SUBJECT // 4, 250 + SUBJECT // 40],
    "crossed": [SUBJECT, 200 + RANDOM.integers(60, size=N)],
    "crossed nearby": [SUBJECT, 200 + SUBJECT + RANDOM.integers(4, size=N)],
    "too few to be sparse": [SUBJECT % 3, 3 + np.arange(N) % 4],
}


def products_of(runs):
    start = np.array(runs, np.int32)
    values = np.random.default_rng(1).normal(1, 1, (*start.shape, 1))
    part, weights = Sparse(start, values, start.max() + 1), np.linspace(0.5, 2, start.shape[1])
    return part, weights, level_products([part], part.size, weights)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_the_inverse_is_the_dense_one(structure):
    part, weights, sums = products_of(STRUCTURES[structure])
    diagonal, lower = pickle.loads(pickle.dumps(sums))
    z, penalty = part.dense(), np.linspace(0.5, 3, part.size)
    matrix = z.T * weights @ z + np.diag(penalty)
    ours, dense = SparseInverse(diagonal + penalty, Coupling.of(lower)), np.linalg.inv(matrix)
    identity = np.eye(part.size)
    assert ours.logdet == pytest.approx(np.linalg.slogdet(matrix)[1], rel=1e-12)
    assert_allclose(ours.diagonal, dense.diagonal(), rtol=1e-11)
    assert_allclose(ours.times(identity), dense, atol=1e-12)
    assert_allclose(ours.half(identity).T @ ours.half(identity), dense, atol=1e-12)
    assert_allclose(ours.from_noise(identity) @ ours.from_noise(identity).T, dense, atol=1e-12)
    # Training rows, rows with levels that never met, and an average of many.
    rows = np.vstack([z[:50], z[:50] + z[:-51:-1], z.mean(axis=0)])
    forms = ours.quadratic_forms(sparse.csr_array(rows))
    assert_allclose(forms, np.vecdot(rows @ dense, rows), rtol=1e-10)
    # A difference with a step of 1e-5, and then a mean of 16 random probes.
    assert_allclose(ours.squared_times(penalty), dense**2 @ penalty, rtol=2e-5)
    estimate = ours.estimated_squared_times(penalty)
    assert estimate.sum() == pytest.approx((dense**2 @ penalty).sum(), rel=0.3)


@pytest.mark.parametrize("structure", ["curves", "nested"])
def test_nested_levels_fill_nothing_in(structure):
    part, _, (_, lower) = products_of(STRUCTURES[structure])
    found = Coupling.of(lower).ordering
    assert found.dense <= 5  # the five outermost groups
    assert len(found.rows) + found.dense == lower.nnz + part.size


def test_the_factor_of_levels_that_are_crossed_nearby_grows_in_proportion():
    def entries(subjects):
        subject = np.arange(5 * subjects) // 5
        near = subjects + subject // 4 + RANDOM.integers(10, size=len(subject))
        found = Coupling.of(products_of([subject, near])[2][1]).ordering
        return len(found.rows) + found.dense**2

    assert entries(20_000) < 12 * entries(2000)


def test_levels_that_are_crossed_too_widely_are_refused(monkeypatch):
    monkeypatch.setattr(ordering, "MOST_DENSE", 30)
    lower = products_of(STRUCTURES["crossed"])[2][1]
    with pytest.raises(nl.FormulaError, match="crossed so widely"):
        ordering.find_ordering(lower)


def test_entries_from_a_file_must_lie_below_the_diagonal():
    coupling = Coupling.of(products_of(STRUCTURES["nested"])[2][1])
    coupling.validate()
    with pytest.raises(nl.NlregError, match="out of place"):
        replace(coupling, columns=0 * coupling.columns + coupling.size - 1).validate()


def test_traces_are_those_of_the_dense_inverse(monkeypatch):
    part, weights, (diagonal, lower) = products_of(STRUCTURES["curves"])
    z, random, p = part.dense() * np.sqrt(weights)[:, None], np.random.default_rng(1), 11
    x = random.normal(size=(len(z), p)) + z @ random.normal(size=(z.shape[1], p))
    gram = np.vstack([x.T @ x, z.T @ x])
    products = CrossProducts(gram, diagonal, np.zeros(len(gram)), 0.0, coupling=Coupling.of(lower))
    penalties = random.random((3, len(gram)))
    penalties[0, p:] = 0
    total = penalties.sum(axis=0)
    inverse = np.linalg.inv(products.whole_gram() + np.diag(total))
    monkeypatch.setattr(elimination, "_CELLS_AT_ONCE", 1)  # so that there are two blocks of columns
    monkeypatch.setattr(elimination, "_CACHED_CELLS", 1)  # and several of rows
    solution = Factorisation(products, total)
    traces, forms = solution.traces(penalties)
    assert_allclose(traces, penalties @ inverse.diagonal())
    assert_allclose(solution.times(penalties), penalties @ inverse, atol=1e-10)
    assert_allclose(solution.squared_times(penalties), penalties @ inverse**2, rtol=2e-5)
    # The levels' share is a difference with a step of 1e-5.
    assert_allclose(forms, penalties @ inverse**2 @ penalties.T, rtol=2e-5)
