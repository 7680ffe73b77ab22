"""Dask frames, on a cluster of worker processes on this machine."""

import os
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from distributed import Client, LocalCluster

import nlreg as nl
from nlreg.errors import DataError
from tests.large.rows import assert_same_fit, rows, write

FORMULA = "event ~ s(x, k=8) + g"
SMALL = rows(600).set_axis(pd.Index(np.arange(600) * 2, name="key"))


def test_a_cluster_gives_the_same_fit_even_if_a_worker_is_killed(tmp_path):
    """One test, so that the suite starts one cluster."""
    local = {"host": "127.0.0.1", "dashboard_address": None}
    folder, mark = write(rows().sort_values("g"), tmp_path / "data"), tmp_path / "killed"
    frame, seen = dd.read_parquet(folder), tmp_path / "seen"

    def dying(partition):
        """The worker that reads the fourteenth partition, in the fifth pass, dies."""
        with seen.open("a") as file:
            file.write(f"{os.getpid()}\n")
        if len(seen.read_text().split()) >= 14 and not mark.exists():
            mark.touch()
            os._exit(1)
        return partition

    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **local) as cluster,
        Client(cluster),
    ):
        fit = nl.gam(FORMULA, frame, family="binomial")
        assert_same_fit(fit, fit.update(data=rows()), rows())
        again = fit.update(data=frame.map_partitions(dying, meta=frame.dtypes.to_dict()))
        assert mark.exists()
        assert str(os.getpid()) not in seen.read_text().split()
        assert again.coef.equals(fit.coef)
        assert fit.residuals.sum().compute() == pytest.approx(0, abs=0.1)  # the score equation
        assert fit.predict(frame).mean().compute() == pytest.approx(rows().event.mean(), abs=1e-5)


def test_what_a_partition_sends_back_does_not_grow_with_its_rows():
    def sizes(n):
        rng, found = np.random.default_rng(0), []
        frame = pd.DataFrame({"x": rng.random(n), "g": rng.integers(3, size=n)})
        frame["y"] = np.sin(3 * frame.x) + rng.normal(size=n)

        def measure(key, result, *_):
            if "of_partition" in str(key):
                found.append(len(pickle.dumps(result)))

        with dask.config.set(scheduler="sync"), Callback(posttask=measure):
            nl.gam("y ~ s(x, k=8) + factor(g)", dd.from_pandas(frame, npartitions=1))
        return np.array(found)

    small, large = sizes(100_000), sizes(600_000)
    assert len(small) == len(large) == 7
    assert (large <= 1.25 * small).all()  # a sample may hold a quarter more until it is trimmed
    assert large[2:].max() < 20_000  # after the sample and the quantiles, only sums


@pytest.mark.parametrize("name", ["lm", "gam", "mars", "loess", "knn", "svr", "nnet", "som"])
def test_every_model_predicts_lazily(name):
    fit, read = getattr(nl, name)("y ~ x + skewed", SMALL[:100]), []

    def reading(partition):
        read.append(len(partition))
        return partition

    frame = dd.from_pandas(SMALL, npartitions=3)
    frame = frame.map_partitions(lambda part: part.loc[401:]).map_partitions(
        reading, meta=SMALL[:0]
    )  # one is empty
    lazy = fit.predict(frame)
    assert isinstance(lazy, dd.Series)
    assert not read
    pd.testing.assert_series_equal(lazy.compute(scheduler="sync"), fit.predict(SMALL.loc[401:]))


def test_intervals_and_classes_keep_their_form():
    frame = dd.from_pandas(SMALL, npartitions=2)
    for fit, options in [
        (nl.gam("Surv(amount, event) ~ x + strata(g)", SMALL, family="cox.ph"), {"times": [1, 2]}),
        (nl.gam("y ~ s(x)", SMALL, rho=0.3, offset="k"), {"interval": "prediction"}),
        (nl.svm("event ~ x", SMALL[:100]), {"type": "class"}),
        (nl.knn("y ~ x", SMALL), {"interval": "prediction"}),
        (nl.glm("g ~ x", SMALL, family="multinomial"), {}),
        (nl.glm("g ~ x", SMALL, family="multinomial"), {"type": "class"}),
    ]:
        computed = fit.predict(frame, **options).compute(scheduler="sync")
        wanted = fit.predict(SMALL, **options)
        pd.testing.assert_frame_equal(pd.DataFrame(computed), pd.DataFrame(wanted))


def test_a_frame_that_changes_or_is_wrong_is_refused():
    frame = dd.from_pandas(SMALL, npartitions=2)
    passes = iter(range(100))
    shrinking = frame.map_partitions(lambda part: part[next(passes) :], meta=SMALL[:0])
    with dask.config.set(scheduler="sync"):
        with pytest.raises(DataError, match="must not change"):
            nl.lm("y ~ x", shrinking)
        with pytest.raises(DataError, match=r"partition 1 of the Dask frame.*infinite"):
            nl.lm("y ~ x", dd.from_pandas(SMALL.assign(x=[*SMALL.x[:-1], np.inf]), npartitions=2))
