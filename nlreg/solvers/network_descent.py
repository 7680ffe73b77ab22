"""Minimising a network's penalised loss by L-BFGS, in coordinates that make it well conditioned.

The first layer is fitted on the principal components of its inputs, each scaled to a mean square
of one. The penalty stays a weighted sum of squares there, so the loss is unchanged, but related
or badly scaled inputs no longer slow the descent.
"""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from nlreg.kernels.network import Singles, descend, penalised_loss
from nlreg.kernels.threads import map_threads, serial
from nlreg.records import Floats
from nlreg.solvers.network import Network, with_constant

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


def _aligned(*shape: int) -> Singles:
    """Zeros that start on a cache line, where vector loads are twice as fast."""
    size = math.prod(shape)
    buffer = np.zeros(size + 16, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + size].reshape(shape)


class Basis:
    """Rows laid out in tiles, on components of the inputs that keep the penalty diagonal.

    It serves every decay that is proportional to `relative`, which gives the inputs' decay as
    multiples of that of the other weights.
    """

    def __init__(self, x: Floats, y: Floats, relative: Floats) -> None:
        self.n, root = len(x), np.sqrt(np.append(1.0, relative))
        scores, singular, axes = np.linalg.svd(with_constant(x) / root, full_matrices=False)
        rank = int(np.count_nonzero(singular > 1e-12 * singular[0]))
        self.deviations = singular[:rank] / np.sqrt(self.n)
        self.to_components = (axes[:rank] * root).T * self.deviations
        self.to_inputs = axes[:rank] / root / self.deviations[:, None]
        self.count = -(-self.n // _TILE_ROWS)
        self.rows = _round_up(-(-self.n // self.count), 32)
        self.tiles = _aligned(self.count, _round_up(rank, 4), self.rows)
        for tile, start in zip(self.tiles, range(0, self.n, self.rows), strict=False):
            block = scores[start : start + self.rows, :rank]
            tile[:rank, : len(block)] = block.T * np.sqrt(self.n)
        self.unit = float(np.std(y)) or float(abs(y[0])) or 1.0
        self.y = self.tiled(y / self.unit)

    def tiled(self, values: Floats) -> Singles:
        """A value for each row, cut into tiles; zero in the rows that pad the last."""
        tiles = _aligned(self.count, self.rows)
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
        ends = np.cumsum([*sizes, len(like.output) - 1])
        first, *upper, output, direct = np.split(theta.astype(float), ends)
        hidden = [first.reshape(-1, len(self.deviations)) @ self.to_inputs]
        for part, layer in zip(upper, like.hidden[1:], strict=True):
            hidden.append(np.roll(part.reshape(layer.shape), 1, axis=1))
        direct = self.unit * (direct @ self.to_inputs if len(like.skip) else direct)
        return Network(tuple(hidden), np.append(direct[0], self.unit * output), direct[1:])


class Descent:
    """One network on its way downhill. Pausing it does not change its path."""

    def __init__(
        self, basis: Basis, start: Network, weights: Floats, decay: float, damping: float = DAMPING
    ) -> None:
        self.basis, self._like, self.theta = basis, start, basis.encode(start)
        rank, size = len(basis.deviations), len(self.theta)
        units = [len(layer) for layer in start.hidden]
        shapes = np.column_stack([units, [rank, *(count + 1 for count in units[:-1])]])
        # The kernel's loss is ours over `_scale`: a mean, in units of y's deviation.
        self._scale = weights.sum() * basis.unit**2
        on_components = basis.deviations**-2.0
        direct = on_components if len(start.skip) else np.ones(1)
        between = np.ones(shapes[1:].prod(axis=1).sum() + units[-1])
        penalty = np.concatenate([np.tile(on_components, units[0]), between, direct])
        least = damping * penalty
        penalty[-units[-1] - len(direct) :] *= basis.unit**2
        penalty *= float(np.float32(decay)) / self._scale  # rounded, as the case weights are
        self._damping = (penalty + least).astype(np.float32)
        shares = basis.tiled(weights / weights.sum())
        self._problem = (basis.tiles, basis.y, shares, shapes, penalty.astype(np.float32))
        width = _round_up(max(units) + 1, 4)
        spare = _aligned(width, max(width, basis.tiles.shape[1]))
        outputs, deltas = (_aligned(len(units), width, basis.rows) for _ in range(2))
        matrices = _aligned(len(units), *spare.shape)
        self._work = (matrices, spare, outputs, deltas, _aligned(basis.rows))
        # A small network affords so many pairs that it converges as full BFGS would.
        memory = min(max(15_000 // size, 8), 50)
        self._pairs = np.zeros((memory, 2, size), np.float32), np.zeros((memory, 2), np.float32)
        self._vectors = np.zeros((6, size), np.float32)
        self._counts, self._losses = np.zeros(2, np.int64), np.zeros(1)
        self.stride = max(
            int(_WORK_PER_CALL / ((basis.n + 1000) * (2 * size + 50 * sum(units)))), 2
        )
        self.converged = False

    @property
    def iterations(self) -> int:
        return int(self._counts[0])

    @property
    def network(self) -> Network:
        return self.basis.decode(self.theta, self._like)

    @property
    def loss(self) -> float:
        """The penalised loss reached."""
        return self._losses[self.iterations] * self._scale

    @property
    def recent_gain(self) -> float:
        """The late fall in the loss, as a share of the response's variance; none if converged."""
        recent = self._losses[max(self.iterations - _RECENT_ITERATIONS, 0) : self.iterations + 1]
        return 0.0 if self.converged else recent[0] - recent[-1]

    def advance(self, until: int) -> None:
        """Go on until convergence or iteration `until`."""
        self._losses = np.append(
            self._losses[: self.iterations], np.zeros(until + 1 - self.iterations)
        )
        state = (self.theta, self._damping, self._vectors, *self._pairs, self._counts, self._losses)
        self.converged = descend(
            state, self._problem, self._work, until, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE
        )

    def held_out_error(self, weights: Singles) -> float:
        """Σ weight · residual², for weights in tiles."""
        tiles, y, _, shapes, penalty = self._problem
        problem = (tiles, y, weights, shapes, np.zeros_like(penalty))
        loss = penalised_loss(self.theta, self._vectors[0], self._vectors[1], problem, self._work)
        return loss * self.basis.unit**2


def advance_all(descents: Sequence[Descent], until: int, bar: Any) -> None:
    """Advance the descents side by side, to convergence or iteration `until`."""
    while going := [d for d in descents if not d.converged and d.iterations < until]:
        before = sum(d.iterations for d in going)
        work = sum(min((until - d.iterations) / d.stride, 1) for d in going) * _WORK_PER_CALL
        with serial() if work < _WORTH_THREADS else nullcontext():
            map_threads(lambda d: d.advance(min(d.iterations + d.stride, until)), going)
        bar.update(sum(d.iterations for d in going) - before)
