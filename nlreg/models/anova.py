"""Tests of each term of a fit, and of nested fits against each other."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtrc, fdtrc

from nlreg.errors import NlregError, check_choice
from nlreg.formula.design.design import Term
from nlreg.models.additive.fitting import run_scoring
from nlreg.models.additive.gam import Gam
from nlreg.models.additive.model import AdditiveModel
from nlreg.models.additive.tests import Test
from nlreg.models.base.model import Model
from nlreg.models.loess.model import Loess
from nlreg.numerics.threads import single_blas
from nlreg.records import Bools, Floats
from nlreg.report import document as doc
from nlreg.report.report import Report


@single_blas()
def anova(*fits: Any, ref_df: str = "wood") -> Report:
    """Test each term of one fit, or compare several nested fits in the order given.

    With one fit, each term is tested given all the others that do not contain it, so the order of
    the formula does not matter. With several, the dispersion is that of the largest.

    With A its influence matrix, a smooth counts tr(2A − A²) df, which keeps the test's level.
    `ref_df="trace"` counts tr A instead, as R's `gam` and the textbooks do.

    >>> wage = nl.datasets.load("wage")
    >>> fits = [nl.lm("wage ~ poly(age, d)", wage, env={"d": d}) for d in (1, 2, 3)]
    >>> nl.anova(*fits).table["statistic"].round(1).tolist()
    [nan, 143.5, 9.9]
    """
    check_choice("ref_df", ref_df, ("wood", "trace"))
    fits = tuple(getattr(fit, "best", fit) for fit in fits)  # a tuned result is its best model
    if not fits or not all(isinstance(fit, Model) for fit in fits):
        raise NlregError("anova() takes one fitted model, or several, each as its own argument.")
    for fit in fits:
        if not isinstance(fit, AdditiveModel | Loess):
            raise NlregError(
                f"anova() has no tests for {fit._name}(). Use importance() or compare()."
            )
    if len(fits) == 1:
        (fit,) = fits
        table = fit._smooth_table() if isinstance(fit, Loess) else _terms(fit)
        return Report("Tests of terms", (doc.Fields((doc.Field("Formula", fit.formula),)), table))
    _check_comparable(fits)
    local = all(isinstance(fit, Loess) for fit in fits)
    table = Loess._compare(fits) if local else _nested(fits, ref_df == "trace")
    models = tuple(doc.Field(f"Model {i + 1}", fit.formula) for i, fit in enumerate(fits))
    title = f"Analysis of {'variance' if fits[0]._family.is_least_squares else 'deviance'}"
    return Report(title, (doc.Fields(models), table))


def _test_columns(drop: Floats, df: Floats, dispersion: float, error_df: float) -> list[doc.Column]:
    """F tests of drops in deviance, or chi-squared tests if `error_df` is infinite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where((np.abs(df) > 1e-6) & (drop * df >= 0), drop / df / dispersion, np.nan)
    df = np.abs(df)
    label, statistic, p_value = "F", ratio, fdtrc(df, error_df, ratio)
    if math.isinf(error_df):
        label, statistic, p_value = "Chi-sq", ratio * df, chdtrc(df, ratio * df)
    return [
        doc.Column("statistic", label, statistic, "statistic"),
        doc.Column("p_value", f"Pr(>{label})", p_value, "p_value"),
    ]


def _check_comparable(fits: Sequence[Model]) -> None:
    first = fits[0]
    for number, fit in enumerate(fits[1:], 2):
        if fit.nobs != first.nobs:
            raise NlregError(
                f"Model 1 has {first.nobs:,} rows and model {number} has {fit.nobs:,}, perhaps "
                "through missing values. Fit them to the same rows."
            )
        pairs = ((getattr(m._response, name) for m in (first, fit)) for name in ("y", "weights"))
        if not all(np.array_equal(np.sort(one), np.sort(other)) for one, other in pairs):
            raise NlregError(f"Models 1 and {number} have different responses or weights.")
        if (fit._family.name, fit._family.link) != (first._family.name, first._family.link):
            raise NlregError(f"Models 1 and {number} differ in family or link. Compare their AIC.")
        if fit._family.is_robust:
            raise NlregError(
                "Robust fits have no likelihood to compare. Use anova() of the larger."
            )


def _nested(fits: Sequence[Model], trace: bool) -> doc.Table:
    family = fits[0]._family
    left = np.array([fit.nobs - (fit.edf if trace else fit._reference_df) for fit in fits])
    deviances = np.array([fit.deviance for fit in fits])
    largest, known = int(left.argmin()), family.known_dispersion
    # Where each fit has its own theta, deviances are on different scales; likelihoods are not.
    scores = deviances
    if family.parameters:
        scores = np.array([-2 * fit.loglik for fit in fits])  # type: ignore[attr-defined]
    df, drop = -np.diff(left, prepend=np.nan), -np.diff(scores, prepend=np.nan)
    dispersion = 1.0 if known else fits[largest]._pearson / (left[largest] or np.nan)
    if getattr(fits[largest], "_is_exact", False):
        dispersion = math.nan
    tested_drop = drop.copy()
    direct: dict[int, Test] = {}
    chosen = [isinstance(fit, Gam) and bool(fit._chosen_by) for fit in fits]
    for row in range(1, len(fits)):
        if chosen[row - 1] or chosen[row]:
            direction, df[row], test = _after_choice(fits[row - 1], fits[row], df[row])
            tested_drop[row] = direction * max(direction * drop[row], 0)
            direct |= {row: test} if test else {}
    error_df = math.inf if known else left[largest]
    statistic, p_value = _test_columns(tested_drop, df, dispersion, error_df)
    for row, test in direct.items():
        statistic.values[row], p_value.values[row] = test  # type: ignore[index]
    squares = family.is_least_squares
    columns = (
        doc.Column("model", "", [str(i + 1) for i in range(len(fits))], "text"),
        doc.Column("df_residual", "Resid. df", left, "df"),
        doc.Column("deviance", "RSS" if squares else "Resid. dev.", deviances),
        doc.Column("df", "df", df, "df"),
        doc.Column("change", "Sum of sq." if squares else "Deviance", drop),
        statistic,
        p_value,
    )
    note = "Each model against the one before it"
    note += "." if known else f", with the dispersion of model {largest + 1}."
    if any(abs(fit.edf - fit._reference_df) > 1e-6 for fit in fits):
        note += (
            f" Smooths count {'tr A' if trace else 'tr(2A − A²)'} df, for the influence matrix A."
        )
    if any(chosen):
        note += " The df and the p-values allow for the choice of smoothness."
    if direct:
        note += " A model that adds smooths has their joint test, as in its summary."
    return doc.Table("anova", "Nested models", columns, note)


def _after_choice(before: Model, after: Model, df: float) -> tuple[int, float, Test | None]:
    """For fits of chosen smoothness: 1 if `after` is the larger or else −1, the df of the change,
    and the test of the terms that the larger adds, if that is all that it does.

    A smooth that has shrunk away has no df left, but had its chance to fit the noise. So the df
    include the cost of the choice, and are at least 1.
    """
    added = {1: _added_coefficients(before, after), -1: _added_coefficients(after, before)}
    df += _choice_df(after) - _choice_df(before)
    direction = next((key for key, mask in added.items() if mask is not None), 1 if df >= 0 else -1)
    larger, tested = after if direction == 1 else before, added[direction]
    test = None if tested is None else larger._test(tested)  # type: ignore[attr-defined]
    return direction, direction * max(direction * df, 1), test


def _choice_df(fit: Model) -> float:
    return fit._choice_df if isinstance(fit, Gam) else 0.0


def _added_coefficients(smaller: Model, larger: Model) -> Bools | None:
    """Those that `larger` adds to the terms of `smaller`, if a smooth of chosen smoothness is among
    them and it keeps every term. A smooth that replaces a line adds its nonlinear part."""
    if not (isinstance(larger, Gam) and isinstance(smaller, AdditiveModel) and larger._chosen_by):
        return None
    missing = {term.parts: term.label for term in smaller.design.terms}
    smooths = {call.label for call in smaller.design.smooths}
    tested, adds_chosen = np.zeros((larger._sum.outputs, larger._sum.layout.size), bool), False
    for term in larger.design.terms:
        tested[:, term.span] = missing.pop(term.parts, None) is None
    lines, nonlinear = set(missing.values()), larger._penalised.nonlinear.reshape(tested.shape)
    added = larger._sum.terms[len(larger.design.terms) :]
    for addend, smooth in zip(added, larger.fit.smooths, strict=True):
        assert addend.call is not None
        if addend.label in smooths:
            smooths.remove(addend.label)
            continue
        inputs, adds_chosen = addend.call.input_labels, adds_chosen or not smooth.fixed
        plain = addend.call.by_argument is None and smooth.transform is not None
        if plain and len(inputs) == 1 and inputs[0] in lines:
            lines.remove(inputs[0])
            tested[:, addend.span] = nonlinear[:, addend.span]
        else:
            tested[:, addend.span] = True
    return tested.ravel() if adds_chosen and not (lines or smooths) else None


def _terms(fit: AdditiveModel) -> doc.Table:
    """Type II tests: a term and those that contain it, less those that contain it."""
    terms, family = fit.design.terms, fit._family
    refit = not (fit.fit.smooths or family.is_linear or family.is_robust)
    explain = _deviance_without if refit else _wald
    drop, df = np.zeros((2, len(terms)))
    for i, term in enumerate(terms):
        above = [other for other in terms if term.parts < other.parts]
        drop[i], df[i] = np.subtract(explain(fit, [term, *above]), explain(fit, above))
    error_df = math.inf if family.known_dispersion else fit.df_residual
    labels = [term.label for term in terms]
    dispersion = math.nan if fit._is_exact else fit._dispersion
    statistic, p_value = _test_columns(drop.clip(0), df, dispersion, error_df)
    note = (
        f"{'Likelihood-ratio' if refit else 'F' if family.is_linear else 'Wald'} tests of each "
        "term, given all the others that do not contain it."
    )
    nonlinear = []
    if isinstance(fit, Gam) and fit.fit.smooths:
        smooths = fit.smooths
        nonlinear = [np.append(np.full(len(terms), np.nan), smooths["p_nonlinear"])]
        labels, df = [*labels, *smooths["term"]], np.append(df, smooths["ref_df"])
        statistic = replace(statistic, values=np.append(statistic.values, smooths["statistic"]))  # type: ignore[arg-type]
        p_value = replace(p_value, values=np.append(p_value.values, smooths["p_value"]))  # type: ignore[arg-type]
    columns = (
        doc.Column("term", "", labels, "text"),
        doc.Column("df", "df", df, "df"),
        statistic,
        p_value,
        *(doc.Column("p_nonlinear", "p (nonlinear)", values, "p_value") for values in nonlinear),
    )
    return doc.Table("anova", "Terms", columns, note)


def _wald(fit: AdditiveModel, terms: Sequence[Term]) -> tuple[float, float]:
    """β'V⁻¹β for the terms' coefficients, and their number."""
    estimate, marked = fit.fit.estimate, np.zeros(fit._sum.layout.size, bool)
    for term in terms:
        marked[term.span] = True
    at = estimate.kept[np.tile(marked, fit._sum.outputs)[estimate.kept]]
    if not len(at):
        return 0.0, 0.0
    triangle = np.linalg.qr(estimate.root[at].T).R
    return float(np.square(np.linalg.solve(triangle.T, estimate.coefficients[at])).sum()), len(at)


def _deviance_without(fit: AdditiveModel, terms: Sequence[Term]) -> tuple[float, float]:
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
    sample = replace(fit._sample, design=replace(design, terms=tuple(kept)))
    response = replace(fit._response, family=fit._family.held())
    fitting = run_scoring(sample, response, [], [], "REML")
    deviance = fit._family.deviance(response.y, fit._family.mean(fitting.eta), response.weights)
    return deviance - fit.deviance, fit.edf - len(fitting.scored.step.equations.identified.kept)
