"""The links of the families that have a linear predictor for each parameter."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from nlreg.records import Floats

# The default floor under a spread, as a share of the response's. It bounds the likelihood.
_FLOOR = 1e-6


@dataclass(frozen=True)
class Link:
    """A parameter's link: "identity", "log" of its excess over `low`, or "logit" of its share of
    the way from `low` to `high`.

    Outside the `usual` range of the linear predictor, the likelihood may have no maximum.
    """

    name: str
    low: float = 0.0
    high: float = 1.0
    usual: tuple[float, float] | None = None

    def __call__(self, value: Floats) -> Floats:
        if self.name == "identity":
            return value
        excess = value - self.low
        return np.log(excess) if self.name == "log" else logit(excess / (self.high - self.low))

    def inverse(self, eta: Floats) -> Floats:
        if self.name == "identity":
            return eta
        if self.name == "log":
            return self.low + np.exp(np.minimum(eta, 700))
        return self.low + (self.high - self.low) * expit(eta)

    def slope(self, value: Floats) -> Floats | float:
        """The derivative of the parameter by its linear predictor."""
        if self.name == "identity":
            return 1.0
        excess = value - self.low
        return excess if self.name == "log" else excess * (1 - excess / (self.high - self.low))

    def excess(self, eta: Floats) -> Floats:
        """How far the linear predictor is above its usual range or, if negative, below it."""
        assert self.usual is not None
        return eta - np.clip(eta, *self.usual)


def spread_link(floor: float | None, unit: float) -> Link:
    """log(spread − floor), for a response whose standard deviation is `unit`."""
    floor = _FLOOR * unit if floor is None else floor
    return Link("log", floor, usual=(math.log(max(floor, _FLOOR * unit)) - 3, math.inf))
