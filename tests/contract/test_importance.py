"""Permutation importance and average slopes, against their definitions by brute force."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl
from benchmarks.data import friedman
from nlreg.inference.importance import permuted


def pair_rises(fit, data, name):
    """The rise in squared error of each row (across), given each row's value (down)."""
    n = len(data)
    rows, donors = np.tile(np.arange(n), n), np.repeat(np.arange(n), n)
    changed = data.iloc[rows].assign(**{name: data[name].to_numpy()[donors]})
    errors = (changed["y"] - fit.predict(changed)).to_numpy().reshape(n, n)
    return errors**2 - fit.residuals.to_numpy() ** 2


@pytest.mark.parametrize(("n", "count"), [(1, 1), (2, 2), (7, 3), (30, 30), (101, 13)])
def test_balanced_permutations_repeat_no_pair(n, count):
    values = np.random.default_rng(n).permutation(n) * 1.0
    drawn = permuted(values, count).reshape(count, n)
    assert (np.sort(drawn, axis=1) == np.arange(n)).all()
    assert (np.diff(np.sort(drawn, axis=0), axis=0) > 0).all()


@pytest.mark.parametrize("fitter", [nl.svr, nl.lm])
def test_with_few_rows_importance_takes_every_pair(fitter):
    data = friedman(20, 5).assign(g=list("abcd") * 5)
    fit = fitter("y ~ x1 * x2 + x4:g + I(x3 - x1)", data)
    for name, rise in fit.importance()[["variable", "loss_increase"]].to_numpy():
        assert rise == pytest.approx(pair_rises(fit, data, name).mean(), abs=1e-9)


def test_importance_is_nearer_the_mean_over_all_pairs_than_8000_random_ones():
    data, ours, random = friedman(100, 5), [], []
    fit = nl.svr("y ~ .", data)
    for name, rise in fit.importance()[["variable", "loss_increase"]].to_numpy():
        rises = pair_rises(fit, data, name)
        ours.append((rise - rises.mean()) ** 2)
        random.append(rises.var(axis=0).mean() / 8000)
    assert sum(ours) < sum(random) / 4


def test_slopes_follow_their_definition():
    data = friedman(90, 5).assign(x2=lambda d: d["x2"].round(1), x3=1.0, g=list("abc") * 30)
    fit = nl.svr("y ~ x1 * x2 + x3 + log(x4) + g", data)
    slopes = fit.summary()["slopes"].table.set_index("variable")
    assert set(slopes.index) == {"x1", "x2", "x4"}
    for name in slopes.index:
        seen, ranks = np.unique(data[name], return_inverse=True)
        up, down = (seen.take(ranks + sign * (len(seen) // 10), mode="clip") for sign in (1, -1))
        rise = fit.predict(data.assign(**{name: up})) - fit.predict(data.assign(**{name: down}))
        slope = rise.sum() / (up - down).sum()
        assert_allclose(slopes.loc[name], [slope, slope * data[name].std()], rtol=1e-9)


def test_rows_moved_out_of_a_terms_domain_do_not_count():
    x = np.random.default_rng(0).random((20, 2))
    data = pd.DataFrame({"a": x.sum(axis=1), "b": x[:, 0], "y": np.log(x[:, 1])})
    fit = nl.svr("y ~ log(a - b)", data)
    rises = fit.importance().set_index("variable")["loss_increase"]
    assert rises["a"] == pytest.approx(np.nanmean(pair_rises(fit, data, "a")))
