"""From a sample to coefficients: the two passes, and the fit on the terms that they choose."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from nlreg.errors import ConvergenceWarning, warn
from nlreg.families import Family, Response
from nlreg.formula.sample import Sample
from nlreg.models.additive.engine.simple_fits import fit_matrix
from nlreg.models.additive.finishing import separation
from nlreg.models.base.notices import Notice
from nlreg.models.base.outcomes import default_family
from nlreg.models.base.response import read_response
from nlreg.models.mars.basis import HingeBasis
from nlreg.models.mars.columns import Columns
from nlreg.models.mars.forward import ForwardPass, forward_pass
from nlreg.models.mars.from_design import (
    column_names,
    design_columns,
    redundant_count,
)
from nlreg.models.mars.options import MarsOptions, linear_columns
from nlreg.models.mars.pruning import Pruning, effective_df, prune, refit
from nlreg.models.mars.working import search_response
from nlreg.records import Floats, Ints, record, require, shapes, within


def check_coefficients(holder: object, terms: int, family: Family) -> None:
    """For `validate`: it has a coefficient for each term in each linear predictor."""
    sizes = {"m": terms, "k": family.predictors}
    shapes(holder, sizes, coefficients="mk" if family.is_multivariate else "m")


@record("mars_fit")
class MarsFit:
    """The sum of the terms of `basis` times `coefficients`, and the two passes that chose them.

    `centre` is the mean linear predictor in training, or `centres` are those of several. Any
    `ridge` is the penalty on the coefficients, which leaves them `ridge_df` degrees of freedom.
    """

    family: Family
    basis: HingeBasis
    coefficients: Floats
    forward: ForwardPass
    pruning: Pruning
    converged: bool = True
    notes: tuple[Notice, ...] = ()
    centre: float = 0.0
    centres: Floats | None = None
    ridge: float | None = None
    ridge_df: float | None = None

    def validate(self) -> None:
        sizes = {"f": len(self.forward.basis), "m": len(self.basis), "k": self.family.predictors}
        require(sizes["m"] <= sizes["f"], "it keeps more terms than it built")
        check_coefficients(self, sizes["m"], self.family)
        shapes(self, sizes, centres="k")
        effects = "fr" if self.family.is_multivariate else "f"
        shapes(self.forward, sizes, steps="f", triangle="ff", effects=effects)
        within(self.forward, "steps", 0, sizes["f"])
        shapes(self.pruning, sizes, subsets="ff", rss="f", gcv="f")

    @property
    def mean_link(self) -> Floats:
        return np.array([self.centre]) if self.centres is None else self.centres

    def edf(self, penalty: float) -> float:
        """Those of the coefficients, and what GCV's `penalty` charges for the knots."""
        size = len(self.basis)
        own = self.coefficients.size if self.ridge_df is None else self.ridge_df
        return effective_df(size, penalty) + (own - size)

    def link(self, x: Columns) -> Floats:
        return self.basis.predict(x, self.coefficients, self.mean_link)

    def link_of_matrix(self, x: Floats) -> Floats:
        return self.basis.linear_predictor(self.basis.matrix(x), self.coefficients, self.mean_link)


@dataclass(frozen=True)
class Problem:
    """The rows, with the columns and the response that the search reads."""

    options: MarsOptions
    sample: Sample
    x: Columns
    response: Response

    @classmethod
    def of(cls, options: MarsOptions, sample: Sample) -> Self:
        response = read_response(sample, options.family or default_family(sample))
        return cls(options, sample, design_columns(sample.design, sample.scope), response)

    @property
    def link_shape(self) -> tuple[int, ...]:
        family = self.response.family
        return (self.x.n, family.predictors) if family.is_multivariate else (self.x.n,)

    def passes(self, counts: Ints | None = None) -> "Passes":
        """Run the two passes. In a resample, each row's weight is multiplied by its count."""
        options, design, response = self.options, self.sample.design, self.response
        counts = np.ones(self.x.n, np.int16) if counts is None else counts
        weights = response.weights * counts
        y, weights = search_response(response.family, response.y, weights, self.sample.offset)
        # A binomial row of no trials has no weight, and must not count towards a span either.
        rows = weights > 0
        forward = forward_pass(
            self.x if rows.all() else self.x.where(rows),
            y[rows],
            weights[rows],
            names=column_names(design),
            linear=linear_columns(design, options.linpreds),
            redundant=redundant_count(design),
            degree=options.degree,
            nk=options.nk,
            penalty=options.penalty,
            thresh=options.thresh,
            minspan=options.minspan,
            endspan=options.endspan,
            limit_terms=options.limit_terms,
        )
        assert forward.penalty is not None
        pruning = prune(
            forward.triangle, forward.effects, forward.rss, n=forward.nobs, penalty=forward.penalty
        )
        return Passes(self, counts, forward, pruning, forward.penalty)


@dataclass(frozen=True)
class Passes:
    """The work that does not depend on `nprune`, on the rows whose `counts` are not zero."""

    problem: Problem
    counts: Ints
    forward: ForwardPass
    pruning: Pruning
    penalty: float

    @property
    def rows(self) -> tuple[Ints, Response, Floats | None]:
        """Those rows, with their response and any offset."""
        rows, offset = np.flatnonzero(self.counts), self.problem.sample.offset
        response = self.problem.response.take(rows)
        response = replace(response, weights=response.weights * self.counts[rows])
        return rows, response, None if offset is None else offset[rows]

    def terms(self, nprune: int | None) -> Ints:
        """Those of the model of least GCV among the ones of at most `nprune` terms."""
        return self.forward.basis.in_reading_order(self.pruning.select(nprune))

    def with_coefficients(self, basis: HingeBasis, coefficients: Floats, centre: Floats) -> MarsFit:
        family = self.problem.response.family
        basis, coefficients = basis.without_origins(coefficients)
        fit = MarsFit(family, basis, coefficients, self.forward, self.pruning)
        if family.is_multivariate:
            return replace(fit, centres=np.array(centre))
        return replace(fit, centre=float(centre[0]))

    def select(self, nprune: int | None) -> MarsFit:
        """The fit of those terms by least squares, or by maximum likelihood."""
        forward, sample, terms = self.forward, self.problem.sample, self.terms(nprune)
        basis, family = forward.basis.take(terms), self.problem.response.family
        coefficients, triangle = refit(forward.triangle, forward.effects, terms)
        if family.is_linear:
            centre = forward.effects[:1] / forward.triangle[0, 0]
            return self.with_coefficients(basis, coefficients, centre)

        # Hinges at near knots are nearly collinear, so local scoring is given orthogonal columns.
        transform = solve_triangular(triangle, np.eye(len(terms)) * triangle[0, 0])
        rows, response, offset = self.rows
        x = basis.evaluate(self.problem.x)[rows] @ transform
        glm = fit_matrix(x, family=family, y=response.y, weights=response.weights, offset=offset)
        notes = () if glm.runaway is None or len(rows) < sample.n else (separation(sample, glm),)
        if notes:
            cure = " For finite coefficients, give shrink=True." if family.is_categorical else ""
            warn(notes[0].sentence + cure)
        elif not glm.converged:
            warn(
                f"The fit of {sample.design.response_label} on the chosen terms did not "
                "converge. Try another link, or a smaller nprune.",
                ConvergenceWarning,
            )
        beta = glm.beta.reshape(family.predictors, -1).T
        coefficients = transform @ (beta if family.is_multivariate else glm.beta)
        fit = self.with_coefficients(basis, coefficients, beta[0])
        return replace(fit, family=glm.problem.family, converged=glm.converged, notes=notes)
