"""For qgam: convergence, the level of a null smooth's test, coverage, and held-out calibration.

python -m benchmarks.studies.quantile_calibration [--sets 200] [--qu 0.1 0.5 0.9] [noise ...]
"""

import argparse
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import nlreg as nl

FORMULA = "y ~ s(x) + s(z) + s(u)"  # u has no effect


class Noise(NamedTuple):
    """Its spread grows from 1 − `rise` to 1 + `rise` along x."""

    distribution: Any
    rise: float = 0.0
    formula: Any = FORMULA

    def quantile(self, data: pd.DataFrame, q: Any) -> np.ndarray:
        signal = 2 * np.sin(2 * np.pi * data["x"]) + np.exp(1.5 * data["z"])
        return (signal + (1 + self.rise * (2 * data["x"] - 1)) * self.distribution.ppf(q)).values

    def simulate(self, n: int, random: np.random.Generator) -> pd.DataFrame:
        data = pd.DataFrame(random.random((n, 3)), columns=["x", "z", "u"])
        return data.assign(y=self.quantile(data, random.random(n)))


NOISES = {
    "normal": Noise(stats.norm()),
    "skewed": Noise(stats.gamma(3, scale=0.6)),
    "heavy": Noise(stats.t(3)),
    "unequal": Noise(stats.norm(), rise=0.7),
    "unequal-modelled": Noise(stats.norm(), rise=0.7, formula=[FORMULA, "~ s(x)"]),
    "skewed-unequal": Noise(stats.gamma(3, scale=0.6), rise=0.7),
}


def one_set(noise: Noise, qu: float, n: int, seed: list[int]) -> list[float]:
    random = np.random.default_rng(seed)
    data, held_out = noise.simulate(n, random), noise.simulate(2000, random)
    with warnings.catch_warnings(action="ignore", category=nl.NlregWarning):
        fit = nl.qgam(noise.formula, data, qu=qu)
    band, truth = fit.predict(se=True), noise.quantile(data, qu)
    return [
        fit.converged,
        fit.smooths["p_value"].iloc[-1] < 0.05,
        np.mean((band["lower"] <= truth) & (truth <= band["upper"])),
        np.mean(held_out["y"] < fit.predict(held_out)),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("noises", nargs="*", default=list(NOISES))
    parser.add_argument("--sets", type=int, default=200)
    parser.add_argument("--qu", type=float, nargs="+", default=[0.1, 0.5, 0.9])
    given = parser.parse_args()
    sizes = np.geomspace(100, 2000, given.sets).astype(int)
    print(f"{'noise':17}   qu converged  rejected   covered held-out rows below")
    for name in given.noises:
        for qu in given.qu:
            seed = [list(NOISES).index(name), round(1000 * qu)]
            found = [one_set(NOISES[name], qu, n, [*seed, at]) for at, n in enumerate(sizes)]
            shares = " ".join(f"{each:9.1%}" for each in np.mean(found, axis=0))
            print(f"{name:17} {qu:4g} {shares}", flush=True)
