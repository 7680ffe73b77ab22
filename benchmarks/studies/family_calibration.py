"""For each family: how often fits converge, a null smooth is rejected, and bands cover the truth.

python -m benchmarks.studies.family_calibration [--sets 200] [spelling ...]
"""

import argparse
import warnings

import numpy as np

import nlreg as nl
from tests.families.cases import Case, all_cases


def study(case: Case, sets: int) -> str:
    converged, rejected, covered = [], [], []
    for seed, n in enumerate(np.geomspace(100, 2000, sets).astype(int)):
        data = case.simulate(n, seed)
        with warnings.catch_warnings(action="ignore", category=nl.NlregWarning):
            fit = nl.gam(case.formula(" + s(u)"), data, family=case.spelling)
        converged.append(fit.converged)
        null = fit.smooths["term"].str.endswith("s(u)")
        rejected.append(fit.smooths["p_value"][null].iloc[0] < 0.05)
        band, truth = fit.predict(type="link", se=True), case.links(data)
        covered.append(((np.c_[band["lower"]] <= truth) & (truth <= np.c_[band["upper"]])).mean(0))
    coverage = " ".join(f"{each:.1%}" for each in np.mean(covered, axis=0))
    return f"{case.spelling:28} {np.mean(converged):9.1%} {np.mean(rejected):9.1%}  {coverage}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("spellings", nargs="*")
    parser.add_argument("--sets", type=int, default=200)
    given = parser.parse_args()
    print(f"{'family':28} converged  rejected  covered, by linear predictor")
    for each in all_cases():
        if each.spelling in given.spellings or not given.spellings:
            print(study(each, given.sets), flush=True)
