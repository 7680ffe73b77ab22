"""The linear predictors of a fit, whose coefficients stand one after another in one vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from nlreg.models.additive.engine.layout import Layout
from nlreg.numerics.cone import Cone
from nlreg.records import Bools, Floats, Ints
from nlreg.terms.smooth.curve import Curve
from nlreg.terms.smooth.linked import parameter_count, parameter_numbers


class PlacedCurve(NamedTuple):
    """A curve, the linear predictor that it is in, and the places of its coefficients."""

    curve: Curve
    predictor: int
    at: Ints


@dataclass(frozen=True)
class Predictors:
    """A layout for each linear predictor.

    The last `eliminated` coefficients are the levels of random effects, whose own cross-products
    are sparse. Only a single linear predictor may have any.
    """

    layouts: Sequence[Layout]
    eliminated: int = 0

    @cached_property
    def spans(self) -> list[slice]:
        edges = accumulate((layout.size for layout in self.layouts), initial=0)
        return [slice(*pair) for pair in pairwise(edges)]

    @property
    def size(self) -> int:
        return self.spans[-1].stop

    @cached_property
    def curves(self) -> list[PlacedCurve]:
        return [
            PlacedCurve(curve, predictor, whole.start + np.arange(span.start, span.stop))
            for predictor, (layout, whole) in enumerate(zip(self.layouts, self.spans, strict=True))
            for curve, span in zip(layout.curves, layout.spans, strict=True)
        ]

    @cached_property
    def penalised(self) -> Bools:
        """The coefficients that some penalty sees."""
        penalised = np.zeros(self.size, bool)
        for curve, _, at in self.curves:
            penalised[at] = curve.wiggly
        return penalised

    @cached_property
    def parametric(self) -> Bools:
        """The coefficients that belong to no curve."""
        parametric = np.ones(self.size, bool)
        for placed in self.curves:
            parametric[placed.at] = False
        return parametric

    @cached_property
    def chosen_penalties(self) -> Floats:
        """For each smoothing parameter that the data choose, a row of the penalties that it has."""
        numbers = parameter_numbers(
            (predictor, curve.id, 0 if curve.is_fixed else len(curve.penalties))
            for curve, predictor, _ in self.curves
        )
        penalties = np.zeros((parameter_count(numbers), self.size))
        for (curve, _, at), own in zip(self.curves, numbers, strict=True):
            penalties[np.ix_(own, at)] = curve.penalties[: len(own)]
        return penalties

    @cached_property
    def cone(self) -> Cone | None:
        """The coefficients for which every smooth has its shape; None if no smooth has one."""
        blocks = [curve.shape.on(at) for curve, _, at in self.curves if curve.shape is not None]
        return Cone.of(blocks) if blocks else None

    def constant(self, levels: Floats) -> Floats:
        """The coefficients that hold each predictor at its level, or at 0 with no intercept."""
        beta = np.zeros(self.size)
        for layout, span, level in zip(self.layouts, self.spans, levels, strict=True):
            if layout.intercept:
                beta[span.start] = level
        return beta

    def expand(self, beta: Floats) -> list[Floats]:
        """For each linear predictor, the coefficients of its raw columns."""
        pairs = zip(self.layouts, self.spans, strict=True)
        return [layout.expand(beta[span]) for layout, span in pairs]

    def reduce(self, raw: Sequence[Floats]) -> Floats:
        """From sums over each predictor's raw columns to sums over the coefficients' columns."""
        pairs = zip(self.layouts, raw, strict=True)
        return np.concatenate([layout.reduce(sums) for layout, sums in pairs])

    def rounding(self, raw: Sequence[Sequence[Floats]], parametric: bool) -> Floats:
        """The rounding error in the diagonal of `reduce_gram`; zero if not `parametric`, there."""
        errors = [layout.rounding(raw[k][k], parametric) for k, layout in enumerate(self.layouts)]
        return np.concatenate(errors)

    def reduce_gram(self, raw: Sequence[Sequence[Floats]]) -> Floats:
        """X'WX for the coefficients, from its raw blocks on and below the diagonal."""
        if self.eliminated:  # the levels' rows are many, and are not to be transposed
            (layout,), ((block,),) = self.layouts, raw
            return layout.reduce(block @ layout.reduce(np.eye(block.shape[1])).T)
        gram = np.empty((self.size, self.size))
        for high, row in enumerate(raw):
            for low, block in enumerate(row):
                reduced = self.layouts[low].reduce(self.layouts[high].reduce(block).T).T
                if len(raw) == 1:
                    return reduced
                gram[self.spans[low], self.spans[high]] = reduced.T
                gram[self.spans[high], self.spans[low]] = reduced
        return gram
