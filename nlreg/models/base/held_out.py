"""Prediction intervals that allow for the groups or the time order that a model was tuned on."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from nlreg.errors import collected_warnings
from nlreg.formula.design.design import Scope
from nlreg.models.base.conformal import GivenFolds, Split, copies_in, half_width
from nlreg.models.base.prediction import Prediction
from nlreg.numerics.threads import single_blas
from nlreg.records import Floats


@dataclass(frozen=True, eq=False, repr=False)
class HeldOut(Prediction):
    """`given_folds` are set by `tune`, where its folds say that the rows are not independent."""

    given_folds: GivenFolds | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.training is None:  # folds describe the rows, and go with them
            object.__setattr__(self, "given_folds", None)

    def _tuned_on(self, folds: GivenFolds) -> Self:
        """The same fit, with prediction intervals from the held-out residuals of these folds."""
        return replace(self, given_folds=folds)._knowing(**vars(self) | {"given_folds": folds})

    def _residuals_in(self, splits: Iterable[Split]) -> Floats:
        """The residuals of each split's held-out rows, from a refit to its training rows."""
        sample, y = self._sample, self._response.y
        residuals = [np.zeros(0)]
        for training, held in splits:
            if not len(training):
                continue
            kept = sample.relearn(training)
            with collected_warnings():
                refit = self._fit(self.call, kept)
                means = refit._mean(refit.design.scope(sample.held_out(held)))
            residuals.append(y[held] - means)
        return np.concatenate(residuals)

    @cached_property
    @single_blas()
    def _fold_scores(self) -> Floats | None:
        """The sorted sizes of the residuals in `given_folds`, if there are folds and intervals."""
        if self.given_folds is None or not self._family.has_additive_error:
            return None
        copies = copies_in(self._sample.table, self._response.y)
        residuals = self._residuals_in(self.given_folds.splits(copies))
        return np.sort(np.abs(residuals[np.isfinite(residuals)]))

    def _prediction_band(
        self, scope: Scope, link: Floats, error: Floats | None, level: float, weights: Any
    ) -> dict[str, Floats]:
        """The limits for independent rows or, where they are wider, the folds' conformal limits."""
        band = super()._prediction_band(scope, link, error, level, weights)
        if self._fold_scores is None:
            return band
        half = half_width(self._fold_scores, level)
        return band | {
            "lower": np.minimum(band["lower"], band["fit"] - half),
            "upper": np.maximum(band["upper"], band["fit"] + half),
        }
