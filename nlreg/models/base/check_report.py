"""A fit's checks in words: the table of `checks()`, and what a summary says of those that fail."""

from collections.abc import Sequence

from nlreg.errors import first_few
from nlreg.inference.checks import LEVEL, Check
from nlreg.models.base.fitted import Fitted
from nlreg.report import document as doc
from nlreg.report.report import Report

_SIZES = {
    "unequal variance": "the largest residual standard deviation over the smallest",
    "overdispersion": "Pearson's statistic over its df",
    "excess zeros": "the zeros observed over those expected",
    "basis size": "chi-squared over its df, for the mean residuals in bins",
    "correlation": "the correlation of neighbouring residuals",
    "autocorrelation": "that of the normalised residuals, at the most significant lag",
    "concurvity": "the share of the smooth that the other terms reproduce",
    "shape": "the distance from the unconstrained curve, as a share of that curve's size",
    "calibration": "chi-squared over its df, for the shares of rows below the quantile in bins",
    "proportional hazards": "the change in the log hazard ratio for a standard deviation of the "
    "term, from the first event to the last",
}


def checks_report(fit: Fitted) -> Report:
    found = fit.checks
    columns = (
        doc.Column("check", "Check", [each.name for each in found], "text"),
        doc.Column("term", "Of", [each.term or each.along for each in found], "text"),
        doc.Column("size", "Size", [each.size for each in found], "statistic"),
        doc.Column("p_value", "p", [each.p_value for each in found], "p_value"),
        doc.Column("passed", "Passed", [not each.failed for each in found], "text"),
    )
    sizes = "; ".join(f"{name}, {_SIZES[name]}" for name in dict.fromkeys(c.name for c in found))
    note = (
        f"A check fails if p < {LEVEL:g}, the departure is large enough to matter, and the "
        f"covariance does not allow for it. Sizes: {sizes}."
    )
    table = doc.Table("checks", "", columns, note if found else "This fit has nothing to check.")
    head = doc.Fields((doc.Field("Model", f"{fit.name}: {fit.design.formula}"),))
    parts: tuple[doc.Part, ...] = (head, table, *map(doc.Note, failures(fit)))
    return Report("Checks of assumptions", parts).styled(labels=fit.labels)


def failures(fit: Fitted) -> list[str]:
    """A sentence or two for each kind of check that fails, with the argument that mends it."""
    by_name: dict[str, list[Check]] = {}
    for check in fit.checks:
        if check.failed:
            by_name.setdefault(check.name, []).append(check)
    return [_WORDS[name](fit, failed) for name, failed in by_name.items()]


def _terms(failed: Sequence[Check]) -> str:
    return first_few([check.term for check in failed])


def _unequal_variance(fit: Fitted, failed: Sequence[Check]) -> str:
    found = (
        f"Unequal variance: the spread of the residuals changes {failed[0].size:.1f}-fold with "
        f"{failed[0].along}"
    )
    if fit.covariance is not None:
        return f"{found}, so standard errors and p-values may be wrong. Use vcov='HC3'."
    return f"{found}, and intervals do not allow for it. Transform the response, or give weights=."


def _overdispersion(fit: Fitted, failed: Sequence[Check]) -> str:
    family = fit.family
    harm = "standard errors are too small" if fit.has_standard_errors else "intervals are too short"
    if fit.chose_smoothness:
        harm += " and the smooths too rough"
    return (
        f"Overdispersion: the counts vary {failed[0].size:.1f} times as much as {family.title} "
        f"allows, so the {harm}. Use family={family.overdispersed}."
    )


def _excess_zeros(fit: Fitted, failed: Sequence[Check]) -> str:
    cure = "Use family='ziP' or 'ziplss'."
    if fit.family.is_categorical:
        cure = "Add a random effect for each row, or the variable that explains the zeros."
    elif not fit.family.parameters:
        cure = (
            "Use family='nb' if the other counts vary widely too, and otherwise 'ziP' or 'ziplss'."
        )
    return (
        f"Excess zeros: there are {failed[0].size:.1f} times as many as {fit.family.title} "
        f"expects. {cure}"
    )


def _basis_size(fit: Fitted, failed: Sequence[Check]) -> str:
    given = [call for call in fit.design.smooths if call.label == failed[0].term]
    if given and given[0].function == "lo":
        return (
            f"{_terms(failed)} may be too smooth: the residuals still show a pattern. Lower span=."
        )
    if given and ("df" in given[0].options or given[0].positional):
        return f"{_terms(failed)} may be too smooth: the residuals still show a pattern. Raise df=."
    return (
        f"{_terms(failed)} may need a larger basis: the residuals still show a pattern. Try a "
        "larger k=."
    )


def _correlation(fit: Fitted, failed: Sequence[Check]) -> str:
    worst = max(failed, key=lambda check: check.size)
    cure = "For a time series, add terms for any seasons, and give rho='REML' with time=."
    if not fit.has_independent_rows:
        cure = "rho= does not account for it. Add terms for any seasons."
    return (
        f"The residuals are correlated along {worst.along} ({worst.size:.2f} between neighbours), "
        "as in a time series, spatial data or clustered rows, so the standard errors and p-values "
        f"of {_terms(failed)} are too small. {cure} For clusters, add a random effect such as "
        "(1 | g), or give cluster=."
    )


def _autocorrelation(fit: Fitted, failed: Sequence[Check]) -> str:
    cure = (
        "Add terms for any seasons or for what differs between series, or give cluster= a column "
        "of series or of long periods."
    )
    if failed[0].along == "lag 1" and not isinstance(fit.call.options.rho, str):
        cure = "Use rho='REML'."
    return (
        f"Autocorrelation: the AR(1) errors leave a correlation of {failed[0].size:.2f} at "
        f"{failed[0].along}, so standard errors and p-values may be wrong. {cure}"
    )


def _concurvity(fit: Fitted, failed: Sequence[Check]) -> str:
    return (
        f"Concurvity: the other terms reproduce up to {max(c.size for c in failed):.0%} of "
        f"{_terms(failed)}, so each effect alone is uncertain, though predictions are not. Drop a "
        "term, or use select=True."
    )


def _shape(fit: Fitted, failed: Sequence[Check]) -> str:
    return (
        f"The data contradict the shape of {_terms(failed)}: the unconstrained curve is clearly "
        f"not {failed[0].along}. Refit without the shape, and compare."
    )


def _proportional_hazards(fit: Fitted, failed: Sequence[Check]) -> str:
    return (
        f"The hazards are not proportional: the effect of {_terms(failed)} changes with time, so "
        "its hazard ratio is an average over the follow-up. For a factor, use strata()."
    )


def _calibration(fit: Fitted, failed: Sequence[Check]) -> str:
    worst = max(failed, key=lambda check: check.size)
    return (
        f"Calibration: the share of rows below {worst.term} varies with {worst.along}. Use a more "
        "flexible term, or a second formula for the spread."
    )


_WORDS = {
    "calibration": _calibration,
    "proportional hazards": _proportional_hazards,
    "unequal variance": _unequal_variance,
    "overdispersion": _overdispersion,
    "excess zeros": _excess_zeros,
    "basis size": _basis_size,
    "correlation": _correlation,
    "autocorrelation": _autocorrelation,
    "concurvity": _concurvity,
    "shape": _shape,
}
