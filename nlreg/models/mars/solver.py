"""The arguments of `mars`, and the steps from a sample to coefficients."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from nlreg.errors import (
    ConvergenceWarning,
    NlregError,
    check_count,
    check_flag,
    check_number,
    suggest,
    warn,
)
from nlreg.families import Family, Response, resolve_family
from nlreg.formula.design.design import Design
from nlreg.formula.language.algebra import expand
from nlreg.formula.language.parser import parse_formula
from nlreg.formula.sample import Sample
from nlreg.models.additive.engine.simple_fits import fit_matrix
from nlreg.models.additive.fitting import separation_message
from nlreg.models.base.response import read_response
from nlreg.models.mars.basis import Basis
from nlreg.models.mars.columns import Columns
from nlreg.models.mars.forward import ForwardPass, forward_pass
from nlreg.models.mars.from_design import (
    column_names,
    column_terms,
    design_columns,
    redundant_count,
)
from nlreg.models.mars.penalty import earth_penalty
from nlreg.models.mars.pruning import Pruning, prune, refit
from nlreg.models.mars.working import search_response
from nlreg.records import (
    Bools,
    Floats,
    record,
    require,
    shapes,
    within,
)

MOST_TERMS = 1001


@record("mars_options")
class MarsOptions:
    """The arguments of `mars`."""

    degree: int
    nk: int | None
    nprune: int | None
    penalty: float | None
    thresh: float
    minspan: int
    endspan: int
    linpreds: bool | tuple[str, ...]
    family: Family
    link: str | None
    limit_terms: bool = False

    def __post_init__(self) -> None:
        nk, nprune, penalty, linpreds = self.nk, self.nprune, self.penalty, self.linpreds
        family = resolve_family(self.family, self.link)
        if family.is_multivariate or family.is_robust:
            raise NlregError(f"mars() does not fit the {family.name} family. Use gam().")
        if penalty is not None:
            penalty = (
                -1.0 if np.array_equal(penalty, -1) else check_number("penalty", penalty, least=0)
            )
        if not isinstance(linpreds, bool):
            linpreds = tuple(map(str, np.atleast_1d(() if linpreds is None else linpreds)))
        self.__dict__.update(
            degree=check_count("degree", self.degree),
            nk=None if nk is None else check_count("nk", nk, most=MOST_TERMS),
            nprune=None if nprune is None else check_count("nprune", nprune),
            penalty=penalty,
            thresh=check_number("thresh", self.thresh, least=0, below=1),
            minspan=check_count("minspan", self.minspan or 0, least=-(10**9), most=10**9),
            endspan=check_count("endspan", self.endspan or 0, least=0, most=10**9),
            linpreds=linpreds,
            family=family,
            limit_terms=check_flag("limit_terms", self.limit_terms),
            link=None if self.link is None else family.link,
        )

    @property
    def least_penalty(self) -> float:
        """`penalty`, or its default where rows are many."""
        return earth_penalty(self.degree) if self.penalty is None else self.penalty


def _linear_columns(design: Design, linpreds: bool | tuple[str, ...]) -> Bools:
    """The columns that `linpreds` names, by their variable or by their term."""
    terms = column_terms(design)
    if isinstance(linpreds, bool):
        return np.full(len(terms), linpreds)
    known = [name for term in design.terms for name in (*term.variables, term.label)]
    for name in linpreds:
        if name not in known:
            raise NlregError(
                f"linpreds names {name!r}, which is not a predictor.{suggest(name, known)}"
            )
    named = set(linpreds)
    return np.array([not named.isdisjoint((*term.variables, term.label)) for term in terms], bool)


def check_used(options: MarsOptions, design: Design) -> None:
    """Refuse spans that could have no effect, and say so if the formula's `- 1` has none."""
    unused = {"minspan": options.minspan, "endspan": options.endspan if options.degree == 1 else 0}
    for name, value in unused.items():
        if value and options.linpreds is True:
            raise NlregError(f"{name} places knots, and linpreds=True allows none. Give only one.")
    if not expand(design.formula, *parse_formula(design.formula), None).intercept:
        warn("A MARS model always has an intercept, so it was kept. Remove the - 1 or + 0.")


@record("mars_fit")
class MarsFit:
    """The sum of the terms of `basis` times `coefficients`, and the two passes that chose them."""

    family: Family
    basis: Basis
    coefficients: Floats
    forward: ForwardPass
    pruning: Pruning
    converged: bool = True
    notes: tuple[str, ...] = ()
    centre: float = 0.0  # the mean linear predictor in training

    def validate(self) -> None:
        sizes = {"f": len(self.forward.basis), "m": len(self.basis)}
        require(sizes["m"] <= sizes["f"], "it keeps more terms than it built")
        shapes(self, sizes, coefficients="m")
        shapes(self.forward, sizes, steps="f", triangle="ff", effects="f")
        within(self.forward, "steps", 0, sizes["f"])
        shapes(self.pruning, sizes, subsets="ff", rss="f", gcv="f")

    def link(self, x: Columns) -> Floats:
        return self.basis.combine(x, self.coefficients, self.centre)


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
        x, _ = design_columns(design, sample.scope)
        y, weights = search_response(response.family, response.y, response.weights, sample.offset)
        # A binomial row of no trials has no weight, and must not count towards a span either.
        rows = weights > 0
        forward = forward_pass(
            x if rows.all() else x.where(rows),
            y[rows],
            weights[rows],
            names=column_names(design),
            linear=_linear_columns(design, options.linpreds),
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
            forward.triangle, forward.effects, forward.rss, forward.nobs, forward.penalty
        )
        return cls(sample, x, response, forward, pruning)

    def select(self, nprune: int | None) -> MarsFit:
        """The model of least GCV among those of at most `nprune` terms."""
        forward, family = self.forward, self.response.family
        terms = forward.basis.in_reading_order(self.pruning.select(nprune))
        basis = forward.basis.take(terms)
        coefficients, triangle = refit(forward.triangle, forward.effects, terms)
        if family.is_linear:
            mean = float(forward.effects[0] / forward.triangle[0, 0])
            return MarsFit(
                family, *basis.from_zero(coefficients), forward, self.pruning, centre=mean
            )

        # Hinges at near knots are nearly collinear, so local scoring is given orthogonal columns.
        transform = solve_triangular(triangle, np.eye(len(terms)) * triangle[0, 0])
        y, weights = self.response.y, self.response.weights
        glm = fit_matrix(basis.evaluate(self.x) @ transform, family, y, weights, self.sample.offset)
        notes = () if glm.runaway is None else (separation_message(self.sample, glm),)
        if notes:
            warn(notes[0])
        elif not glm.converged:
            warn(
                f"The fit of {self.sample.design.response_label} on the chosen terms did not "
                "converge. Try another link, or a smaller nprune.",
                ConvergenceWarning,
            )
        function = basis.from_zero(transform @ glm.beta)
        return MarsFit(
            glm.problem.family,
            *function,
            forward,
            self.pruning,
            glm.converged,
            notes,
            float(glm.beta[0]),
        )
