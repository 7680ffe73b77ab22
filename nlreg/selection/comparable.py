"""Whether models can be judged together, and by which metrics."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.errors import DataError, NlregError
from nlreg.families import Family
from nlreg.formula.sample import Sample
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.response import read_response
from nlreg.records import Floats
from nlreg.selection.metrics import FOR_CLASSES, FOR_NUMBERS, Scorer


class Entrant(NamedTuple):
    """A kind of model, with its family."""

    kind: type[Fitted]
    family: Family

    def has_density(self, y: Floats) -> bool:
        """Whether it gives these responses a likelihood. The training residuals of a model such
        as `knn` or `svr` are too small to say how far new rows will fall from it."""
        family = self.family
        if not family.has_likelihood or family.is_robust or (family.is_discrete and (y % 1).any()):
            return False
        return family.known_dispersion or self.kind.is_sum_of_terms


def scorer_for(sample: Sample, entrants: Iterable[Entrant], metric: str | None = None) -> Scorer:
    """What judges these models: every metric that means the same for them all.

    Families that their deviance can judge have a log score only if it is the `metric` asked for.
    """
    if sample.y is None:
        raise NlregError(
            f"Resampling judges predictions of a response, and {sample.design.formula} has none."
        )
    entrants = list(entrants)
    families = [each.family for each in entrants]
    _check_targets(families)
    response = read_response(sample, families[0].scoring_family)
    family, y, weights = response.family, response.y, response.weights
    if family.own_metrics and "log_score" not in family.own_metrics:
        return Scorer(family.own_metrics, family, y, weights, by_fit=True)

    by_fit = any(each.own_metrics for each in families)
    is_shared = len({type(each.scoring_family) for each in families}) == 1
    if any(each.has_class_columns for each in families):
        _check_classes(sample, families)
        metrics: tuple[str, ...] = FOR_CLASSES
    else:
        metrics = FOR_CLASSES if is_shared and family.is_categorical else FOR_NUMBERS
    if is_shared and not (by_fit or family.has_additive_error):
        metrics = ("deviance", *metrics)
    if by_fit or metric == "log_score":
        if not (obstacle := why_no_log_score(entrants, y)):
            return Scorer(("log_score", *metrics), family, y, weights, by_fit=True)
        if metric == "log_score":
            raise NlregError(f"{obstacle} Use metric={metrics[0]!r}.")
    return Scorer(metrics, family, y, weights, by_fit=by_fit)


def why_no_log_score(entrants: Sequence[Entrant], y: Floats) -> str:
    """A sentence on why the models' likelihoods of `y` cannot be compared, or "" if they can."""
    first = entrants[0].family
    for each in entrants:
        if not each.has_density(y):
            return (
                f"There is no log score, as {each.kind.name}() with {each.family.title} gives "
                "no likelihood for new values of this response."
            )
        if (each.family.atoms(y) != first.atoms(y)).any():
            return (
                f"There is no log score, as {first.title} and {each.family.title} differ: one "
                "gives a probability where the other gives a density."
            )
    return ""


def _check_targets(families: Sequence[Family]) -> None:
    if len(targets := list(dict.fromkeys(each.target for each in families))) > 1:
        raise NlregError(
            f"One model predicts {targets[0]} and another {targets[1]}, so no score means the "
            "same for both. Judge them separately."
        )


def _check_classes(sample: Sample, families: Sequence[Family]) -> None:
    first = next(each for each in families if each.has_class_columns)
    if not all(each.has_class_columns for each in families) or (
        len({read_response(sample, each).family.classes for each in families}) > 1
    ):
        raise NlregError(
            f"A model with {first.title} can be compared only with other multinomial or ordered "
            "models of the same classes."
        )


def check_comparable(samples: dict[str, Sample]) -> None:
    """Refuse models whose errors would not be measured on the same values."""
    (name, first), *others = samples.items()
    for other, sample in others:
        both, labels = f"{name} and {other}", [s.design.response_label for s in (first, sample)]
        same_rows = first.n == sample.n and (
            np.array_equal(first.rows, sample.rows) or first.index.equals(sample.index)
        )
        same_y = np.array_equal(_values(first.y), _values(sample.y))
        if not same_y and (same_rows or labels[0] != labels[1]):
            shown = " and ".join(map(str, dict.fromkeys(labels)))
            if labels[0] == labels[1]:
                shown = f"other values of {shown}, or its rows in another order"
            raise DataError(
                f"{both} model different responses ({shown}), so their errors cannot be compared."
            )
        if not same_rows:
            raise DataError(
                f"{both} use different rows ({first.n:,} and {sample.n:,}), so their errors cannot "
                "be compared. Use the same data and subset, and first drop the rows that are "
                "incomplete for either."
            )
        if not np.array_equal(first.weights, sample.weights):
            raise DataError(f"{both} weight the rows differently. Give both the same weights.")


def _values(y: Column | None) -> Any:
    return y.codes if isinstance(y, Factor) else y
