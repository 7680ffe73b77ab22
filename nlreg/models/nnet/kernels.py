"""A logistic network's penalised loss, its gradient, and L-BFGS on them, all in float32.

Rows come in tiles, each stored as (variables, rows), so that every inner loop runs along the rows
of a tile that is in the cache. The two matrix products are written out in blocks of vectors: with
so few units, BLAS spends longer packing its operands than multiplying them.

The weights are one vector of `blocks`, each a matrix by rows. A block is (the layer that it reads,
the layer that it adds to, its units, its inputs, its place in the vector). The layer −1 is the
tile, and the last is the outputs. A hidden layer's constant follows its units.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nlreg.numerics.jit import kernel
from nlreg.numerics.lanes import LANES, Vector, filled, greater, keep_rolled, load, store, total
from nlreg.numerics.shared import exp, exp32, log
from nlreg.records import Floats, Ints

Singles = NDArray[np.float32]
# Constants are numpy's integers, as numba compiles a function again for each literal it is given.
Index = int | np.integer
# Tiles of inputs, responses and case weights; the blocks; each weight's penalty.
LossArrays = tuple[Singles, Singles, Singles, Ints, Singles]
# The outputs' activation; tiles of their offsets, and of the loss of a perfect fit; a scratch row.
# It is None for least squares, and then numba does not compile the code that would read it.
Deviance = tuple[int, Singles, Floats, Floats] | None
# Each block's matrix, padded with zeros, and a scratch one; each layer's values and deltas.
Work = tuple[Singles, Singles, Singles, Singles]
# The damping of the steps; the vectors; two scalars for each pair; the counts of iterations
# and of pairs; the loss after each iteration; the line search. The vectors are the rows named below
# and then the pairs: a step, and the change in the gradient over it. They are padded with zeros.
State = tuple[Singles, Singles, Singles, Ints, Floats, Floats]
WEIGHTS, GRADIENT, CURVATURES, DIRECTION, TRIAL, TRIAL_GRADIENT, PAIRS = np.arange(
    7, dtype=np.int64
)
STEP, TOO_SHORT, TOO_LONG, TRIALS, SLOPE = range(5)

LOGISTIC, SOFTMAX, EXPONENTIAL = range(3)
ZERO, ONE = np.float32(0), np.float32(1)
# The logistic function is flat beyond this, and subnormal numbers are slow.
SATURATION = np.float32(30)
# Exponentials are held within this of zero, so that their squares stay in single precision.
_LOG_RANGE = 30.0
# The weak Wolfe conditions, at their usual values for quasi-Newton methods.
SUFFICIENT_DECREASE, CURVATURE, LINE_SEARCH_TRIALS = 1e-4, 0.9, 20
# Progress is judged over this many iterations, since single steps are often short.
WINDOW = 10


@kernel(inner=True)
def _four(w: Singles, k: int, j: int) -> tuple[Any, ...]:
    return w[k, j], w[k, j + 1], w[k, j + 2], w[k, j + 3]


@kernel(reorder=True, inner=True)
def _plus_four(start: Vector, a: tuple[Vector, ...], w: tuple[Any, ...]) -> Vector:
    return start + a[0] * w[0] + a[1] * w[1] + a[2] * w[2] + a[3] * w[3]


@kernel(reorder=True, inner=True)
def _add_product(w: Singles, a: Singles, out: Singles, units: int, inputs: int) -> None:
    """out += w a, for the leading block of w, rounded up to fours."""
    for k in range(0, units, 4):
        for j in range(0, inputs, 4):
            w0, w1, w2, w3 = (
                _four(w, k, j),
                _four(w, k + 1, j),
                _four(w, k + 2, j),
                _four(w, k + 3, j),
            )
            for i in range(0, out.shape[1], LANES):
                keep_rolled()
                values = load(a, j, i), load(a, j + 1, i), load(a, j + 2, i), load(a, j + 3, i)
                store(out, k, i, _plus_four(load(out, k, i), values, w0))
                store(out, k + 1, i, _plus_four(load(out, k + 1, i), values, w1))
                store(out, k + 2, i, _plus_four(load(out, k + 2, i), values, w2))
                store(out, k + 3, i, _plus_four(load(out, k + 3, i), values, w3))


@kernel(reorder=True, inner=True)
def _cross_product(d: Singles, a: Singles, out: Singles, units: int, inputs: int) -> None:
    """out = d a', for the leading block of out, rounded up to four rows and two columns."""
    for k in range(0, units, 4):
        for j in range(0, inputs, 2):
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = filled(ZERO)
            for i in range(0, d.shape[1], LANES):
                keep_rolled()
                first, second = load(a, j, i), load(a, j + 1, i)
                d0, d1, d2, d3 = (
                    load(d, k, i),
                    load(d, k + 1, i),
                    load(d, k + 2, i),
                    load(d, k + 3, i),
                )
                s0, s1, s2, s3 = s0 + d0 * first, s1 + d1 * first, s2 + d2 * first, s3 + d3 * first
                t0, t1, t2, t3 = (
                    t0 + d0 * second,
                    t1 + d1 * second,
                    t2 + d2 * second,
                    t3 + d3 * second,
                )
            row = k
            for s, t in ((s0, t0), (s1, t1), (s2, t2), (s3, t3)):
                out[row, j], out[row, j + 1] = total(s), total(t)
                row += 1


@kernel(reorder=True, inner=True)
def _dot(a: Singles, i: Index, b: Singles, j: Index) -> np.float32:
    """That of row i of a and row j of b."""
    sums = filled(ZERO)
    for t in range(0, a.shape[1], LANES):
        keep_rolled()
        sums = sums + load(a, i, t) * load(b, j, t)
    return total(sums)


@kernel(reorder=True, inner=True)
def _add(out: Singles, i: Index, scale: np.float32, a: Singles, j: Index) -> None:
    """Add a multiple of row j of a to row i of out."""
    for t in range(0, a.shape[1], LANES):
        keep_rolled()
        store(out, i, t, load(out, i, t) + load(a, j, t) * scale)


@kernel(inner=True)
def _fill(out: Singles, first: Index, last: Index, value: np.float32) -> None:
    for k in range(first, last):
        for i in range(0, out.shape[1], LANES):
            keep_rolled()
            store(out, k, i, filled(value))


@kernel(reorder=True, inner=True)
def _logistic(z: Singles, units: int) -> None:
    """Turn a layer's sums into its outputs, followed by the next layer's constant."""
    for k in range(units):
        for i in range(z.shape[1]):
            z[k, i] = ONE / (ONE + exp32(-min(max(z[k, i], -SATURATION), SATURATION)))
    _fill(z, units, units + 1, ONE)


@kernel(reorder=True, inner=True)
def _back_propagate(
    w: Singles, delta: Singles, units: int, values: Singles, out: Singles, inputs: int
) -> None:
    """The deltas of logistic `inputs` with these `values`, from those of the units above."""
    for j in range(inputs):
        for i in range(0, out.shape[1], LANES):
            sums, value = filled(ZERO), load(values, j, i)
            for k in range(units):
                keep_rolled()
                sums = sums + load(delta, k, i) * w[k, j]
            store(out, j, i, sums * (value - value * value))


@kernel(reorder=True, inner=True)
def _squares(z: Singles, y: Singles, weights: Singles, t: int, errors: Singles) -> float:
    """Σ weight (y − z)² in tile t. Half of its slope in each z goes into `errors`."""
    loss = 0.0
    for i in range(z.shape[1]):
        error = z[0, i] - y[t, 0, i]
        errors[0, i] = weights[t, i] * error
        loss += np.float64(errors[0, i]) * error
    return loss


@kernel(reorder=True, inner=True)
def _deviance(
    z: Singles, y: Singles, weights: Singles, t: int, errors: Singles, deviance: Any
) -> float:
    """The same for the deviance, 2 Σ weight (b(η) − y'η − least), with η = z + offset.

    b is exp for counts, and else the log of the sum of exponentials, among which a logistic unit
    has exp(0). The mean is its slope. `top` is taken out of that sum to keep it from overflowing.
    """
    activation, offset, least, scratch = deviance
    top, sums, rows, loss = z[y.shape[1]], scratch[0], z.shape[1], 0.0
    is_logistic, is_count = activation == LOGISTIC, activation == EXPONENTIAL
    for i in range(0, rows, LANES):
        greatest = filled(np.float32(-np.inf if activation == SOFTMAX else 0))
        for k in range(y.shape[1]):
            keep_rolled()
            store(z, k, i, load(z, k, i) + load(offset[t], k, i))
            greatest = greatest if is_count else greater(greatest, load(z, k, i))
        store(z, y.shape[1], i, greatest)
        store(scratch, 0, i, filled(1.0 if is_logistic else 0.0))
    for k in range(y.shape[1]):
        for i in range(rows):
            eta = np.float64(z[k, i])
            # Of a logistic unit's two exponentials, the greater is 1.
            shifted = -abs(eta) if is_logistic else eta - top[i]
            power = exp(min(max(shifted, -_LOG_RANGE), _LOG_RANGE))
            errors[k, i], sums[i] = 1.0 if is_logistic & (eta > 0) else power, sums[i] + power
            loss -= weights[t, i] * eta * y[t, k, i]
    for i in range(rows):
        logarithm = log(sums[i])
        loss += weights[t, i] * ((sums[i] if is_count else top[i] + logarithm) - least[t, i])
        top[i] = 1.0 if is_count else 1.0 / sums[i]
    for k in range(y.shape[1]):
        for i in range(0, rows, LANES):
            keep_rolled()
            error = load(errors, k, i) * load(z, y.shape[1], i) - load(y[t], k, i)
            store(errors, k, i, error * load(weights, t, i))
    return 2 * loss


@kernel(reorder=True, inner=True)
def _direction(
    vectors: Singles, unit: np.float32, damping: Singles, scalars: Singles, count: int
) -> None:
    """-H gradient, by the two-loop recursion over the last pairs of a step and a gradient change.

    H starts from the inverse of the damped curvature, which is in `unit`s, scaled to fit the
    newest pair (Nocedal and Wright 2006, §7.2).
    """
    memory = len(scalars)
    oldest, newest = max(count - memory, 0), (count - 1) % memory
    _fill(vectors, DIRECTION, DIRECTION + 1, ZERO)
    _add(vectors, DIRECTION, -ONE, vectors, GRADIENT)
    for age in range(count - 1, oldest - 1, -1):
        m = age % memory
        scalars[m, 1] = _dot(vectors, PAIRS + 2 * m, vectors, DIRECTION) * scalars[m, 0]
        _add(vectors, DIRECTION, -scalars[m, 1], vectors, PAIRS + 2 * m + 1)
    direction, change, squares = vectors[DIRECTION], vectors[PAIRS + 2 * newest + 1], ZERO
    for j in range(len(damping)):
        diagonal = vectors[CURVATURES, j] / unit + damping[j]
        squares += change[j] * change[j] / diagonal
        direction[j] /= diagonal
    scale = ONE / (scalars[newest, 0] * squares) if count else np.float32(0.25)
    for j in range(0, len(direction), LANES):
        keep_rolled()
        store(vectors, DIRECTION, j, load(vectors, DIRECTION, j) * scale)
    for age in range(oldest, count):
        m = age % memory
        along = _dot(vectors, PAIRS + 2 * m + 1, vectors, DIRECTION) * scalars[m, 0]
        _add(vectors, DIRECTION, scalars[m, 1] - along, vectors, PAIRS + 2 * m)


@kernel(inner=True)
def _judge_step(state: State, found: float) -> int:
    """Accept the trial step, whose loss is `found`, or shorten or lengthen it.

    Returns the number of the iteration that this completes, or -1. A step of zero is always taken.
    """
    _, vectors, scalars, counts, losses, line = state
    step = line[STEP]
    if step:
        line[TRIALS] += 1
        is_long = not found <= losses[counts[0]] + 2 * SUFFICIENT_DECREASE * step * line[SLOPE]
        if is_long or _dot(vectors, TRIAL_GRADIENT, vectors, DIRECTION) < CURVATURE * line[SLOPE]:
            line[TOO_LONG if is_long else TOO_SHORT] = step
            short, long = line[TOO_SHORT], line[TOO_LONG]
            line[STEP] = 4 * step if long == np.inf else short + 0.3 * (long - short)
            return -1
        m = counts[1] % len(scalars)
        pair = PAIRS + 2 * m
        for j in range(0, vectors.shape[1], LANES):
            keep_rolled()
            trial, gradient = load(vectors, TRIAL, j), load(vectors, TRIAL_GRADIENT, j)
            store(vectors, pair, j, trial - load(vectors, WEIGHTS, j))
            store(vectors, pair + 1, j, gradient - load(vectors, GRADIENT, j))
        scalars[m, 0] = ONE / _dot(vectors, pair, vectors, pair + 1)
        counts[0], counts[1] = counts[0] + 1, counts[1] + 1 if 0 < scalars[m, 0] < np.inf else 0
    for j in range(0, vectors.shape[1], LANES):
        keep_rolled()
        store(vectors, WEIGHTS, j, load(vectors, TRIAL, j))
        store(vectors, GRADIENT, j, load(vectors, TRIAL_GRADIENT, j))
    losses[counts[0]] = found
    return counts[0]


@kernel(reorder=True)
def descend(
    state: State,
    arrays: LossArrays,
    work: Work,
    deviance: Deviance,
    until: int,
    relative: float,
    absolute: float,
) -> bool:
    """Run L-BFGS (Liu and Nocedal 1989) on to iteration `until`; True if it converges first.

    The loss is the weighted squares or deviance, + Σ penalty θ², and gradients are half of its own.
    A weight's curvature is Σ δ² for its unit over that for the outputs, with δ the slope of the
    loss in the unit's sum: Fisher's estimate of the mean of (∂f / ∂sum)².

    It has converged when WINDOW iterations gain less than relative · loss + absolute, or when no
    step downhill can be found. The state is carried on, so pauses do not change the path.

    The pass over the rows is written here, as numba would compile a callee and its callees again.
    """
    damping, vectors, scalars, counts, losses, line = state
    tiles, y, weights, blocks, penalty = arrays
    matrices, scratch, values, deltas = work
    gradient, curvature, last = vectors[TRIAL_GRADIENT], vectors[CURVATURES], len(values) - 1
    line[STEP] = 0.0
    while True:
        for j in range(0, vectors.shape[1], LANES):
            keep_rolled()
            move = load(vectors, DIRECTION, j) * line[STEP] if line[STEP] else filled(ZERO)
            store(vectors, TRIAL, j, load(vectors, WEIGHTS, j) + move)
        _fill(vectors, CURVATURES, CURVATURES + 1, ZERO)
        loss, squares = 0.0, np.float32(1e-30)
        for b in range(len(blocks)):
            for k in range(blocks[b, 2]):
                at = np.uint64(blocks[b, 4] + k * blocks[b, 3])
                for j in range(np.uint64(blocks[b, 3])):
                    weight = matrices[b, k, j] = vectors[TRIAL, at + j]
                    slope = gradient[at + j] = penalty[at + j] * weight
                    loss += np.float64(slope) * weight

        for t in range(len(tiles)):
            for b in range(len(blocks)):
                source, layer, units, inputs = (
                    blocks[b, 0],
                    blocks[b, 1],
                    blocks[b, 2],
                    blocks[b, 3],
                )
                out = values[layer]
                if b == layer:  # skip connections come second, and add to what is there
                    _fill(out, np.int64(0), (units + 3) & -4, ZERO)
                _add_product(
                    matrices[b], values[source] if source >= 0 else tiles[t], out, units, inputs
                )
                if layer < last:
                    _logistic(out, units)
            if deviance is None:
                loss += _squares(values[last], y, weights, t, deltas[last])
            else:
                loss += _deviance(values[last], y, weights, t, deltas[last], deviance)

            for b in range(len(blocks) - 1, -1, -1):
                source, layer, units, inputs = (
                    blocks[b, 0],
                    blocks[b, 1],
                    blocks[b, 2],
                    blocks[b, 3],
                )
                delta, below = deltas[layer], values[source] if source >= 0 else tiles[t]
                _cross_product(delta, below, scratch, units, inputs)
                for k in range(units):
                    at, square = np.uint64(blocks[b, 4] + k * inputs), _dot(delta, k, delta, k)
                    if b == last:
                        squares += square
                    for j in range(np.uint64(inputs)):
                        gradient[at + j] += scratch[k, j]
                        curvature[at + j] += square
                if source >= 0:
                    _back_propagate(
                        matrices[b], delta, units, below, deltas[source], blocks[source, 2]
                    )

        done = _judge_step(state, loss)
        if done >= WINDOW and losses[done - WINDOW] - loss <= relative * loss + absolute:
            return True
        if done >= until:
            return False
        if done >= 0:
            _direction(vectors, squares, damping, scalars, counts[1])
            line[SLOPE] = _dot(vectors, GRADIENT, vectors, DIRECTION)
            line[STEP], line[TOO_SHORT], line[TOO_LONG], line[TRIALS] = 1.0, 0.0, np.inf, 0.0
        if line[TRIALS] == LINE_SEARCH_TRIALS or not line[SLOPE] < 0:
            if not counts[1]:
                return True
            # Forget the pairs, and try the gradient's own direction.
            counts[0], counts[1], line[STEP] = counts[0] + 1, 0, 0.0
