"""Choosing the decay by the Bayesian evidence (MacKay 1992), for all weights or for each term.

Decays here are for case weights whose mean is one.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nlreg.models.nnet.curvature import Curvature, curvature
from nlreg.models.nnet.descent import Components, Descent, descents_from
from nlreg.models.nnet.network import Decay
from nlreg.models.nnet.problem import TrainingRows
from nlreg.models.nnet.starts import TRIAL_ITERATIONS, Multistart
from nlreg.numerics.canonical import GRID
from nlreg.numerics.threads import map_threads
from nlreg.records import Floats

# The search for a decay turns back once the log evidence is this far below the best.
_EVIDENCE_MARGIN = 8.0
_LEAST_DECAY = 1e-6
_ARD_ROUNDS = 8
# The bounds on a term's decay, as multiples of the decay of the other weights.
_ARD_RANGE = (1e-3, 1e6)


def _curvature(rows: TrainingRows, descent: Descent, decay: Decay) -> Curvature:
    """The curvature at the descent's network, from a share of the rows where they are many."""
    every = max(rows.n // max(1000, 10 * len(descent.theta) // rows.output_count), 1)
    some = slice(None, None, every)
    likelihood = rows.likelihood and rows.likelihood.take(some)
    return curvature(descent.network, rows.x[some], rows.weights[some] * every, decay, likelihood)


def _dispersion(rows: TrainingRows, loss: float) -> float:
    """The noise variance of greatest evidence. That of classes is known, and that of counts or
    proportions is at least the family's."""
    if rows.likelihood is None:
        return loss / rows.n
    is_of_classes = rows.likelihood.family.is_categorical and not (rows.y % 1).any()
    return 1 / rows.precision if is_of_classes else max(loss / rows.n, 1 / rows.precision)


def _log_evidence(rows: TrainingRows, loss: float, local: Curvature) -> float:
    """Laplace's approximation, at the best noise variance.

    That is −n/2 · log(penalised loss) − ½ log det(I + D⁻¹J'J), for decays D and the Jacobian J.
    """
    if rows.likelihood is not None:
        dispersion = _dispersion(rows, loss)
        return -(rows.n * math.log(dispersion) + loss / dispersion + local.log_determinant) / 2
    rounding = rows.n * (GRID * rows.components.y_scale) ** 2 / 12  # of y, to the canonical grid
    return -(rows.n * math.log(loss + rounding) + local.log_determinant) / 2


def choose_decay(multistart: Multistart) -> float:
    """The decay of greatest evidence among the powers of √10, judged on two networks.

    MacKay's fixed-point update is not used for this. It holds the curvature fixed, and with about
    as many weights as rows it drifts to interpolation while the evidence falls.
    """
    rows = multistart.rows
    weights = [rows.weights] * 2
    starts = multistart.starts(weights, pairs=1)

    def evidence_at(decay: float) -> float:
        decays = Decay(np.full(rows.p, decay), decay)
        each = map_threads(
            lambda best: _log_evidence(rows, best.loss, _curvature(rows, best.on_all_rows, decays)),
            multistart.best(starts, rows.components, weights, decay),
        )
        return float(np.mean(each))

    scale = 1.0
    if rows.raw is not None:  # a decay is the variance of the noise over that of the weights
        squares = np.mean([gentle.weights**2 for gentle, _ in starts])
        scale = rows.components.y_scale**2 / (squares + 1e-6)
    # Past the upper end every weight collapses to zero. That has a high evidence only because
    # the network is flat there, and small samples would choose it over a plain trend.
    least, first, most = (
        math.floor(2 * math.log10(scale * decay))
        for decay in (_LEAST_DECAY, min(0.02 * math.sqrt(rows.n), 1), rows.n / 20)
    )
    if rows.likelihood is not None:
        # Counts that vary more than the family allows, and few classes, may need more.
        most = max(most, math.floor(2 * math.log10(scale * rows.components.variance * rows.n / 20)))
        most = max(most, first + 2)
    # Two local minima can differ by a few percent of the loss. On many rows that is a large
    # difference in the evidence, which must not be taken for its peak.
    margin = _EVIDENCE_MARGIN + (rows.n - multistart.trial_rows.n) / 50
    best_evidence, best_decay = -math.inf, 0.0
    for powers in (range(first, least - 1, -1), range(first + 1, most + 1)):
        for power in powers:
            decay = 10 ** (power / 2)
            evidence = evidence_at(decay)
            if evidence > best_evidence:
                best_evidence, best_decay = evidence, decay
            elif evidence < best_evidence - margin:
                break
    return best_decay


class Relevance(NamedTuple):
    """Descents whose inputs have `decay` times the `relative_decay` of their `components`."""

    components: Components
    decay: float
    descents: list[Descent]


def _evidence_and_edf(
    rows: TrainingRows, descents: Sequence[Descent], decay: Decay
) -> tuple[float, float, Floats]:
    """Means over the networks: the log evidence, the edf, and each input's part of the edf."""

    def measure(descent: Descent) -> Floats:
        local = _curvature(rows, descent, decay)
        return np.array([_log_evidence(rows, descent.loss, local), local.edf, *local.input_edf])

    means = np.mean(map_threads(measure, descents), axis=0)
    return means[0], means[1], means[2:]


def determine_relevance(multistart: Multistart, decay: float) -> Relevance:
    """Give each term its own decay (MacKay 1994), and keep the round of greatest evidence.

    Each round sets a term's decay to σ² · (its edf) / (its sum of squared weights).
    """
    rows, options = multistart.rows, multistart.options
    components = rows.components
    descents = multistart.descents(components, [rows.weights] * options.repeats, decay)
    best, best_evidence = Relevance(components, decay, descents), -math.inf
    for _ in range(_ARD_ROUNDS):
        multistart.advance(descents, TRIAL_ITERATIONS)
        decays = Decay(decay * components.relative_decay, decay)
        evidence, edf, input_edf = _evidence_and_edf(rows, descents, decays)
        if evidence > best_evidence:
            best, best_evidence = Relevance(components, decay, descents), evidence
        networks = [descent.network for descent in descents]
        variance = _dispersion(rows, float(np.mean([descent.loss for descent in descents])))
        squares = np.mean([network.input_squares() for network in networks], axis=0)
        term_edf = np.bincount(rows.groups, input_edf)
        term_squares = np.bincount(rows.groups, squares)
        input_decay = (variance * term_edf / np.maximum(term_squares, 1e-30))[rows.groups]
        if options.decay == "auto":
            other_squares = np.mean([np.sum(each.weights**2) for each in networks]) - squares.sum()
            proposed = variance * (edf - term_edf.sum()) / max(other_squares, 1e-30)
            decay = float(np.clip(proposed, decay / 10, decay * 10))
        relative = np.clip(np.where(input_decay > 0, input_decay / decay, np.inf), *_ARD_RANGE)
        components = rows.components_for(relative)
        descents = descents_from(networks, components, rows.weights, decay)
    return best
