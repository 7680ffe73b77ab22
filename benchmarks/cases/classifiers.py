"""svm(), nnet() and knn() on classes, beside scikit-learn and its intelex.

Each is timed from frames to the probabilities of new rows, and judged by their log loss.
"""

import importlib
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import nlreg as nl
from benchmarks import data
from benchmarks.harness import Peer, Race, case, no_worse

PACKAGES = {"scikit-learn": "sklearn", "scikit-learn-intelex": "sklearnex"}


def classes(n: int, p: int, count: int, seed: int = 0) -> pd.DataFrame:
    """F(n, p), with its response cut into classes of about equal size."""
    frame = data.friedman(n, p, seed=seed)
    codes = np.digitize(frame["y"], {2: [14.4], 4: [11, 14.4, 17.8]}[count])
    return frame.assign(y=pd.Categorical.from_codes(codes, list("abcd"[:count])))


def _standardised(model: Any, train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    x, new = (frame.drop(columns="y").to_numpy() for frame in (train, test))
    mean, deviation = x.mean(axis=0), x.std(axis=0, ddof=1)
    with warnings.catch_warnings(action="ignore"):
        model.fit((x - mean) / deviation, train["y"].cat.codes.to_numpy())
    return model.predict_proba((new - mean) / deviation)


def _log_loss(test: pd.DataFrame) -> Callable[[Any], float]:
    def answer(chances: Any) -> float:
        chances = (
            np.column_stack([1 - chances, chances]) if chances.ndim == 1 else np.asarray(chances)
        )
        own = chances[np.arange(len(test)), test["y"].cat.codes]
        return -np.log(own.clip(1e-3)).mean()

    return answer


def _race(
    fitter: Any, options: Any, train: pd.DataFrame, test: pd.DataFrame, model: Callable[[str], Any]
) -> Race:
    def peer(name: str) -> Peer:
        return Peer(
            name, lambda: _standardised(model(PACKAGES[name]), train, test), _log_loss(test)
        )

    return Race(
        run=lambda: fitter("y ~ .", train, **options).predict(test),
        answer=_log_loss(test),
        check=no_worse(0.01),
        peers=list(map(peer, PACKAGES)),
    )


def _svm(count: int) -> Race:
    def model(package: str) -> Any:
        from sklearn.calibration import CalibratedClassifierCV

        machine = importlib.import_module(f"{package}.svm").SVC(C=4, gamma=0.025, cache_size=2000)
        return CalibratedClassifierCV(machine, ensemble=False)

    train, test = classes(5000, 20, count), classes(2000, 20, count, seed=1)
    return _race(nl.svm, {"C": 4, "sigma": 0.025}, train, test, model)


def _knn(n: int, p: int, count: int, queries: int) -> Race:
    def model(package: str) -> Any:
        return importlib.import_module(f"{package}.neighbors").KNeighborsClassifier(10)

    return _race(
        nl.knn,
        {"k": 10, "smoothing": 0},
        classes(n, p, count),
        classes(queries, p, count, 1),
        model,
    )


def _nnet(count: int) -> Race:
    """scikit-learn's `alpha` is twice the decay, and leaves the biases free. Its L-BFGS is fastest
    with one BLAS thread, and its intelex has no network."""
    train, test = classes(5000, 20, count), classes(2000, 20, count, seed=1)

    def peer() -> np.ndarray:
        from sklearn.neural_network import MLPClassifier

        model = MLPClassifier(
            [7], "logistic", solver="lbfgs", alpha=0.2, max_iter=1000, random_state=0
        )
        with threadpool_limits(1):
            return _standardised(model, train, test)

    return Race(
        run=lambda: nl.nnet("y ~ .", train, size=7, decay=0.1, repeats=1).predict(test),
        answer=_log_loss(test),
        check=no_worse(0.05),  # the two end in different minima
        peers=[Peer("scikit-learn", peer, _log_loss(test))],
    )


@case("svm, F(5,000, 20), two classes", floor=2, goal=4)
def svm_two() -> Race:
    return _svm(2)


@case("svm, F(5,000, 20), four classes", floor=2, goal=4)
def svm_four() -> Race:
    return _svm(4)


@case("nnet, F(5,000, 20), two classes", floor=2, goal=4)
def nnet_two() -> Race:
    return _nnet(2)


@case("nnet, F(5,000, 20), four classes", floor=2, goal=4)
def nnet_four() -> Race:
    return _nnet(4)


@case("knn, F(50,000, 5), four classes, 50,000 queries", floor=2, goal=4)
def knn_narrow() -> Race:
    return _knn(50_000, 5, 4, 50_000)


@case("knn, F(20,000, 50), two classes, 10,000 queries", floor=2, goal=4)
def knn_wide() -> Race:
    return _knn(20_000, 50, 2, 10_000)
