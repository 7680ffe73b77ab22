"""The rule for a class that is too rare for the folds.

No model can give a fair probability to a class that it never saw. Scoring such a row would rank
the models by the arbitrary floor that each puts under its probabilities.
"""

import numpy as np

from nlreg.errors import DataError, counted, first_few
from nlreg.models.base.scoring.metrics import Scorer
from nlreg.records import Bools, Ints
from nlreg.selection.resampling import Folds


def _trained_classes(scorer: Scorer, training: Ints) -> Bools:
    size = len(scorer.family.classes) or 2
    return np.bincount(scorer.y[training].astype(np.intp), scorer.weights[training], size) > 0


def scored_rows(scorer: Scorer, training: Ints, held: Ints) -> Bools:
    """The held-out rows that count: for classes, those of a class that the fold trains on."""
    if scorer.classes is None:
        return np.ones(len(held), bool)
    known = _trained_classes(scorer, training)
    return known[scorer.y[held].astype(np.intp)] & (known.sum() > 1)


def with_known_classes(folds: Folds, scorer: Scorer) -> tuple[Folds, list[str]]:
    """The folds that have rows to score, and a sentence on any rows that they leave out."""
    if scorer.classes is None:
        return folds, []
    names, codes = scorer.family.classes or ("0", "1"), scorer.classes.astype(np.intp)
    scored, lacking = [], np.zeros(len(names), bool)
    for training, held in folds.split():
        scored.append(held[scored_rows(scorer, training, held)])
        if len(scored[-1]) < len(held):
            lacking |= ~_trained_classes(scorer, training)
    if not lacking.any():
        return folds, []
    sizes = [counted(count, "row") for count in np.bincount(codes, minlength=len(names))]
    rare = first_few([f"{names[at]!r} ({sizes[at]})" for at in np.flatnonzero(lacking)])
    cure = "Merge rare classes, or use more rows."
    if len(np.unique(codes[np.concatenate(scored)])) < 2:
        raise DataError(
            f"Too few rows have the class {rare} to cross-validate. Each of two classes must be "
            f"held out by a fold that also trains on it. {cure}"
        )
    lost = sum(map(len, folds.held)) - sum(map(len, scored))
    return folds.take(fold for fold, rows in enumerate(scored) if len(rows)), [
        f"A fold has no training row of the class {rare}, so the scores leave out "
        f"{counted(lost, 'held-out row')}. {cure}"
    ]
