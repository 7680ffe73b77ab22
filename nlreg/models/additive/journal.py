"""The journal's table of a sum of terms: its scale, its sections and its footnote."""

from dataclasses import replace

from nlreg.errors import NlregError
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.additive.joint_tests import JointTests
from nlreg.models.additive.journal_random import NEAR_ZERO, random_rows
from nlreg.models.additive.journal_rows import TermRows
from nlreg.models.base import journal, wording
from nlreg.models.base.journal import Request, Row
from nlreg.models.base.response import check_exponentiable
from nlreg.report import document as doc
from nlreg.report.prose import capitalised
from nlreg.report.report import Report


def coefficient_table(
    fit: FittedAdditive,
    request: Request,
    tests: JointTests,
    *,
    outcome: str,
    components: doc.Table | None,
) -> Report:
    """`outcome` is what the title says is modelled. `components` are those of the variance."""
    if request.bootstrap:
        raise NlregError(
            f"{fit.name}() has standard errors of its own. For the bootstrap, use "
            "avg_comparisons(bootstrap=200)."
        )
    groups = fit.predictors_by_formula
    ratios = _ratio_names(fit, request)[: len(groups)]
    rows: list[Row] = []
    shown: set[str] = set()
    for at, (predictors, ratio) in enumerate(zip(groups, ratios, strict=True)):
        maker = TermRows(fit, predictors, request, tests, is_ratio=bool(ratio))
        own = maker.rows()
        if len(groups) > 1 and own:
            name = predictors[0].name or ""
            rows.append(Row(_section(fit, at, ratios), rank="section"))
            own = [replace(row, section=name) for row in own]
        rows, shown = rows + own, shown | maker.shown
    for name in request.per:
        if f"per {name}" not in shown:
            raise NlregError(
                "per= needs a predictor that enters the formula as a plain linear term, and "
                f"{name} does not."
            )
    if components is not None:
        rows += random_rows(fit, components, request.level)
    if not rows:
        raise NlregError(f"{fit.design.formula} has no coefficient to put in a table.")
    measure = ratios[0] if len(set(ratios)) == 1 else ""
    headings = {"": capitalised(measure or "estimate")}
    if len(groups[0]) > 1:
        headings = {each: _against_first(fit, each) for each in fit.family.classes[1:]}
    title, notes = _title(fit, measure, outcome), _notes(fit, shown, ratios, tests)
    if components is not None:
        notes += _random_notes(fit, rows)
    return journal.journal_report(fit, request, rows, title=title, headings=headings, notes=notes)


def _title(fit: FittedAdditive, measure: str, outcome: str) -> str:
    """`measure` is such as "odds ratio", or "" if the estimates are not all one kind of ratio."""
    family = fit.family
    if measure:
        fixed = {each.name for each in fit.variables} - fit.design.random_only
        title = _plural(f"adjusted {measure}" if len(fixed) > 1 else measure)
        return capitalised(title if family.is_survival else f"{title} for {outcome}")
    if family.link == "logit":
        return f"Log odds ratios for {outcome}"
    return "Log hazard ratios" if family.is_survival else f"Estimated effects on {outcome}"


def _ratio_names(fit: FittedAdditive, request: Request) -> list[str]:
    """For each linear predictor, what its estimates are ratios of; "" where they are not ratios."""
    names = [fit.family.ratio_name(at) for at in range(len(fit.predictors))]
    if request.exponentiate is False:
        return [""] * len(names)
    if request.exponentiate and not any(names):
        check_exponentiable(fit.design, fit.family)  # which leaves a response such as log(y)
        return ["ratio of geometric means" if fit.family.is_linear else "ratio"] * len(names)
    return names


def _plural(measure: str) -> str:
    return measure.replace("ratio", "ratios")


def _against_first(fit: FittedAdditive, name: str) -> str:
    first = fit.family.classes[0]
    return f"{wording.response_class(fit, name)} vs {wording.response_class(fit, first)}"


def _section(fit: FittedAdditive, position: int, ratios: list[str]) -> str:
    name = fit.predictors[position].name or ""
    if fit.family.classes:
        return _against_first(fit, name)
    if ratios[position]:
        if not fit.predictors[position].terms:
            return name
        return f"{name} ({_plural(ratios[position])})"
    link = fit.family.link_names[position]
    return name if link == "identity" else f"{name} ({link} scale)"


def _notes(fit: FittedAdditive, shown: set[str], ratios: list[str], tests: JointTests) -> list[str]:
    """Only what is true of the rows that are `shown`."""
    family, notes = fit.family, []
    if family.has_class_columns and not family.is_multivariate:
        notes.append("The odds are those of being in a higher class, at any cut point.")
    elif family.legend:
        notes.append(f"In this model, {family.legend}.")
    elif not (any(ratios) or family.link == "identity"):
        notes.append(f"Estimates are on the scale of the {family.link} link.")
    if "slope" in shown:
        notes.append("Linear terms are per unit, unless stated.")
    if "percentiles" in shown:
        notes.append(journal.PERCENTILES.format("nonlinear term"))
    if "test alone" in shown:
        notes.append(
            "Terms with no estimate are curves or surfaces, and are best shown in a figure."
        )
    if "levels alone" in shown:
        notes.append("With no intercept, the first factor's rows are baselines, not comparisons.")
    elif "intercept" in shown and any(ratios):
        notes.append("The intercept is the baseline, not a ratio.")
    if "interaction" in shown:
        kind = "a ratio of ratios" if any(ratios) else "a difference between effects"
        notes.append(f"An interaction's estimate is {kind}.")
    if "nested" in shown:
        notes.append("An interaction with a row for every level gives the effect within each.")
    if shown & {"interaction", "nested"}:
        notes.append(
            "A main effect holds where the predictors that it interacts with are at their "
            "reference level, or zero."
        )
    if fit.design.preprocessing:
        notes.append("A slope is in the units of the predictor after preprocessing.")
    if "not estimable" in shown:
        cause = "its column is constant or collinear with earlier terms"
        if fit.solution.separated:
            cause = f"it or its reference predicts the response perfectly, or {cause}"
        notes.append(f"A row is not estimable if {cause}.")
    if any(each.design.terms for each in fit.predictors):
        which = "parametric terms" if "smooth" in shown else "fixed effects"
        how = f"; {which} have" if fit.solution.smooths else ", by"
        notes.append(f"P-values are for whole terms{how} {tests.name} tests.")
    elif "smooth" in shown:
        notes.append("P-values are for whole terms.")
    if not fit.has_independent_rows:
        notes.append("Intervals and tests allow for the correlation between observations.")
    if fit.covariance_name:
        notes.append(f"The covariance is {fit.covariance_name}.")
    return notes


def _random_notes(fit: FittedAdditive, rows: list[Row]) -> list[str]:
    scale = "" if fit.family.is_identity else ", on the scale of the linear predictor"
    notes = [
        "For a random effect, N counts its groups and the estimate is its standard deviation "
        f"(SD){scale}."
    ]
    if any(each.words == NEAR_ZERO for row in rows for each in row.estimates):
        notes.append("An SD at its boundary of zero has no interval.")
    if not fit.family.is_identity:
        notes.append("The other estimates are conditional on the random effects.")
    return notes
