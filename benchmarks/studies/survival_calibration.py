"""For cox.ph: how often fits converge, tests reject a true null, and intervals cover the truth.

python -m benchmarks.studies.survival_calibration [--sets 200]
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import nlreg as nl
from tests.families.survival_data import log_hazard, simulate, true_survival

TIMES = np.array([0.25, 0.5, 1.0])
SETTINGS = {
    "a third censored": {},
    "three quarters censored": {"censoring": 3.0},
    "tied times": {"step": 0.05},
    "three strata": {"strata": True},
}


def one_set(n: int, seed: int, setting: dict) -> dict[str, float]:
    data = simulate(n, seed, **setting)
    formula = "Surv(time, status) ~ s(x) + z + s(u)"
    if setting.get("strata"):
        formula += " + strata(g)"
    with warnings.catch_warnings(action="ignore", category=nl.NlregWarning):
        fit = nl.gam(formula, data, family="cox.ph")
        curves = fit.predict(type="survival", times=TIMES, se=True)
        means = fit.avg_predictions(at={"time": TIMES}).table
    # The baseline hazard absorbs a constant, so the curve is judged about its mean.
    band, truth = fit.predict(type="terms", se=True), log_hazard(data.assign(z=0))
    truth -= truth.mean()
    surviving = true_survival(data, TIMES)
    covered = (curves["lower"] <= surviving) & (curves["upper"] >= surviving)
    return {
        "censored": 1 - data["status"].mean(),
        "converged": fit.converged,
        "null rejected": fit.smooths["p_value"].iloc[1] < 0.05,
        "s(x) covered": truth.between(band["lower", "s(x)"], band["upper", "s(x)"]).mean(),
        "S(t) covered": covered.to_numpy().mean(),
        "mean S(t) covered": pd.Series(surviving.mean(axis=0))
        .between(means["lower"], means["upper"])
        .mean(),
        "a check failed": not fit.checks().table["passed"].all(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--sets", type=int, default=200)
    sizes = np.geomspace(100, 2000, parser.parse_args().sets).astype(int)
    shares = {
        name: pd.DataFrame([one_set(n, seed, setting) for seed, n in enumerate(sizes)]).mean()
        for name, setting in SETTINGS.items()
    }
    print(pd.DataFrame(shares).to_string(float_format="{:.1%}".format))
