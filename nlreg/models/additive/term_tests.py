"""Type II tests: each term given all the others that do not contain it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from nlreg.formula.design.design import Term
from nlreg.inference.anova import test_columns
from nlreg.models.additive.engine.smoothness import REML
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.additive.fitting import Terms, run_scoring
from nlreg.models.additive.linear_predictor import LinearPredictor
from nlreg.models.additive.wald_tests import chi_squared
from nlreg.report import document as doc


def term_tests(fit: FittedAdditive, smooths: doc.Table | None) -> doc.Table:
    """The parametric terms' tests, and then the rows of the table of `smooths`."""
    family, groups = fit.family, fit.predictors_by_formula
    refit = is_tested_by_refits(fit)
    labels, results = [], []
    for predictors in groups:
        terms = predictors[0].design.terms
        explain = partial(deviance_without, fit) if refit else partial(wald_drop, fit, predictors)
        for term in terms:
            above = [other for other in terms if term.parts < other.parts]
            results.append(np.subtract(explain([term, *above]), explain(above)))
            labels.append(term.label if len(groups) == 1 else predictors[0].qualified(term.label))
    drop, df = np.reshape(results, (-1, 2)).T
    dispersion = fit.dispersion if refit else 1.0
    statistic, p_value = test_columns(
        drop.clip(0), df, math.nan if fit.is_exact else dispersion, fit.error_df
    )
    columns = [
        doc.Column("term", "", labels, "text"),
        doc.Column("df", "df", df, "df"),
        statistic,
        p_value,
    ]
    if smooths is not None:
        columns.append(doc.Column("p_nonlinear", "p (nonlinear)", df * np.nan, "p_value"))
        added = smooths.frame().rename(columns={"ref_df": "df"})
        columns = [replace(each, values=[*each.values, *added[each.name]]) for each in columns]
    kind = (
        "Likelihood-ratio"
        if refit
        else "F"
        if family.is_linear and not fit.has_sandwich
        else "Wald"
    )
    note = f"{kind} tests of each term, given all the others that do not contain it."
    if fit.covariance_name:
        note += f" The covariance is {fit.covariance_name}."
    return doc.Table("anova", "Terms", tuple(columns), note)


def is_tested_by_refits(fit: FittedAdditive) -> bool:
    """Whether its terms have likelihood-ratio tests, in place of Wald's."""
    family = fit.family
    by_wald = fit.solution.smooths or family.is_linear or family.is_robust
    return not by_wald and fit.deviance_is_testable and len(fit.predictors_by_formula) == 1


def wald_drop(
    fit: FittedAdditive, predictors: Sequence[LinearPredictor], terms: Sequence[Term]
) -> tuple[float, float]:
    """β'V⁻¹β for the terms' coefficients, and their number."""
    beta = fit.coefficients.values
    tested = np.zeros(len(beta), bool)
    for predictor in predictors:
        for term in terms:
            tested[predictor.span][term.span] = True
    if not len(at := np.flatnonzero(tested & ~np.isnan(beta))):
        return 0.0, 0.0
    covariance = fit.covariance.take(at)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.divide(chi_squared(beta[at], covariance.root), covariance.scale), len(at)


def deviance_without(fit: FittedAdditive, terms: Sequence[Term]) -> tuple[float, float]:
    """The rise in deviance and the fall in rank when the model is refitted without the terms."""
    if not terms:
        return 0.0, 0.0
    design, kept, start = fit.design, [], int(fit.design.intercept)
    for term in design.terms:
        if term not in terms:
            kept.append(replace(term, start=start))
            start += len(term.names)
    if not start:
        return fit.null_deviance - fit.deviance, fit.edf
    sample = replace(fit.sample, design=replace(design, terms=tuple(kept)))
    response = replace(fit.response, family=fit.family.for_smaller_model())
    fitting = run_scoring(sample, response, [Terms(sample.design)], REML)
    rank = len(fitting.scored.step.equations.identified.kept)
    return fitting.deviance(response) - fit.deviance, fit.edf - rank
