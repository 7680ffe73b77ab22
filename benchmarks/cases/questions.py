"""avg_slopes and avg_comparisons, of a fit that is already made."""

import numpy as np
import pandas as pd
from scipy.special import expit

import nlreg as nl
from benchmarks.harness import Race, RPeer, case

NAMES = ["x0", "x1", "x2", "x3"]
FORMULA = "y ~ " + " + ".join(f"s({name}, bs='cr')" for name in NAMES)


def gu_wahba(n: int) -> pd.DataFrame:
    """B(n): a binary y of Gu and Wahba's (1991) test functions. x3 has no effect."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((n, 4)), columns=NAMES)
    x0, x1, x2, _ = frame.to_numpy().T
    bumps = 0.2 * x2**11 * (10 * (1 - x2)) ** 6 + 10 * (10 * x2) ** 3 * (1 - x2) ** 10
    link = (2 * np.sin(np.pi * x0) + np.exp(2 * x1) + bumps - 8) / 3
    return frame.assign(y=(rng.random(n) < expit(link)).astype(float))


def agree(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
    """Estimates, then errors: within 1% (of the error, where that is the larger) and 3%."""
    (estimate, error), (other, other_error) = ours.reshape(2, -1), theirs.reshape(2, -1)
    gap = np.max(np.abs(estimate - other) / np.maximum(np.abs(other), other_error))
    error_gap = np.max(np.abs(error / other_error - 1))
    return bool(gap <= 0.01 and error_gap <= 0.03), f"{gap:.1%} and {error_gap:.1%} apart"


def numbers(report):
    return report.table[["estimate", "std_error"]].to_numpy().T


@case("mean slopes with standard errors, B(20,000), binomial", floor=100, goal=500)
def slopes() -> Race:
    frame = gu_wahba(20_000)
    fit = nl.gam(FORMULA, frame, family="binomial")
    peer = RPeer(
        "R marginaleffects",
        "avg_slopes(m)",
        "c(fit$estimate, fit$std.error)",
        {"d": frame},
        ["mgcv", "marginaleffects"],
        setup=f"m <- gam({FORMULA}, binomial, d, method = 'REML')",
    )
    return Race(fit.avg_slopes, numbers, agree, [peer])


@case("mean slopes with standard errors, B(10⁶), binomial")
def slopes_large() -> Race:
    return Race(nl.gam(FORMULA, gu_wahba(10**6), family="binomial").avg_slopes, numbers)


@case("a curve of 50 mean differences with its band, B(10⁶), binomial")
def band_large() -> Race:
    fit = nl.gam(FORMULA, gu_wahba(10**6), family="binomial")
    wanted = {"x2": (0.5, np.linspace(0, 1, 50))}
    return Race(lambda: fit.avg_comparisons(wanted, simultaneous=True), numbers)
