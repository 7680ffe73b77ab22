"""From a sample to a loess smoother: its predictors, their scales and the span."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nlreg.errors import (
    DataError,
    FormulaError,
    NlregError,
    suggest,
    warn,
)
from nlreg.formula.design.design import Term
from nlreg.formula.sample import Sample
from nlreg.models.base.matrix import least_squares_problem
from nlreg.models.base.scaling import Scaling
from nlreg.models.loess import solver
from nlreg.models.loess.options import DEGREE_NAMES, LoessOptions
from nlreg.models.loess.robust import robust_fit
from nlreg.models.loess.span import choose_span
from nlreg.numerics.local.regression import neighbour_count, predictor_scales
from nlreg.numerics.ties import with_exact_ties
from nlreg.records import Floats, Ints

MOST_PREDICTORS = 4


def main_effects(sample: Sample) -> Sample:
    """The sample with a term for each predictor: as in R, x * z and x:z both mean x and z."""
    design = sample.design
    inputs = {each.label: each for term in design.terms for each in term.inputs}
    if factors := [label for label, each in inputs.items() if each.levels is not None]:
        raise FormulaError(
            f"loess() needs numeric predictors, but {factors[0]} is a factor. Put it beside a "
            "local smooth with gam(), as in y ~ lo(x) + g, or fit each level with subset=."
        )
    if all(len(term.inputs) == 1 for term in design.terms):
        return sample
    terms = []
    for start, (label, each) in enumerate(inputs.items()):
        if np.asarray(each.value(sample.scope)).size > sample.n:
            raise FormulaError(f"loess() fits all interactions itself: join {label} with a +.")
        sources = next(term.variables for term in design.terms if label in term.parts)
        own = tuple(name for name in sources if name in each.variables) or sources
        terms.append(Term(label, (label,), own, start, (each,), ("",)))
    return replace(sample, design=replace(design, terms=tuple(terms)))


def _with_ties(matrix: Floats) -> Floats:
    """The matrix, in whose columns values that differ only by rounding error are equal."""
    tied = np.empty_like(matrix)
    for j, column in enumerate(matrix.T):
        tied[:, j] = with_exact_ties(column)
    return tied


def _arrange(names: Sequence[str], x: Floats, parametric: Sequence[str]) -> tuple[Ints, int]:
    """The columns to use, with the parametric ones last, and how many of them are not."""
    if not 1 <= len(names) <= MOST_PREDICTORS:
        message = f"loess() takes 1 to {MOST_PREDICTORS} predictors, not {len(names)}."
        if names:
            message += " For more, use gam() with lo() or s() terms, or mars()."
        raise FormulaError(message)
    for name in parametric:
        if name not in names:
            hint = suggest(name, names) or f" They are {', '.join(names)}."
            raise NlregError(f"parametric names {name!r}, which is not a predictor.{hint}")
    local = [j for j, name in enumerate(names) if name not in parametric]
    if not local:
        raise NlregError("Every predictor is parametric, so nothing is local. Use lm().")
    constant = [j for j, column in enumerate(x.T) if (column == column[0]).all()]
    for j in constant:
        warn(f"{names[j]} is constant, so the fit does not depend on it. Remove it.")
    # By name, so that which aliased monomial is dropped does not depend on the formula's order.
    order = sorted(range(len(names)), key=lambda j: names[j])
    first = [j for j in order if j in local and j not in constant] or local[:1]
    last = [j for j in order if j not in local and j not in constant]
    return np.array(first + last), len(first)


def _check_span(n: int, d: int, span: float, degree: int) -> None:
    """The farthest neighbour has no weight, so a fit needs one more than its coefficients."""
    needed = solver.coefficient_count(d, degree) + 1
    predictors = "1 predictor" if d == 1 else f"{d} predictors"
    fit = f"A local {DEGREE_NAMES[degree]} in {predictors} needs {needed} rows"
    if n < needed:
        advice = " Lower the degree." if degree > 0 else ""
        raise DataError(f"{fit}, but there are {n}.{advice}")
    if (count := neighbour_count(n, span)) < needed:
        least = math.ceil(1e4 * needed / n) / 1e4
        raise NlregError(
            f"{fit}, but span={span:g} takes {count}. Use a span of {least:g} or more."
        )


class Problem:
    """A sample, scaled and arranged for local fits of any span. `start` has a span of 1."""

    def __init__(self, options: LoessOptions, sample: Sample) -> None:
        self.sample = sample = main_effects(sample)
        matrix, y, weights = least_squares_problem(sample)
        matrix = _with_ties(matrix)
        self.columns, self.metric = _arrange(sample.design.names, matrix, options.parametric)
        x = matrix.take(self.columns, axis=1)
        if options.normalize and x.shape[1] > 1:
            scales = predictor_scales(x)
        else:  # any common scale gives the same fit
            scales = np.full(x.shape[1], np.ptp(x[:, 0]) or 1.0)
        self.scaling = Scaling(np.partition(x, len(x) // 2, axis=0)[len(x) // 2].copy(), scales)
        self.x = self.scaling.apply(x)
        self.start = solver.smoother(
            self.x,
            y,
            weights,
            span=1.0,
            degree=options.degree,
            metric=self.metric,
            direct=options.surface == "direct",
        )

    def smoothers(self, options: LoessOptions) -> tuple[solver.Smoother, solver.Smoother]:
        """The plain fit with the options' span, and the robust one if they ask for it."""
        span, symmetric = options.span, options.family == "symmetric"
        n, d = self.x.shape
        if isinstance(span, str):
            _check_span(n, d, 1.0, options.degree)
            span = choose_span(self.start, symmetric)
        else:
            _check_span(n, d, span, options.degree)
        plain = replace(self.start, span=span)
        return plain, robust_fit(plain) if symmetric else plain
