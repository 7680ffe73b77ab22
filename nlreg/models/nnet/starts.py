"""Starting weights: several random starts for each network, and the choice of the best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from nlreg.models.nnet.descent import Components, Descent, advance_all, descents_from
from nlreg.models.nnet.network import Network
from nlreg.models.nnet.options import NnetOptions
from nlreg.models.nnet.problem import TrainingRows
from nlreg.records import Floats

# Iterations that a gentle start gets under a heavy decay.
_WARM_UP_ITERATIONS = 50
# The worse half of the starts is dropped after the first count, and all but one after the second.
_FIRST_ROUND_ITERATIONS, TRIAL_ITERATIONS = 60, 200
# The slope of the steep start in each pair.
_STEEP_SLOPES = (3, 1, 2)
# The most multiplications that one pass over the rows may take, for all the pairs together.
_START_BUDGET = 500_000
# Trials of starts and decays may use a share of the rows, but at least this many in all, and this
# many for each weight.
_TRIAL_ROWS, _TRIAL_ROWS_PER_WEIGHT = 10_000, 100


def random_network(
    rng: np.random.Generator,
    rows: TrainingRows,
    options: NnetOptions,
    *,
    slope: float = 0.5,
    bias: float = 1.0,
) -> Network:
    """Normal weights, at which a unit's sum has a standard deviation of about `slope`.

    `bias` is the standard deviation of the biases. The defaults give a gentle start.
    """
    hidden, inputs, outputs = [], rows.form.x.shape[1], rows.output_count
    for depth, (below, units) in enumerate(pairwise((inputs, *options.size))):
        layer = rng.normal(size=(units, below + 1)) * slope / math.sqrt(max(below, 1))
        layer[:, 0] = bias * rng.normal(size=units)
        if depth:  # the outputs of the units below are about ½ ± ¼
            layer[:, 1:] *= 4
            layer[:, 0] -= layer[:, 1:].sum(axis=1) / 2
        hidden.append(layer)
    output = rng.normal(size=(outputs, options.size[-1])) * 2 / math.sqrt(options.size[-1])
    skip = np.zeros((outputs, options.skip_count(inputs)))
    return Network.of(hidden, np.column_stack([-output.sum(axis=1) / 2, output]), skip)


def start_generator(options: NnetOptions, network: int) -> np.random.Generator:
    """The random numbers for the starts of the network with this number."""
    return np.random.default_rng([options.seed, network, 0])


class Trial(NamedTuple):
    """A start's descent on the trial rows, the same set up on all the rows, and its likely loss."""

    on_trial_rows: Descent
    on_all_rows: Descent
    loss: float


@dataclass(frozen=True)
class Multistart:
    """Makes and tries the starts of one fit, and ticks the progress `bar` once an iteration.

    `weights` hold the case weights of each network. Decays are for case weights of mean one.
    """

    rows: TrainingRows
    options: NnetOptions
    bar: Any

    def advance(self, descents: Sequence[Descent], until: int) -> None:
        """Run the descents on to convergence, iteration `until` or `maxit`."""
        advance_all(descents, min(until, self.options.maxit), self.bar)

    @cached_property
    def _every(self) -> int:
        """Trials use one row in this many."""
        weight_count = self.options.layer_weight_count(self.rows.p, self.rows.output_count)
        return max(self.rows.n // max(_TRIAL_ROWS, _TRIAL_ROWS_PER_WEIGHT * weight_count), 1)

    @cached_property
    def trial_rows(self) -> TrainingRows:
        return self.rows.thinned(self._every) if self._every > 1 else self.rows

    def _trial_weights(self, weights: Floats) -> Floats:
        return weights[self._every // 2 :: self._every] * self._every

    def starts(
        self, weights: Sequence[Floats], pairs: int = len(_STEEP_SLOPES)
    ) -> list[list[Network]]:
        """For each network, `pairs` of starts that fail in different ways; fewer if they are slow.

        One has gentle units first fitted under a heavy decay, which find the inputs that matter but
        may all become alike. The other has steep units, which find fine detail but also fit noise.
        """
        rows, options = self.trial_rows, self.options
        inputs = rows.form.x.shape[1]
        work = rows.n * (inputs + 10) * sum(options.size)
        slopes = _STEEP_SLOPES[: min(max(_START_BUDGET // work, 1), pairs)]
        heavy_decay = 0.015 * math.sqrt(self.rows.n)
        warming: list[list[Descent]] = []
        steep: list[list[Network]] = [[] for _ in weights]
        for number, case_weights in enumerate(weights):
            rng, gentle = start_generator(options, number), []
            for slope in slopes:
                gentle.append(random_network(rng, rows, options))
                steep[number].append(random_network(rng, rows, options, slope=slope, bias=2))
            on_trial = self._trial_weights(case_weights)
            warming.append(descents_from(gentle, rows.standard_components, on_trial, heavy_decay))
        self.advance(list(chain(*warming)), _WARM_UP_ITERATIONS)
        warmed = [[descent.network for descent in own] for own in warming]
        return [
            [rows.on_scale_of_loss(start) for start in own_gentle + own_steep]
            for own_gentle, own_steep in zip(warmed, steep, strict=True)
        ]

    def _scored(
        self, descent: Descent, components: Components, weights: Floats, decay: float
    ) -> Trial:
        if self._every == 1:
            return Trial(descent, descent, descent.loss)
        (whole,) = descents_from([descent.network], components, weights, decay)
        whole.advance(0)
        # The loss of a fit to all the rows lies about midway between these two.
        return Trial(descent, whole, (descent.loss + whole.loss) / 2)

    def best(
        self,
        starts: list[list[Network]],
        components: Components,
        weights: Sequence[Floats],
        decay: float,
    ) -> list[Trial]:
        """The best of each network's `starts`, after two rounds of descent on the trial rows."""
        rows = self.trial_rows
        if components is self.rows.components:
            trial_components = rows.components
        else:
            trial_components = rows.components_for(components.relative_decay)
        remaining = [
            descents_from(own, trial_components, self._trial_weights(case_weights), decay)
            for own, case_weights in zip(starts, weights, strict=True)
        ]
        for until, kept in ((_FIRST_ROUND_ITERATIONS, len(starts[0]) // 2), (TRIAL_ITERATIONS, 1)):
            self.advance(list(chain(*remaining)), until)
            ranked = []
            for own, case_weights in zip(remaining, weights, strict=True):
                trials = [self._scored(each, components, case_weights, decay) for each in own]
                ranked.append(sorted(trials, key=lambda trial: trial.loss)[:kept])
            remaining = [[trial.on_trial_rows for trial in own] for own in ranked]
        return [own[0] for own in ranked]

    def descents(
        self, components: Components, weights: Sequence[Floats], decay: float
    ) -> list[Descent]:
        """For each network, a descent on all the rows from the best of its starts."""
        trials = self.best(self.starts(weights), components, weights, decay)
        return [trial.on_all_rows for trial in trials]
