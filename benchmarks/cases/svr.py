"""svr() beside scikit-learn-intelex, which is given the same frames and standardises them too."""

from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

import nlreg as nl
from benchmarks import data
from benchmarks.harness import Peer, Race, case, within

PEER = "scikit-learn-intelex"


class Intelex:
    """Its SVR on kernlab's scale, with a cache that holds the whole kernel matrix."""

    def __init__(self, frame: pd.DataFrame, response: str, C: float, sigma: float):
        from sklearnex.svm import SVR

        self.response = response
        x, y = frame.drop(columns=response).to_numpy(float), frame[response].to_numpy()
        self.x_mean, self.x_sd = x.mean(axis=0), x.std(axis=0, ddof=1)
        self.y_mean, self.y_sd = y.mean(), y.std(ddof=1)
        self.model = SVR(C=C, gamma=sigma, cache_size=2000)
        self.model.fit((x - self.x_mean) / self.x_sd, (y - self.y_mean) / self.y_sd)

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        x = frame.drop(columns=self.response).to_numpy(float)
        return self.y_mean + self.y_sd * self.model.predict((x - self.x_mean) / self.x_sd)


def _fitting(train: pd.DataFrame, test: pd.DataFrame, response: str, **options: Any) -> Race:
    def answer(fit: Any) -> Any:
        return fit.predict(test)

    return Race(
        run=lambda: nl.svr(f"{response} ~ .", train, **options),
        answer=answer,
        check=within(0.005),
        peers=[Peer(PEER, lambda: Intelex(train, response, **options), answer)],
    )


@case("svr, solubility, C = 16", floor=2, goal=4)
def solubility() -> Race:
    return _fitting(data.solubility(), data.solubility("test"), "solubility", C=16, sigma=0.002763)


@case("svr, F(10,000, 20), C = 4", floor=2, goal=4)
def friedman() -> Race:
    return _fitting(
        data.friedman(10_000, 20), data.friedman(1000, 20, seed=1), "y", C=4, sigma=0.025
    )


@case("svr, its prediction of 10,000 rows", floor=1, goal=2)
def prediction() -> Race:
    train, test = data.friedman(10_000, 20), data.friedman(10_000, 20, seed=1)
    fit = nl.svr("y ~ .", train, C=4, sigma=0.025)
    peer = cache(lambda: Intelex(train, "y", C=4, sigma=0.025))
    if find_spec("sklearnex"):
        peer()  # outside the timing, which may keep a slow first call
    return Race(
        run=lambda: fit.predict(test),
        check=within(0.005),
        peers=[Peer(PEER, lambda: peer().predict(test))],
    )


@case("svr, solubility, with its summary")
def summary() -> Race:
    train = data.solubility()
    return Race(run=lambda: str(nl.svr("solubility ~ .", train, C=16).summary()), answer=len)
