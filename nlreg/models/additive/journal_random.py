"""The rows of a journal's table for the random effects: their standard deviations."""

import math
from dataclasses import replace

from nlreg.inference import wald
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.additive.linear_predictor import Addend
from nlreg.models.additive.methods import random_term
from nlreg.models.base.journal import Row
from nlreg.report import document as doc
from nlreg.report.labels import named

NEAR_ZERO = "Near 0"


def random_rows(fit: FittedAdditive, components: doc.Table, level: float) -> list[Row]:
    """A row for each of the `components`. A term's first has its groups and its test."""
    tests = dict(zip(fit.penalised.labels, fit.smooth_tests, strict=True))
    known: dict[str, Row] = {}
    for predictor in fit.predictors:
        for term in predictor.terms:
            if not (term.is_random and term.smooth is not None and len(term.smooth.labels) == 1):
                continue
            label = predictor.qualified(term.smooth.labels[0])
            for at, (suffix, text) in enumerate(_names(term).items()):
                row = Row(f"{predictor.name}, {text}" if predictor.name else text)
                if at == 0:
                    row = replace(row, n=random_term(term).size, p_value=tests[label][0].p_value)
                known[label + suffix] = row
    rows, classes = [Row("Random effects (SD)", rank="section")], fit.predictors_by_formula[0]
    for label, sd, upper in components.frame()[["term", "sd", "upper"]].to_numpy():
        # With a column for each class, a deviation stands under its own.
        estimates = [
            _deviation(sd, upper, level)
            if len(classes) == 1 or label.startswith(each.qualified(""))
            else doc.Estimate()
            for each in classes
        ]
        row = known.get(label, Row(named(label)))
        rows.append(replace(row, term=label, rank="level", estimates=estimates, section="random"))
    return rows


def _names(term: Addend) -> dict[str, str]:
    """The words for each of the term's variances, by what that adds to the term's label."""
    assert term.smooth is not None
    own = random_term(term)
    if not term.smooth.components:
        return {"": f"{own.groups}: {own.effect}" if own.groups else own.effect}
    return {
        f" {each}": f"{own.groups}: {own.effect}, {each} part" for each in term.smooth.components
    }


def _deviation(sd: float, upper: float, level: float) -> doc.Estimate:
    """`upper` is the 95% limit. Limits are symmetric in the logarithm."""
    if upper == math.inf or sd == 0:
        return doc.Estimate(sd, 0, math.inf, words=NEAR_ZERO)
    factor = (upper / sd) ** (wald.multiplier(level, math.inf) / wald.multiplier(0.95, math.inf))
    return doc.Estimate(sd, sd / factor, sd * factor)
