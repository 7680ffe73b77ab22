"""How often the 95% intervals of avg_slopes and avg_comparisons cover the truth.

python -m benchmarks.studies.question_coverage [--sets 1000] [--refits 200] [word ...]

Only the studies whose titles hold one of the words are run. The truth is that of each data set's
own rows, as the estimates are means over those.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import nlreg as nl

GRID = np.linspace(0.05, 0.95, 30)
CLUSTERS = 40


def signal(x: Any, z: Any, treated: Any) -> Any:
    return np.sin(4 * x) + z + treated * (0.3 + 2 * (x - 0.4) ** 2)


@dataclass(frozen=True)
class Study:
    """`noise` is normal, binary, unequal or clustered. `ask` gives a report and its truth."""

    fitter: str
    formula: str
    ask: Callable[..., tuple[Any, Any]]
    noise: str = "normal"
    n: int = 400
    arguments: dict[str, Any] = field(default_factory=dict)
    bootstrap: bool = False

    def mean(self, x: Any, z: Any, treated: Any) -> Any:
        link = signal(x, z, treated)
        return expit(link - 1) if self.noise == "binary" else link

    def simulate(self, seed: int) -> pd.DataFrame:
        rng, n = np.random.default_rng(seed), self.n
        site, x, z = np.arange(n) % CLUSTERS, rng.random(n), rng.random(n)
        treated, errors = rng.random(n) < 0.5, 0.5 * rng.normal(size=n)
        if self.noise == "clustered":  # a site's rows share an error, and have like values of x
            x = (x + 2 * rng.random(CLUSTERS)[site]) / 3
            errors += 0.4 * rng.normal(size=CLUSTERS)[site]
        elif self.noise == "unequal":
            errors *= 0.2 + 3 * np.abs(x - 0.5)
        mean = self.mean(x, z, treated)
        y = rng.random(n) < mean if self.noise == "binary" else mean + errors
        group = np.where(treated, "treated", "control")
        return pd.DataFrame({"y": y, "x": x, "z": z, "g": group, "site": site})

    def run(self, sets: int, refits: int = 200) -> pd.DataFrame:
        """For each data set: whether all its intervals covered, and the first estimate's errors."""
        rows = []
        for seed in range(sets):
            data = self.simulate(seed)
            with warnings.catch_warnings(action="ignore", category=nl.NlregWarning):
                fit = getattr(nl, self.fitter)(self.formula, data, **self.arguments)
                report, truth = self.ask(self, fit, data, refits if self.bootstrap else None)
            table = report.table
            covered = ((table["lower"] <= truth) & (truth <= table["upper"])).all()
            rows.append((covered, (table["estimate"] - truth)[0], table["std_error"][0]))
        return pd.DataFrame(rows, columns=["covered", "error", "std_error"])


def slope(study: Study, fit: Any, data: pd.DataFrame, bootstrap: int | None) -> tuple[Any, Any]:
    above, below = (study.mean(data.x + h, data.z, data.g == "treated") for h in (1e-6, -1e-6))
    return fit.avg_slopes("x", bootstrap=bootstrap), np.mean(above - below) / 2e-6


def change(study: Study, fit: Any, data: pd.DataFrame, bootstrap: int | None) -> tuple[Any, Any]:
    truth = np.mean(study.mean(data.x, data.z, True) - study.mean(data.x, data.z, False))
    return fit.avg_comparisons("g", bootstrap=bootstrap), truth


def band(study: Study, fit: Any, data: pd.DataFrame, bootstrap: int | None) -> tuple[Any, Any]:
    z = data.z.to_numpy()[:, None]
    truth = np.mean(study.mean(GRID, z, True) - study.mean(GRID, z, False), axis=0)
    return fit.avg_comparisons("g", at={"x": GRID}, simultaneous=True, bootstrap=bootstrap), truth


SMOOTH, SPLINE, PLAIN = "y ~ s(x, by=g) + g + z", "y ~ ns(x, 5) * g + z", "y ~ x + z + g"
BINOMIAL, SITES, PAIRS = {"family": "binomial"}, {"cluster": "site"}, {"degree": 2}
STUDIES = {
    "slope, lm": Study("lm", SPLINE, slope),
    "slope, gam": Study("gam", SMOOTH, slope),
    "slope, binomial gam": Study("gam", SMOOTH, slope, "binary", 1000, BINOMIAL),
    "slope, gam, HC3": Study("gam", SMOOTH, slope, "unequal", arguments={"vcov": "HC3"}),
    "slope, lm, 40 clusters": Study("lm", SPLINE, slope, "clustered", arguments=SITES),
    "slope, gam, 40 clusters": Study("gam", SMOOTH, slope, "clustered", arguments=SITES),
    "slope, gam, 40 clusters, HC3": Study(
        "gam", SMOOTH, slope, "clustered", arguments=SITES | {"vcov": "HC3"}
    ),
    "band, lm": Study("lm", SPLINE, band),
    "band, gam": Study("gam", SMOOTH, band),
    "band, binomial gam": Study("gam", SMOOTH, band, "binary", 1000, BINOMIAL),
    "band, gam, HC3": Study("gam", SMOOTH, band, "unequal", arguments={"vcov": "HC3"}),
    "bootstrap slope, mars": Study("mars", PLAIN, slope, arguments=PAIRS, bootstrap=True),
    "bootstrap change, mars": Study("mars", PLAIN, change, arguments=PAIRS, bootstrap=True),
    "bootstrap slope, mars, 40 clusters": Study(
        "mars", PLAIN, slope, "clustered", arguments=PAIRS | SITES, bootstrap=True
    ),
    "bootstrap slope, loess": Study("loess", "y ~ x + z", slope, bootstrap=True),
    "bootstrap change, svr": Study("svr", PLAIN, change, bootstrap=True),
    "bootstrap change, knn": Study("knn", PLAIN, change, bootstrap=True),
    "bootstrap slope, knn": Study("knn", PLAIN, slope, bootstrap=True),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("words", nargs="*")
    parser.add_argument("--sets", type=int, default=1000)
    parser.add_argument("--refits", type=int, default=200)
    given = parser.parse_args()
    print(f"{'':36} covered  bias/sd  se/sd")
    for title, study in STUDIES.items():
        if not given.words or any(word in title for word in given.words):
            found = study.run(given.sets, given.refits)
            covered, bias, reported = found.mean()
            sd = found["error"].std()
            print(f"{title:36} {covered:7.1%} {bias / sd:8.2f} {reported / sd:6.2f}", flush=True)
