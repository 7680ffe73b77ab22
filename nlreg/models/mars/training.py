"""All the runs of the two passes that a call needs, from which any `nprune` is then fitted."""

from functools import cached_property

import numpy as np

from nlreg.errors import collected_warnings
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call, clusters_of
from nlreg.models.base.duplicates import duplicates
from nlreg.models.mars import resamples
from nlreg.models.mars.bagging import Bag, bag_of
from nlreg.models.mars.ridge import in_trials
from nlreg.models.mars.shrinking import Shrinker, chosen_penalty
from nlreg.models.mars.solver import MarsFit, Passes, Problem
from nlreg.numerics.threads import imap_threads, map_threads
from nlreg.progress import progress

# With no more cells the passes are mostly Python, and threads would only wait for each other.
_FEW_CELLS = 20_000


class Training:
    def __init__(self, call: Call, sample: Sample) -> None:
        self.call, self.problem = call, Problem.of(call.options, sample)
        self.shrinks = call.options.shrinks(self.problem.response.family)

    @cached_property
    def whole(self) -> Passes:
        """The passes on all the rows."""
        return self.problem.passes()

    @cached_property
    def resampled(self) -> list[Passes]:
        """Those on the bootstrap samples of a bag, or else on the folds that choose a penalty."""
        problem, options = self.problem, self.call.options
        if not (options.bag or self.shrinks):
            return []
        sample, response = problem.sample, problem.response
        together = clusters_of(self.call, sample)
        together = duplicates(sample, response.y) if together is None else together
        # Rows of no trials are in no resample.
        rows = np.flatnonzero(response.weights)
        y = response.family.observed(response.y[rows])
        keys = resamples.row_keys(problem.x.where(response.weights > 0), y, response.weights[rows])
        units = resamples.numbered_units(keys, together[rows])
        if options.bag:
            drawn = resamples.bootstrap_counts(units, options.bag, options.seed)
        else:
            drawn = resamples.fold_counts(units, np.rint(response.y[rows]).astype(np.intp))
        counts = []
        for each in drawn:
            counts.append(np.zeros(sample.n, each.dtype))
            counts[-1][rows] = each
        found = []
        spread = imap_threads if sample.n * len(problem.x) > _FEW_CELLS else map
        with progress(len(counts), "mars") as bar:
            for passes in spread(problem.passes, counts):
                found.append(passes)
                bar.update()
        return found

    def sizes(self, nprune: int | None) -> tuple[int, ...]:
        """The terms that each run keeps. Values of `nprune` that agree in them give one fit."""
        runs = self.resampled if self.call.options.bag else [self.whole, *self.resampled]
        return tuple(len(each.pruning.select(nprune)) for each in runs)

    def fit(self, nprune: int | None) -> MarsFit | Bag:
        is_bag, runs = bool(self.call.options.bag), self.resampled
        if not self.shrinks:
            if not is_bag:
                return self.whole.select(nprune)
            with collected_warnings():  # the bag says whether its members converged
                return bag_of(runs, [each.select(nprune) for each in runs])
        shrinkers = [Shrinker(each, nprune, len(runs)) for each in runs]
        penalty = chosen_penalty(shrinkers, float(in_trials(self.problem.response).sum()))
        if is_bag:
            return bag_of(runs, map_threads(lambda each: each.fit(penalty), shrinkers))
        return Shrinker(self.whole, nprune).fit(penalty)
