"""Bagged MARS: the mean of the fits to bootstrap samples (Breiman 1996, *Machine Learning* 24)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from nlreg.families import Family
from nlreg.models.additive.engine.simple_fits import fit_matrix
from nlreg.models.base.conformal import sorted_sizes
from nlreg.models.mars.basis import HingeBasis, Term
from nlreg.models.mars.columns import Columns
from nlreg.models.mars.importance import gcv_importance, variables_used
from nlreg.models.mars.shrinking import averaged, mean_deviance
from nlreg.models.mars.solver import MarsFit, Passes, check_coefficients
from nlreg.records import Floats, record, require, shapes


@record("mars_member")
class Member:
    """One of the models. `centre` has the mean of each linear predictor in its sample."""

    basis: HingeBasis
    coefficients: Floats
    centre: Floats


@record("mars_bag")
class Bag:
    """The linear predictor is the mean of those of the `members`.

    `edf` and each variable's `gcv_falls` are means over them too. A row is out of bag for the
    members that did not draw it: their predictions give the mean `oob_deviance` and, where errors
    are additive, the sorted sizes of the `oob_residuals`.
    """

    family: Family
    members: tuple[Member, ...]
    edf: float
    gcv_falls: Floats
    oob_deviance: float
    oob_residuals: Floats
    converged: bool
    ridge: float | None

    def validate(self) -> None:
        require(self.members, "it has no models")
        require(0 <= self.edf < 2**53 and not self.oob_deviance < 0, "its measures are amiss")
        shapes(self, oob_residuals="r")
        for member in self.members:
            check_coefficients(member, len(member.basis), self.family)
            shapes(member, {"k": self.family.predictors}, centre="k")

    def link(self, x: Columns) -> Floats:
        links = (each.basis.predict(x, each.coefficients, each.centre) for each in self.members)
        return sum(links, np.zeros(())) / len(self.members)

    def link_of_matrix(self, x: Floats) -> Floats:
        return self.link(Columns.of(x))

    @cached_property
    def _pooled(self) -> tuple[HingeBasis, Floats, Floats]:
        sums: dict[Term, Floats] = {}
        counts = Counter[Term]()
        for member in self.members:
            for term, value in zip(member.basis.terms(), member.coefficients, strict=True):
                term = tuple(sorted(term))
                sums[term] = sums.get(term, 0.0) + value
                counts[term] += 1
        terms, size = (
            sorted(sums, key=lambda term: (-counts[term], len(term), term)),
            len(self.members),
        )
        shares = np.array([counts[term] for term in terms]) / size
        return HingeBasis.of(terms), np.array([sums[term] for term in terms]) / size, shares

    @property
    def basis(self) -> HingeBasis:
        """Every term of any member, the commonest first."""
        return self._pooled[0]

    @property
    def coefficients(self) -> Floats:
        """The mean of each of those terms' coefficients, which are zero where it is absent."""
        return self._pooled[1]

    @property
    def shares(self) -> Floats:
        """The share of the members that have each."""
        return self._pooled[2]


def bag_of(resamples: Sequence[Passes], fits: Sequence[MarsFit]) -> Bag:
    """The `fits` are those of the `resamples`."""
    problem, pairs = resamples[0].problem, list(zip(resamples, fits, strict=True))
    response, offset, design = problem.response, problem.sample.offset, problem.sample.design
    family = response.family
    shift: Floats | float = 0.0
    held = [passes.counts == 0 for passes in resamples]
    links = (
        (np.flatnonzero(at), fit.link(problem.x.where(at)))
        for at, fit in zip(held, fits, strict=True)
    )
    rows, link = averaged(links, problem.link_shape)
    if not family.is_linear and fits[0].ridge is None:
        # A mean of logarithms is too low. This also estimates any parameters of the family.
        mean = sum(fit.link(problem.x) for fit in fits) / len(fits)
        glm = fit_matrix(
            np.ones((problem.x.n, 1)),
            family,
            response.y,
            response.weights,
            tuple(np.atleast_2d(np.transpose(mean)) + (0.0 if offset is None else offset)),
        )
        family, shift = glm.problem.family, glm.beta if family.is_multivariate else glm.beta[0]
    members = []
    for fit in fits:
        coefficients = fit.coefficients.copy()
        coefficients[0] += shift
        members.append(Member(fit.basis, coefficients, fit.mean_link + shift))
    falls = [
        gcv_importance(passes.pruning, len(fit.basis), variables_used(design, passes.forward.basis))
        for passes, fit in pairs
    ]
    link, residuals = link + shift, np.zeros(0)
    if family.has_additive_error:
        residuals = response.y[rows] - family.mean(link if offset is None else link + offset[rows])
    return Bag(
        family=family,
        members=tuple(members),
        edf=float(np.mean([fit.edf(passes.penalty) for passes, fit in pairs])),
        gcv_falls=np.mean(falls, axis=0),
        oob_deviance=mean_deviance(replace(response, family=family), rows, link, offset),
        oob_residuals=sorted_sizes(residuals),
        converged=all(fit.converged for fit in fits),
        ridge=fits[0].ridge,
    )
