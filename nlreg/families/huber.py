"""Huber's (1964) loss: squares within k robust standard deviations, absolute values beyond."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

from nlreg.data.chunks import Chunk, Chunks
from nlreg.errors import check_number
from nlreg.families.base import ExactFit, Family, Fit, family
from nlreg.families.gaussian import GAUSSIAN
from nlreg.families.huber_newton import MAD, by_newton, constant_by_newton
from nlreg.numerics.dense import median
from nlreg.records import Floats, Ints

# The threshold, in standard deviations, that keeps 95% efficiency under normal errors.
HUBER_K = 1.345


@family("huber")
class Huber(Family):
    """`scale` is the robust standard deviation. Until it is known, the loss is least squares."""

    k: float = HUBER_K
    scale: float | None = None

    name = "huber"
    links = ("identity",)
    known_dispersion = False
    has_likelihood = False
    has_additive_error = True
    is_robust = True
    # The null deviance is linear in the residuals, beyond a threshold that is itself tiny.
    exact_share = 1e-15

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("k", self.k, above=0)
        if self.scale is not None:
            check_number("scale", self.scale, least=0, most=1e150)

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Family:
        return cls(**arguments, estimated=True)

    @property
    def phrase(self) -> str:
        return "Huber's loss"

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    @property
    def threshold(self) -> float:
        return self.k

    def robustness_weights(self, residuals: Floats, weights: Floats | float) -> Floats:
        """1 within the threshold, and falling as 1/|residual| beyond it."""
        if not self.scale:
            return np.ones_like(residuals)
        threshold = self.k * self.scale
        return threshold / np.maximum(np.abs(residuals) * np.sqrt(weights), threshold)

    def derivatives(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The information is that of the quadratic which touches the loss from above."""
        information = weights * self.robustness_weights(y - mean, weights)
        return information * (y - mean), information

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        robustness = self.robustness_weights(y - mean, weights)
        return weights * (y - mean) ** 2 * robustness * (2 - robustness)

    def pearson(self, y: Floats, mean: Floats, weights: Floats, edf: float) -> float:
        """The squares that scale (X'X)⁻¹ to an M-estimate's covariance (Huber 1981, 7.6)."""
        robustness, n = self.robustness_weights(y - mean, weights), len(y)
        inside = max(int(np.count_nonzero(robustness == 1)), 1) / n
        correction = 1 + edf * (1 - inside) / (inside * max(n - 1, 1))
        return float(weights @ (robustness * (y - mean)) ** 2 * (correction / inside) ** 2)

    def sigma(self, dispersion: float) -> float:
        return self.scale or 0.0

    @property
    def scoring_family(self) -> Family:
        return GAUSSIAN

    @property
    def selection_dispersion(self) -> float | None:
        return self.scale and self.scale**2

    @property
    def covariance_family(self) -> Family:
        """An M-estimate's covariance is a multiple of that of least squares on the same rows."""
        return GAUSSIAN

    def has_moved(self, before: Self) -> bool:
        return not math.isclose(self.scale or 0, before.scale or 0, rel_tol=1e-7)

    def reestimate(self, fit: Fit) -> Self:
        """The scale, from the median absolute residual."""

        def sizes(chunk: Chunk) -> Floats:
            rows = fit.rows(chunk)
            columns = np.column_stack([rows.y - rows.mean, rows.mean])
            return np.abs(columns) * np.sqrt(rows.weights)[:, None]

        residuals, means = fit.chunks.gather(sizes).T
        # Where most rows fit exactly the median is zero; the floor lets the others count for
        # nothing. Where all do, it keeps rounding error from counting as residuals.
        floor = max(1e-10 * residuals.max(), 1e-13 * means.max(), 1e-300)
        return replace(self, scale=float(max(median(residuals.copy()) / MAD, floor)))

    def null_mean(self, y: Floats, weights: Floats) -> float | None:
        return constant_by_newton(y, weights, self.k * self.scale) if self.scale else None

    def exact_fit(self, chunks: Chunks, start: Floats, free: Ints) -> ExactFit | None:
        if not self.estimated or not (found := by_newton(chunks, self.k, start, free)):
            return None
        coefficients, scale, steps = found
        return ExactFit(coefficients, replace(self, scale=scale), steps)
