"""Training several networks: their starts, the choice of decay, bagging and early stopping."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from operator import itemgetter
from typing import Any, Protocol

import numpy as np

from nlreg.models.nnet.curvature import curvature
from nlreg.models.nnet.descent import Basis, Descent, Objective, advance_all
from nlreg.models.nnet.network import Decay, Network
from nlreg.numerics.canonical import GRID, Canonical
from nlreg.numerics.threads import map_threads
from nlreg.records import Floats

# The centres and scales of the inputs and of the response.
Units = tuple[Floats, Floats, float, float]

_WARM_ITERATIONS, _HEAT_ITERATIONS, _FINAL_ITERATIONS = 50, 60, 200
# The slope of each pair's steep start, and the multiplications a pass that all pairs may cost.
_STEEP, _START_BUDGET = (3, 1, 2), 500_000
# A fit at its cap has still settled if it lately gained under this share of the response's
# variance: the long valleys that remain change the weights, but not the fit.
_SETTLED_GAIN = 2e-4
# The search for a decay turns back once the log evidence is this far below the best.
_EVIDENCE_MARGIN, _LEAST_DECAY = 8.0, 1e-6
_ARD_ROUNDS, _ARD_RANGE = 8, (1e-3, 1e6)
# Trials of starts and decays see a share of the rows, but at least these: in all, and for a weight.
_TRIAL_ROWS, _TRIAL_ROWS_PER_WEIGHT = 10_000, 100
HELD_OUT_SHARE, _CHECK_EVERY, _PATIENCE = 0.2, 2, 150


class Settings(Protocol):
    @property
    def size(self) -> tuple[int, ...]: ...
    @property
    def decay(self) -> float | str: ...
    @property
    def repeats(self) -> int: ...
    @property
    def maxit(self) -> int: ...
    @property
    def bag(self) -> bool: ...
    @property
    def skip(self) -> bool: ...
    @property
    def early_stopping(self) -> bool: ...
    @property
    def ard(self) -> bool: ...
    @property
    def seed(self) -> int: ...


@dataclass(frozen=True)
class Ensemble:
    """Trained networks, with the case weights that each saw."""

    networks: tuple[Network, ...]
    decay: Decay
    case_weights: Sequence[Floats]
    iterations: tuple[int, ...]
    converged: bool


def _random_network(
    rng: np.random.Generator, inputs: int, settings: Settings, slope: float, bias: float
) -> Network:
    """Normal weights, at which a unit's sum has about the deviation `slope` over the rows."""
    hidden = []
    for depth, (below, units) in enumerate(pairwise((inputs, *settings.size))):
        layer = rng.normal(size=(units, below + 1)) * slope / math.sqrt(max(below, 1))
        layer[:, 0] = bias * rng.normal(size=units)
        if depth:  # the units below are about ½ ± ¼
            layer[:, 1:] *= 4
            layer[:, 0] -= layer[:, 1:].sum(axis=1) / 2
        hidden.append(layer)
    output = rng.normal(size=settings.size[-1]) * 2 / math.sqrt(settings.size[-1])
    return Network(
        tuple(hidden), np.append(-output.sum() / 2, output), np.zeros(inputs * settings.skip)
    )


def _descents(
    basis: Basis, starts: Sequence[Network], weights: Floats, decay: float
) -> list[Descent]:
    objective = Objective(basis, starts[0], weights, decay)
    return [Descent(objective, start) for start in starts]


@dataclass(frozen=True)
class Raw:
    """The data before it was standardised, for a loss and a penalty in its own units."""

    x: Floats
    y: Floats
    units: Units


class Trainer:
    """Standardised rows, made ready once for any number of fits.

    `x`, `y` and `basis` are on the scale of the loss; the original's column j is `factors[j]`
    times column `columns[j]` of that `x`. The inputs in each of `spans` share a decay under `ard`.
    """

    def __init__(
        self, form: Canonical, mean_weight: float, spans: Sequence[slice], raw: Raw | None
    ) -> None:
        self.form, self.mean_weight, self.raw, self.weights = form, mean_weight, raw, form.weights
        self._spans = spans
        self.x, self.y, self.columns, self.factors = form.x, form.y, form.columns, form.factors
        self.standard = self.basis = Basis(form.x, form.y, np.ones(form.x.shape[1]))
        if raw:
            order = np.lexsort((form.factors, form.columns))
            self.x, self.y = raw.x[np.ix_(form.rows, order)], raw.y[form.rows]
            self.columns, self.factors = np.argsort(order), np.ones(len(order))
            self.basis = Basis(self.x, self.y, np.ones(len(order)))
        self.n, self.p = self.x.shape
        self.groups = np.zeros(self.p, np.intp)
        for span in spans:
            own = self.columns[span][self.factors[span] != 0]
            self.groups[own] = own.min(initial=self.p)

    def thinned(self, every: int) -> "Trainer":
        """One row in `every`, in their order by y, each weighing for those left out."""
        form, kept = self.form, slice(every // 2, None, every)
        x, y, rows, weights = (
            form.x[kept],
            form.y[kept],
            form.rows[kept],
            form.weights[kept] * every,
        )
        form = replace(form, x=x, y=y, rows=rows, weights=weights)
        return Trainer(form, self.mean_weight, self._spans, self.raw)

    def on_scale_of_loss(self, network: Network) -> Network:
        """A network on the canonical form, as one on `x`."""
        if not self.raw:
            return network
        original = network.with_inputs(self.form.columns, self.form.factors)
        return original.in_units(*self.raw.units).with_inputs(np.argsort(self.columns))

    def train(self, settings: Settings, bar: Any) -> Ensemble:
        """Fit `settings.repeats` networks, ticking the progress `bar` once an iteration."""
        return _Training(self, settings, bar).run()


@dataclass(frozen=True)
class _Training:
    """One fit. Decays here are for case weights whose mean is one."""

    data: Trainer
    settings: Settings
    bar: Any

    def run(self) -> Ensemble:
        data, settings = self.data, self.settings
        basis, relative = data.basis, np.ones(data.p)
        weights = [data.weights] * settings.repeats
        given = settings.decay
        decay = self._search_decay() if isinstance(given, str) else given / data.mean_weight
        descents: list[Descent] = []
        if settings.ard:
            descents = self._launch(self._starts(weights), basis, weights, decay)[0]
            basis, relative, decay, descents = self._determine_relevance(descents, decay)
        if settings.bag or settings.early_stopping:
            weights = [self._resample(number) for number in range(settings.repeats)]
        if settings.early_stopping:
            networks, iterations, converged = self._stop_early(basis, weights, decay)
        else:
            if settings.bag or not settings.ard:
                descents = self._launch(self._starts(weights), basis, weights, decay)[0]
            self._advance(descents, settings.maxit)
            networks, iterations = [d.network for d in descents], [d.iterations for d in descents]
            converged = bool(np.mean([d.recent_gain for d in descents]) < _SETTLED_GAIN)

        rows = np.argsort(data.form.rows)
        relative = np.where(data.factors == 0, relative.max(initial=1), relative[data.columns])
        decay = decay * data.mean_weight if isinstance(given, str) else given
        return Ensemble(
            tuple(network.with_inputs(data.columns, data.factors) for network in networks),
            Decay(decay * relative, decay),
            [each[rows] * data.mean_weight for each in weights],
            tuple(iterations),
            converged,
        )

    # ---- Starting ----

    @cached_property
    def _every(self) -> int:
        """Trials see one row in this many."""
        layers = pairwise((self.data.p, *self.settings.size, 1))
        weights = sum((below + 1) * units for below, units in layers)
        return max(self.data.n // max(_TRIAL_ROWS, _TRIAL_ROWS_PER_WEIGHT * weights), 1)

    @cached_property
    def _trial(self) -> Trainer:
        return self.data.thinned(self._every) if self._every > 1 else self.data

    def _in_trial(self, weights: Floats) -> Floats:
        return weights[self._every // 2 :: self._every] * self._every

    def _random(self, number: int, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, number, purpose])

    def _starts(self, weights: Sequence[Floats], pairs: int = len(_STEEP)) -> list[list[Network]]:
        """For each network, pairs of starts that fail in different ways; fewer if they are costly.

        One has steep units, which find fine detail but also fit noise. The other has gentle units
        first fitted under a heavy decay, which find the inputs that matter but may all turn alike.
        """
        data, settings = self._trial, self.settings
        inputs = data.form.x.shape[1]
        work = data.n * (inputs + 10) * sum(settings.size)
        slopes = _STEEP[: min(max(_START_BUDGET // work, 1), pairs)]
        heavy = 0.015 * math.sqrt(self.data.n)
        gentle: list[list[Descent]] = []
        steep: list[list[Network]] = [[] for _ in weights]
        for number, each in enumerate(weights):
            rng, starts = self._random(number, 0), []
            for slope in slopes:
                starts.append(_random_network(rng, inputs, settings, 0.5, 1))
                steep[number].append(_random_network(rng, inputs, settings, slope, 2))
            gentle.append(_descents(data.standard, starts, self._in_trial(each), heavy))
        self._advance(list(chain(*gentle)), _WARM_ITERATIONS)
        return [
            [data.on_scale_of_loss(start) for start in [d.network for d in warmed] + cold]
            for warmed, cold in zip(gentle, steep, strict=True)
        ]

    def _launch(
        self, starts: list[list[Network]], basis: Basis, weights: Sequence[Floats], decay: float
    ) -> tuple[list[Descent], list[float]]:
        """Race the starts of each network: the better half go on, and the best of those is kept.

        Gives the winners, ready to go on with all the rows, and the losses to expect of them.
        """
        fewer = self._trial
        trial = fewer.basis if basis is self.data.basis else Basis(fewer.x, fewer.y, basis.relative)
        rivals = [
            _descents(trial, own, self._in_trial(each), decay)
            for own, each in zip(starts, weights, strict=True)
        ]

        def judged(descent: Descent, each: Floats) -> tuple[float, Descent, Descent]:
            if self._every == 1:
                return descent.loss, descent, descent
            # The trial's own rows flatter it by as much as all the rows wrong it.
            (whole,) = _descents(basis, [descent.network], each, decay)
            whole.advance(0)
            return (descent.loss + whole.loss) / 2, descent, whole

        for until, kept in ((_HEAT_ITERATIONS, len(starts[0]) // 2), (_FINAL_ITERATIONS, 1)):
            self._advance(list(chain(*rivals)), until)
            ranked = [
                sorted((judged(descent, each) for descent in own), key=itemgetter(0))[:kept]
                for own, each in zip(rivals, weights, strict=True)
            ]
            rivals = [[descent for _, descent, _ in own] for own in ranked]
        return [own[0][2] for own in ranked], [own[0][0] for own in ranked]

    def _advance(self, descents: Sequence[Descent], until: int) -> None:
        advance_all(descents, min(until, self.settings.maxit), self.bar)

    # ---- The evidence ----

    def _measure(
        self, descents: Sequence[Descent], losses: Sequence[float], decay: Decay, by_input: bool
    ) -> Floats:
        """Means over the networks: the log evidence and then, `by_input`, the edf and its parts.

        The evidence is Laplace's approximation (MacKay 1992) at the best noise variance:
        −n/2 · log(penalised loss) − ½ log det(I + D⁻¹J'J).
        """
        data = self.data
        # The curvature needs only enough rows to tell the weights apart.
        every = max(data.n // max(1000, 10 * len(descents[0].theta)), 1)
        x, weights = data.x[::every], data.weights[::every] * every
        floor = data.n * (GRID * data.basis.unit) ** 2 / 12

        def measure(k: int) -> Floats:
            local = curvature(descents[k].network, x, weights, decay)
            evidence = -(data.n * math.log(losses[k] + floor) + local.log_determinant) / 2
            return np.array([evidence, local.edf, *local.input_edf] if by_input else [evidence])

        return np.mean(map_threads(measure, range(len(descents))), axis=0)

    def _search_decay(self) -> float:
        """The decay of greatest evidence among 10^(k/2), judged on two networks.

        MacKay's fixed-point update is not used for this. It holds the curvature fixed, and with
        about as many weights as rows it drifts to interpolation while the evidence falls.
        """
        data, weights = self.data, [self.data.weights] * 2
        starts, scale = self._starts(weights, pairs=1), 1.0
        if data.raw:  # the decay is the noise's variance over the weights'
            squares = np.mean([warmed.weights**2 for warmed, _ in starts])
            scale = data.basis.unit**2 / (squares + 1e-6)
        # Past the upper end every weight collapses to zero. That has a high evidence only because
        # the network is flat there, and small samples would choose it over a plain trend.
        least, first, most = (
            math.floor(2 * math.log10(scale * decay))
            for decay in (_LEAST_DECAY, min(0.02 * math.sqrt(data.n), 1), data.n / 20)
        )
        # Two minima can differ by a few percent of the loss, which on many rows shows no peak.
        greatest, best, margin = -math.inf, 0.0, _EVIDENCE_MARGIN + (data.n - self._trial.n) / 50
        for powers in (range(first, least - 1, -1), range(first + 1, most + 1)):
            for power in powers:
                decay = 10 ** (power / 2)
                winners = self._launch(starts, data.basis, weights, decay)
                evidence = self._measure(*winners, Decay(np.full(data.p, decay), decay), False)[0]
                if evidence > greatest:
                    greatest, best = evidence, decay
                elif evidence < greatest - margin:
                    break
        return best

    def _determine_relevance(
        self, descents: list[Descent], decay: float
    ) -> tuple[Basis, Floats, float, list[Descent]]:
        """Give each group of inputs its own decay (MacKay 1994), keeping the best round.

        Each round sets a group's decay to σ² · (its edf) / (its sum of squared weights).
        """
        data, relative, basis = self.data, np.ones(self.data.p), self.data.basis
        best, most = (basis, relative, decay, descents), -math.inf
        for _ in range(_ARD_ROUNDS):
            self._advance(descents, _FINAL_ITERATIONS)
            losses = [descent.loss for descent in descents]
            measures = self._measure(descents, losses, Decay(decay * relative, decay), True)
            if measures[0] > most:
                best, most = (basis, relative, decay, descents), measures[0]
            networks = [descent.network for descent in descents]
            variance = np.mean(losses) / data.n
            squares = np.mean([network.input_squares() for network in networks], axis=0)
            shares, sums = (np.bincount(data.groups, each) for each in (measures[2:], squares))
            inputs = (variance * shares / np.maximum(sums, 1e-30))[data.groups]
            if isinstance(self.settings.decay, str):
                others = np.mean([np.sum(n.weights**2) for n in networks]) - squares.sum()
                proposed = variance * (measures[1] - shares.sum()) / max(others, 1e-30)
                decay = float(np.clip(proposed, decay / 10, decay * 10))
            relative = np.clip(np.where(inputs > 0, inputs / decay, np.inf), *_ARD_RANGE)
            basis = Basis(data.x, data.y, relative)
            descents = _descents(basis, networks, data.weights, decay)
        return best

    # ---- Resampling ----

    def _resample(self, number: int) -> Floats:
        """A network's case weights: times its bootstrap counts, and zero in its held-out rows."""
        n, rng = self.data.n, self._random(number, 1)
        order = rng.permutation(n)
        kept = order[math.ceil(HELD_OUT_SHARE * n) :] if self.settings.early_stopping else order
        drawn = rng.choice(kept, len(kept)) if self.settings.bag else kept
        return self.data.weights * np.bincount(drawn, minlength=n)

    def _stop_early(
        self, basis: Basis, weights: Sequence[Floats], decay: float
    ) -> tuple[list[Network], list[int], bool]:
        """Keep each network as it was when it best predicted the rows that it does not see."""
        networks, iterations, converged = [], [], True
        for number, each in enumerate(weights):
            rng, inputs = self._random(number, 0), self.data.form.x.shape[1]
            start = self.data.on_scale_of_loss(_random_network(rng, inputs, self.settings, 0.5, 1))
            # Heavy damping fits the large components first, which is why stopping regularises.
            descent = Descent(Objective(basis, start, each, decay, damping=0.1), start)
            unseen = basis.tiled(self.data.weights * (each == 0) / self.data.n)
            least, best, at, going = math.inf, descent.theta, 0, True
            while going and descent.iterations < self.settings.maxit:
                self._advance([descent], descent.iterations + _CHECK_EVERY)
                if (error := descent.held_out_error(unseen)) < least:
                    least, best, at = error, descent.theta.copy(), descent.iterations
                going = not descent.converged and descent.iterations < at + _PATIENCE
            networks.append(basis.decode(best, start))
            iterations.append(at)
            converged &= not going or descent.recent_gain < _SETTLED_GAIN
        return networks, iterations, converged
