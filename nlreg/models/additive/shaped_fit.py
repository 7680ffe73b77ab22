"""The tests of a GAM in which some smooths have shapes, and the check that the data allow them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from nlreg.inference.checks import LEVEL, Check
from nlreg.inference.covariance import Covariance
from nlreg.inference.shape_tests import Scores, bend_test, cone_test
from nlreg.inference.smooth_tests import Noise, Test
from nlreg.models.additive.linear_predictor import LinearPredictor
from nlreg.models.additive.solution import Solution
from nlreg.models.additive.tests import PenalisedFit
from nlreg.numerics.cone import Cone, multipliers, standardised
from nlreg.numerics.penalised import Factorisation
from nlreg.records import Bools, Floats, Ints
from nlreg.terms.smooth.shape import Shape
from nlreg.terms.smooth.term import Smooth

# The share of a curve's size by which its shape must move it, for the check to fail. A free spline
# overshoots a jump by less.
_MOVED = 0.1


class ShapedCurve(NamedTuple):
    """One curve of a `smooth` with a `shape`, and the places of its coefficients in the fit."""

    label: str
    term: str
    smooth: Smooth
    shape: Shape
    at: Ints


def shaped_curves(predictors: Sequence[LinearPredictor]) -> list[ShapedCurve]:
    curves = []
    for predictor in predictors:
        for term in predictor.terms:
            if (smooth := term.smooth) is not None and smooth.shape is not None:
                places = predictor.span.start + np.arange(term.span.start, term.span.stop)
                curves += [
                    ShapedCurve(predictor.qualified(label), term.label, smooth, smooth.shape, at)
                    for label, at in zip(
                        smooth.labels, places.reshape(len(smooth.labels), -1), strict=True
                    )
                ]
    return curves


def cone_of(curves: Sequence[ShapedCurve]) -> Cone:
    return Cone.of([curve.shape.on(curve.at) for curve in curves])


class ShapedFit(PenalisedFit):
    """Its problem is that without the shapes. They enter through the tests."""

    def __init__(self, predictors: Sequence[LinearPredictor], solution: Solution) -> None:
        super().__init__(predictors, solution)
        self._shaped = shaped_curves(predictors)
        self._no_effects: dict[tuple, Test] = {}
        if (rho := self._smoothness.rho) is not None:  # a monotone smooth's penalty was adapted
            at = self._estimate.kept.searchsorted(cone_of(self._shaped).at)
            plain = np.exp(rho) @ self._chosen[:, at]
            self._chosen[:, at] *= self._penalty[at] / np.where(plain > 0, plain, np.inf)

    def has_chosen(self, tested: Bools) -> bool:
        """A fit within a cone chooses the face that it lies on."""
        return super().has_chosen(tested) or any(tested[each.at].any() for each in self._shaped)

    def test(
        self, tested: Bools, dispersion: float, error_df: float, noise: Noise | None = None
    ) -> Test:
        """Curves that are tested whole have one test. Bonferroni's bound joins it with any test
        that a curve is a line, and with that of the other coefficients."""
        touched = [each for each in self._shaped if tested[each.at].any()]
        if touched and not dispersion > 0:
            return Test()
        whole = [each for each in touched if tested[each.at].all()]
        tests = [self._no_effect(whole, dispersion, error_df, noise)] if whole else []
        others = tested.copy()
        for curve in touched:
            others[curve.at] = False
            if not tested[curve.at].all():
                tests.append(self._line(curve, dispersion, error_df, noise))
        if others.any() or not tests:
            tests.append(super().test(others, dispersion, error_df, noise))
        if len(tests) == 1:
            return tests[0]
        least = np.fmin.reduce([each.p_value for each in tests])
        return Test(p_value=float(np.minimum(len(tests) * least, 1)))

    def _no_effect(
        self, curves: Sequence[ShapedCurve], dispersion: float, error_df: float, noise: Noise | None
    ) -> Test:
        at = np.concatenate([each.at for each in curves])
        # It is simulated, and a curve's two tests both need it.
        if (key := (at.tobytes(), dispersion, error_df, noise)) not in self._no_effects:
            self._no_effects[key] = self._within(cone_of(curves), at, dispersion, error_df, noise)
        return self._no_effects[key]

    def _line(
        self, curve: ShapedCurve, dispersion: float, error_df: float, noise: Noise | None
    ) -> Test:
        shape, nonlinear = curve.shape, curve.smooth.nonlinear
        at = curve.at[nonlinear]
        if shape.bends_one_way:
            cone = Cone.of([(at, shape.rows[-len(at) :, -len(at) :])])
            test = self._within(cone, at, dispersion, error_df, noise)
        else:
            scores, df = self._scores(at, error_df, noise)
            is_chosen = not curve.smooth.fixed
            # The adapted penalty was fitted to the very bends that are in question.
            penalty = (
                curve.smooth.penalties[0, nonlinear] if is_chosen else self._smoothness.penalty[at]
            )
            deviance, p_value = bend_test(scores, penalty, is_chosen, dispersion, df)
            test = Test(self._statistic(deviance / dispersion, at, error_df), p_value)
        if shape.is_monotone:  # bends against its direction are no evidence for such a curve
            any_effect = self._no_effect([curve], dispersion, error_df, noise)
            test = Test(test.statistic, max(test.p_value, any_effect.p_value))
        return test

    def _within(
        self, cone: Cone, at: Ints, dispersion: float, error_df: float, noise: Noise | None
    ) -> Test:
        """The test that the coefficients `at` are zero, against the cone on some of them."""
        at = at[np.isin(at, self._estimate.kept)]
        (scores, df), edges = self._scores(at, error_df, noise), np.eye(len(at))
        bounded = at.searchsorted(cone.at)
        edges[np.ix_(bounded, bounded)] = cone.edges
        free = np.delete(np.arange(len(at)), bounded)
        deviance, p_value = cone_test(scores.of(edges), free, dispersion, df)
        return Test(self._statistic(deviance / dispersion, at, error_df), p_value)

    def _statistic(self, chi_squared: float, at: Ints, error_df: float) -> float:
        df = 1.0 if math.isinf(error_df) else max(self._estimate.ref_df[at].sum(), 1.0)
        return float(chi_squared / df)

    @cached_property
    def _undersmoothed(self) -> tuple[Factorisation, Floats]:
        """The fit in which no chosen penalty shrinks over half of its smooth's coefficients, and
        how much less than the chosen one its penalty is.

        A smooth leaves its bias in the scores of a correlated term. That has a direction, and in a
        one-sided test it could double the level.
        """
        products, penalty = self._smoothness.products, self._penalty.copy()
        squares = products.column_squares()
        for at in (self._chosen > 0) & ~self._random:
            if at.any() and (ratio := np.median(squares[at] / penalty[at])) > 0:
                penalty[at] *= min(ratio, 1)
        return Factorisation(products, penalty), self._penalty - penalty

    def _scores(self, at: Ints, error_df: float, noise: Noise | None) -> tuple[Scores, float]:
        """Those of these coefficients given the others, and the df of their variances.

        With P the inverse of their covariance, the information is P less the penalty. That would
        cancel where the penalty is large, so it is found as PF, for the influence matrix F.
        """
        at, (solution, eased) = self._estimate.kept.searchsorted(at), self._undersmoothed
        units = np.zeros((len(at), len(self._penalty)))
        units[np.arange(len(at)), at] = 1
        rows = solution.times(units)
        influence = rows @ np.column_stack([self._smoothness.products.times(u) for u in units])
        free = self._penalty[at] == 0
        influence[:, free] = np.eye(len(at))[:, free]  # even where a constraint shares out its df
        deviations, correlation = standardised(rows[:, at])
        precision = np.linalg.pinv(correlation, 1e-14, hermitian=True)
        precision /= deviations * deviations[:, None]
        information = precision @ influence
        scores = Scores(precision @ solution.beta[at], (information + information.T) / 2)
        if noise is None:
            return scores, error_df
        dense = len(noise.root)
        root = precision @ (noise.root[at] + rows[:, :dense] * eased[:dense] @ noise.root)
        df = min(error_df, noise.df(at, 1 / self._solution.diagonal[at]))
        return scores._replace(sandwich=root @ root.T), df

    def with_shape_checks(self, checks: Sequence[Check], covariance: Covariance) -> list[Check]:
        """A check of each shape after these. A shape that fails leaves a pattern in the residuals,
        for which the basis is not to blame."""
        found = [self._check(curve, covariance) for curve in self._shaped]
        blamed = {curve.term for curve, own in zip(self._shaped, found, strict=True) if own.failed}
        patterns = ("basis size", "correlation")
        return [
            replace(each, failed=False) if each.term in blamed and each.name in patterns else each
            for each in checks
        ] + found

    def _check(self, curve: ShapedCurve, covariance: Covariance) -> Check:
        """The distance from the free fit to the cone is at most that to the truth, if that has the
        shape, and so at most about a chi-square on the free fit's df."""
        kept, size = self._estimate.kept, len(self._estimate.coefficients)
        free, ref_df = np.zeros((2, size))
        free[kept], ref_df[kept] = self._solution.beta, self._solution.ref_df(self._penalty)
        cone, root = cone_of([curve]), covariance.root
        edges = cone.slack(root)
        deviations, correlation = standardised(covariance.scale * edges @ edges.T)
        slack = cone.slack(free) / deviations
        found = multipliers(correlation, slack)
        p_value = float(chdtrc(max(ref_df[curve.at].sum(), 1), max(-found @ slack, 0)))
        p_value = min(p_value * len(self._shaped), 1.0)
        move = covariance.scale * root[curve.at] @ (found / deviations @ edges)
        moved, whole = (self._squares(curve.at, each) for each in (move, free[curve.at]))
        share = math.sqrt(moved / max(whole, 1e-300))
        failed = p_value < LEVEL and share > _MOVED
        return Check("shape", curve.shape.words, share, p_value, failed, curve.label)

    def _squares(self, at: Ints, coefficients: Floats) -> float:
        """The weighted sum over the rows of the squares of a function with these coefficients."""
        whole = np.zeros(len(self._estimate.coefficients))
        whole[at] = coefficients
        kept = whole[self._estimate.kept]
        return max(float(kept @ self._smoothness.products.times(kept)), 0)
