"""Predicted probabilities of classes: the confusion matrix, ROC curves and calibration."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from nlreg.models.base.scoring.estimates import Estimate, area, ratio
from nlreg.models.base.scoring.metrics import Scorer
from nlreg.records import Floats

# A calibration curve has at most this many groups, and fewer where they would be smaller than this.
_MOST_GROUPS, _FEWEST_ROWS = 10, 15


@dataclass(frozen=True)
class Classified:
    """The observed classes of `scorer`, and the probabilities `mean` that a model gave them."""

    scorer: Scorer
    mean: Floats

    @property
    def classes(self) -> tuple[str, ...]:
        return self.scorer.family.classes or ("0", "1")

    @property
    def outcomes(self) -> dict[str, tuple[Floats, Floats]]:
        """`Scorer.outcomes` by the name of the class: the event's alone, if there are two."""
        names = self.classes[1:] if self.mean.ndim == 1 else self.classes
        return dict(zip(names, self.scorer.outcomes(self.mean), strict=True))

    @property
    def observed(self) -> Floats:
        """Each row's share of each class, which is 0 or 1 unless the row has several trials."""
        y = self.scorer.y
        if self.mean.ndim == 1:
            return np.column_stack([1 - y, y])
        return np.eye(len(self.classes))[y.astype(np.intp)]

    @property
    def assigned(self) -> Floats:
        """An indicator of the class that each row is assigned to."""
        return np.eye(len(self.classes))[self.scorer.predicted_classes(self.mean)]

    def confusion(self) -> Floats:
        """The weight of each observed class (row) that is assigned to each class (column)."""
        return (self.observed.T * self.scorer.weights) @ self.assigned

    def rates(self, position: int) -> dict[str, Estimate]:
        """How well one class is told from the others."""
        y, called = self.observed[:, position], self.assigned[:, position]
        weights = self.scorer.weights
        return {
            "sensitivity": ratio(y * called, y, weights),
            "specificity": ratio((1 - y) * (1 - called), 1 - y, weights),
            "precision": ratio(y * called, called, weights),
            "f1": ratio(2 * y * called, y + called, weights),
        }

    def areas(self) -> dict[str, float]:
        """The AUC of each of the `outcomes` against the rest."""
        weights = self.scorer.weights
        return {name: area(*each, weights).value for name, each in self.outcomes.items()}

    def kappa(self) -> Estimate:
        """Cohen's (1960): one less the ratio of the errors made to those expected by chance."""
        observed, assigned, weights = self.observed, self.assigned, self.scorer.weights
        shares, called = (np.average(each, 0, weights) for each in (observed, assigned))
        # Each row's first-order part of the chance agreement, whose mean is that agreement.
        by_chance = observed @ called + assigned @ shares - shares @ called
        errors = ratio(1 - np.vecdot(observed, assigned), 1 - by_chance, weights)
        return Estimate(1 - errors.value, -errors.influence)

    def roc(self) -> pd.DataFrame:
        """The rates if a class were predicted wherever its probability is `threshold` or more.

        A class has no curve unless some rows have it and some do not.
        """
        columns = ["class", "threshold", "false_positive_rate", "true_positive_rate"]
        frames, weights = [], self.scorer.weights
        for name, (chance, y) in self.outcomes.items():
            if y.any() and (1 - y).any():
                values, ranks = np.unique(-chance, return_inverse=True)
                passed = [np.cumsum(np.bincount(ranks + 1, weights * each)) for each in (1 - y, y)]
                parts = [name, np.append(np.inf, -values), *(each / each[-1] for each in passed)]
                frames.append(pd.DataFrame(dict(zip(columns, parts, strict=True))))
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=columns)

    def calibration(self, repeats: float = 1.0) -> pd.DataFrame:
        """The `observed` share of a class in groups of rows with like `predicted` probabilities.

        The limits are Wilson's at 95%. If each row is here `repeats` times, it counts once.
        """
        frames, weights = [], self.scorer.weights
        count = int(np.clip(len(weights) / repeats // _FEWEST_ROWS, 2, _MOST_GROUPS))
        for name, (chance, y) in self.outcomes.items():
            # Rows with equal probabilities stay in one group.
            edges = np.quantile(chance, np.arange(1, count) / count)
            groups = np.unique_inverse(np.searchsorted(edges, chance)).inverse_indices
            totals = np.bincount(groups, weights)
            observed = np.bincount(groups, weights * y) / totals
            # Weights are numbers of trials where the response is a share, and else relative.
            size = totals if (y % 1).any() else totals**2 / np.bincount(groups, weights**2)
            lower, upper = _wilson(observed, size / repeats)
            columns = {
                "class": name,
                "rows": np.bincount(groups) / repeats,
                "predicted": np.bincount(groups, weights * chance) / totals,
                "observed": observed,
                "lower": lower,
                "upper": upper,
            }
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)


def _wilson(share: Floats, size: Floats) -> tuple[Floats, Floats]:
    prior = ndtri(0.975) ** 2 / size
    centre = (share + prior / 2) / (1 + prior)
    half = np.sqrt(prior * np.maximum(share * (1 - share), 0) + prior**2 / 4) / (1 + prior)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)
