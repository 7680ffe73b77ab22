"""Coverage of prediction and clustered intervals, and the levels of robust tests and of the checks.

python -m benchmarks.studies.inference_coverage [runs]
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd

import nlreg as nl

Random = np.random.Generator


def curve(random: Random, n: int, family: str) -> pd.DataFrame:
    """Data for which y ~ s(x) + s(z) + g is right."""
    x, z = random.random((2, n))
    g = random.choice(["a", "b", "c"], n)
    eta = np.sin(2 * np.pi * x) + z**2 + 0.4 * (g == "b")
    draws = {
        "gaussian": lambda: random.normal(eta, 0.7),
        "binomial": lambda: random.binomial(1, 1 / (1 + np.exp(-eta))),
        "poisson": lambda: random.poisson(np.exp(eta)),
        "nb": lambda: random.negative_binomial(2, 2 / (2 + np.exp(eta))),
        "Gamma(log)": lambda: random.gamma(3, np.exp(eta) / 3),
    }
    return pd.DataFrame({"x": x, "z": z, "g": g, "y": draws[family]()})


def covers_new_responses(random: Random, family: str, n: int) -> float:
    fit = nl.gam("y ~ s(x) + s(z) + g", curve(random, n, family), family=family)
    new = curve(random, 200, family)
    limits = fit.predict(new, interval="prediction")
    return new.y.between(limits.lower, limits.upper).mean()


def covers_with_clusters(random: Random, family: str, formula: str = "y ~ x + z") -> bool:
    """40 clusters of 5 to 30 rows. The coefficient is that of z, which is constant in a cluster."""
    school = np.repeat(np.arange(40), random.integers(5, 31, 40))
    x, z = random.normal(size=len(school)), random.normal(size=40)[school]
    latent = (random.normal(size=40)[school] + random.normal(size=len(school))) / np.sqrt(2)
    y = 0.5 * z + 0.3 * x + latent
    data = pd.DataFrame(
        {"x": x, "z": z, "school": school, "y": y if family == "gaussian" else y > 0}
    )
    lower, upper = nl.gam(formula, data, family=family, cluster="school").confint().loc["z"]
    return lower <= 0.5 <= upper


def fanning_line(random: Random, n: int = 200) -> pd.DataFrame:
    x = random.lognormal(size=n)
    return pd.DataFrame({"x": x, "y": 1 + 2 * x + random.normal(0, x)})


def finds_a_curve(random: Random, vcov: str | None, term: str = "s(x)", n: int = 200) -> bool:
    fit = nl.gam(f"y ~ {term}", fanning_line(random, n), vcov=vcov)
    return fit.smooths["p_nonlinear"][0] < 0.05


def reports_unequal_variance(random: Random) -> bool:
    return "Unequal variance" in str(nl.gam("y ~ s(x)", fanning_line(random)).summary())


def fails_a_check(random: Random, family: str) -> bool:
    data = curve(random, int(np.exp(random.uniform(np.log(60), np.log(3000)))), family)
    return not nl.gam("y ~ s(x) + s(z) + g", data, family=family).checks().table["passed"].all()


FAMILIES = ("gaussian", "binomial", "poisson", "nb", "Gamma(log)")
STUDIES: list[tuple[Callable[..., float], tuple]] = [
    *((covers_new_responses, (family, n)) for family in FAMILIES[2:] for n in (60, 500)),
    (covers_with_clusters, ("gaussian",)),
    (covers_with_clusters, ("gaussian", "y ~ s(x) + z")),
    (covers_with_clusters, ("binomial(probit)",)),
    (finds_a_curve, (None,)),
    (finds_a_curve, ("HC3",)),
    (finds_a_curve, ("HC3", "s(x)", 1000)),
    (finds_a_curve, ("HC3", "s(x, df=4)")),
    (reports_unequal_variance, ()),
    *((fails_a_check, (family,)) for family in FAMILIES),
]

if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 400
    for study, arguments in STUDIES:
        share = np.mean([study(np.random.default_rng(seed), *arguments) for seed in range(runs)])
        print(f"{study.__name__:26} {', '.join(map(str, arguments)):28} {share:6.1%}", flush=True)
