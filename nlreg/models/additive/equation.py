"""The fitted equation of an additive model, with a definition for each basis that it names."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from nlreg.families import Family
from nlreg.formula.design.design import Term
from nlreg.formula.design.inputs import Input
from nlreg.formula.language.syntax import Learned, deparse
from nlreg.models.additive.linear_predictor import LinearPredictor
from nlreg.records import (
    Floats,
)
from nlreg.report.equation import Equation, Indicator, Multiplicand, Name, Summand
from nlreg.terms.parametric.bs import BSplines
from nlreg.terms.parametric.contrasts import FIRST_INDICATED
from nlreg.terms.parametric.ns import NaturalSplines
from nlreg.terms.parametric.poly import Polynomials


def fitted_equation(
    predictors: Sequence[LinearPredictor], family: Family, estimates: Floats
) -> Equation:
    """Each parametric column with its coefficient, then the smooths and offsets by name."""
    first, *others = (_summands(each, estimates[each.span]) for each in predictors)
    terms = [term for predictor in predictors for term in predictor.design.terms]
    inputs = {each.label: each for term in terms for each in term.inputs}
    definitions = tuple(filter(None, map(_definition, inputs.values())))
    response = predictors[0].design.response_label or ""
    if family.has_class_columns and family.is_multivariate:
        sides = [(f"P({label}) / P({family.classes[0]})", "log") for label in family.classes[1:]]
    elif family.is_multivariate:
        sides = list(zip(family.columns("link"), family.link_names, strict=True))
    elif not family.mean_is_expected:
        sides = [(family.predictor_label(0, response), "identity")]
    else:
        left = f"P({response} = {family.classes[1]})" if family.classes else response
        sides = [(left, family.link)]
    rest = (
        Equation(left, sums, link) for (left, link), sums in zip(sides[1:], others, strict=True)
    )
    return Equation(sides[0][0], first, sides[0][1], definitions=(*rest, *definitions))


def _summands(predictor: LinearPredictor, estimates: Floats) -> tuple[Summand, ...]:
    design = predictor.design
    columns: list[tuple[Multiplicand, ...]] = [()] if design.intercept else []
    columns += [each for term in design.terms for each in _factors(term)]
    labels = [label for smooth in predictor.smooths for label in smooth.labels]
    named = [Summand(None, (Name(label),)) for label in labels + [o.label for o in design.offsets]]
    return (*map(Summand, estimates[: len(columns)].tolist(), columns), *named)


def _factors(term: Term) -> list[tuple[Multiplicand, ...]]:
    """What each of a term's columns is the product of."""
    choices: list[list[Multiplicand]] = [
        [Indicator(each.label, level) for level in each.levels.levels[FIRST_INDICATED[coding] :]]
        if each.levels and coding in FIRST_INDICATED
        else [Name(each.label)]
        for each, coding in zip(term.inputs, term.codings, strict=True)
    ]
    if np.prod([len(choice) for choice in choices]) != len(term.names):  # a basis is among them
        return [(Name(name),) for name in term.names]
    return [factors[::-1] for factors in product(*choices[::-1])]


def _listed(values: Iterable[float]) -> str:
    return ", ".join(f"{value:.8g}" for value in values) or "none"


def _definition(each: Input) -> str:
    """A sentence from which the columns can be computed, unless their names say it all."""
    node = each.expression
    if not isinstance(node, Learned):
        return ""
    learned, x = node.transform, ", ".join(map(deparse, node.arguments))
    if isinstance(learned, BSplines | NaturalSplines):
        splines = learned if isinstance(learned, BSplines) else learned.splines
        kind = "ns()" if splines is not learned else f"bs(), of degree {splines.degree},"
        return (
            f"{each.label} is the basis of R's {kind} in {x}, with the knots "
            f"{_listed(splines.knots)} and the boundary knots {_listed(splines.boundary)}."
        )
    if isinstance(learned, Polynomials) and learned.recurrences:
        parts = (
            f"u = {deparse(argument)} − {each.center:.10g}, a = ({_listed(each.shifts)}) and "
            f"b = ({_listed(each.norms)})"
            for argument, each in zip(node.arguments, learned.recurrences, strict=True)
        )
        return (
            f"{each.label} is built of the orthogonal polynomials p0 = 1/b0, b1 p1 = (u − a0) p0, "
            f"b2 p2 = (u − a1) p1 − b1 p0, and so on, where {'; '.join(parts)}."
        )
    if isinstance(learned, Polynomials):
        return f"{each.label} is the powers of {x}, each column named by its exponent."
    settings = {key: value for key, value in vars(learned).items() if isinstance(value, float)}
    shown = ", ".join(f"{key} {value:.10g}" for key, value in settings.items() if value)
    return f"{each.label} has {shown}." if shown else ""
