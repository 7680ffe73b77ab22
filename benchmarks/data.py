"""The data that the benchmarks run on."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from benchmarks.harness import Skip

folder: Path | None = None  # the command's --data


def _frame(y: np.ndarray, x: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"y": y} | {f"x{j + 1}": column for j, column in enumerate(x.T)})


def additive(n: int, *, binomial: bool = False, seed: int = 0) -> pd.DataFrame:
    """A(n): y and x1 to x8, uniform with correlation about 0.3, each with a sine effect."""
    rng = np.random.default_rng(seed)
    x = ndtr(np.sqrt(0.31) * rng.normal(size=(n, 1)) + np.sqrt(0.69) * rng.normal(size=(n, 8)))
    signal = np.sin(np.pi * np.linspace(1, 3, 8) * x + np.arange(8)).sum(axis=1)
    if binomial:
        return _frame((rng.random(n) < expit(signal - signal.mean())).astype(float), x)
    return _frame(signal + rng.normal(size=n), x)


def friedman(n: int, p: int, *, seed: int = 0) -> pd.DataFrame:
    """F(n, p): y is Friedman's first function of x1 to x5, of p uniform predictors, and noise."""
    rng = np.random.default_rng(seed)
    x = rng.random((n, p))
    x1, x2, x3, x4, x5 = x.T[:5]
    signal = 10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5
    return _frame(signal + rng.normal(size=n), x)


def _read(name: str) -> pd.DataFrame:
    if folder is None:
        raise Skip(f"needs --data, a folder that holds {name}")
    return pd.read_csv(folder / name)


def solubility(part: str = "train") -> pd.DataFrame:
    """The "train" or "test" compounds of Tetko et al. (2001) and Huuskonen (2000)."""
    return _read(f"solubility_{part}.csv.gz")


def solubility_folds() -> list[np.ndarray]:
    """The positions of the training rows that each of the ten folds holds out."""
    fold = _read("solubility_folds.csv")["fold"].to_numpy()
    return [np.flatnonzero(fold == label) for label in np.unique(fold)]
