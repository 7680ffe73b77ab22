"""Tests of each term of a fit, and of nested fits against each other."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nlreg.errors import NlregError, check_choice
from nlreg.inference.anova import test_columns
from nlreg.inference.smooth_tests import Test
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.model import Result, summary_of
from nlreg.numerics.threads import single_blas
from nlreg.report import document as doc
from nlreg.report.labels import Given
from nlreg.report.report import Report


@single_blas()
def anova(
    *fits: Any, ref_df: str = "wood", test: str | None = None, labels: Given = None
) -> Report:
    """Test each term of one fit, or compare several nested fits in the order given.

    With one fit, each term is tested given all the others that do not contain it, so the order of
    the formula does not matter. With several, the dispersion is that of the largest.

    With A its influence matrix, a smooth counts tr(2A − A²) df, which keeps the test's level.
    `ref_df="trace"` counts tr A instead, as R's `gam` and the textbooks do. Where the data chose
    the smoothness, the test allows for that.

    The test is F where the dispersion is estimated, and chi-squared where the family fixes it.
    R's `test="F"`, `"Chisq"` or `"LRT"` is accepted where it names that one.

    >>> wage = nl.datasets.load("wage")
    >>> fits = [nl.lm("wage ~ poly(age, d)", wage, env={"d": d}) for d in (1, 2, 3)]
    >>> nl.anova(*fits).table["statistic"].round(1).tolist()
    [nan, 143.5, 9.9]
    """
    check_choice("ref_df", ref_df, ("wood", "trace"))
    if not fits or not all(isinstance(each, Result) for each in fits):
        raise NlregError("anova() takes one fitted model, or several, each as its own argument.")
    fitted: list[Fitted] = [each.fit for each in fits]
    for fit in fitted:
        if not fit.has_standard_errors:
            raise NlregError(
                f"anova() has no tests for {fit.name}(). Use importance() or compare()."
            )
    if test is not None:
        _check_test(test, fitted[-1])
    first = summary_of(fitted[0])
    if len(fitted) == 1:
        formula = doc.Field("Formula", fitted[0].design.formula)
        report = Report("Tests of terms", (doc.Fields((formula,)), first.term_tests()))
        return report.styled(labels=fitted[0].labels.updated(labels))
    _check_comparable(fitted)
    table = first.tests_among(fitted) or _nested(fitted, trace=ref_df == "trace")
    models = [doc.Field(f"Model {i}", fit.design.formula) for i, fit in enumerate(fitted, 1)]
    title = "Analysis of variance" if fitted[0].family.is_least_squares else "Analysis of deviance"
    return Report(title, (doc.Fields(tuple(models)), table)).styled(labels=labels)


def _check_test(test: str, fit: Fitted) -> None:
    is_f = math.isfinite(fit.error_df)
    if (check_choice("test", test, ("F", "Chisq", "LRT")) == "F") != is_f:
        ours = "an F test, as its dispersion is estimated" if is_f else "a chi-squared test"
        raise NlregError(f"test={test!r} is not offered for this model, which has {ours}. Drop it.")


def _check_comparable(fits: Sequence[Fitted]) -> None:
    first = fits[0]
    for number, fit in enumerate(fits[1:], 2):
        if fit.nobs != first.nobs:
            raise NlregError(
                f"Model 1 has {first.nobs:,} rows and model {number} has {fit.nobs:,}, perhaps "
                "through missing values. Fit them to the same rows."
            )
        pairs = (first.response.y, fit.response.y), (first.response.weights, fit.response.weights)
        if first.sample.drawn or fit.sample.drawn:  # each has a sample of its own
            is_same = first.design.response_label == fit.design.response_label
            is_same = is_same and math.isclose(first.total_weight, fit.total_weight)
        else:
            is_same = all(np.array_equal(np.sort(one), np.sort(other)) for one, other in pairs)
        if not is_same:
            raise NlregError(
                f"Models 1 and {number} have different responses or weights. Fit both with the "
                "same ones."
            )
        if type(fit.family) is not type(first.family) or fit.family.link != first.family.link:
            raise NlregError(f"Models 1 and {number} differ in family or link. Compare their AIC.")
        if fit.covariance_name != first.covariance_name:
            raise NlregError(f"Models 1 and {number} differ in vcov= or cluster=. Fit them alike.")
        if fit.has_independent_rows != first.has_independent_rows:
            raise NlregError(
                f"Only one of models 1 and {number} has correlated errors. Give both rho=. To see "
                "whether it is needed, read the interval of rho in the summary, or compare AIC."
            )
        if fit.family.is_robust:
            raise NlregError(
                "Robust fits have no likelihood to compare. Use anova() of the larger."
            )


def _nested(fits: Sequence[Fitted], trace: bool) -> doc.Table:
    family = fits[0].family
    left = np.array([fit.nobs - (fit.edf if trace else fit.reference_df) for fit in fits])
    deviances = np.array([fit.deviance for fit in fits])
    largest, known = int(left.argmin()), family.known_dispersion
    # Where each fit has its own theta, deviances are on different scales; likelihoods are not.
    scores = (
        np.array([-2 * fit.loglik for fit in fits]) if family.parameters and known else deviances
    )
    df, drop = -np.diff(left, prepend=np.nan), -np.diff(scores, prepend=np.nan)
    dispersion = 1.0 if known else fits[largest].pearson / (left[largest] or np.nan)
    if fits[largest].is_exact:
        dispersion = math.nan
    tested_drop = drop.copy()
    own_tests: dict[int, Test] = {}
    for row in range(1, len(fits)):
        if not fits[row].deviance_is_testable:
            df[row], own_tests[row] = _with_sandwich(fits[row - 1], fits[row], df[row])
        elif fits[row - 1].chose_smoothness or fits[row].chose_smoothness:
            df[row], test = _after_choice(fits[row - 1], fits[row], df[row])
            if drop[row] * df[row] < 0:  # the larger fits worse, which is no evidence for it
                tested_drop[row] = 0
            if test is not None:
                own_tests[row] = test
    error_df = math.inf if known else left[largest]
    if not fits[largest].deviance_is_testable:
        error_df = fits[largest].error_df
    statistic, p_value = test_columns(tested_drop, df, dispersion, error_df)
    for row, test in own_tests.items():
        np.asarray(statistic.values)[row], np.asarray(p_value.values)[row] = test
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
    note = "Each model is tested against the one before it"
    if fits[0].has_sandwich:
        note += f", by the larger one's covariance: {fits[0].covariance_name}."
    elif not fits[0].has_independent_rows:
        note += ", by the larger one's covariance, which allows for its correlated errors."
    else:
        note += "." if known else f", with the dispersion of model {largest + 1}."
    if any(abs(fit.edf - fit.reference_df) > 1e-6 for fit in fits):
        counted = "effective df" if trace else "reference df, as in the summary"
        note += f" Smooths count their {counted}."
    if any(fit.chose_smoothness for fit in fits):
        note += " The df and the p-values allow for the choice of smoothness."
    if own_tests and any(fit.design.smooths for fit in fits):
        note += " A model that adds smooths has their joint test, as in its summary."
    return doc.Table("anova", "Nested models", columns, note)


def _after_choice(before: Fitted, after: Fitted, df: float) -> tuple[float, Test | None]:
    """For fits of chosen smoothness: the df of the change, which are negative if `after` is the
    smaller; and the test of the terms that the larger adds, if that is all that it does.

    A smooth that has shrunk away has no df left, but had its chance to fit the noise. So the df
    include the cost of the choice, and are at least 1.
    """
    df += after.choice_df - before.choice_df
    if (test := after.test_added_terms(before)) is not None:
        return max(df, 1), test
    if (test := before.test_added_terms(after)) is not None:
        return min(df, -1), test
    return math.copysign(max(abs(df), 1), df), None


def _with_sandwich(before: Fitted, after: Fitted, df: float) -> tuple[float, Test]:
    """A change in deviance assumes independent rows of the family's variance, so the added terms
    are tested instead."""
    if before.chose_smoothness or after.chose_smoothness:
        df, test = _after_choice(before, after, df)
    else:
        test = after.test_added_terms(before) if df >= 0 else before.test_added_terms(after)
    if test is None:
        raise NlregError(
            "With vcov=, cluster= or rho=, anova() compares smooth models only if one has all the "
            "other's terms, or a smooth in place of a line. Use the larger one's summary()."
        )
    return df, test
