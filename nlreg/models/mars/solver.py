"""From a sample to coefficients: the two passes, and the fit on the terms that they choose."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from nlreg.errors import ConvergenceWarning, warn
from nlreg.families import Family, Response
from nlreg.formula.sample import Sample
from nlreg.models.additive.engine.simple_fits import fit_matrix
from nlreg.models.additive.fitting import separation
from nlreg.models.base.notices import Notice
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
from nlreg.models.mars.pruning import Pruning, prune, refit
from nlreg.models.mars.working import search_response
from nlreg.records import Floats, record, require, shapes, within


@record("mars_fit")
class MarsFit:
    """The sum of the terms of `basis` times `coefficients`, and the two passes that chose them."""

    family: Family
    basis: HingeBasis
    coefficients: Floats
    forward: ForwardPass
    pruning: Pruning
    converged: bool = True
    notes: tuple[Notice, ...] = ()
    centre: float = 0.0  # the mean linear predictor in training

    def validate(self) -> None:
        sizes = {"f": len(self.forward.basis), "m": len(self.basis)}
        require(sizes["m"] <= sizes["f"], "it keeps more terms than it built")
        shapes(self, sizes, coefficients="m")
        shapes(self.forward, sizes, steps="f", triangle="ff", effects="f")
        within(self.forward, "steps", 0, sizes["f"])
        shapes(self.pruning, sizes, subsets="ff", rss="f", gcv="f")

    def link(self, x: Columns) -> Floats:
        return self.basis.predict(x, self.coefficients, self.centre)


@dataclass(frozen=True)
class Passes:
    """The work that does not depend on `nprune`, and the data that it was done on."""

    sample: Sample
    x: Columns
    response: Response
    forward: ForwardPass
    pruning: Pruning

    @classmethod
    def run(cls, options: MarsOptions, sample: Sample) -> Self:
        design, response = sample.design, read_response(sample, options.family)
        x = design_columns(design, sample.scope)
        y, weights = search_response(response.family, response.y, response.weights, sample.offset)
        # A binomial row of no trials has no weight, and must not count towards a span either.
        rows = weights > 0
        forward = forward_pass(
            x if rows.all() else x.where(rows),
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
        return cls(sample=sample, x=x, response=response, forward=forward, pruning=pruning)

    def select(self, nprune: int | None) -> MarsFit:
        """The model of least GCV among those of at most `nprune` terms."""
        forward, family = self.forward, self.response.family
        terms = forward.basis.in_reading_order(self.pruning.select(nprune))
        basis = forward.basis.take(terms)
        coefficients, triangle = refit(forward.triangle, forward.effects, terms)
        if family.is_linear:
            mean = float(forward.effects[0] / forward.triangle[0, 0])
            basis, coefficients = basis.without_origins(coefficients)
            return MarsFit(
                family=family,
                basis=basis,
                coefficients=coefficients,
                forward=forward,
                pruning=self.pruning,
                centre=mean,
            )

        # Hinges at near knots are nearly collinear, so local scoring is given orthogonal columns.
        transform = solve_triangular(triangle, np.eye(len(terms)) * triangle[0, 0])
        x, y, weights = basis.evaluate(self.x) @ transform, self.response.y, self.response.weights
        glm = fit_matrix(x, family=family, y=y, weights=weights, offset=self.sample.offset)
        notes = () if glm.runaway is None else (separation(self.sample, glm),)
        if notes:
            warn(notes[0].sentence)
        elif not glm.converged:
            warn(
                f"The fit of {self.sample.design.response_label} on the chosen terms did not "
                "converge. Try another link, or a smaller nprune.",
                ConvergenceWarning,
            )
        basis, coefficients = basis.without_origins(transform @ glm.beta)
        return MarsFit(
            family=glm.problem.family,
            basis=basis,
            coefficients=coefficients,
            forward=forward,
            pruning=self.pruning,
            converged=glm.converged,
            notes=notes,
            centre=float(glm.beta[0]),
        )
