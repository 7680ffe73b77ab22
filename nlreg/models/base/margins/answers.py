"""The three questions: their estimates, standard errors, intervals and tests."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.table import Table
from nlreg.errors import NlregError, check_choice, check_count, check_flag, check_number
from nlreg.inference import wald
from nlreg.inference.bands import simultaneous_multiplier
from nlreg.inference.covariance import Averages, Gradient
from nlreg.inference.multiplicity import ADJUSTMENTS, adjusted
from nlreg.models.base.clusters import read_clusters
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.large import needs_memory
from nlreg.models.base.margins import requests
from nlreg.models.base.margins.bootstrap import at_lost_levels, replicates, variance_factor
from nlreg.models.base.margins.population import MOST_ROWS, Group, Population, population
from nlreg.models.base.margins.quantities import Average, Prediction, Quantity
from nlreg.models.base.margins.report import Answer, Margins, margins_report
from nlreg.models.base.margins.sampled import sampling_root
from nlreg.models.base.predictive import Predictive
from nlreg.models.base.response import check_exponentiable
from nlreg.records import Floats, Ints
from nlreg.report.keys import as_text

_MOST_REFITS, _MOST_CELLS = 10_000, 10**8
# Many groups are averaged at once, if each has so few pairs of a row and a setting that a call for
# it would take longer than they do.
_FEW_GROUPS, _FEW_PAIRS = 20, 3000


@dataclass(frozen=True, kw_only=True)
class Question:
    """The arguments that all three take."""

    at: Any
    by: Any
    data: Any
    scale: str
    exclude: Any
    level: float
    simultaneous: bool
    bootstrap: int | None
    cluster: Any
    seed: int

    def __post_init__(self) -> None:
        check_choice("scale", self.scale, ("response", "link"))
        check_number("level", self.level, above=0, below=1)
        check_flag("simultaneous", self.simultaneous)
        check_count("seed", self.seed, least=0)
        if self.bootstrap:
            check_count("bootstrap", self.bootstrap, least=2, most=_MOST_REFITS)
        elif self.cluster is not None:
            raise NlregError(
                "cluster= here says what the bootstrap resamples, so it needs bootstrap=200. For "
                "clustered standard errors, give it in the fitting call."
            )


@dataclass(frozen=True)
class Estimates:
    """`root` times its transpose is their covariance, where a simultaneous band needs it."""

    values: Floats
    errors: Floats
    root: Floats | None
    df: float
    method: str
    gradients: Sequence[Gradient] = ()


def avg_predictions(fit: Fitted, question: Question) -> Margins:
    source = fit.predictive(question.exclude)
    rows = population(fit, source, question.data, question.at, question.by, also_set={})
    keys, found = _estimate(fit, source, question, rows, [Prediction()])
    times = _reach(fit, question, found)
    if question.scale == "response" and not fit.family.is_identity:
        band = wald.band_of_means(fit.family, found.values, found.errors, times)
    else:
        band = wald.band(found.values, found.errors, times)
    return _report(fit, question, rows, found, Answer("prediction", keys, band))


def avg_slopes(fit: Fitted, variables: Any, question: Question, adjust: str | None) -> Margins:
    source = fit.predictive(question.exclude)
    wanted = requests.requested(fit, source.design, variables)
    if any(given is not None for given in wanted.values()):
        raise NlregError(
            "avg_slopes() takes only names of variables. To compare values, use avg_comparisons()."
        )
    rows = population(fit, source, question.data, question.at, question.by, also_set={})
    quantities = [requests.slope(fit, variable, rows) for variable in wanted]
    keys, found = _estimate(fit, source, question, rows, quantities, adjust)
    band = wald.band(found.values, found.errors, _reach(fit, question, found))
    p_values = _p_values(found.values, found.errors, found.df, adjust)
    return _report(fit, question, rows, found, Answer("slope", keys, band, p_values, adjust))


def avg_comparisons(
    fit: Fitted,
    variables: Any,
    question: Question,
    *,
    pairwise: bool,
    adjust: str | None,
    ratio: bool,
    exponentiate: bool,
) -> Margins:
    pairwise, ratio = check_flag("pairwise", pairwise), check_flag("ratio", ratio)
    if check_flag("exponentiate", exponentiate):
        if ratio or (question.scale != "link" and not fit.family.is_identity):
            raise NlregError(
                "exponentiate=True turns a difference on the link's scale into a ratio, so it "
                "needs scale='link' and no ratio=. For a ratio of means, use ratio=True alone."
            )
        check_exponentiable(fit.design, fit.family)
    source = fit.predictive(question.exclude)
    wanted = requests.requested(fit, source.design, variables)
    stated = {v: requests.stated_values(fit, v, given) for v, given in wanted.items()}
    # One variable whose values are all given need not be in the data.
    also_set = {v.name: x for v, x in stated.items() if x is not None and len(wanted) == 1}
    rows = population(fit, source, question.data, question.at, question.by, also_set)
    sign = "/" if ratio or exponentiate else "-"
    quantities = [
        requests.comparison(v, given, stated[v], rows, pairwise=pairwise, ratio=ratio, sign=sign)
        for v, given in wanted.items()
    ]
    keys, found = _estimate(fit, source, question, rows, quantities, adjust)
    values, errors, times = found.values, found.errors, _reach(fit, question, found)
    # Means of opposite signs have a ratio with no logarithm.
    by_logs = ratio and not (values <= 0).any()
    if by_logs:
        values, errors = np.log(values), errors / values
    band = wald.band(values, errors, times)
    p_values = _p_values(values - 1 if ratio and not by_logs else values, errors, found.df, adjust)
    if by_logs or exponentiate:
        band = wald.exponentiated(band)
    kind = "ratio" if ratio else "exponentiated" if exponentiate else "difference"
    return _report(fit, question, rows, found, Answer(kind, keys, band, p_values, adjust))


def _report(
    fit: Fitted, question: Question, rows: Population, found: Estimates, answer: Answer
) -> Margins:
    return margins_report(
        fit,
        answer,
        scale=question.scale,
        rows=rows.description,
        method=found.method,
        level=question.level,
        simultaneous=question.simultaneous,
        exclude=question.exclude,
    )


def _reach(fit: Fitted, question: Question, found: Estimates) -> wald.Times:
    return fit.reach(found.gradients, found.errors, _multiplier(question, found))


def _multiplier(question: Question, found: Estimates) -> float:
    pointwise = wald.multiplier(question.level, found.df)
    if found.root is None:
        return pointwise
    root = found.root[np.isfinite(found.values) & np.isfinite(found.root).all(axis=1)]
    # The first is simulated, and for one estimate might fall below the second.
    return max(simultaneous_multiplier(root, question.level, found.df), pointwise)


@np.errstate(divide="ignore", invalid="ignore")
def _p_values(values: Floats, errors: Floats, df: float, adjust: str | None) -> Floats:
    return adjusted(wald.p_values(values / errors, df), adjust)


def _estimate(
    fit: Fitted,
    source: Predictive,
    question: Question,
    rows: Population,
    quantities: Sequence[Quantity],
    adjust: str | None = None,
) -> tuple[pd.DataFrame, Estimates]:
    """The columns that name each estimate, and the estimates."""
    if adjust is not None:
        check_choice("adjust", adjust, ADJUSTMENTS)
    count = sum(len(each.labels) for each in quantities) * len(rows.by) * rows.grid().n
    if count > MOST_ROWS:
        raise NlregError(
            f"That asks for {count:,} estimates, and the limit is {MOST_ROWS:,}. Give fewer "
            "variables, or fewer values in at=."
        )

    def pieces(average: Average, groups: Sequence[Group]) -> list[Averages]:
        return [
            each.of(average, group, rows).by_group(group.count).compact()
            for each in quantities
            for group in groups
        ]

    def average(group: Group, grid: Table) -> Averages:
        if group.codes is None:
            return source.averages(group.rows, group.weights, grid, question.scale)
        return source.group_averages(group.rows, group.weights, group.codes, grid, question.scale)

    def flat(found: Sequence[Averages]) -> Floats:
        return np.concatenate([each.estimate.ravel("F") for each in found])

    def of_refit(refit: Fitted) -> Floats:
        return flat(pieces(_refit_average(refit, question), rows.groups))

    def of_sample(quantity: Quantity, group: Group) -> Floats:
        return sampling_root(
            lambda part: flat([quantity.of(average, part, rows)]), group, rows.share
        )

    pairs_a_group = rows.whole.rows.n * count / len(quantities) / len(rows.by) ** 2
    at_once = len(rows.by) > _FEW_GROUPS and pairs_a_group < _FEW_PAIRS
    groups = rows.batches if at_once and source.has_group_averages else rows.groups
    found, covariance = pieces(average, groups), fit.covariance
    keys, values = _keys(fit, rows, quantities, question.scale), flat(found)
    if np.isnan(values).all():
        named = keys.columns.drop(["reference", "value"], errors="ignore")
        first = ", ".join(f"{name} = {as_text(keys[name][:1])[0]}" for name in named)
        raise NlregError(
            f"{fit.design.formula} has no estimate for {first or 'these rows'}. A term is "
            "undefined at such values, or the training rows do not determine it."
        )
    if question.bootstrap:
        clusters = _clusters(fit, question.cluster)
        draws = replicates(fit, of_refit, int(question.bootstrap), clusters, int(question.seed))
        return keys, _from_draws(fit, values, draws, clusters, question.simultaneous)
    if covariance is None:
        if question.simultaneous:
            raise NlregError(f"{fit.name}() has no covariance, so a band needs bootstrap=200.")
        is_pointwise = len(rows.at) == len(fit.design.variables)
        if fit.has_standard_errors and is_pointwise and isinstance(quantities[0], Prediction):
            errors = np.tile(fit.link_se(fit.design.scope(rows.grid())), len(rows.by))
            return keys, Estimates(values, errors, None, fit.error_df, "those of the predictions")
        return keys, Estimates(values, np.full(len(values), np.nan), None, math.inf, "")
    errors = np.concatenate([each.standard_errors(covariance).ravel("F") for each in found])
    root, gradients = None, [one for each in found for one in each.gradients]
    if question.simultaneous:
        if (cells := len(values) * np.count_nonzero(covariance.extra)) > _MOST_CELLS:
            raise NlregError(
                f"A simultaneous band needs a number for each estimate and each coefficient of the "
                f"random effects: {cells:,}, and the limit is {_MOST_CELLS:,}. Ask for fewer."
            )
        root = np.vstack([each.root(covariance) for each in gradients])
    method = "by the delta method"
    if rows.share < 1:
        added = np.vstack([of_sample(each, group) for each in quantities for group in rows.groups])
        errors = np.hypot(errors, np.linalg.norm(added, axis=1))
        root = None if root is None else np.hstack([root, added])
        method += ", with the error of averaging over a sample"
    if fit.covariance_name:
        method += f", and the covariance is {fit.covariance_name}"
    errors[np.isnan(values)] = np.nan
    return keys, Estimates(values, errors, root, fit.error_df, method, gradients)


def _refit_average(refit: Fitted, question: Question) -> Average:
    """A refit's averages. The rows count as held out, since its sample may lack their levels."""
    source = refit.predictive(question.exclude)

    def average(group: Group, grid: Table) -> Averages:
        held_out = Table(group.rows.columns, group.rows.n, held_out=True)
        estimate = source.averages(held_out, group.weights, grid, question.scale).estimate
        estimate[at_lost_levels(refit, group.rows, grid)] = np.nan
        return Averages(estimate)

    return average


def _clusters(fit: Fitted, cluster: Any) -> Ints | None:
    if fit.training is None:
        raise NlregError(
            "The bootstrap refits to the training rows, but the model was saved with data=False. "
            "Save it with its data."
        )
    if cluster is None and fit.clusters is None and not fit.has_independent_rows:
        raise NlregError(
            "The errors are correlated, so single rows cannot be resampled. Leave bootstrap= out, "
            "or give cluster= a column of series or of long periods."
        )
    if fit.training.drawn:
        raise needs_memory("The bootstrap")
    if cluster is None:
        return fit.clusters
    assert fit.call.source is not None
    return read_clusters(cluster, fit.call.source.data, fit.sample.rows)


def _from_draws(
    fit: Fitted, values: Floats, draws: Floats, clusters: Ints | None, simultaneous: bool
) -> Estimates:
    """The t distribution allows for having few refits, or few clusters."""
    count, df = np.isfinite(draws).sum(axis=1), draws.shape[1] - 1.0
    means = np.nansum(draws, axis=1) / np.maximum(count, 1)
    root = np.nan_to_num(draws - means[:, None]) / np.sqrt(np.maximum(count - 1, 1))[:, None]
    units, words = fit.sample.n, "rows"
    if clusters is not None:
        units = int(clusters.max()) + 1
        df, words = min(df, units - 1), f"{units:,} clusters"
    root *= math.sqrt(variance_factor(fit, units))
    errors = np.where(count > 1, np.linalg.norm(root, axis=1), np.nan)
    # An effect that no refit selected is not thereby known to be zero.
    errors[np.isnan(values) | (errors <= 1e-13 * np.fmax.reduce(errors))] = np.nan
    samples = "half-samples" if fit.overfits_copies else "samples"
    method = f"from {draws.shape[1]:,} bootstrap {samples} of the {words}"
    return Estimates(values, errors, root if simultaneous else None, df, method)


def _keys(
    fit: Fitted, rows: Population, quantities: Sequence[Quantity], scale: str
) -> pd.DataFrame:
    """In the order of the estimates: by quantity, group, class, part and setting."""
    grid = rows.grid()
    by_name = {variable.name: variable for variable in fit.design.variables}
    at = {name: by_name[name].display(grid.columns[name]) for name in rows.at}
    settings = pd.DataFrame(at, index=range(grid.n))
    classes = pd.DataFrame(index=range(1))
    if names := fit.family.columns(scale):
        classes = pd.DataFrame({fit.family.column_kind: names})
    own = {"variable", "contrast", "reference", "value", *classes, *Answer.COLUMNS}
    settings, groups = (
        each.rename(columns=lambda name: f"{name}_" if name in own else name)
        for each in (settings, rows.by)
    )
    frames = []
    for quantity in quantities:
        labels = pd.DataFrame(list(quantity.labels), index=range(len(quantity.labels)))
        factors = [groups, classes, labels, settings]
        positions = np.indices([len(each) for each in factors]).reshape(4, -1)
        parts = [
            each.iloc[at].reset_index(drop=True)
            for each, at in zip(factors, positions, strict=True)
        ]
        frames.append(pd.concat([parts[2], parts[1], parts[3], parts[0]], axis=1))
    keys = pd.concat(frames, ignore_index=True)
    first = [name for name in ("variable", "contrast", "reference", "value") if name in keys]
    return keys[[*first, *keys.columns.drop(first)]]
