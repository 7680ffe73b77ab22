"""knn() beside scikit-learn-intelex, from frames to predictions."""

import numpy as np
import pandas as pd

import nlreg as nl
from benchmarks import data
from benchmarks.harness import Peer, Race, case


def _intelex(train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    from sklearnex.neighbors import KNeighborsRegressor

    x, new = (frame.drop(columns="y").to_numpy() for frame in (train, test))
    mean, deviation = x.mean(axis=0), x.std(axis=0)
    model = KNeighborsRegressor(10).fit((x - mean) / deviation, train["y"].to_numpy())
    return model.predict((new - mean) / deviation)


def _mostly_equal(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
    """The peer drops rows that tie with the tenth by caret's rule: some 3% in 50 dimensions."""
    share = np.isclose(ours, theirs, rtol=1e-9).mean()
    return bool(share > 0.9), f"{share:.1%} equal; the peer drops ties"


def _race(n: int, p: int, queries: int) -> Race:
    train, test = data.friedman(n, p), data.friedman(queries, p, seed=1)
    return Race(
        run=lambda: nl.knn("y ~ .", train, k=10).predict(test),
        check=_mostly_equal,
        peers=[Peer("scikit-learn-intelex", lambda: _intelex(train, test))],
    )


@case("knn, F(100,000, 5), 100,000 queries", floor=1, goal=2)
def narrow() -> Race:
    return _race(100_000, 5, 100_000)


@case("knn, F(50,000, 50), 10,000 queries", floor=1, goal=2)
def wide() -> Race:
    return _race(50_000, 50, 10_000)


@case("knn, solubility, with its summary")
def summary() -> Race:
    train = data.solubility()
    return Race(run=lambda: str(nl.knn("solubility ~ .", train).summary()), answer=len)


@case("knn, F(100,000, 5), with its summary")
def long_summary() -> Race:
    train = data.friedman(100_000, 5)
    return Race(run=lambda: str(nl.knn("y ~ .", train, k=10).summary()), answer=len)
