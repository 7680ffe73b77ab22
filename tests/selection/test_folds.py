"""folds(): each scheme against its definition."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import TimeSeriesSplit

import nlreg as nl
from tests.selection.reference import wave

FRAME = wave(103).assign(id=np.random.default_rng(1).integers(17, size=103))


def test_each_repeat_is_another_even_partition():
    folds = nl.folds(FRAME, k=5, repeats=3)
    assert len(folds) == 15
    assert {len(held) for held in folds} == {20, 21}
    for start in (0, 5, 10):
        assert_array_equal(np.sort(np.concatenate(folds[start : start + 5])), np.arange(103))
    assert len({tuple(held) for held in folds}) == 15
    for train, held in folds.split():
        assert sorted([*train, *held]) == list(range(103))


def test_the_seed_alone_decides():
    folds = nl.folds(FRAME, strata="g")
    assert folds == nl.folds(pl.from_pandas(FRAME), strata="g")
    assert folds == nl.folds(103, strata=FRAME["g"].tolist())
    assert folds == nl.folds(FRAME, strata=FRAME["g"][::-1])  # a Series is matched by label
    assert folds != nl.folds(FRAME, strata="g", seed=1)


@pytest.mark.parametrize("column", ["g", "w", "y"])
def test_folds_share_each_stratum_evenly(column):
    ranks = FRAME["y"].rank() - 1
    strata = ranks * 5 // 103 if column == "y" else FRAME[column]
    folds = nl.folds(FRAME, k=5, repeats=2, strata=column)
    counts = pd.DataFrame([strata[held].value_counts() for held in folds]).fillna(0)
    assert (counts.max() - counts.min()).max() <= 1
    assert len({tuple(held) for held in folds}) == 10


@pytest.mark.parametrize("method", ["kfold", "loo", "bootstrap"])
def test_a_group_is_never_on_both_sides(method):
    folds = nl.folds(FRAME, k=4, groups="id", method=method)
    assert len(folds) == (17 if method == "loo" else 4)
    for train, held in folds.split():
        assert set(FRAME["id"][train]).isdisjoint(FRAME["id"][held])
        assert set(train) | set(held) == set(range(103))


def test_groups_are_balanced_in_size_and_in_strata():
    ids = np.repeat(np.arange(31), [30] + [2] * 30)
    for seed in range(5):
        assert list(map(len, nl.folds(90, k=3, groups=ids, seed=seed))) == [30, 30, 30]
    ids = np.arange(120) // 3
    folds = nl.folds(120, k=4, groups=ids, strata=ids < 8)
    assert [(len(held), np.sum(ids[held] < 8)) for held in folds] == [(30, 6)] * 4


def test_a_bootstrap_sample_keeps_its_strata_and_tests_on_the_rest():
    folds = nl.folds(FRAME, k=50, strata="g", method="bootstrap")
    for train, held in folds.split():
        assert sorted(FRAME["g"][train]) == sorted(FRAME["g"])
        assert_array_equal(held, np.setdiff1d(np.arange(103), train))
    # A row is missed with chance about 1/e; the mean of 50 samples has a deviation of 0.005.
    assert np.mean(list(map(len, folds))) / 103 == pytest.approx(np.exp(-1), abs=0.02)


@pytest.mark.parametrize(("horizon", "window", "gap"), [(None, None, 0), (7, 30, 2)])
def test_rolling_origins_are_those_of_scikit_learn(horizon, window, gap):
    ours = nl.folds(FRAME, 4, method="rolling", horizon=horizon, window=window, gap=gap)
    theirs = TimeSeriesSplit(4, test_size=horizon, max_train_size=window, gap=gap)
    for mine, other in zip(ours.split(), theirs.split(FRAME), strict=True):
        assert list(map(list, mine)) == list(map(list, other))


def test_rolling_origins_follow_the_time_and_keep_its_ties_together():
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(FRAME["id"], "D")
    for train, held in nl.folds(FRAME.assign(when=when), 3, method="rolling", time="when").split():
        assert when[held].nunique() == 4
        assert set(train) == set(np.flatnonzero(when < when[held].min()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 1}, "k must be"),
        ({"k": 104}, "at least 104 rows, but the data have 103"),
        ({"groups": "g"}, "at least 10 groups, but the data have 3"),
        ({"strata": "gg"}, "Did you mean 'g'"),
        ({"groups": [1, 2]}, "each of the 103 rows"),
        ({"groups": [None, *range(102)]}, "groups is missing in 1 of"),
        ({"method": "boostrap"}, "Did you mean 'bootstrap'"),
        ({"time": "x"}, "time has no meaning with method='kfold'"),
        ({"method": "rolling", "groups": "id"}, "groups has no meaning"),
        ({"method": "rolling", "time": "g"}, "time holds text"),
        ({"method": "rolling", "horizon": 11}, "Lower k or horizon"),
        ({"method": "bootstrap", "strata": list(map(str, range(103)))}, "would leave no row"),
        ({"repeats": 10**6}, "at most 1,000"),
    ],
)
def test_impossible_folds_are_refused(arguments, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.folds(FRAME, **arguments)


def test_folds_may_be_spelt_in_many_ways():
    folds = nl.folds(FRAME, k=4)
    labels = np.argmax([np.isin(np.arange(103), held) for held in folds], axis=0)
    expected = nl.tune(nl.lm, "y ~ x", FRAME, folds=folds).fold_results
    for given in (
        4,
        list(folds),
        [held.tolist() for held in folds],
        [labels == fold for fold in range(4)],
        folds.split(),
        labels + 1,
    ):
        assert nl.tune(nl.lm, "y ~ x", FRAME, folds=given).fold_results.equals(expected)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (nl.folds(100), "made for 100 rows, but the data have 103"),
        ([[1, 2], [102, 103]], "Positions from R start at 1"),
        ([[-1, 2, 3]], "positions from 0 to 102"),
        ([range(103)], "leaves some to train on"),
        ([], "No fold"),
        ([([0, 1, 2], [2, 3])], "also trains on"),
        ("loo", "must come from nl.folds"),
        ([0, 1, 2], "each of the 103 rows"),
    ],
)
def test_folds_that_do_not_fit_the_data_are_refused(given, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.tune(nl.lm, "y ~ x", FRAME, folds=given)
