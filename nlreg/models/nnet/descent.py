"""Minimising a network's penalised loss by L-BFGS, in coordinates that make it well conditioned.

The first layer is fitted on the principal components of its inputs, each scaled to a mean square
of one. The penalty stays a weighted sum of squares there, so the loss is unchanged, but related
or badly scaled inputs no longer slow the descent.
"""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import accumulate
from typing import Any

import numpy as np

from nlreg.models.nnet.kernels import (
    GRADIENT,
    PAIRS,
    WEIGHTS,
    Deviance,
    LossArrays,
    Singles,
    descend,
)
from nlreg.models.nnet.likelihood import Likelihood
from nlreg.models.nnet.network import Network, with_constant
from nlreg.numerics.shared import aligned
from nlreg.numerics.threads import map_threads, serial
from nlreg.records import Floats

_TILE_ROWS = 1024
# Multiplications between returns to Python, which are the chances for Ctrl-C and the progress bar.
_WORK_PER_CALL = 1e10
# With fewer multiplications than this, threads cost more time than they save.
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
    # Run as Python, it needs no compiling.
    buffer = aligned.py_func(starts.pop(), np.float32)  # type: ignore[attr-defined]
    buffer.fill(0)
    return [buffer[at : at + n].reshape(s) for at, n, s in zip(starts, sizes, shapes, strict=True)]


class Components:
    """The rows' scores on the principal components of the inputs, laid out in tiles.

    `relative_decay` is each input's decay over that of the other weights. The components keep the
    penalty diagonal for every decay with those ratios. Without a `likelihood`, the loss is the sum
    of squares. The kernel fits y / `y_scale`, and its loss is in units of `variance`.
    """

    def __init__(
        self, x: Floats, y: Floats, relative_decay: Floats, likelihood: Likelihood | None = None
    ) -> None:
        self.n, self.relative_decay, self.likelihood = len(x), relative_decay, likelihood
        root = np.sqrt(np.append(1.0, relative_decay))
        scores, singular, axes = np.linalg.svd(with_constant(x) / root, full_matrices=False)
        rank = int(np.count_nonzero(singular > 1e-12 * singular[0]))
        self.deviations = singular[:rank] / np.sqrt(self.n)
        self.to_components = (axes[:rank] * root).T * self.deviations
        self.to_inputs = axes[:rank] / root / self.deviations[:, None]
        self.tile_count = math.ceil(self.n / _TILE_ROWS)
        self.tile_rows = _round_up(math.ceil(self.n / self.tile_count), 32)
        self.tiles = _aligned((self.tile_count, _round_up(rank, 4), self.tile_rows))[0]
        for tile, start in zip(self.tiles, range(0, self.n, self.tile_rows), strict=False):
            block = scores[start : start + self.tile_rows, :rank]
            tile[:rank, : len(block)] = block.T * np.sqrt(self.n)
        if likelihood is None:
            self.y_scale = float(np.std(y)) or float(abs(y[0])) or 1.0
            self.variance, self.y = self.y_scale**2, self._tiled_columns(y[:, None] / self.y_scale)
            return
        y = y.astype(np.float32).astype(float)  # so that the least loss is that of the kernel's y
        self.y_scale, self.variance = 1.0, likelihood.variance(y)
        self.y = self._tiled_columns(likelihood.observed(y))
        self._offset = self._tiled_columns(likelihood.offset)
        self._least = np.zeros((self.tile_count, self.tile_rows))
        self._least.ravel()[: self.n] = likelihood.least_loss(y)

    def deviance(self) -> Deviance:
        """What the kernel needs of the likelihood, with a scratch row of its own."""
        if self.likelihood is None:
            return None
        return self.likelihood.activation, self._offset, self._least, np.empty((1, self.tile_rows))

    def _tiled_columns(self, values: Floats) -> Singles:
        return np.stack([self.tiled(column) for column in values.T], axis=1)

    def tiled(self, values: Floats) -> Singles:
        """A value for each row, cut into tiles; zero in the rows that pad the last."""
        tiles = _aligned((self.tile_count, self.tile_rows))[0]
        tiles.ravel()[: self.n] = values
        return tiles

    def encode(self, network: Network) -> Singles:
        """The weights as the kernel takes them: on the components, and with each bias last."""
        (first, *upper), output = network.hidden, network.output_rows / self.y_scale
        parts = [first @ self.to_components, *(np.roll(layer, -1, axis=1) for layer in upper)]
        if network.skip.size:  # the components span the constant
            direct = np.hstack([output[:, :1], network.skip_rows / self.y_scale])
            parts += [output[:, 1:], direct @ self.to_components]
        else:
            parts.append(np.hstack([output[:, 1:], output[:, :1]]))
        return np.concatenate([part.ravel() for part in parts], dtype=np.float32)

    def decode(self, theta: Singles, like: Network) -> Network:
        """The inverse of `encode`, for a network of the same shape as `like`."""
        values = theta.astype(float)
        first, *upper = (
            values[at : at + units * inputs].reshape(units, inputs)
            for *_, units, inputs, at in self.blocks(like)
        )
        if like.skip.size:
            direct = upper.pop() @ self.to_inputs
            output, skip = np.hstack([direct[:, :1], upper.pop()]), direct[:, 1:]
        else:
            output = upper.pop()
            output, skip = np.hstack([output[:, -1:], output[:, :-1]]), output[:, :0]
        hidden = [first @ self.to_inputs, *(np.roll(layer, 1, axis=1) for layer in upper)]
        return Network.of(hidden, self.y_scale * output, self.y_scale * skip)

    def blocks(self, like: Network) -> list[tuple[int, ...]]:
        """The kernel's blocks of weights, for networks shaped like this one."""
        (count, width), last, rank = like.output_rows.shape, len(like.hidden), len(self.deviations)
        blocks: list[tuple[int, ...]] = [(-1, 0, len(like.hidden[0]), rank)]
        blocks += [(at, at + 1, *layer.shape) for at, layer in enumerate(like.hidden[1:])]
        if like.skip.size:
            blocks += [(last - 1, last, count, width - 1), (-1, last, count, rank)]
        else:
            blocks.append((last - 1, last, count, width))
        places = accumulate((units * inputs for *_, units, inputs in blocks), initial=0)
        return [(*block, place) for block, place in zip(blocks, places, strict=False)]


class Objective:
    """The penalised loss of networks shaped like `like`, as the kernel takes it."""

    def __init__(
        self,
        components: Components,
        like: Network,
        weights: Floats,
        decay: float,
        *,
        damping: float = DAMPING,
    ) -> None:
        self.components, self.like = components, like
        total = weights.sum()
        blocks, last = components.blocks(like), len(like.hidden)
        units = [block[2] for block in blocks[: last + 1]]
        # The kernel's loss is this loss over `scale`: a mean, in units of the variance of y.
        self.scale = total * components.variance
        on_components = components.deviations**-2.0
        parts = [
            np.ones(count * inputs) if source >= 0 else np.concatenate([on_components] * count)
            for source, _, count, inputs, _ in blocks
        ]
        penalty = np.concatenate(parts)
        extra_damping, size = damping * penalty, len(penalty)
        penalty[blocks[last][4] :] *= components.y_scale**2
        penalty *= float(np.float32(decay)) / self.scale  # rounded, as the case weights are
        self.damping = (penalty + extra_damping).astype(np.float32)
        shares = components.tiled(weights * (components.y_scale**2 / self.scale))
        shapes = np.array(blocks, np.int64)
        self.arrays = (components.tiles, components.y, shares, shapes, penalty.astype(np.float32))
        work_per_iteration = (components.n + 1000) * (2 * size + 50 * sum(units))
        self.iterations_per_call = max(int(_WORK_PER_CALL / work_per_iteration), 2)

        width, padded = _round_up(max(units) + 1, 4), _round_up(size, 16)
        matrix = (width, max(width, components.tiles.shape[1]))
        by_row = (len(units), width, components.tile_rows)
        # A small network keeps so many pairs that it converges as full BFGS would.
        memory = min(max(15_000 // size, 8), 50)
        # The shapes of the vectors and scalars of the kernel's `State`, and of its `Work`.
        state = (int(PAIRS) + 2 * memory, padded), (memory, 2)
        self.buffer_shapes = (*state, (len(blocks), *matrix), matrix, by_row, by_row)


class Descent:
    """The L-BFGS run of one network, whose weights are `theta`. Pausing does not change it."""

    def __init__(self, objective: Objective, start: Network) -> None:
        self.objective, theta = objective, objective.components.encode(start)
        self._vectors, self._scalars, *work = _aligned(*objective.buffer_shapes)
        self.theta = self._vectors[WEIGHTS, : len(theta)]
        self.theta[:] = theta
        self._work: Any = tuple(work)
        self._deviance, self._line = objective.components.deviance(), np.zeros(5)
        self._counts = np.zeros(2, np.int64)  # of iterations, and of stored pairs
        self._losses = np.zeros(1)
        self.converged = False

    @property
    def iterations(self) -> int:
        return int(self._counts[0])

    @property
    def network(self) -> Network:
        return self.objective.components.decode(self.theta, self.objective.like)

    @property
    def loss(self) -> float:
        """The penalised loss reached."""
        return self._losses[self.iterations] * self.objective.scale

    @property
    def recent_gain(self) -> float:
        """The recent fall in the loss, as a share of the response's variance; 0 if converged."""
        recent = self._losses[max(self.iterations - _RECENT_ITERATIONS, 0) : self.iterations + 1]
        return 0.0 if self.converged else recent[0] - recent[-1]

    def advance(self, until: int) -> None:
        """Go on until convergence or iteration `until`."""
        to_come = np.zeros(until + 1 - self.iterations)
        self._losses = np.concatenate([self._losses[: self.iterations], to_come])
        memory = self._vectors, self._scalars, self._counts, self._losses
        self.converged = self._descend(memory, self.objective.arrays, until)

    def _descend(self, memory: tuple[Any, ...], arrays: LossArrays, until: int) -> bool:
        state: Any = (self.objective.damping, *memory, self._line)
        tolerances = RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE
        # Called by keyword, the same kernel took 1.7 times as long on two threads.
        return descend(state, arrays, self._work, self._deviance, until, *tolerances)

    def evaluate(self, arrays: LossArrays) -> tuple[float, Singles]:
        """The kernel's loss on these arrays at `theta`, and half of its gradient."""
        vectors, losses = self._vectors[:PAIRS].copy(), np.zeros(1)
        self._descend((vectors, self._scalars, np.zeros(2, np.int64), losses), arrays, 0)
        return float(losses[0]), vectors[GRADIENT, : len(self.theta)]

    def held_out_error(self, weights: Singles) -> float:
        """The loss without its penalty, for weights in tiles."""
        tiles, y, _, shapes, penalty = self.objective.arrays
        arrays = (tiles, y, weights, shapes, np.zeros_like(penalty))
        return self.evaluate(arrays)[0] * self.objective.components.y_scale**2


def descents_from(
    starts: Sequence[Network], components: Components, weights: Floats, decay: float
) -> list[Descent]:
    """A descent from each start, all on one objective."""
    objective = Objective(components, starts[0], weights, decay)
    return [Descent(objective, start) for start in starts]


def advance_all(descents: Sequence[Descent], until: int, bar: Any) -> None:
    """Advance the descents side by side, to convergence or iteration `until`."""

    def advance_one_call(descent: Descent) -> None:
        descent.advance(min(descent.iterations + descent.objective.iterations_per_call, until))

    while running := [d for d in descents if not d.converged and d.iterations < until]:
        before = sum(d.iterations for d in running)
        calls = [min((until - d.iterations) / d.objective.iterations_per_call, 1) for d in running]
        with serial() if sum(calls) * _WORK_PER_CALL < _WORTH_THREADS else nullcontext():
            map_threads(advance_one_call, running)
        bar.update(sum(d.iterations for d in running) - before)
