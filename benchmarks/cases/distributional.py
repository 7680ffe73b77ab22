"""gam with a linear predictor for each parameter."""

import numpy as np
import pandas as pd

import nlreg as nl
from benchmarks.harness import Peer, Race, RPeer, case, within

NAMES = ["x0", "x1", "x2", "x3"]


def smooths(names: list[str]) -> str:
    return " + ".join(f"s({name}, k=10, bs='cr')" for name in names)


def varying_spread(n: int, skewness: float = 0.0, delta: float = 1.0) -> pd.DataFrame:
    """B(n), with sinh-arcsinh noise whose scale varies with x0 and x1. By default it is normal."""
    rng = np.random.default_rng(0)
    x0, x1, x2, x3 = rng.random((4, n))
    bumps = 0.2 * x2**11 * (10 * (1 - x2)) ** 6 + 10 * (10 * x2) ** 3 * (1 - x2) ** 10
    noise = delta * np.sinh((np.arcsinh(rng.normal(size=n)) + skewness) / delta)
    scale = np.exp(np.sin(np.pi * x0) + np.exp(2 * x1) / 8 - 0.5)
    y = 2 * np.sin(np.pi * x0) + np.exp(2 * x1) + bumps + scale * noise
    return pd.DataFrame({"y": y, "x0": x0, "x1": x1, "x2": x2, "x3": x3})


def race(frame: pd.DataFrame, formula: str, family: str, others: list[Peer]) -> Race:
    code = f"gam({formula}, data = d, family = {family}, optimizer = 'efs')"
    return Race(
        run=lambda: nl.gam(formula, frame, family=family),
        answer=lambda fit: fit.predict(type="link")["mu"],
        check=within(0.01, rms=True),
        peers=[*others, RPeer("mgcv efs", code, "predict(fit)[, 1]", {"d": frame}, ["mgcv"])],
    )


@case("gam, B(20,000), gaulss, 8 smooths", floor=2, goal=5)
def gaulss() -> Race:
    frame = varying_spread(20_000)

    def run():
        import gamrs

        terms = [gamrs.CrTerm(name, k=10) for name in NAMES]
        return gamrs.fit_gaulss(frame[NAMES], frame["y"], mu_terms=terms, sigma_terms=terms)

    peer = Peer("gamrs", run, lambda fit: fit.predict_loc(frame[NAMES]))
    return race(frame, f"list(y ~ {smooths(NAMES)}, ~ {smooths(NAMES)})", "gaulss", [peer])


@case("gam, B(20,000), shash, 6 smooths", floor=2, goal=6)
def shash() -> Race:
    formula = f"list(y ~ {smooths(NAMES)}, ~ {smooths(NAMES[:2])}, ~ 1, ~ 1)"
    return race(varying_spread(20_000, skewness=0.4, delta=0.8), formula, "shash", [])
