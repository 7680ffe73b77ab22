"""The forward and backward passes of MARS, against brute force and against earth."""

import gzip
import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from nlreg.models.mars import factorisation, search
from nlreg.models.mars.basis import Hinge, HingeBasis
from nlreg.models.mars.columns import Columns
from nlreg.models.mars.forward import forward_pass
from nlreg.models.mars.importance import gcv_importance
from nlreg.models.mars.pruning import prune, refit

EARTH = json.loads(
    gzip.decompress((Path(__file__).parents[2] / "reference/mars.json.gz").read_bytes())
)


def run(x, y, weights=None, **changes):
    p = x.shape[1]
    settings = {"names": [f"x{j}" for j in range(p)], "linear": np.zeros(p, bool), "redundant": 0}
    settings |= {"degree": 1, "nk": 15, "penalty": 2.0, "thresh": 0.0, "minspan": 1, "endspan": 1}
    weights = np.ones(len(y)) if weights is None else weights
    return forward_pass(Columns.of(x), y, weights, **settings | changes)


def values(term, x):
    result = np.ones(len(x))
    for column, knot, sign in term:
        result *= np.maximum(sign * (x[:, column] - knot), 0) if sign else x[:, column] - knot
    return result


def least_squares(columns, y, weights):
    """The weighted residual sum of squares."""
    matrix, response = np.column_stack(columns) * np.sqrt(weights)[:, None], y * np.sqrt(weights)
    matrix = matrix / np.maximum(np.linalg.norm(matrix, axis=0), 1e-300)
    return np.sum((response - matrix @ np.linalg.lstsq(matrix, response, rcond=1e-11)[0]) ** 2)


def best_step(terms, x, y, weights, degree, endspan, penalty):
    """The RSS after the best step, with a least-squares fit for every parent, column and knot."""

    def score(rss, added):
        size = len(terms) + added
        return rss if penalty < 0 else rss / (len(y) - size - penalty * (size - 1) / 2) ** 2

    model, found = [values(term, x) for term in terms], []
    for (term, parent), j in product(zip(terms, model, strict=True), range(x.shape[1])):
        if len(term) == degree or j in [hinge.column for hinge in term]:
            continue
        line, counted = parent * x[:, j], 1 + len(term) / 2
        straight = least_squares([*model, line], y, weights)
        spanned = least_squares(model, line, weights) <= 1e-12 * (weights @ line**2)
        if not spanned:
            found.append((score(straight, counted), straight))
        seen = x[parent != 0, j]
        for knot in np.unique(seen):
            if min((seen < knot).sum(), (seen > knot).sum()) >= endspan * (2 if term else 1):
                pair = [parent * np.maximum(sign * (x[:, j] - knot), 0) for sign in (1, -1)]
                bent = least_squares([*model, *pair], y, weights)
                if spanned or score(bent, 2) < score(straight, 1):
                    found.append((score(bent, counted), bent))
    return min(found)[1]


def awkward(seed, n):
    """Uniform, skewed, tied, two-valued, mostly zero and constant columns."""
    rng = np.random.default_rng(seed)
    columns = [rng.random(n), rng.lognormal(0, 2, n), rng.integers(0, 5, n), rng.random(n) < 0.7]
    x = np.column_stack([*columns, rng.random(n) * (rng.random(n) < 0.4), np.full(n, 3.0)])
    y = np.sin(5 * x[:, 0]) * (1 + x[:, 3]) + np.log(x[:, 1]) / 3 + (x[:, 2] - 2) ** 2 * x[:, 4]
    return x, y + rng.normal(0, 0.3, n), rng.choice([0.5, 1.0, 4.0], n)


@pytest.mark.parametrize("penalty", [-1.0, 2.0])
@pytest.mark.parametrize(("seed", "degree", "endspan"), list(product((0, 1), (1, 2, 3), (1, 3))))
def test_each_step_is_the_best_of_a_brute_force_search(seed, degree, endspan, penalty):
    x, y, weights = awkward(seed, 40)
    forward = run(x, y, weights, degree=degree, endspan=endspan, penalty=penalty)
    terms, rss = forward.basis.terms(), forward.rss_by_size()
    assert forward.steps[-1] == 7
    for step in range(1, 8):
        before, after = np.searchsorted(forward.steps, [step, step + 1])
        best = best_step(terms[:before], x, y, weights, degree, endspan, penalty)
        expected = pytest.approx(best, 1e-6)  # gains within 1e-7 of each other are ties
        assert least_squares([values(term, x) for term in terms[:after]], y, weights) == expected
        assert rss[after - 1] == expected


def test_a_lone_hinge_faces_the_way_that_leaves_the_least_sum_of_t():
    signs = []
    for seed in range(4):
        x, y, _ = awkward(seed, 200)
        forward = run(x, y, nk=21, minspan=5, endspan=5)
        terms, steps = forward.basis.terms(), list(forward.steps)
        for k, term in enumerate(terms):
            if term and term[0].sign and steps.count(steps[k]) == 1:
                sums = []
                for last in (term, (term[0]._replace(sign=-term[0].sign),)):
                    inverse = np.linalg.pinv(HingeBasis.of([*terms[:k], last]).matrix(x))[1:]
                    sums.append(np.sum(abs(inverse @ y) / np.linalg.norm(inverse, axis=1)))
                assert sums[0] <= sums[1] * (1 + 1e-6)  # ties
                signs.append(term[0].sign)
    assert set(signs) == {-1, 1}


def test_noise_about_a_line_seldom_draws_a_knot():
    rng, bent = np.random.default_rng(0), 0
    for _ in range(100):
        x = rng.random((200, 1))
        bent += len(run(x, x[:, 0] + rng.normal(0, 0.3, 200), nk=3, endspan=7).basis) == 3
    # GCV asks for F > 4, which one knot reaches 5% of the time, and the best of all about 20%.
    assert bent < 35


@pytest.mark.parametrize("outlier", [1e9, -1e9])
def test_an_outlier_in_x_does_not_hide_the_knots(outlier):
    rng = np.random.default_rng(0)
    x = np.append(rng.random(199), outlier)
    y = np.append(np.abs(np.abs(x[:-1] - 0.5) - 0.25), 0.25) + rng.normal(0, 0.005, 200)
    assert run(x[:, None], y, nk=21).rss < 200 * 0.006**2  # the noise, with room for its scatter


def test_the_result_depends_on_neither_threads_nor_memory(monkeypatch):
    x, y, weights = awkward(2, 400)
    expected = run(x, y, weights, degree=3, nk=21)
    for name, value in {"KEPT_BYTES": 0, "KEPT_COPIES": 2, "_TABLE_ROWS": 100}.items():
        monkeypatch.setattr(search, name, value)
    monkeypatch.setattr(factorisation, "_BLOCK_ROWS", 150)
    for threads in "12":
        monkeypatch.setenv("NLREG_THREADS", threads)
        assert run(x, y, weights, degree=3, nk=21).basis.terms() == expected.basis.terms()


def test_a_long_pass_keeps_its_factorisation_exact():
    x, y, weights = awkward(3, 600)
    forward = run(x, y, weights, degree=2, nk=201)
    columns = [values(term, x) for term in forward.basis.terms()]
    assert len(columns) > 100
    assert forward.rss == pytest.approx(least_squares(columns, y, weights), 1e-8)  # rounding


@pytest.mark.parametrize(
    ("rows", "minspan", "first", "last"),
    [(100, 4, 8, 92), (101, 4, 9, 93), (103, 4, 8, 96), (103, 7, 10, 94), (200, 7, 9, 191)],
)
def test_knots_lie_on_the_ranks_that_earth_uses(rows, minspan, first, last):
    assert list(search.knot_ranks(rows, minspan, 7) + 1) == list(range(first, last + 1, minspan))


def test_default_spans_are_those_in_earths_trace():
    assert (search.default_minspan(951, 228), search.default_endspan(228)) == (8, 15)
    assert (search.default_minspan(100, 3), search.default_endspan(3)) == (5, 8)


def test_each_stopping_rule():
    x, y, _ = awkward(0, 60)
    assert run(x, y, nk=5).stopped == "nk"
    assert run(x, y, nk=101, thresh=0.05).stopped == "thresh"
    assert run(x, 2 * x[:, 0], thresh=0.001).stopped == "rsq"
    assert run(x[:, 3:4], y).stopped == "exhausted"
    assert run(x[:9], y[:9], thresh=1e-9, penalty=4.0).stopped == "grsq"


@pytest.mark.parametrize("seed", range(4))
def test_the_step_that_ruins_gcv_is_undone(seed):
    """earth's trace marks that step "reject (negative GRSq)", and its model lacks the terms."""
    x, y, _ = awkward(seed, 14)
    forward, ones = run(x, y, thresh=1e-9, penalty=4.0), np.ones(14)
    columns = [values(term, x) for term in forward.basis.terms()]
    rss, edf = least_squares(columns, y, ones), len(columns) + 2 * (len(columns) - 1)
    assert forward.stopped == "grsq"
    assert forward.rss == pytest.approx(rss, 1e-8)  # rounding
    assert edf < 14
    assert rss / (14 - edf) ** 2 <= 11 * least_squares([ones], y, ones) / 13**2


def test_a_straight_line_enters_without_a_knot():
    x, _, _ = awkward(0, 60)
    assert run(x, 2 * x[:, 0]).basis.terms() == [(), (Hinge(0, x[:, 0].min(), 0),)]


@pytest.mark.parametrize("case", ["trees", "additive", "long"])
def test_pruning_and_importance_equal_earths_on_earths_terms(case):
    earth = EARTH[case]
    (_, y), *predictors = earth["data"].items()
    x, y = np.column_stack([column for _, column in predictors]).astype(float), np.array(y)
    dirs, cuts = np.array(earth["dirs"]), np.array(earth["cuts"])
    cuts[dirs == 2] = 0  # earth's code for a linear factor
    terms = [
        tuple(Hinge(j, cut[j], 0 if row[j] == 2 else row[j]) for j in np.flatnonzero(row))
        for row, cut in zip(dirs, cuts, strict=True)
    ]
    matrix = HingeBasis.of(terms).matrix(x)
    q, triangle = np.linalg.qr(matrix)
    effects, penalty = q.T @ y, 1.0 + earth["arguments"].get("degree", 1)
    pruning = prune(triangle, effects, np.sum((y - q @ effects) ** 2), len(y), penalty)
    selected = pruning.select(None)

    assert [list(np.flatnonzero(row) + 1) for row in pruning.subsets] == earth["subsets"]
    assert list(selected + 1) == earth["selected"]
    # The same sums in another order.
    np.testing.assert_allclose(pruning.gcv, earth["gcv"], 1e-9)
    fitted = matrix[:, selected] @ refit(triangle, effects, selected)[0]
    np.testing.assert_allclose(fitted, earth["fitted"], atol=1e-9)
    falls = gcv_importance(pruning, len(selected), dirs != 0)
    expected = [earth["importance"][name] for name, _ in predictors]
    np.testing.assert_allclose(100 * np.sqrt(falls / falls.max()), expected, atol=1e-7)
