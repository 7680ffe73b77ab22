"""The resampled metrics of each candidate, as a search or a comparison keeps them."""

import math

import numpy as np

from nlreg.records import Bools, Floats, record
from nlreg.selection.resampling import Folds


@record("scores")
class Scores:
    """`by_fold[metric]` has a row for each candidate and a column for each of the `folds`.

    The folds hold positions among the rows used, not in the user's data.
    A row is NaN where the candidate has an entry in `errors` or is not `finished`. `overlap` is
    a fold's mean share of all the rows that were held out, and `ratio` is its held-out rows over
    its training rows. Scores are `pooled` over folds that are too small to have their own.
    `cautions` tell of held-out rows predicted by a stand-in, and `notes` of what the fits warned.
    """

    folds: Folds
    by_fold: dict[str, Floats]
    converged: Bools
    finished: Bools
    errors: tuple[str, ...]
    overlap: float
    ratio: float
    pooled: bool
    cautions: tuple[str, ...]
    notes: tuple[str, ...]

    def mean(self, metric: str) -> Floats:
        """The mean over the folds. AUC is missing from a fold that has one class."""
        return mean_and_deviation(self.by_fold[metric])[0]

    def standard_error(self, metric: str) -> Floats:
        """The folds' deviation over √k. Repeats draw on the same rows, so they do not shrink it."""
        return mean_and_deviation(self.by_fold[metric])[1] * math.sqrt(self.overlap)

    def status(self, candidate: int) -> str:
        if self.errors[candidate]:
            return "failed"
        if not self.finished[candidate]:
            return "not run"
        return "ok" if self.converged[candidate] else "not converged"

    def remark(self, candidate: int, mark: str) -> str:
        """For a table's column of notes: any `mark`, and the status unless it is "ok"."""
        return ", ".join(word for word in (mark, self.status(candidate)) if word not in ("", "ok"))


def mean_and_deviation(values: Floats) -> tuple[Floats, Floats]:
    """Of each row, less its NaNs; NaN where too few values remain."""
    known = ~np.isnan(values)
    count = known.sum(axis=-1)
    with np.errstate(all="ignore"):
        mean = values.sum(axis=-1, where=known) / count
        squares = ((values - mean[..., None]) ** 2).sum(axis=-1, where=known)
        return mean, np.sqrt(np.where(count > 1, squares / (count - 1), np.nan))
