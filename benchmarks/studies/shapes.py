"""Smooths of known shape: their error beside the free smooth's and scam's, and their inference.

Run ``python -m benchmarks.studies.shapes``. It takes about six minutes, and its first two parts
need R's scam; ``--scam FILE`` keeps the simulated ones' fits for the next run.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import nlreg as nl

GRID = np.linspace(0.01, 0.99, 50)
# Each spans about 0 to 1 on the unit interval.
TRUTHS = {
    "increasing": {
        "line": lambda x: x,
        "sigmoid": lambda x: expit(16 * x - 4),
        "step": lambda x: expit(40 * (x - 0.5)),
        "two steps": lambda x: (expit(40 * x - 2.5) + expit(20 * x - 8.75)) / 2,
        "exponential": lambda x: np.exp(4 * x - 4),
        "logarithm": lambda x: np.log1p(20 * x) / 3,
        "hinge": lambda x: 2 * np.maximum(x - 0.5, 0),
        "flat": lambda x: 0 * x,
    },
    "convex": {
        "parabola": lambda x: (2 * x - 1) ** 2,
        "exponential": lambda x: np.exp(4 * x - 4),
        "hinge": lambda x: 2 * np.maximum(x - 0.5, 0),
        "line": lambda x: x,
    },
    "increasing concave": {
        "parabola": lambda x: 1 - (1 - x) ** 2,
        "saturating": lambda x: 1 - np.exp(-6 * x),
        "logarithm": lambda x: np.log1p(20 * x) / 3,
        "plateau": lambda x: 2 * np.minimum(x, 0.5),
        "line": lambda x: x,
    },
}
SCAM_BASES = {"increasing": "mpi", "convex": "cx", "increasing concave": "micv"}
SETTINGS = {
    "increasing": [("gaussian", 100), ("gaussian", 1000), ("binomial", 400), ("poisson", 200)],
    "convex": [("gaussian", 200)],
    "increasing concave": [("gaussian", 200)],
}


class Cell(NamedTuple):
    shape: str
    truth: str
    family: str
    n: int

    def link(self, x: np.ndarray) -> np.ndarray:
        size = {"gaussian": 4, "binomial": 4, "poisson": 2}[self.family]
        return size * TRUTHS[self.shape][self.truth](x) - 2 * (self.family == "binomial")

    def sample(self, run: int) -> pd.DataFrame:
        rng = np.random.default_rng([run, self.n, *map(ord, self.truth)])
        x = rng.random(self.n)
        eta = self.link(x)
        if self.family == "gaussian":
            return pd.DataFrame({"x": x, "y": rng.normal(eta)})
        y = rng.binomial(1, expit(eta)) if self.family == "binomial" else rng.poisson(np.exp(eta))
        return pd.DataFrame({"x": x, "y": y})


CELLS = [
    Cell(shape, truth, *setting)
    for shape, truths in TRUTHS.items()
    for setting in SETTINGS[shape]
    for truth in truths
]


def run_scam(rows: pd.DataFrame, file: Path, *formula: str) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        rows.to_csv(data := Path(folder, "data.csv"))
        script = Path(__file__).with_suffix(".R")
        subprocess.run(["Rscript", script, data, file, *formula], check=True)
    return np.loadtxt(file, delimiter=",")


def scam_fits(runs: int, file: Path) -> np.ndarray:
    """Cells × runs × (fit, standard error) × grid. R writes them to `file`, unless it is there."""
    if not file.exists():
        frames = [
            cell.sample(run).assign(family=cell.family, bs=SCAM_BASES[cell.shape])
            for cell in CELLS
            for run in range(runs)
        ]
        run_scam(pd.concat(dict(enumerate(frames)), names=["run", "row"]), file)
    return np.loadtxt(file, delimiter=",").reshape(len(CELLS), runs, 2, len(GRID))


def errors(runs: int, file: Path) -> pd.DataFrame:
    """On the link's scale: mean squared errors as ratios, and the coverage of 95% intervals."""
    grid, rows = pd.DataFrame({"x": GRID}), {}
    for cell, scam in zip(CELLS, scam_fits(runs, file), strict=True):
        truth, bands = cell.link(GRID), {"shaped": [], "free": []}
        for run in range(runs):
            for name, term in (
                ("shaped", f"s(x, bs='{SCAM_BASES[cell.shape]}')"),
                ("free", "s(x)"),
            ):
                fit = nl.gam(f"y ~ {term}", cell.sample(run), family=cell.family)
                bands[name].append(fit.predict(grid, type="link", interval="confidence").T)
        (own, _, lower, upper), (free, _, low, high) = (
            np.swapaxes(each, 0, 1) for each in bands.values()
        )
        squares = [np.mean((each - truth) ** 2, axis=1) for each in (own, free, scam[:, 0])]
        covered, flat = (lower <= truth) & (truth <= upper), np.abs(np.gradient(truth)) < 1e-3
        rows[cell] = {
            "over free": squares[0].mean() / squares[1].mean(),
            "se": ratio_error(squares[0], squares[1]),
            "over scam": squares[0].mean() / squares[2].mean(),
            "se ": ratio_error(squares[0], squares[2]),
            "covers": covered.mean(),
            "where flat": covered[:, flat].mean() if flat.any() else np.nan,
            "free covers": np.mean((low <= truth) & (truth <= high)),
            "scam covers": np.mean(np.abs(scam[:, 0] - truth) <= 1.96 * scam[:, 1]),
            "width over free": np.mean(upper - lower) / np.mean(high - low),
        }
    return pd.DataFrame(rows).T


def ratio_error(above: np.ndarray, below: np.ndarray) -> float:
    """The standard error of the ratio of two paired means."""
    ratio = above.mean() / below.mean()
    return float(np.std(above - ratio * below) / below.mean() / np.sqrt(len(above)))


REAL = [
    ("auto", "mpg ~ s(horsepower, bs='mpd')"),
    ("auto", "mpg ~ s(weight, bs='mdcx') + s(year, bs='mpi')"),
    ("auto", "acceleration ~ s(horsepower, bs='mpd') + s(weight, bs='mpi')"),
    ("concrete", "compressive_strength ~ s(age, bs='mpi') + s(cement, bs='mpi') + s(water)"),
    ("concrete", "compressive_strength ~ s(age, bs='micv') + s(cement, bs='mpi')"),
    ("wage", "wage ~ s(age, bs='cv') + s(year, k=5, bs='mpi') + education"),
]


def real_data() -> pd.DataFrame:
    """The root mean squared error of tenfold cross-validation."""
    rows = {}
    for name, formula in REAL:
        data, found = nl.datasets.load(name), {}
        fold = np.random.default_rng(0).permutation(len(data)) % 10
        for model, own in (("shaped", formula), ("free", re.sub(r", bs='\w+'", "", formula))):
            found[model] = np.empty(len(data))
            for held in (fold == each for each in range(10)):
                found[model][held] = nl.gam(own, data[~held]).predict(data[held])
        with tempfile.TemporaryDirectory() as folder:
            found["scam"] = run_scam(data.assign(fold=fold), Path(folder, "fits.csv"), formula)
        y = data[formula.split()[0]]
        rows[formula] = {model: np.sqrt(np.mean((y - each) ** 2)) for model, each in found.items()}
    return pd.DataFrame(rows).T


def null_data(rng: np.random.Generator, n: int, slope: float, doses: bool) -> pd.DataFrame:
    """Responses of several kinds, whose linear predictor is a line in x and a wave in z."""
    x, group = rng.integers(0, 5, n) / 4 if doses else rng.random(n), rng.integers(0, 20, n)
    z = (x + 2 * rng.random(n)) / 3
    eta = slope * (x - 0.5) + np.sin(6 * z) / 2
    columns = {
        "y": rng.normal(eta),
        "event": rng.binomial(1, expit(eta)),
        "count": rng.poisson(np.exp(eta)),
        "time": rng.exponential(np.exp(-eta)),
        "status": rng.random(n) < 0.8,
        "clustered": rng.normal(eta + rng.normal(size=20)[group] * (x - 0.5), 0.5 + x),
    }
    return pd.DataFrame(columns | {"x": x, "z": z, "group": group})


# The response, the shape, the rows and the other arguments.
TESTED = {
    "gaussian, 50 rows": ("y", "'increasing'", 50, {}),
    "gaussian": ("y", "'increasing'", 200, {}),
    "5 doses": ("y", "'increasing'", 50, {}),
    "binomial": ("event", "'increasing'", 200, {"family": "binomial"}),
    "poisson": ("count", "'increasing'", 200, {"family": "poisson"}),
    "cox.ph": ("Surv(time, status)", "'increasing'", 200, {"family": "cox.ph"}),
    "20 clusters": ("clustered", "'increasing'", 400, {"cluster": "group"}),
    "convex": ("y", "'convex'", 200, {}),
    "increasing and concave": ("y", "c('increasing', 'concave')", 200, {}),
}


def levels(runs: int) -> pd.DataFrame:
    """The share of runs in which a true null is rejected at 5%, or a true shape fails its check."""
    rows = {}
    for name, (response, shape, n, arguments) in TESTED.items():
        rng, found = np.random.default_rng(list(map(ord, name))), []
        for _ in range(runs):
            formula = f"{response} ~ s(x, shape={shape}) + s(z)"
            samples = (null_data(rng, n, slope, "doses" in name) for slope in (0, 3))
            flat, line = (nl.gam(formula, each, **arguments) for each in samples)
            failed = any(each.failed for each in flat.fit.checks if each.name == "shape")
            p_values = flat.smooths["p_value"][0], line.smooths["p_nonlinear"][0]
            found.append([*np.less(p_values, 0.05), failed])
        rows[name] = np.mean(found, axis=0)
    return pd.DataFrame(rows, ["no effect", "a line", "check of the shape"]).T


def power_and_slopes(runs: int) -> pd.DataFrame:
    """Power against faint curves; and, for strong ones, the coverage of the slope's intervals."""
    rows = {}
    for name, truth in TRUTHS["increasing"].items():
        rng, found = np.random.default_rng(0), []
        for _ in range(runs):
            x, noise = rng.random(200), rng.normal(size=200)
            data = pd.DataFrame({"x": x, "faint": truth(x) / 2 + noise, "y": 4 * truth(x) + noise})
            terms = "s(x, shape='increasing')", "s(x)"
            faint = [nl.gam(f"faint ~ {term}", data).smooths["p_value"][0] for term in terms]
            band = nl.gam(f"y ~ {terms[0]}", data).derivatives("x")
            slope = 4 * (truth(band["x"] + 1e-6) - truth(band["x"] - 1e-6)) / 2e-6
            covered = (band["lower"] <= slope) & (slope <= band["upper"])
            zero = covered[slope == 0].mean()  # NaN if the truth is nowhere flat
            found.append([*np.less(faint, 0.05), covered.mean(), zero])
        rows[name] = np.mean(found, axis=0)
    return pd.DataFrame(rows, ["power", "free power", "slope covers", "where it is zero"]).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("errors", "real", "levels", "power"))
    parser.add_argument("--runs", type=int, help="50 for errors, 400 for levels and 100 for power")
    parser.add_argument("--scam", type=Path, help="where scam's fits are kept")
    given = parser.parse_args()
    if given.only in (None, "errors"):
        with tempfile.TemporaryDirectory() as folder:
            table = errors(given.runs or 50, given.scam or Path(folder, "scam.csv"))
        print(table.round(2).to_string())
        means = np.exp(np.log(table[["over free", "over scam"]]).groupby(level=0).mean())
        print(f"\nGeometric means\n{means.round(3)}\n\nMeans\n{table.iloc[:, 4:].mean().round(3)}")
    if given.only in (None, "real"):
        print(real_data().round(3).to_string())
    if given.only in (None, "levels"):
        print(levels(given.runs or 400).round(3).to_string())
    if given.only in (None, "power"):
        print(power_and_slopes(given.runs or 100).round(2).to_string())


if __name__ == "__main__":
    main()
