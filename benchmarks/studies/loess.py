"""How far loess strays from its direct fit on many rows: ``python -m benchmarks.studies.loess``.

Prints the largest gaps over training rows, new rows and points spread over the bounding box.
"""

import itertools
from dataclasses import replace

import numpy as np

from nlreg.models.loess.solver import FIT, VARIANCE, smoother
from nlreg.numerics.local.regression import predictor_scales
from nlreg.numerics.threads import single_blas

SHAPES = {
    "uniform": lambda rng, size: rng.random(size),
    "correlated": lambda rng, size: rng.normal(size=size) + rng.normal(size=(size[0], 1)),
    "skewed": lambda rng, size: rng.lognormal(size=size),
    "half tied": lambda rng, size: np.where(
        rng.random(size) < 0.5, rng.poisson(2, size), rng.normal(2, 1.5, size)
    ),
    "clustered": lambda rng, size: (
        rng.normal(size=size) + 5 * rng.integers(3, size=(size[0], 1)) ** 2
    ),
    # Nearly a curve, but for a few rows far from it, which then have great leverage.
    "collinear": lambda rng, size: (
        rng.gamma(4, size=(size[0], 1)) ** (1 / np.arange(1, size[1] + 1))
        + 0.01 * rng.standard_t(2, size)
    ),
}
SIZES = [(5000, 1), (20_000, 1), (100_000, 1), (20_000, 2), (20_000, 3), (60_000, 3), (40_000, 4)]


@single_blas()
def gaps(shape: str, n: int, d: int, span: float, degree: int, seed: int) -> tuple[float, float]:
    """The fit's gap as a share of the fitted values' deviation, and the standard error's."""
    rng = np.random.default_rng(seed)
    x = SHAPES[shape](rng, (n + 1000, d))
    x = (x - np.median(x, axis=0)) / predictor_scales(x)
    y = (
        np.sin(x[:, 0])
        + np.cos(x.sum(axis=1) / 2)
        + rng.normal(size=len(x)) * 3.0 ** (seed % 3 - 1)
    )
    fit = smoother(x[:n], y[:n], np.ones(n), span, degree, d, direct=False)
    points = np.vstack([x[-2000:], rng.uniform(x.min(axis=0), x.max(axis=0), (1000, d))])
    ours, direct = fit.at(points), replace(fit, direct=True).at(points)
    ratio = np.sqrt(ours[:, VARIANCE] / direct[:, VARIANCE])
    return np.abs(ours - direct)[:, FIT].max() / fit.fitted.std(), np.abs(ratio - 1).max()


if __name__ == "__main__":
    print("| Rows | Predictors | Shape | Fits | Fit, % of sd | Standard error, % |")
    print("|---" * 6 + "|")
    for (n, d), shape in itertools.product(SIZES, SHAPES):
        spans = {1: [0.1, 0.3, 0.5, 0.75, 1.0] * 3, 2: [0.2, 0.75], 3: [0.3, 0.75], 4: [0.75]}[d]
        settings = list(itertools.product(spans, (0, 1, 2)))
        fit, se = 100 * np.max(
            [gaps(shape, n, d, *s, 7 * i // 3) for i, s in enumerate(settings)], 0
        )
        print(f"| {n:,} | {d} | {shape} | {len(settings)} | {fit:.2f} | {se:.2f} |", flush=True)
