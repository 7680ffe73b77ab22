"""Tests and intervals under AR(1) noise of 0.7, with rho="REML" and with the correlation ignored.

Run from the root: python -m benchmarks.studies.series [runs] [lengths...]

`false trend` is the share of runs without a trend in which s(t) has p < 0.05. The other columns are
for runs with one: the power, and the coverage of 95% intervals for the mean (averaged over the
times), for a covariate's slope, for rho, and for a new response.
"""

import sys

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import nlreg as nl

RHO, BURN_IN = 0.7, 50


def noise(n: int, rng: np.random.Generator) -> np.ndarray:
    """AR(1) errors of variance one."""
    innovations = rng.normal(0, np.sqrt(1 - RHO**2), n + BURN_IN)
    return lfilter([1], [1, -RHO], innovations)[BURN_IN:]


def trend(u: np.ndarray, run: int) -> np.ndarray:
    """A wave, a rise that quickens, and the bumps of Gu and Wahba (1991), in turn."""
    bumps = 0.2 * u**11 * (10 * (1 - u)) ** 6 + 10 * (10 * u) ** 3 * (1 - u) ** 10
    return [1.5 * np.sin(2 * np.pi * u), np.exp(2 * u) / 2, bumps / 2][run % 3]


def covers(band: pd.DataFrame, truth: np.ndarray) -> float:
    return float(np.mean((band["lower"] <= truth) & (truth <= band["upper"])))


def one_run(n: int, run: int, arguments: dict[str, str]) -> dict[str, float]:
    rng, t = np.random.default_rng([n, run]), np.arange(n)
    flat = nl.gam("y ~ s(t)", {"t": t, "y": noise(n, rng)}, **arguments)
    mean, x = trend(t / (n - 1), run), rng.normal(size=n)
    fit = nl.gam("y ~ s(t) + x", {"t": t, "x": x, "y": mean + x + noise(n, rng)}, **arguments)
    new = {"t": t, "x": np.zeros(n)}
    lower, upper = fit.rho_interval if arguments else (np.nan, np.nan)
    return {
        "false trend": flat.smooths["p_value"][0] < 0.05,
        "power": fit.smooths["p_value"][0] < 0.05,
        "band": covers(fit.predict(new, interval="confidence"), mean),
        "slope": covers(fit.confint().loc[["x"]], np.ones(1)),
        "rho": lower <= RHO <= upper if arguments else np.nan,
        "new response": covers(fit.predict(new, interval="prediction"), mean + noise(n, rng)),
    }


def main(runs: int = 600, *lengths: int) -> None:
    rows = {}
    for n in lengths or (50, 100, 200, 500, 2000):
        settings = [("REML", {"rho": "REML", "time": "t"}, runs), ("ignored", {}, runs // 10)]
        for name, arguments, count in settings:
            rows[n, name] = pd.DataFrame(one_run(n, run, arguments) for run in range(count)).mean()
    print((100 * pd.DataFrame(rows).T).round(1).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
