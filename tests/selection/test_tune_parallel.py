"""tune() on threads, processes and Dask; when it is interrupted; and its memory."""

import os
import signal
import threading
import tracemalloc
import warnings

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster

import nlreg as nl
from benchmarks.data import friedman
from nlreg.errors import collected_warnings, warn
from nlreg.numerics.threads import map_threads
from nlreg.progress import progress
from tests.selection.reference import wave

FRAME = wave().assign(g=["rare", *["a", "b"] * 59, "a"])


def outcomes(**settings):
    """Searches with shared work, a failure, a rare level and a lambda; and a nested comparison."""
    with warnings.catch_warnings(action="ignore", category=nl.NlregWarning):
        knn = nl.tune(nl.knn, "y ~ x + g", FRAME, {"k": [2, 5, 100]}, 3, **settings)
        env = {"twice": lambda x: 2 * x}
        lm = nl.tune(nl.lm, "y ~ poly(twice(x), d)", FRAME, {"d": [1, 3]}, 3, env=env, **settings)
        both = nl.compare({"knn": knn.best, "lm": lm}, nested=True, **settings)
    frames = knn.results, knn.fold_results, lm.fold_results, lm.predictions, both.table
    return [str(knn.summary()), *(frame.to_csv(float_format="%.17g") for frame in frames)]


def test_threads_give_the_serial_results():
    assert outcomes(n_jobs=3) == outcomes(n_jobs=1)


def test_a_cluster_of_processes_gives_the_serial_results():
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **local
        ) as cluster,
        Client(cluster) as client,
    ):
        with joblib.parallel_config(backend="dask"):
            found = outcomes()
        ran = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert found == outcomes(n_jobs=1)
    assert len(ran) == 2
    assert min(ran.values()) > 0


def test_n_jobs_counts_back_from_the_number_of_cores():
    assert outcomes(n_jobs=-2) == outcomes(n_jobs=1)


def process_id(x):
    """A function for a formula, which fails in a fold, to tell where it ran."""
    if len(x) == 90:
        raise ValueError(f"process {os.getpid()};")
    return x


@pytest.mark.parametrize("config", [{"backend": "multiprocessing"}, {"prefer": "processes"}])
def test_joblib_can_choose_processes(config):
    def search(formula="y ~ poly(x, d)", **settings):
        return nl.tune(nl.lm, formula, FRAME, {"d": range(1, 6)}, 4, **settings).results

    with joblib.parallel_config(n_jobs=2, **config):
        found = search()
        with pytest.raises(nl.NlregError, match=r"process \d+;") as error:
            search("y ~ poly(f(x), d)", env={"f": process_id})
    assert found.equals(search(n_jobs=1))
    assert f"process {os.getpid()};" not in str(error.value)


def test_each_thread_collects_its_own_warnings():
    with collected_warnings() as ours, pytest.warns(nl.NlregWarning, match="theirs"):
        thread = threading.Thread(target=warn, args=["theirs"])
        thread.start()
        thread.join()
        warn("ours")
    assert list(map(str, ours)) == ["ours"]


@pytest.fixture(autouse=True)
def _ctrl_c_is_heard():
    """A shell starts its background jobs deaf to it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def interrupting(after):
    """A function for a formula, which presses Ctrl-C as one more than `after` folds begin."""
    begun, resumed = [], threading.Event()

    def press(x):
        if len(x) == 90:
            begun.append(True)
            if len(begun) == after + 1:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            if len(begun) > after:
                resumed.wait(30)
        return x

    return {"press": press}, resumed


def test_ctrl_c_keeps_the_candidates_that_are_done():
    (env, _), grid = interrupting(after=9), {"d": [1, 3, 5, 7]}
    with pytest.warns(nl.NlregWarning, match="interrupted.* 2 of 4 candidates"):
        tuned = nl.tune(nl.lm, "y ~ poly(press(x), d)", FRAME, grid, 4, env=env, n_jobs=1)
    assert tuned.results["status"].tolist() == ["ok", "ok", "not run", "not run"]
    assert tuned.results[:2].equals(nl.tune(nl.lm, "y ~ poly(x, d)", FRAME, grid, 4).results[:2])
    assert len(tuned.coef) == 4


def test_ctrl_c_keeps_the_folds_that_are_done_if_no_candidate_is():
    env, _ = interrupting(after=2)
    with pytest.warns(nl.NlregWarning, match="by 2 of the folds of 4-fold"):
        tuned = nl.tune(nl.knn, "y ~ press(x)", FRAME, {"k": [3, 9]}, 4, env=env, n_jobs=1)
    expected = nl.tune(nl.knn, "y ~ x", FRAME, {"k": [3, 9]}, nl.folds(FRAME, 4)[:2])
    assert tuned.results[["rmse", "rmse_se"]].equals(expected.results[["rmse", "rmse_se"]])


def test_ctrl_c_does_not_wait_for_threads_and_with_nothing_done_is_an_interrupt():
    env, resumed = interrupting(after=0)
    with pytest.raises(KeyboardInterrupt):
        nl.tune(nl.lm, "y ~ press(x)", FRAME, folds=4, env=env, n_jobs=2)
    resumed.set()


@pytest.mark.parametrize("step", ["bar", "blocks"])
def test_ctrl_c_stops_the_fit_that_a_thread_has_begun(step):
    interrupted, left, steps = threading.Event(), threading.Event(), []

    def long_fit(x):
        if len(x) == 90:
            try:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                interrupted.wait(30)
                if step == "blocks":
                    map_threads(steps.append, range(50))
                with progress(50, "steps") as bar:
                    for number in range(50):
                        bar.update()
                        steps.append(number)
            finally:
                left.set()
        return x

    with pytest.raises(KeyboardInterrupt):
        nl.tune(nl.lm, "y ~ f(x)", FRAME, folds=[range(30)], env={"f": long_fit}, n_jobs=2)
    interrupted.set()
    assert left.wait(30) and not steps


@pytest.mark.parametrize(
    ("fitter", "formula", "name", "rows"),
    [
        (nl.lm, "y ~ I(x1^a)", "a", 40_000),
        (nl.knn, "y ~ .", "k", 4000),
        (nl.svr, "y ~ .", "C", 1000),
        (nl.mars, "y ~ .", "nprune", 10_000),
    ],
)
def test_memory_does_not_grow_with_the_grid(fitter, formula, name, rows):
    frame = friedman(rows, 5)

    def peak(count):
        values = np.linspace(1, 200, count).round() / (100 if name in ("a", "C") else 1)
        tracemalloc.start()
        nl.tune(fitter, formula, frame, {name: values}, [range(rows // 2)], n_jobs=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2)  # so that nothing is compiled under the count
    # A candidate's scores take a kilobyte, and Python may enlarge a table of its own meanwhile.
    # Keeping each candidate's predictions, let alone its model, would double the peak or more.
    assert peak(200) < 1.4 * peak(10)
