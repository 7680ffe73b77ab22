"""The metrics that mean the same for every one of a set of models."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from nlreg.errors import NlregError
from nlreg.families import Family, Response
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.scoring.metrics import FOR_CLASSES, FOR_NUMBERS, Scorer
from nlreg.records import Floats

# The response of some rows, as a family reads it.
Reader = Callable[[Family], Response]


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


def shared_scorer(read: Reader, entrants: Sequence[Entrant], metric: str | None = None) -> Scorer:
    """What judges these models: every metric that means the same for them all.

    Families that their deviance can judge have a log score only if it is the `metric` asked for.
    """
    families = [each.family for each in entrants]
    _check_targets(families)
    response = read(families[0].scoring_family)
    family, y, weights = response.family, response.y, response.weights
    if family.own_metrics and "log_score" not in family.own_metrics:
        return Scorer(family.own_metrics, family, y, weights, by_fit=True)

    by_fit = any(each.own_metrics for each in families)
    is_shared = len({type(each.scoring_family) for each in families}) == 1
    if any(each.has_class_columns for each in families):
        _check_classes(read, families)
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


def _check_classes(read: Reader, families: Sequence[Family]) -> None:
    first = next(each for each in families if each.has_class_columns)
    if not all(each.has_class_columns for each in families) or (
        len({read(each).family.classes for each in families}) > 1
    ):
        raise NlregError(
            f"A model with {first.title} can be compared only with other multinomial or ordered "
            "models of the same classes."
        )
