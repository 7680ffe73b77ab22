"""The level, power and coverage of gam: ``python -m benchmarks.studies.calibration [RUNS]``.

Each run has 200 rows, a sine effect of x1, and an effect of x2 that is absent, a line or a wave.
Power, and mgcv's level, are measured on a fifth as many runs, with both sides on the same data.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import nlreg as nl
from benchmarks.harness import RPeer, Skip

ROWS = 200
FAMILIES = {"gaussian": 1.0, "binomial": 2.2, "poisson": 0.65}  # effects of about equal power
# Our term and method, and the term that gives mgcv the same freedom.
SMOOTHS = {
    "fixed df": ("s({}, df=4)", "REML", "s({}, k=6, fx=TRUE)"),
    "lo()": ("lo({}, span=0.5)", "REML", "s({}, k=5, fx=TRUE)"),
    "REML": ("s({})", "REML", "s({})"),
    "GCV": ("s({})", "GCV", "s({})"),
}
EFFECTS = {
    "none": lambda x: 0 * x,
    "line": lambda x: 0.55 * (x - 0.5),
    "wave": lambda x: 0.3 * np.cos(2 * np.pi * x),
}


def draw(family: str, effect: str, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    x1, x2 = rng.random((2, ROWS))
    eta = np.sin(2 * np.pi * x1) + FAMILIES[family] * EFFECTS[effect](x2)
    y = {
        "gaussian": lambda: rng.normal(eta),
        "binomial": lambda: rng.binomial(1, expit(eta)),
        "poisson": lambda: rng.poisson(np.exp(0.7 + eta)),
    }[family]()
    return pd.DataFrame({"y": y, "x1": x1, "x2": x2})


def both(term: str) -> str:
    return f"y ~ {term.format('x1')} + {term.format('x2')}"


def rejected(family: str, smooth: str, effect: str, runs: int) -> pd.Series:
    """How often x2's two tests reject at the 5% level."""
    term, method, _ = SMOOTHS[smooth]
    fits = (
        nl.gam(both(term), draw(family, effect, s), family=family, method=method)
        for s in range(runs)
    )
    with warnings.catch_warnings(action="ignore", category=nl.NlregWarning):
        tests = pd.DataFrame([fit.smooths.iloc[1][["p_value", "p_nonlinear"]] for fit in fits])
    return 100 * (tests < 0.05).mean()


def rejected_by_mgcv(family: str, smooth: str, effect: str, runs: int) -> float:
    _, method, term = SMOOTHS[smooth]
    frame = pd.concat([draw(family, effect, seed).assign(run=seed) for seed in range(runs)])
    code = f"""sapply(split(d, d$run), function(one) summary(gam(
        {both(term)}, data = one, family = {family}, method = "{method.replace("GCV", "GCV.Cp")}"
    ))$s.pv[2])"""
    try:
        return 100 * np.mean(RPeer("mgcv", "0", code, {"d": frame}, ["mgcv"]).measure()[1] < 0.05)
    except Skip:
        return np.nan


def coverage(runs: int, noise: float = 0.1) -> float:
    """How often the 95% interval holds z's slope, when z is nearly a smooth function of x."""
    hits = 0
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        x = rng.random(ROWS)
        z = np.sin(6 * x) + noise * rng.normal(size=ROWS)
        frame = {"x": x, "z": z, "y": z + np.cos(3 * x) + rng.normal(size=ROWS)}
        lower, upper = nl.gam("y ~ z + s(x, df=10)", frame).confint().loc["z"]
        hits += lower < 1 < upper
    return 100 * hits / runs


def main(runs: int) -> None:
    print(f"Coverage with related predictors: {coverage(runs):.1f}%\n")
    print("| Family | Smooth | Nonlinear level | Level | mgcv | Line | mgcv | Wave | mgcv |")
    print("|---" * 9 + "|")
    for family in FAMILIES:
        for smooth in SMOOTHS:
            row = [*rejected(family, smooth, "none", runs)[::-1]]
            row.append(rejected_by_mgcv(family, smooth, "none", runs // 5))
            for effect in ("line", "wave"):
                row.append(rejected(family, smooth, effect, runs // 5)["p_value"])
                row.append(rejected_by_mgcv(family, smooth, effect, runs // 5))
            print(f"| {family} | {smooth} |", " | ".join(f"{x:.1f}" for x in row), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4000)
