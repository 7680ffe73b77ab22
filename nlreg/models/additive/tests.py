"""Tests that some coefficients of a GAM are zero, given all the others."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nlreg.formula.design.design import Design
from nlreg.inference.concurvity import concurvity, observed_shares
from nlreg.inference.restricted_ratio import restricted_ratio_p_value
from nlreg.inference.smooth_tests import Noise, Test, after_choice, after_variances, explained
from nlreg.inference.smoothness_df import choice_df, rho_covariance
from nlreg.models.additive.linear_predictor import Addend, LinearPredictor
from nlreg.models.additive.solution import Solution
from nlreg.numerics.penalised import Factorisation
from nlreg.records import Bools, Floats, Ints
from nlreg.terms.smooth.linked import parameter_count

_SHRUNK_AWAY = 0.5  # edf
_MOST_COLUMNS_CHECKED = 1500


class RandomEffect(NamedTuple):
    """`penalty` is the position of its λ among those that were chosen."""

    label: str
    lam: float
    penalty: int


class PenalisedFit:
    """A GAM's penalised least-squares problem. Masks and arguments cover all the coefficients.

    `spans` and `labels` are those of each curve.
    """

    def __init__(self, predictors: Sequence[LinearPredictor], solution: Solution) -> None:
        assert solution.smoothness is not None
        self._smoothness, self._estimate = solution.smoothness, solution.estimate
        kept, size = solution.estimate.kept, len(solution.estimate.coefficients)
        self._penalty = solution.smoothness.penalty[kept]
        self._solution = Factorisation(solution.smoothness.products, self._penalty)
        self.spans = [
            slice(each.span.start + span.start, each.span.start + span.stop)
            for each in predictors
            for span in each.layout.spans
        ]
        self.labels = [
            each.qualified(label)
            for each in predictors
            for smooth in each.smooths
            for label in smooth.labels
        ]
        smooths = [smooth for smooth in solution.smooths for _ in smooth.labels]
        self._curves, self._numbers = smooths, solution.parameter_numbers
        self.nonlinear, random = np.zeros(size, bool), np.zeros(size, bool)
        chosen = np.zeros((parameter_count(self._numbers), size))
        for smooth, span, own in zip(smooths, self.spans, self._numbers, strict=True):
            self.nonlinear[span], random[span] = smooth.nonlinear, smooth.transform is None
            chosen[own, span] = smooth.penalties[: len(own)]
        self._random, self._chosen = random[kept], chosen[:, kept]

    def has_chosen(self, tested: Bools) -> bool:
        """Whether the data chose the smoothness of any of these coefficients."""
        return bool(self._chosen[:, tested[self._estimate.kept]].any())

    def has_random(self, tested: Bools) -> bool:
        return bool(self._random[tested[self._estimate.kept]].any())

    def test(
        self, tested: Bools, dispersion: float, error_df: float, noise: Noise | None = None
    ) -> Test:
        """`error_df` is infinite if the dispersion is known. `noise` is as for `explained`."""
        kept = self._estimate.kept
        if not len(at := np.flatnonzero(tested[kept])):
            return Test()
        drop, information = explained(
            self._smoothness.products, self._solution, self._penalty, at, noise
        )
        df = (
            error_df
            if noise is None
            else min(error_df, noise.df(at, information + self._penalty[at]))
        )
        p_value, chosen = drop.p_value(dispersion, df), self._chosen[:, at]
        rows = error_df + self._estimate.ref_df.sum()
        if self._random[at].all():
            p_value = after_variances(p_value, int(chosen.any(axis=1).sum()))
        elif noise is None and self._fills_the_rows(at, rows):
            squares = dispersion * error_df
            p_value = restricted_ratio_p_value(self._solution, self._penalty, at, squares, rows)
        else:
            nonlinear = self.nonlinear[kept][at]
            bend = max(self._solution.edf(self._penalty)[at][nonlinear].sum(), 0)
            p_value = after_choice(p_value, information, chosen, nonlinear, bend)
        if not (dispersion > 0 and drop.total > 0):
            return Test(p_value=p_value)
        statistic = drop.deviance / dispersion / drop.total
        if math.isinf(error_df):  # chi-squared, on the model's df whatever the covariance
            statistic *= drop.total if noise is None else self._estimate.ref_df[tested].sum()
        return Test(statistic, p_value)

    def _fills_the_rows(self, at: Ints, rows: float) -> bool:
        """Whether these coefficients are over half as many as the rows, with one λ for them all."""
        return bool(
            2 * len(at) > rows
            and at[-1] < self._smoothness.products.dense
            and self._chosen[:, at].all(axis=1).sum() == self._chosen[:, at].any(axis=1).sum() == 1
            and not self.nonlinear[self._estimate.kept][at].any()
        )

    def choice_df(self, dispersion: float) -> float:
        """The df that choosing the smoothness cost."""
        rho, hessian = self._smoothness.rho, self._smoothness.hessian
        if rho is None or hessian is None or not dispersion > 0:
            return 0.0
        chosen = self._chosen * np.exp(rho)[:, None]
        return choice_df(
            self._smoothness.products, self._solution, self._penalty, chosen, hessian, dispersion
        )

    @property
    def unpenalised(self) -> int:
        """The number of coefficients that are fixed effects."""
        return int(np.count_nonzero(self._penalty == 0))

    def rho_covariance(self) -> Floats | None:
        """That of the chosen log λ; infinite, nearly, where the likelihood is flat."""
        hessian = self._smoothness.hessian
        return None if hessian is None else rho_covariance(hessian, prior_precision=1e-6)

    def roughnesses(self) -> Floats:
        """λβ'Sβ for each chosen penalty."""
        assert self._smoothness.rho is not None
        return np.exp(self._smoothness.rho) * (self._chosen @ self._solution.beta**2)

    def random_effects(self) -> list[RandomEffect]:
        """One for each variance."""
        effects, rho = [], self._smoothness.rho
        curves = zip(self._curves, self.labels, self.spans, self._numbers, strict=True)
        for smooth, label, span, own in curves:
            for at, number in enumerate(own.tolist() if smooth.transform is None else ()):
                # Files of format 1 have no rho, and only effects with one penalty of ones.
                lam = self._smoothness.penalty[span.start] if rho is None else np.exp(rho[number])
                name = f"{label} {smooth.components[at]}" if smooth.components else label
                effects.append(RandomEffect(name, float(lam), number))
        return effects

    def reproduced_shares(self, terms: Sequence[Addend]) -> dict[Addend, float]:
        """For each of these smooths, the share of its fitted function that the other terms could
        reproduce, random effects aside. A smooth that has shrunk away is left out."""
        kept, products = self._estimate.kept, self._smoothness.products
        fixed = np.flatnonzero(~self._random[: products.dense])
        terms = [term for term in terms if self._estimate.edf[term.span].sum() > _SHRUNK_AWAY]
        if not terms or len(fixed) > _MOST_COLUMNS_CHECKED:
            return {}
        gram, kept = products.plain_gram[np.ix_(fixed, fixed)], kept[fixed]
        groups = [np.flatnonzero((kept >= t.span.start) & (kept < t.span.stop)) for t in terms]
        shares = observed_shares(gram, self._estimate.coefficients[kept], groups)
        return dict(zip(terms, shares, strict=True))

    def concurvity(self, predictor: LinearPredictor) -> list[tuple[float, float]]:
        """For each curve of the first linear predictor: at worst, and as it was fitted."""
        kept, rows = self._estimate.kept, []
        for span in predictor.layout.spans:
            at = np.flatnonzero((kept >= span.start) & (kept < span.stop))
            beta, size = self._estimate.coefficients[kept[at]], np.sum(kept < predictor.span.stop)
            rows.append(concurvity(self._smoothness.products, at, beta, int(size)))
        return rows


def added_coefficients(larger: LinearPredictor, smaller: Design) -> Bools | None:
    """Those that `larger` adds to the terms of `smaller`, if it keeps every term. A smooth that
    replaces a line adds its nonlinear part."""
    missing = {term.parts: term.label for term in smaller.terms}
    tested = np.zeros(larger.layout.size, bool)
    for term in larger.design.terms:
        tested[term.span] = missing.pop(term.parts, None) is None
    lines, smooths = set(missing.values()), {call.label for call in smaller.smooths}
    for addend in larger.terms:
        call, smooth = addend.call, addend.smooth
        if call is None or smooth is None:
            continue
        if call.label in smooths:
            smooths.remove(call.label)
            continue
        inputs = call.input_labels
        if len(inputs) == 1 and inputs[0] in lines and not (call.by_argument or call.is_random):
            lines.remove(inputs[0])
            tested[addend.span] = smooth.nonlinear
        else:
            tested[addend.span] = True
    return None if lines or smooths else tested
