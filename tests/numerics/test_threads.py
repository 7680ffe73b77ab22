"""The hold on BLAS's threads, when calls come from several threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from threadpoolctl import ThreadpoolController

from nlreg.numerics import threads
from nlreg.numerics.threads import single_blas

BLAS = ThreadpoolController().select(user_api="blas")


def counts():
    return {library["num_threads"] for library in BLAS.info()}


def test_the_last_of_overlapping_calls_lifts_the_limit_whichever_thread_it_is():
    before, first, second = counts(), single_blas(), single_blas()
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert counts() <= {1}
        other.submit(second.__exit__, None, None, None).result()
    assert counts() == before


def test_a_call_on_another_thread_is_limited_after_one_on_this():
    single_blas()(counts)()
    with ThreadPoolExecutor(1) as other:
        assert other.submit(single_blas()(counts)).result() <= {1}


@pytest.fixture
def mkl(monkeypatch):
    """The count of a stand-in for MKL, in which every thread starts with its own limit of 4."""

    class Library(threading.local):
        user_api, internal_api, prefix, filepath, num_threads = "blas", "mkl", "mkl_rt", "mkl", 4

        def info(self, *_, **__):
            names = ("user_api", "internal_api", "prefix", "filepath", "num_threads")
            return {name: getattr(self, name) for name in names}

        def set_num_threads(self, count):
            self.num_threads = count

    def forget():
        for function in vars(threads).values():
            getattr(function, "cache_clear", lambda: None)()

    library, controller = Library(), BLAS.select()
    controller.lib_controllers = [library]
    forget()
    monkeypatch.setattr(threads, "_blas", lambda: controller)
    yield lambda: library.num_threads
    forget()


def test_a_limit_that_is_per_thread_is_set_and_restored_in_each(mkl):
    first, second = single_blas(), single_blas()
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        during = mkl(), other.submit(mkl).result()
        first.__exit__(None, None, None)
        other.submit(second.__exit__, None, None, None).result()
        assert (during, (mkl(), other.submit(mkl).result())) == ((1, 1), (4, 4))


def test_a_limit_that_is_per_thread_holds_in_the_pool(mkl, monkeypatch):
    monkeypatch.setenv("NLREG_THREADS", "2")
    with single_blas():
        assert threads.map_threads(lambda _: mkl(), range(4)) == [1] * 4


def test_a_joblib_worker_keeps_to_its_share_of_the_cores(monkeypatch):
    monkeypatch.delenv("NLREG_THREADS", raising=False)
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(threads.thread_count)()]) == [1]
