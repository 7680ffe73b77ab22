"""knn(): against caret, and against its definition worked out by brute force."""

import gzip
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl
from benchmarks.data import friedman
from nlreg.models.knn.solver import Neighbours, Rule
from nlreg.numerics.changes import Changes
from nlreg.numerics.copies import first_copies
from nlreg.numerics.distinct import leading_rows

CARET = json.loads(
    gzip.decompress((Path(__file__).parents[2] / "reference/knn.json.gz").read_bytes())
)
KERNELS = ["uniform", "inverse", "triangular", "gaussian"]
# A search keeps some 40 bits of each distance, on which the kernels' weights depend.
CLOSE = 1e-9


def closeness(x, query, k, p=2, kernel="uniform"):
    """The kernel's weight on each row."""
    gaps = np.abs(x - query)
    unit = gaps.max(axis=1)
    d = unit * np.linalg.norm(gaps / np.where(unit > 0, unit, 1)[:, None], p, axis=1)
    near = d**2 <= np.sort(d)[k - 1] ** 2 * (1 + 1e-4)
    h = d[~near].min() if not near.all() else 2 * d.max() or 1.0
    if kernel == "inverse":
        return near * (1 / d if d.all() else 1.0 * (d == 0))
    shapes = {"uniform": 1.0, "triangular": 1 - d / h, "gaussian": np.exp(-2 * (d / h) ** 2)}
    return near * shapes[kernel]


def brute_force(x, y, weights, query, k, p=2, kernel="uniform", statistic="mean"):
    weights = weights * closeness(x, query, k, p, kernel)
    if statistic == "mean":
        return np.average(y, weights=weights)
    order = np.argsort(y)
    shares = np.cumsum(weights[order]) / weights.sum()
    return y[order][np.searchsorted(shares, [0.5 - 1e-11, 0.5 + 1e-11])].mean()


@pytest.mark.parametrize("case", CARET, ids=lambda c: f"{c['data']}-{c['arguments']['k']}")
def test_predictions_equal_carets(case):
    data = nl.datasets.load(case["data"])
    held = data.iloc[::10]
    fit = nl.knn(case["formula"], data.drop(held.index), **case["arguments"])
    expected = np.array(case["predicted"], float)
    stable = ~np.isnan(expected)  # where caret agrees with itself on the rows reversed
    assert stable.mean() > 0.9
    assert_allclose(fit.predict(held)[stable], expected[stable], atol=CLOSE)


def test_near_ties_follow_carets_rule():
    # caret's knnreg gives 11 and 1.5.
    for gap, expected in [(1e-5, 11), (1e-3, 1.5)]:
        data = {"x": [0.5, 1, -1 - gap, 3], "y": [0, 3, 30, 1000]}
        assert nl.knn("y ~ x", data, k=2).predict({"x": [0]}).item() == expected


@pytest.mark.parametrize("seed", range(56))
def test_random_problems_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    p = [2, 2, 1, 0.5, 1.5, 300, np.inf][seed % 7]
    n, columns = rng.choice([4, 150, 700]), rng.choice([1, 3, 20, 140])
    x = rng.lognormal(size=(n + 8, columns))
    x = [x, np.floor(x), (x > 2) * 1.0][rng.integers(3)]
    x, queries = x[:n], x[n - 4 :]
    y = rng.normal(size=n).round(rng.choice([0, 8]))
    weights = rng.integers(1, rng.choice([2, 5]), n).astype(float)
    ks = sorted({1, 2, min(n - 1, rng.choice([7, 90, 200]))})
    rule = (KERNELS[seed % 4], ["mean", "median"][seed // 28])
    neighbours = Neighbours(x, y, weights, float(p))

    expected = [[brute_force(x, y, weights, q, k, p, *rule) for k in ks] for q in queries]
    assert_allclose(neighbours.predict(queries, Rule(ks, *rule)), expected, atol=CLOSE)

    copies = first_copies(leading_rows(x), y)

    def left_out(row, query, k):
        k = min(k, np.sum(copies != copies[row]))
        rows = copies == copies[row]
        return brute_force(*(np.delete(a, rows, 0) for a in (x, y, weights)), query, k, p, *rule)

    rows = np.arange(4)
    expected = [[left_out(row, x[row], k) for k in ks] for row in rows]
    assert_allclose(neighbours.predict(x[rows], Rule(ks, *rule), rows), expected, atol=CLOSE)

    changed = x[rows]
    changed[:, 0] = x[::-1][:4, 0]
    changes = Changes(np.array([0, 0, 1]), np.array([0]), changed[:, :1].T.copy())
    expected = [[left_out(row, each[row], ks[-1]) for row in rows] for each in (x, changed)]
    found = neighbours.predict_changed(x[rows], changes, Rule(ks[-1:], *rule), rows)
    assert_allclose(found, expected, atol=CLOSE)


def test_single_precision_screening_loses_no_neighbour():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 200)) * 1e-4 + 1e4 * rng.integers(2, size=(600, 1))
    y, ones = rng.normal(size=600), np.ones(600)
    queries = np.vstack([x[:10] + 1e-5, np.full(200, 1e60)])
    expected = [brute_force(x, y, ones, query, 3) for query in queries]
    assert_allclose(
        Neighbours(x, y, ones, 2.0).predict(queries, Rule([3]))[:, 0], expected, atol=CLOSE
    )


@pytest.mark.parametrize("kernel", KERNELS)
def test_edf_and_coefficients_come_from_the_smoother(kernel):
    data = friedman(120, 5)[["x1", "x2", "y"]].round(1)
    x, weights = data[["x1", "x2"]].to_numpy(), np.arange(120) % 3 + 1.0
    fit = nl.knn("y ~ .", data, k=4, kernel=kernel, weights=weights, standardize=False)
    kernels = np.array([closeness(x, row, 4, kernel=kernel) for row in x])
    smoother = kernels * weights / (kernels @ weights)[:, None]
    assert_allclose(fit.fitted, smoother @ data["y"], atol=CLOSE)
    assert fit.edf == pytest.approx(np.trace(smoother))
    ranked = -np.sort(-kernels / kernels.sum(axis=1, keepdims=True)).mean(axis=0)
    assert_allclose(fit.coef, [*ranked[:3], ranked[3:].sum()], atol=CLOSE)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("k", [1, 4, 7])
def test_the_medians_edf_is_the_divergence_of_its_fitted_values(kernel, k):
    data, step = friedman(60, 5)[["x1", "x2", "y"]].round({"x1": 1, "x2": 1}), 1e-7
    x, y, weights = data[["x1", "x2"]].to_numpy(), data["y"].to_numpy(), np.arange(60) % 2 + 1.0
    options = {"k": k, "kernel": kernel, "statistic": "median"}
    moves = [
        brute_force(x, y + step * unit, weights, row, **options)
        - brute_force(x, y, weights, row, **options)
        for row, unit in zip(x, np.eye(60), strict=True)
    ]
    fit = nl.knn("y ~ .", data, weights=weights, standardize=False, **options)
    assert fit.edf == pytest.approx(sum(moves) / step, abs=1e-4)  # rounding, over the step


def test_tied_responses_share_the_medians_edf():
    data = friedman(90, 5).assign(g=list("abc") * 30, y=lambda d: (d["y"] / 8).round())
    assert nl.knn("y ~ g", data, k=1, statistic="median").edf == pytest.approx(3)
    assert nl.knn("y ~ x1", data.assign(y=1.0), k=5, statistic="median").edf == pytest.approx(18)


@pytest.mark.parametrize(("n", "k"), [(2049, 5), (4500, 80), (6500, 5)])
def test_the_symmetric_search_finds_every_rows_neighbours(n, k):
    rng = np.random.default_rng(n)
    x, y, ones = rng.normal(size=(n, 80)), rng.normal(size=n), np.ones(n)
    x[::97] = x[::97].round() + 1e3  # ties, in a cluster that single precision hardly resolves
    neighbours, rows = Neighbours(x, y, ones, 2.0), [*range(0, n, 97), *range(1, n, 97), n - 1]
    assert neighbours.is_wide
    expected = [brute_force(x, y, ones, x[row], k) for row in rows]
    assert_allclose(neighbours.smooth(Rule([k])).fitted[rows], expected, atol=CLOSE)


def test_a_tree_serves_many_columns_that_fill_few_dimensions():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 3)) @ rng.normal(size=(3, 30))
    y, ones = rng.normal(size=len(x)), np.ones(len(x))
    neighbours = Neighbours(x, y, ones, 2.0)
    assert not neighbours.is_wide
    expected = [brute_force(x, y, ones, query, 5) for query in x[:9] + 0.1]
    assert_allclose(neighbours.predict(x[:9] + 0.1, Rule([5]))[:, 0], expected, atol=CLOSE)


@pytest.mark.parametrize("shape", [(1, 1), (5, 0), (3000, 6), (500, 70)])
def test_equal_rows_are_found(shape):
    rng = np.random.default_rng(0)
    x = rng.choice([0.0, -0.0, 1.0, -1.0, 1e90], shape)[rng.integers(shape[0], size=shape[0])]
    seen = {}
    assert list(leading_rows(x)) == [seen.setdefault(tuple(row), i) for i, row in enumerate(x)]


def test_many_queries_among_many_ties():
    rng = np.random.default_rng(0)
    x, y, ones = rng.integers(2, size=(900, 14)) * 1.0, rng.normal(size=900), np.ones(900)
    smooth = Neighbours(x, y, ones, 2.0).smooth(Rule([5]))
    assert_allclose(smooth.fitted, [brute_force(x, y, ones, row, 5) for row in x], atol=CLOSE)
    assert smooth.by_rank.sum() == pytest.approx(1)


def test_without_ties_edf_is_n_over_k():
    fit = nl.knn("y ~ .", friedman(60, 5), k=5)
    assert fit.edf == pytest.approx(12)
    assert_allclose(fit.coef, 0.2)


def test_k_minimises_the_leave_one_out_error():
    data = friedman(70, 5)
    x, y = data.to_numpy()[:, 1:], data["y"].to_numpy()
    distances = np.linalg.norm((x[:, None] - x) / x.std(axis=0), axis=2)
    means = np.cumsum(y[np.argsort(distances)[:, 1:]], axis=1) / np.arange(1, 70)
    errors = np.sqrt(np.mean((y[:, None] - means) ** 2, axis=0))
    fit = nl.knn("y ~ .", data)
    assert fit.k == errors.argmin() + 1
    assert_allclose(fit.path["rmse"], errors[:64], rtol=5e-3)  # the sums above ignore near ties


def test_the_search_for_k_widens_for_a_weak_signal():
    rng = np.random.default_rng(0)
    x = rng.random(1500)
    assert nl.knn("y ~ x", {"x": x, "y": 0.5 * x + rng.normal(size=1500)}).k > 64


def test_importance_never_counts_a_row_as_its_own_neighbour():
    data = friedman(500, 10)
    assert set(nl.knn("y ~ .", data).importance()["variable"][:5]) == {f"x{j}" for j in range(1, 6)}
    # With itself as its neighbour a row is fitted perfectly, and every permutation would hurt.
    noise = data[["x1", "x2"]].assign(y=np.random.default_rng(1).normal(size=500))
    assert nl.knn("y ~ .", noise, k=1).importance()["loss_increase"].abs().max() < 0.5


@pytest.mark.parametrize("n", [32, 33, 5000, 200_000])
def test_trees_of_every_height_find_the_nearest(n):
    rng = np.random.default_rng(n)
    x, y, queries = rng.lognormal(size=(n, 3)), rng.normal(size=n), rng.lognormal(size=(10, 3))
    ones = np.ones(n)
    expected = [brute_force(x, y, ones, query, 5, 2, "uniform", "mean") for query in queries]
    found = Neighbours(x, y, ones, 2.0).predict(np.tile(queries, (300, 1)), Rule([5]))
    assert_allclose(found[:, 0], np.tile(expected, 300), atol=CLOSE)


def test_intervals_cover():
    new = friedman(3000, 5, seed=1)
    band = nl.knn("y ~ .", friedman(600, 5), k=2).predict(new, interval="prediction", level=0.9)
    # A quantile of 600 residuals has a standard error of 1.2 points.
    assert new["y"].between(band["lower"], band["upper"]).mean() == pytest.approx(0.9, abs=0.035)


@pytest.mark.parametrize("statistic", ["mean", "median"])
def test_heavy_ties_take_little_memory(statistic):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.choice(list("abc"), 50_000), "y": rng.normal(size=50_000)})
    nl.knn("y ~ g", data[:50], statistic=statistic)  # compiling allocates too
    tracemalloc.start()
    fitted = nl.knn("y ~ g", data, statistic=statistic).fitted
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100e6  # a list of every row's neighbours would take 6 GB
    assert_allclose(fitted, data.groupby("g")["y"].transform(statistic), atol=CLOSE)


def test_order_levels_and_units_change_nothing():
    data = friedman(400, 5).round(1)
    data["g"] = pd.Categorical(np.array(list("abc"))[np.arange(400) % 3])
    other = data.sample(frac=1, random_state=1).iloc[:, ::-1]
    other = other.assign(x1=other["x1"] * 1e-6, x2=other["x2"] + 1e8, y=other["y"] * 1e6)
    other["g"] = other["g"].cat.reorder_categories(list("cab"))
    fit, moved = nl.knn("y ~ .", data), nl.knn("y ~ .", other)
    assert moved.k == fit.k and moved.edf == pytest.approx(fit.edf)
    assert_allclose(moved.fitted[data.index] / 1e6, fit.fitted, atol=CLOSE)
    before, after = (f.importance().set_index("variable")["importance"] for f in (fit, moved))
    assert_allclose(after[before.index], before, atol=1e-6)


def test_a_grid_equals_separate_fits():
    data, new = friedman(150, 5).round(1), friedman(20, 5, seed=1).round(1)
    new.loc[3, "x1"] = np.nan
    fit = nl.knn("y ~ .", data)
    changes = [{"k": k, "kernel": kernel} for k in (9, 1, None, 150) for kernel in KERNELS]
    calls = [fit.fit.call.changed(**change) for change in changes]
    results = list(fit.fit.predict_grid(calls, fit.fit.training, fit.fit.design.read(new)[0]))
    assert sorted(position for position, _, _ in results) == list(range(len(calls)))
    for position, means, _ in results:
        assert_allclose(means, fit.update(**changes[position]).predict(new), atol=CLOSE)


def test_the_smallest_fits():
    data = friedman(10, 5)
    assert_allclose(nl.knn("y ~ 1", data).predict(data), data["y"].mean())
    assert_allclose(nl.knn("y ~ .", data[:1]).predict(data), data["y"][0])
    far = nl.knn("y ~ x1", data, k=2).predict({"x1": [1e9, 1e99]})
    assert_allclose(far, data["y"].mean())  # all rows tie
    everything = nl.knn("y ~ .", data, k=10)
    assert_allclose(everything.fitted, data["y"].mean())
    assert "Variable importance" in str(everything.summary())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be"),
        ({"k": 21}, "more than the 20 rows"),
        ({"p": 0}, "p must be"),
        ({"p": 1e-4}, "Use p=0.005 or more"),
        ({"kernel": "gauss"}, "Did you mean 'gaussian'"),
        ({"statistic": "mode"}, "statistic must be"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.knn("y ~ .", friedman(20, 5), **options)
