"""Training several networks, with bagging or early stopping if they are asked for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nlreg.models.nnet.descent import Components, Descent, Objective
from nlreg.models.nnet.evidence import choose_decay, determine_relevance
from nlreg.models.nnet.network import Decay, Network
from nlreg.models.nnet.options import NnetOptions
from nlreg.models.nnet.problem import TrainingRows
from nlreg.models.nnet.starts import Multistart, random_network, start_generator
from nlreg.records import Floats

# A fit that reaches maxit counts as converged if its recent iterations gained under this share of
# the response's variance. Further iterations would change the weights, but hardly the fit.
_SETTLED_GAIN = 2e-4
HELD_OUT_SHARE = 0.2
# Early stopping checks the held-out error this often, and ends this long after the least.
_CHECK_EVERY, _PATIENCE = 2, 150


@dataclass(frozen=True)
class Ensemble:
    """Trained networks, with the case weights that each saw."""

    networks: tuple[Network, ...]
    decay: Decay
    case_weights: Sequence[Floats]
    iterations: tuple[int, ...]
    converged: bool


class _Trained(NamedTuple):
    networks: list[Network]
    iterations: list[int]
    converged: bool


def _resampled_weights(rows: TrainingRows, options: NnetOptions, network: int) -> Floats:
    """A network's case weights: times its bootstrap counts, and zero in its held-out rows."""
    rng = np.random.default_rng([options.seed, network, 1])
    order = rng.permutation(rows.n)
    kept = order[math.ceil(HELD_OUT_SHARE * rows.n) :] if options.early_stopping else order
    drawn = rng.choice(kept, len(kept)) if options.bag else kept
    return rows.weights * np.bincount(drawn, minlength=rows.n)


def _run_to_convergence(multistart: Multistart, descents: Sequence[Descent]) -> _Trained:
    multistart.advance(descents, multistart.options.maxit)
    return _Trained(
        networks=[descent.network for descent in descents],
        iterations=[descent.iterations for descent in descents],
        converged=bool(np.mean([descent.recent_gain for descent in descents]) < _SETTLED_GAIN),
    )


def _stop_early(
    multistart: Multistart, components: Components, weights: Sequence[Floats], decay: float
) -> _Trained:
    """Keep each network as it was when it best predicted the rows that it does not see."""
    rows, options = multistart.rows, multistart.options
    networks, iterations, converged = [], [], True
    for number, case_weights in enumerate(weights):
        start = random_network(start_generator(options, number), rows, options)
        start = rows.on_scale_of_loss(start)
        # Heavy damping fits the large components first, which is why stopping regularises.
        descent = Descent(Objective(components, start, case_weights, decay, damping=0.1), start)
        held_out = components.tiled(np.where(case_weights == 0, rows.weights, 0.0) / rows.n)
        least_error, best_theta, best_iteration = math.inf, descent.theta, 0
        stopped = False
        while not stopped and descent.iterations < options.maxit:
            multistart.advance([descent], descent.iterations + _CHECK_EVERY)
            if (error := descent.held_out_error(held_out)) < least_error:
                least_error = error
                best_theta, best_iteration = descent.theta.copy(), descent.iterations
            stopped = descent.converged or descent.iterations >= best_iteration + _PATIENCE
        networks.append(components.decode(best_theta, start))
        iterations.append(best_iteration)
        converged &= stopped or descent.recent_gain < _SETTLED_GAIN
    return _Trained(networks, iterations, converged)


def train(rows: TrainingRows, options: NnetOptions, bar: Any) -> Ensemble:
    """Fit `options.repeats` networks, ticking the progress `bar` once an iteration."""
    multistart, components = Multistart(rows, options, bar), rows.components
    # Until the end, the decay is that for case weights whose mean is one, and is set against the
    # whole deviance where the user's is against half of it.
    given, unit = (
        options.decay,
        rows.mean_weight if rows.likelihood is None else rows.mean_weight / 2,
    )
    decay = choose_decay(multistart) if isinstance(given, str) else given / unit
    descents: list[Descent] = []
    if options.ard:
        components, decay, descents = determine_relevance(multistart, decay)
    if options.bag or options.early_stopping:
        weights = [_resampled_weights(rows, options, number) for number in range(options.repeats)]
    else:
        weights = [rows.weights] * options.repeats

    if options.early_stopping:
        trained = _stop_early(multistart, components, weights, decay)
    elif options.ard and not options.bag:
        trained = _run_to_convergence(multistart, descents)
    else:
        trained = _run_to_convergence(multistart, multistart.descents(components, weights, decay))

    # Back to the design's own rows and columns. A constant column gets the greatest decay.
    relative = components.relative_decay
    relative = np.where(rows.factors == 0, relative.max(initial=1), relative[rows.columns])
    decay = decay * unit if isinstance(given, str) else given
    original_order = np.argsort(rows.form.rows)
    return Ensemble(
        networks=tuple(each.with_inputs(rows.columns, rows.factors) for each in trained.networks),
        decay=Decay(decay * relative, decay),
        case_weights=[each[original_order] * rows.mean_weight for each in weights],
        iterations=tuple(trained.iterations),
        converged=trained.converged,
    )
