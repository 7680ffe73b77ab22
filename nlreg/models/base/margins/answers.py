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
from nlreg.inference.covariance import Averages
from nlreg.inference.multiplicity import ADJUSTMENTS, adjusted
from nlreg.models.base.clusters import read_clusters
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.margins import requests
from nlreg.models.base.margins.bootstrap import replicates
from nlreg.models.base.margins.population import MOST_ROWS, Population, population
from nlreg.models.base.margins.quantities import Prediction, Quantity
from nlreg.models.base.margins.report import Answer, Margins, margins_report
from nlreg.models.base.predictive import Predictive
from nlreg.models.base.response import check_exponentiable
from nlreg.records import Floats

_MOST_REFITS = 10_000


@dataclass(frozen=True)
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


def avg_predictions(fit: Fitted, question: Question) -> Margins:
    source = fit.predictive(question.exclude)
    rows = population(fit, source, question.data, question.at, question.by, also_set={})
    keys, found = _estimate(fit, source, question, rows, [Prediction()])
    times = _multiplier(question, found)
    if question.scale == "response" and not fit.family.is_identity:
        band = wald.band_of_means(fit.family, found.values, found.errors, times)
    else:
        band = wald.band(found.values, found.errors, times)
    return _report(fit, question, rows, found, Answer("prediction", keys, band))


def avg_slopes(fit: Fitted, variables: Any, question: Question, adjust: str | None) -> Margins:
    source = fit.predictive(question.exclude)
    wanted = requests.requested(fit, source.design, variables)
    if any(given is not None for given in wanted.values()):
        raise NlregError("A slope takes only names. To compare values, use avg_comparisons().")
    rows = population(fit, source, question.data, question.at, question.by, also_set={})
    quantities = [requests.slope(fit, variable, rows) for variable in wanted]
    keys, found = _estimate(fit, source, question, rows, quantities, adjust)
    band = wald.band(found.values, found.errors, _multiplier(question, found))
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
    quantities = [
        requests.comparison(variable, given, stated[variable], rows, pairwise, ratio)
        for variable, given in wanted.items()
    ]
    keys, found = _estimate(fit, source, question, rows, quantities, adjust)
    values, errors, times = found.values, found.errors, _multiplier(question, found)
    if ratio and (values <= 0).any():  # means of opposite signs, whose ratio has no logarithm
        band, p_values = (
            wald.band(values, errors, times),
            _p_values(values - 1, errors, found.df, adjust),
        )
    else:
        if ratio:
            values, errors = np.log(values), errors / values
        band, p_values = (
            wald.band(values, errors, times),
            _p_values(values, errors, found.df, adjust),
        )
        if ratio or exponentiate:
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


def _multiplier(question: Question, found: Estimates) -> float:
    if found.root is None:
        return wald.multiplier(question.level, found.df)
    root = found.root[np.isfinite(found.values) & np.isfinite(found.root).all(axis=1)]
    return simultaneous_multiplier(root, question.level, found.df)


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
    count = sum(len(each.labels) for each in quantities) * len(rows.groups) * rows.grid().n
    if count > MOST_ROWS:
        raise NlregError(f"That asks for {count:,} estimates, and the limit is {MOST_ROWS:,}.")

    def pieces(of: Predictive, held_out: bool = False) -> list[Averages]:
        def average(table: Table, weights: Floats, grid: Table) -> Averages:
            return of.averages(
                Table(table.columns, table.n, held_out), weights, grid, question.scale
            )

        return [each.of(average, group, rows) for each in quantities for group in rows.groups]

    def flat(found: Sequence[Averages]) -> Floats:
        return np.concatenate([each.estimate.ravel("F") for each in found])

    found, covariance = pieces(source), fit.covariance
    keys, values = _keys(fit, rows, quantities, question.scale), flat(found)
    if question.bootstrap:
        clusters = _clusters(fit, question.cluster)
        draws = replicates(
            fit,
            lambda refit: flat(pieces(refit.predictive(question.exclude), held_out=True)),
            int(question.bootstrap),
            clusters,
            int(question.seed),
        )
        return keys, _from_draws(values, draws, clusters, question.simultaneous)
    if covariance is None:
        if question.simultaneous:
            raise NlregError(f"{fit.name}() has no covariance, so a band needs bootstrap=200.")
        return keys, Estimates(values, values * np.nan, None, math.inf, "")
    errors = np.concatenate([each.standard_errors(covariance).ravel("F") for each in found])
    root = None
    if question.simultaneous:
        root = np.vstack([one.root(covariance) for each in found for one in each.gradients])
    method = "by the delta method"
    if fit.covariance_name:
        method += f"; covariance {fit.covariance_name}"
    return keys, Estimates(values, errors + 0 * values, root, fit.error_df, method)


def _clusters(fit: Fitted, cluster: Any) -> np.ndarray | None:
    if cluster is None:
        return fit.clusters
    assert fit.call.source is not None
    return read_clusters(cluster, fit.call.source.data, fit.sample.rows)


def _from_draws(
    values: Floats, draws: Floats, clusters: np.ndarray | None, simultaneous: bool
) -> Estimates:
    count, df, units = np.isfinite(draws).sum(axis=1), math.inf, "rows"
    means = np.nansum(draws, axis=1) / np.maximum(count, 1)
    root = np.nan_to_num(draws - means[:, None]) / np.sqrt(np.maximum(count - 1, 1))[:, None]
    if clusters is not None:  # the bootstrap's variance of a mean of G clusters is (G − 1)/G of it
        df, units = float(clusters.max()), f"{clusters.max() + 1:,} clusters"
        root *= math.sqrt((df + 1) / df)
    errors = np.where(count > 1, np.linalg.norm(root, axis=1), np.nan) + 0 * values
    method = f"from {draws.shape[1]:,} bootstrap samples of the {units}"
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
        classes = pd.DataFrame({"class" if fit.family.classes else "parameter": names})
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
