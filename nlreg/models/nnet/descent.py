"""Minimising a network's penalised loss by L-BFGS, in coordinates that make it well conditioned.

The first layer is fitted on the principal components of its inputs, each scaled to a mean square
of one. The penalty stays a weighted sum of squares there, so the loss is unchanged, but related
or badly scaled inputs no longer slow the descent.
"""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from nlreg.models.nnet.kernels import Singles, descend, penalised_loss
from nlreg.models.nnet.network import Network, with_constant
from nlreg.numerics.shared import aligned
from nlreg.numerics.threads import map_threads, serial
from nlreg.records import Floats

_TILE_ROWS = 1024
# Multiplications between returns to Python, which are the chances for Ctrl-C and the progress bar.
_WORK_PER_CALL = 1e10
# Fewer than this are done sooner than another thread wakes.
_WORTH_THREADS = 2e8
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-6, 1e-10
_RECENT_ITERATIONS = 50
# Steps along a component are damped as if by this much more decay a row. Without it the first
# steps would go furthest along the least components, which are mostly noise.
DAMPING = 1e-3


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def _aligned(*shapes: tuple[int, ...]) -> list[Singles]:
    """Arrays of zeros that each start on a cache line, where vector loads are twice as fast."""
    sizes = list(map(math.prod, shapes))
    starts = list(accumulate((_round_up(size, 16) for size in sizes), initial=0))
    buffer = aligned(starts.pop(), np.dtype(np.float32))
    buffer.fill(0)
    return [buffer[at : at + n].reshape(s) for at, n, s in zip(starts, sizes, shapes, strict=True)]


class Basis:
    """Rows laid out in tiles, on components of the inputs that keep the penalty diagonal.

    It serves every decay that is proportional to `relative`, which gives the inputs' decay as
    multiples of that of the other weights.
    """

    def __init__(self, x: Floats, y: Floats, relative: Floats) -> None:
        self.n, self.relative, root = len(x), relative, np.sqrt(np.append(1.0, relative))
        scores, singular, axes = np.linalg.svd(with_constant(x) / root, full_matrices=False)
        rank = int(np.count_nonzero(singular > 1e-12 * singular[0]))
        self.deviations = singular[:rank] / np.sqrt(self.n)
        self.to_components = (axes[:rank] * root).T * self.deviations
        self.to_inputs = axes[:rank] / root / self.deviations[:, None]
        self.count = -(-self.n // _TILE_ROWS)
        self.rows = _round_up(-(-self.n // self.count), 32)
        self.tiles = _aligned((self.count, _round_up(rank, 4), self.rows))[0]
        for tile, start in zip(self.tiles, range(0, self.n, self.rows), strict=False):
            block = scores[start : start + self.rows, :rank]
            tile[:rank, : len(block)] = block.T * np.sqrt(self.n)
        self.unit = float(np.std(y)) or float(abs(y[0])) or 1.0
        self.y = self.tiled(y / self.unit)

    def tiled(self, values: Floats) -> Singles:
        """A value for each row, cut into tiles; zero in the rows that pad the last."""
        tiles = _aligned((self.count, self.rows))[0]
        tiles.ravel()[: self.n] = values
        return tiles

    def encode(self, network: Network) -> Singles:
        """The weights as the kernel takes them: on the components, and with each bias last."""
        first, *upper = network.hidden
        direct = network.output[:1]
        if len(network.skip):
            direct = np.append(direct, network.skip) @ self.to_components
        parts = [first @ self.to_components, *(np.roll(layer, -1, axis=1) for layer in upper)]
        parts += [network.output[1:] / self.unit, direct / self.unit]
        return np.concatenate([part.ravel() for part in parts], dtype=np.float32)

    def decode(self, theta: Singles, like: Network) -> Network:
        sizes = [len(like.hidden[0]) * len(self.deviations), *(h.size for h in like.hidden[1:])]
        ends, values = [0, *accumulate([*sizes, len(like.output) - 1]), None], theta.astype(float)
        first, *upper, output, direct = (values[start:stop] for start, stop in pairwise(ends))
        hidden = [first.reshape(-1, len(self.deviations)) @ self.to_inputs]
        for part, layer in zip(upper, like.hidden[1:], strict=True):
            hidden.append(np.roll(part.reshape(layer.shape), 1, axis=1))
        direct = self.unit * (direct @ self.to_inputs if len(like.skip) else direct)
        return Network(tuple(hidden), np.concatenate([direct[:1], self.unit * output]), direct[1:])


class Objective:
    """The penalised loss of networks shaped like `like`, as the kernel takes it."""

    def __init__(
        self, basis: Basis, like: Network, weights: Floats, decay: float, damping: float = DAMPING
    ) -> None:
        self.basis, self.like, total = basis, like, weights.sum()
        units, rank = [len(layer) for layer in like.hidden], len(basis.deviations)
        shapes = np.array([(units[0], rank), *(layer.shape for layer in like.hidden[1:])])
        # The kernel's loss is ours over `scale`: a mean, in units of y's deviation.
        self.scale = total * basis.unit**2
        on_components = basis.deviations**-2.0
        direct = on_components if len(like.skip) else np.ones(1)
        between = np.ones(sum(layer.size for layer in like.hidden[1:]) + units[-1])
        penalty = np.concatenate([*[on_components] * units[0], between, direct])
        least, size = damping * penalty, len(penalty)
        penalty[-units[-1] - len(direct) :] *= basis.unit**2
        penalty *= float(np.float32(decay)) / self.scale  # rounded, as the case weights are
        self.damping, shares = (penalty + least).astype(np.float32), basis.tiled(weights / total)
        self.problem = (basis.tiles, basis.y, shares, shapes, penalty.astype(np.float32))
        self.stride = max(
            int(_WORK_PER_CALL / ((basis.n + 1000) * (2 * size + 50 * sum(units)))), 2
        )

        width, padded = _round_up(max(units) + 1, 4), _round_up(size, 16)
        spare, by_row = (width, max(width, basis.tiles.shape[1])), (len(units), width, basis.rows)
        # A small network affords so many pairs that it converges as full BFGS would.
        memory = min(max(15_000 // size, 8), 50)
        state = (6, padded), (memory, 2, padded), (memory, 2)
        self.room = (*state, (len(units), *spare), spare, by_row, by_row, (basis.rows,))


class Descent:
    """One network on its way downhill. Pausing it does not change its path."""

    def __init__(self, objective: Objective, start: Network) -> None:
        self.objective, self.theta = objective, objective.basis.encode(start)
        self._vectors, self._pairs, self._scalars, *work = _aligned(*objective.room)
        self._work: Any = tuple(work)
        self._counts, self._losses, self.converged = np.zeros(2, np.int64), np.zeros(1), False

    @property
    def iterations(self) -> int:
        return int(self._counts[0])

    @property
    def network(self) -> Network:
        return self.objective.basis.decode(self.theta, self.objective.like)

    @property
    def loss(self) -> float:
        """The penalised loss reached."""
        return self._losses[self.iterations] * self.objective.scale

    @property
    def recent_gain(self) -> float:
        """The late fall in the loss, as a share of the response's variance; none if converged."""
        recent = self._losses[max(self.iterations - _RECENT_ITERATIONS, 0) : self.iterations + 1]
        return 0.0 if self.converged else recent[0] - recent[-1]

    def advance(self, until: int) -> None:
        """Go on until convergence or iteration `until`."""
        own, room = self.objective, np.zeros(until + 1 - self.iterations)
        self._losses = np.concatenate([self._losses[: self.iterations], room])
        memory = self._vectors, self._pairs, self._scalars, self._counts, self._losses
        state, tolerances = (
            (self.theta, own.damping, *memory),
            (RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE),
        )
        self.converged = descend(state, own.problem, self._work, until, *tolerances)

    def held_out_error(self, weights: Singles) -> float:
        """Σ weight · residual², for weights in tiles."""
        tiles, y, _, shapes, penalty = self.objective.problem
        problem = (tiles, y, weights, shapes, np.zeros_like(penalty))
        loss = penalised_loss(self.theta, self._vectors[0], self._vectors[1], problem, self._work)
        return loss * self.objective.basis.unit**2


def advance_all(descents: Sequence[Descent], until: int, bar: Any) -> None:
    """Advance the descents side by side, to convergence or iteration `until`."""
    while going := [d for d in descents if not d.converged and d.iterations < until]:
        before = sum(d.iterations for d in going)
        work = (
            sum(min((until - d.iterations) / d.objective.stride, 1) for d in going) * _WORK_PER_CALL
        )
        with serial() if work < _WORTH_THREADS else nullcontext():
            map_threads(lambda d: d.advance(min(d.iterations + d.objective.stride, until)), going)
        bar.update(sum(d.iterations for d in going) - before)
