"""nnet() beside scikit-learn's L-BFGS, which is fastest with one BLAS thread."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import nlreg as nl
from benchmarks import data
from benchmarks.harness import Peer, Race, case, no_worse

SIZE, DECAY = 7, 0.1


def scikit_learn(frame: pd.DataFrame) -> tuple[Any, pd.DataFrame]:
    """Its `alpha` is our decay, except that it leaves the biases free."""
    from sklearn.neural_network import MLPRegressor

    scaled = (frame - frame.mean()) / frame.std()
    model = MLPRegressor(
        hidden_layer_sizes=[SIZE],
        activation="logistic",
        solver="lbfgs",
        alpha=DECAY,
        max_iter=1000,
        tol=1e-7,
        random_state=0,
    )
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        model.fit(scaled.drop(columns="solubility").to_numpy(), scaled["solubility"].to_numpy())
    return model, scaled


def its_loss(result: tuple[Any, pd.DataFrame]) -> float:
    """RSS + decay · Σ w², with the biases counted."""
    model, scaled = result
    errors = scaled["solubility"] - model.predict(scaled.drop(columns="solubility").to_numpy())
    return errors @ errors + DECAY * sum(np.sum(w**2) for w in model.coefs_ + model.intercepts_)


@case("nnet, solubility, 7 units, to the same loss", floor=2, goal=5)
def solubility() -> Race:
    train = data.solubility()
    return Race(
        run=lambda: nl.nnet("solubility ~ .", train, size=SIZE, decay=DECAY, repeats=1),
        answer=lambda fit: fit.objective,
        check=no_worse(0.01),
        peers=[Peer("scikit-learn", lambda: scikit_learn(train), its_loss)],
    )


@case("nnet, solubility, the default with its summary")
def summary() -> Race:
    train = data.solubility()
    return Race(run=lambda: str(nl.nnet("solubility ~ .", train).summary()), answer=len)


@case("nnet, F(100,000, 20), the default")
def friedman() -> Race:
    train = data.friedman(100_000, 20)
    return Race(run=lambda: nl.nnet("y ~ .", train), answer=lambda fit: fit.objective)
