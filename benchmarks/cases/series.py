"""AR(1) errors."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import nlreg as nl
from benchmarks.harness import Race, RPeer, case, within

FORMULA = "y ~ " + " + ".join(f"s(x{j}, bs='cr')" for j in range(4))


def correlated(n: int) -> pd.DataFrame:
    """B(n), with noise of deviation 2 whose neighbours have a correlation of 0.7."""
    rng = np.random.default_rng(0)
    x0, x1, x2, x3 = rng.random((4, n))
    bumps = 0.2 * x2**11 * (10 * (1 - x2)) ** 6 + 10 * (10 * x2) ** 3 * (1 - x2) ** 10
    noise = lfilter([1], [1, -0.7], rng.normal(0, 2 * np.sqrt(1 - 0.7**2), n))
    y = 2 * np.sin(np.pi * x0) + np.exp(2 * x1) + bumps + noise
    return pd.DataFrame({"y": y, "x0": x0, "x1": x1, "x2": x2, "x3": x3})


@case("gam, B(20,000), AR(1) with rho given", floor=2, goal=4)
def given() -> Race:
    frame, formula = correlated(20_000), FORMULA.replace("'cr'", "'cr', k=10")
    codes = {
        "mgcv bam": f"bam({formula}, data = d, rho = 0.7)",
        "mgcv bam, discrete": f"bam({formula}, data = d, rho = 0.7, discrete = TRUE)",
    }
    return Race(
        run=lambda: nl.gam(formula, frame, rho=0.7),
        answer=lambda fit: fit.fitted,
        check=within(0.02, rms=True),
        peers=[
            RPeer(name, code, "fitted(fit)", {"d": frame}, ["mgcv"]) for name, code in codes.items()
        ],
    )
