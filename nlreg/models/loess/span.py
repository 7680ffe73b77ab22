"""The choice of loess's span by generalised cross-validation."""

import math
from dataclasses import replace

import numpy as np

from nlreg.models.loess.robust import robust_fit
from nlreg.models.loess.solver import Smoother, coefficient_count


def choose_span(start: Smoother, symmetric: bool) -> float:
    """The span up to 1 with the least GCV; for a robust fit, GCV of absolute residuals.

    A coarse grid, even in log span, is refined twice about its best point. The criterion can
    have several minima, so small data sets get every possible span.
    """
    n, d = start.rows.n, start.rows.x.shape[1]
    scores: dict[int, float] = {}

    def score(count: int) -> float:
        plain = replace(start, span=count / n)
        if symmetric:
            loss = (np.sqrt(plain.weights) @ np.abs(robust_fit(plain).residuals)) ** 2
        else:
            loss = plain.rss
        if plain.trace < 0.9 * n:
            return max(loss, negligible) / (n - plain.trace) ** 2
        return math.inf

    # Exact fits tie at this loss, and the one with the fewest degrees of freedom then wins.
    negligible = 1e-20 * start.weights @ (start.y - start.y.mean()) ** 2 * (n if symmetric else 1)
    low, high = min(max(3 * coefficient_count(d, start.degree), 4, n // 500), n), n
    for size in (2000 if n <= 300 else 16, 9, 9):
        for count in np.unique(np.geomspace(low, high, size).round().astype(int)).tolist():
            if count not in scores:
                scores[count] = score(count)
        counts = sorted(scores)
        best = min(reversed(range(len(counts))), key=lambda i: scores[counts[i]])
        low, high = counts[max(best - 1, 0)], counts[min(best + 1, len(counts) - 1)]
    return counts[best] / n
