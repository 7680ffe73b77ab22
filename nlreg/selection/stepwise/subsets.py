"""AIC and BIC of linear and generalised linear models from one factorisation of all the columns.

With W^½[X y] = QR, a least-squares fit to some of the columns of X is the same fit to those columns
of R, which has no more rows than X has columns (Miller 2002, *Subset Selection in Regression*).
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from nlreg.errors import NlregError
from nlreg.models.additive.engine.simple_fits import fit_matrix
from nlreg.models.additive.glm import FittedGlm, FittedLm
from nlreg.models.base.response import read_response
from nlreg.numerics.aliasing import ALIASED, independent_columns
from nlreg.numerics.threads import blocks
from nlreg.numerics.triangle import triangle_of
from nlreg.progress import check_cancelled
from nlreg.records import Floats, Ints
from nlreg.selection.stepwise.candidates import Candidates, Move, Terms
from nlreg.selection.stepwise.criteria import SATURATED, Refits, Verdict

# A column is surely not aliased if the model leaves this share of its spread.
_CLEARLY_NEW = 1e-4
# The steps of preprocessing that treat a variable the same whichever others are in the formula.
_BY_VARIABLE = ("impute_mean", "yeo_johnson")


def has_fixed_columns(candidates: Candidates) -> bool:
    """Whether every model is a plain GLM on the columns that its terms have in the whole design."""
    sample, design = candidates.sample, candidates.sample.design
    if candidates.kind not in (FittedLm, FittedGlm) or design.sides or not design.intercept:
        return False
    family = candidates.kind.family_for(candidates.call.options, sample)
    if family.estimated or not family.has_saturated_fit:
        return False
    if family.is_multivariate and (design.offsets or not family.shares_formula):
        return False
    if any(name not in _BY_VARIABLE for name, _ in sample.plan.recipe):
        return False
    if [term.label for term in design.terms] != candidates.labels:
        return False
    # A factor has contrasts if the rest of its term is within another term, which may be dropped.
    parts = {term.parts for term in design.terms}
    for term in design.terms:
        for each in term.inputs:
            rest = term.parts - {each.label}
            if each.levels and rest and rest not in parts and sum(rest < p for p in parts) > 1:
                return False
    return True


class Subsets(Refits):
    """Fits a GLM to an orthonormal basis of each model's columns. The first is the intercept."""

    def __init__(self, candidates: Candidates, name: str) -> None:
        super().__init__(candidates, name)
        sample, design = candidates.sample, candidates.sample.design
        family = candidates.kind.family_for(candidates.call.options, sample)
        self.response, self.offset = read_response(sample, family), sample.offset
        self.nobs = int(np.count_nonzero(self.response.weights))
        self.charge = 2.0 if name == "aic" else math.log(self.nobs)
        self.spans = [np.arange(term.span.start, term.span.stop) for term in design.terms]
        # The columns that are data as given, and so may have been rounded.
        self.stored = np.isin(design.names, [variable.name for variable in design.variables])
        x, weights = design.matrix(sample.scope), self.response.weights
        self.norms = np.sqrt(np.einsum("i,ij,ij->j", weights, x, x))
        x[:, 1:] -= weights @ x[:, 1:] / weights.sum()
        self.x, self.triangle = x, self._factorised(x, np.sqrt(weights)[:, None])

    def _factorised(self, x: Floats, root: Floats) -> Floats:
        return _weighted_triangle([x], root)

    def _independent(self, terms: Terms) -> tuple[Ints, Floats, Floats]:
        """The model's columns that are not aliased, and their QR factors within the triangle."""
        columns = np.concatenate([[0], *(self.spans[term] for term in terms)])
        q, r = np.linalg.qr(self.triangle[:, columns])
        kept = independent_columns(r, self.norms[columns], self.stored[columns])
        if not kept.all():
            q, r = np.linalg.qr(self.triangle[:, columns[kept]])
        return columns[kept], q, r

    def evaluate(self, models: Sequence[Terms]) -> list[Verdict]:
        return list(map(self._fit, models))

    def _fit(self, terms: Terms) -> Verdict:
        check_cancelled()
        columns, _, r = self._independent(terms)
        family, y, weights = self.response.family, self.response.y, self.response.weights
        x = self.x[:, columns] @ solve_triangular(r, np.eye(len(r)) * r[0, 0])
        try:
            glm = fit_matrix(x, family, y, weights, self.offset)
        except NlregError as error:
            return Verdict(math.inf, error=str(error))
        mean = family.mean(glm.linear_predictor())
        return self._verdict(mean, family.deviance(y, mean, weights), len(r) * family.predictors)

    def _verdict(self, mean: Floats, deviance: float, edf: int) -> Verdict:
        family = self.response.family
        if edf >= self.nobs and not family.known_dispersion:
            return Verdict(math.inf, error=SATURATED)
        loglik = family.loglik(self.response, mean, deviance)
        return Verdict(self.charge * (edf + family.estimated_count) - 2 * loglik, edf, deviance)


class LeastSquaresSubsets(Subsets):
    """Needs no rows once they are factorised. The triangle's last column is the response."""

    def _factorised(self, x: Floats, root: Floats) -> Floats:
        y = self.response.y if self.offset is None else self.response.y - self.offset
        y = y - np.average(y, weights=self.response.weights)
        triangle = _weighted_triangle([x, y[:, None]], root)
        # Exact fits must tie, and not be ranked by their rounding errors.
        total = float(triangle[:, -1] @ triangle[:, -1]) or 1.0
        self.least_rss = self.response.family.exact_share * total
        self.unit_loglik = self.response.family.loglik(self.response, y, 1.0)
        return triangle

    def _fit(self, terms: Terms) -> Verdict:
        columns, q, _ = self._independent(terms)
        residuals = self.triangle[:, -1] - q @ (self.triangle[:, -1] @ q)
        return self._from_rss(float(residuals @ residuals), len(columns))

    def _from_rss(self, rss: float, edf: int) -> Verdict:
        if edf >= self.nobs:
            return Verdict(math.inf, error=SATURATED)
        fit = self.nobs * math.log(max(rss, self.least_rss)) - 2 * self.unit_loglik
        return Verdict(fit + self.charge * (edf + 1), edf, rss)

    def after(self, terms: Terms, moves: Sequence[Move]) -> list[Verdict]:
        """Each move changes the sum of squares by a projection on as many columns as its term."""
        columns, q, r = self._independent(terms)
        effects = q.T @ self.triangle
        rest, spreads = self.triangle - q @ effects, np.linalg.norm(self.triangle, axis=0)
        residuals, edf = rest[:, -1], len(columns)
        least = np.maximum(_CLEARLY_NEW * spreads[:-1], ALIASED * self.norms)
        has_full_rank = edf == 1 + sum(len(self.spans[term]) for term in terms)
        inverse, position = solve_triangular(r, np.eye(edf)), np.zeros(len(spreads), np.intp)
        position[columns] = np.arange(edf)
        rss, verdicts = float(residuals @ residuals), []
        for move in moves:
            span = self.spans[move.term]
            if move.action == "drop" and has_full_rank:
                lost = effects[:, -1] @ _orthonormal(inverse[position[span]].T)[0]
                verdicts.append(self._from_rss(rss + float(lost @ lost), edf - len(span)))
                continue
            if move.action == "add" and len(span) < len(rest):
                basis, lengths = _orthonormal(rest[:, span])
                if (lengths > least[span]).all():
                    left = residuals - basis @ (residuals @ basis)
                    verdicts.append(self._from_rss(float(left @ left), edf + len(span)))
                    continue
            verdicts.append(self._fit(move.terms))
        return verdicts


def _weighted_triangle(columns: Sequence[Floats], root: Floats) -> Floats:
    """The R factor of the columns times `root`, by blocks that fit the processor's cache."""
    width = sum(each.shape[1] for each in columns)
    parts = blocks(len(root), max(2048, 16 * width))
    return triangle_of((np.hstack([x[at] for x in columns]) * root[at] for at in parts), width)


def _orthonormal(block: Floats) -> tuple[Floats, Floats]:
    """A basis of the columns, and the length of what each adds to those before it."""
    if block.shape[1] == 1:
        length = np.sqrt(block[:, 0] @ block)
        return block / (length[0] or 1.0), length
    q, r = np.linalg.qr(block)
    return q, np.abs(r.diagonal())
