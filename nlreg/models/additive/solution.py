"""What fitting an additive model gives: linear predictors, and coefficients with a covariance."""

from itertools import accumulate, takewhile

import numpy as np

from nlreg.families import Family
from nlreg.families.entangled import Entangled
from nlreg.formula.design.design import Design, RightSide, SmoothCall, Term
from nlreg.formula.design.inputs import Input
from nlreg.inference.autocorrelation import Autocorrelation
from nlreg.inference.checks import Check
from nlreg.inference.covariance import Covariance
from nlreg.models.additive.engine.estimate import Estimate, Smoothness
from nlreg.models.additive.engine.sandwich import Adjusted
from nlreg.models.base.notices import Notice
from nlreg.records import Ints, record, require, shapes
from nlreg.terms.smooth.linked import parameter_count, parameter_numbers
from nlreg.terms.smooth.term import Smooth


@record("predictor")
class Predictor:
    """The terms of one linear predictor, which are among those of the model's design.

    `smooths` are what was built for the `calls`. `name` is None where there is only one predictor.
    """

    name: str | None
    intercept: bool
    terms: tuple[Term, ...]
    calls: tuple[SmoothCall, ...]
    offsets: tuple[Input, ...]
    smooths: tuple[Smooth, ...]

    @classmethod
    def of(cls, name: str | None, design: Design, smooths: tuple[Smooth, ...]) -> "Predictor":
        return cls(name, design.intercept, design.terms, design.smooths, design.offsets, smooths)

    def own_design(self, whole: Design) -> Design:
        return whole.of_side(RightSide(self.intercept, self.terms, self.calls, self.offsets))

    @property
    def size(self) -> int:
        """The number of its coefficients."""
        parametric = int(self.intercept) + sum(len(term.names) for term in self.terms)
        return parametric + sum(len(each.labels) * len(each.nonlinear) for each in self.smooths)

    def validate(self) -> None:
        start = int(self.intercept)
        for term in self.terms:
            require(term.start == start, "its terms are out of place")
            start = term.span.stop
        positions = sorted(smooth.position for smooth in self.smooths)
        require(positions == list(range(len(self.calls))), "the smooths are not the formula's")
        for smooth in self.smooths:
            require(_takes(smooth, self.calls[smooth.position]), "a smooth does not fit its inputs")


def _takes(smooth: Smooth, call: SmoothCall) -> bool:
    """Whether the inputs of `call` lead only to functions that the smooth has."""
    basis, by = smooth.basis, call.by_argument
    copies = len(by.levels.levels) - smooth.first_level if by and by.levels else 1
    levels = tuple(each.levels.levels for each in call.arguments if each.levels)
    inputs_fit = basis.input_count in (None, len(call.arguments))
    return copies == len(smooth.labels) and levels == basis.level_names and inputs_fit


@record("alternative")
class Alternative:
    """The problem by which smooths are tested, at another value of ρ that has this `weight`."""

    weight: float
    smoothness: Smoothness
    pearson: float


@record("additive_fit")
class Solution:
    """The coefficients are each predictor's in turn: its parametric columns', then its smooths'.

    `pearson` is the sum of squared Pearson residuals. `smoothness` is None without smooths.
    `checks` are what the search for the bases' sizes found. `adjusted` comes from `vcov` or
    `cluster`.
    """

    family: Family
    predictors: tuple[Predictor, ...]
    estimate: Estimate
    pearson: float
    smoothness: Smoothness | None
    iterations: int
    sweeps: int
    converged: bool
    separated: bool
    notes: tuple[Notice, ...] = ()
    checks: tuple[Check, ...] = ()
    adjusted: Adjusted | None = None
    autocorrelation: Autocorrelation | None = None
    alternatives: tuple[Alternative, ...] = ()

    @property
    def smooths(self) -> list[Smooth]:
        """Those of all the predictors."""
        return [smooth for predictor in self.predictors for smooth in predictor.smooths]

    @property
    def parameter_numbers(self) -> list[Ints]:
        """For each curve, which of the chosen smoothing parameters each of its penalties has."""
        return parameter_numbers(
            (at, smooth.id, 0 if smooth.fixed else len(smooth.penalties))
            for at, predictor in enumerate(self.predictors)
            for smooth in predictor.smooths
            for _ in smooth.labels
        )

    def validate(self) -> None:
        size = sum(predictor.size for predictor in self.predictors)
        require(len(self.predictors) == self.family.predictors, "it has the wrong predictors")
        require(not self.pearson < 0, "a sum of squares is negative")
        require((self.smoothness is None) == (not self.smooths), "its smoothness is amiss")
        shapes(self.estimate, {"p": size}, coefficients="p")
        for each in (self.estimate, self.adjusted):
            if each is not None and each.covariance.parameters is not None:
                family, count = self.family, len(each.covariance.parameters)
                is_own = isinstance(family, Entangled) and count == len(family.coordinates)
                require(is_own, "the covariance is of other parameters than the family's")
        if self.smoothness is not None:
            for tested in (self.smoothness, *(each.smoothness for each in self.alternatives)):
                tested.validate_against(self.estimate, parameter_count(self.parameter_numbers))
        if self.adjusted is not None:
            shapes(self.adjusted.covariance, {"p": size}, extra="p")
            if self.adjusted.noise is not None:
                dense = self.smoothness.products.dense if self.smoothness else -1
                shapes(self.adjusted.noise, {"d": dense}, root="dr")
            same = np.array_equal(
                self.adjusted.covariance.extra > 0, self.estimate.covariance.extra > 0
            )
            require(same or not self.adjusted.covariance.extra.any(), "its covariances disagree")
        self._validate_levels(self.estimate.covariance)
        if self.adjusted is not None:
            self._validate_levels(self.adjusted.covariance)

    def _validate_levels(self, covariance: Covariance) -> None:
        effects = takewhile(lambda smooth: smooth.transform is None, reversed(self.smooths))
        levels, size = int(np.count_nonzero(covariance.extra)), len(covariance.extra)
        is_whole = levels in accumulate((smooth.raw_size for smooth in effects), initial=0)
        require(
            is_whole and not covariance.extra[: size - levels].any(),
            "only the levels of a random effect have a variance of their own",
        )
        if (correlation := covariance.correlation) is not None:
            is_placed = correlation.span.stop == size and levels in (0, len(correlation.pivots))
            require(is_placed, "the correlation is not that of the levels")
