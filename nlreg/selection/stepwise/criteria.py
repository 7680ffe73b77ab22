"""How stepwise selection judges a model: by AIC or BIC from a refit, or by cross-validation."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nlreg.errors import NlregError, collected_warnings
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.base.fitted import LEAST_DF
from nlreg.models.base.scoring.entrants import Entrant
from nlreg.models.base.scoring.metrics import sign
from nlreg.selection.comparable import scorer_for
from nlreg.selection.resampling import Folds
from nlreg.selection.search import validation_for
from nlreg.selection.stepwise.candidates import Candidates, Move, Terms
from nlreg.selection.tasks import Batch
from nlreg.selection.tuning_report import caution
from nlreg.selection.validation import Validation

SATURATED = "It leaves no residual degrees of freedom."


class Verdict(NamedTuple):
    """A model's criterion, as a `loss` of which less is better; infinite if it has an `error`."""

    loss: float
    edf: float = math.nan
    deviance: float = math.nan
    std_error: float = math.nan
    error: str = ""


class Judge:
    """Gives each model its verdict once. `name` is the criterion's column in the path."""

    name: str
    folds: Folds | None = None

    def __init__(self, candidates: Candidates) -> None:
        self.candidates = candidates
        self.known: dict[frozenset[int], Verdict] = {}
        self.cautions: list[str] = []

    def verdicts(self, models: Sequence[Terms]) -> list[Verdict]:
        new = [terms for terms in models if frozenset(terms) not in self.known]
        if new:
            self.known |= zip(map(frozenset, new), self.evaluate(new), strict=True)
        return [self.known[frozenset(terms)] for terms in models]

    def evaluate(self, models: Sequence[Terms]) -> list[Verdict]:
        raise NotImplementedError

    def after(self, terms: Terms, moves: Sequence[Move]) -> list[Verdict]:
        """The verdict after each move from the model of these `terms`."""
        return self.verdicts([move.terms for move in moves])

    def tolerance(self, loss: float) -> float:
        """A smaller change in this loss is rounding error."""
        return 1e-6


class Refits(Judge):
    """The `aic` or `bic` of the model, as its own fitting function fits it."""

    def __init__(self, candidates: Candidates, name: str) -> None:
        super().__init__(candidates)
        self.name = name

    def evaluate(self, models: Sequence[Terms]) -> list[Verdict]:
        return list(map(self.refit, models))

    def refit(self, terms: Terms) -> Verdict:
        try:
            with collected_warnings():
                fit = self.candidates.fit(terms)
        except NlregError as error:
            return Verdict(math.inf, error=str(error))
        assert isinstance(fit, FittedAdditive)
        if fit.df_residual <= LEAST_DF and not fit.family.known_dispersion:
            return Verdict(math.inf, error=SATURATED)
        loss = fit.aic if self.name == "aic" else fit.bic
        if math.isnan(loss):
            return Verdict(math.inf, error="It has no likelihood. Use criterion='CV'.")
        return Verdict(-math.inf if fit.is_exact else loss, fit.edf, fit.deviance)


class CrossValidation(Judge):
    """The mean `metric` over one set of folds."""

    folds: Folds

    def __init__(
        self, candidates: Candidates, folds: Any, metric: str | None, n_jobs: int | None
    ) -> None:
        super().__init__(candidates)
        kind, call, sample = candidates.kind, candidates.call, candidates.sample
        entrant = Entrant(kind, kind.family_for(call.options, sample))
        self.scorer, self.n_jobs = scorer_for(sample, [entrant], metric), n_jobs
        self.name = self.scorer.metric(metric)
        empty = validation_for(call, sample, self.scorer, folds=folds, count=0)
        self.folds, self.cautions = empty.folds, [text for _, text in empty.cautions]

    def evaluate(self, models: Sequence[Terms]) -> list[Verdict]:
        validation = Validation(len(models), self.folds, self.scorer)
        validation.run(self._batches(models, validation), self.n_jobs)
        scores = validation.scores()
        self.cautions = self.cautions or caution(scores)
        losses = sign(self.name) * scores.mean(self.name)
        unscored = "The metric has no finite value in these folds."
        return [
            Verdict(loss, std_error=std_error)
            if np.isfinite(loss)
            else Verdict(math.inf, error=error or unscored)
            for loss, std_error, error in zip(
                losses, scores.standard_error(self.name), scores.errors, strict=True
            )
        ]

    def _batches(self, models: Sequence[Terms], validation: Validation) -> Iterator[Batch]:
        for number, terms in enumerate(models):
            try:
                call, sample = self.candidates.prepare(terms)
            except NlregError as error:
                validation.fail(number, str(error))
            else:
                yield Batch(self.candidates.kind, sample, {number: call})

    def tolerance(self, loss: float) -> float:
        return 1e-9 * abs(loss) if math.isfinite(loss) else 0.0
