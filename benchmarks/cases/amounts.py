"""The tw, betar and scat families, on B(20,000)."""

import numpy as np
import pandas as pd
from scipy.special import expit

import nlreg as nl
from benchmarks.harness import Peer, Race, RPeer, case, within

NAMES = ["x0", "x1", "x2", "x3"]
FORMULA = "y ~ " + " + ".join(f"s({name}, bs='cr', k=10)" for name in NAMES)


def gu_wahba(n: int = 20_000) -> tuple[pd.DataFrame, np.ndarray, np.random.Generator]:
    """Four predictors, the centred sum of Gu and Wahba's (1991) test functions, and a generator."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((n, 4)), columns=NAMES)
    x0, x1, x2, _ = frame.to_numpy().T
    bumps = 0.2 * x2**11 * (10 * (1 - x2)) ** 6 + 10 * (10 * x2) ** 3 * (1 - x2) ** 10
    return frame, 2 * np.sin(np.pi * x0) + np.exp(2 * x1) + bumps - 8, rng


def gamrs(frame: pd.DataFrame, family: str, method: str) -> Peer:
    def run():
        import gamrs

        terms = [gamrs.CrTerm(name, k=10) for name in NAMES]
        return gamrs.Gam(terms=terms, family=family, method=method).fit(frame[NAMES], frame["y"])

    return Peer(f"gamrs {method}", run, lambda fit: np.asarray(fit.predict(frame[NAMES])))


def race(frame: pd.DataFrame, family: str, *, with_gamrs: bool) -> Race:
    code = f"bam({FORMULA}, data = d, family = {family}(), discrete = TRUE, nthreads = 2)"
    peers: list[Peer | RPeer] = [RPeer("mgcv bam", code, "fitted(fit)", {"d": frame}, ["mgcv"])]
    if with_gamrs:
        peers += [gamrs(frame, family, method) for method in ("REML", "fREML")]
    return Race(
        lambda: nl.gam(FORMULA, frame, family=family),
        lambda fit: fit.fitted,
        within(0.02, rms=True),
        peers,
    )


@case("gam, B(20,000), tw", floor=3, goal=8)
def tweedie() -> Race:
    frame, signal, rng = gu_wahba()
    mean = np.exp(signal / 5)  # with p = 1.5 and φ = 1
    y = rng.gamma(rng.poisson(2 * np.sqrt(mean))) * np.sqrt(mean) / 2
    return race(frame.assign(y=y), "tw", with_gamrs=True)


@case("gam, B(20,000), betar", floor=10, goal=30)
def beta() -> Race:
    frame, signal, rng = gu_wahba()
    mean = expit(signal / 4)
    return race(frame.assign(y=rng.beta(5 * mean, 5 * (1 - mean))), "betar", with_gamrs=False)


@case("gam, B(20,000), scat", floor=2, goal=6)
def scaled_t() -> Race:
    frame, signal, rng = gu_wahba()
    return race(frame.assign(y=signal + 2 * rng.standard_t(4, len(frame))), "scat", with_gamrs=True)
