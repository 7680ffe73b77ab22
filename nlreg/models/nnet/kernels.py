"""A logistic network's penalised loss, its gradient, and L-BFGS on them, all in float32.

Rows come in tiles, each stored as (variables, rows), so that every inner loop runs along the rows
of a tile that is in the cache. The two matrix products are written out in blocks of four by four:
with so few units, BLAS spends longer packing its operands than multiplying them.

`shapes[l]` is (units, inputs) of hidden layer l, where the inputs count the constant. The weights
are one vector: each hidden layer's matrix by rows, then the output unit's weights on the last
layer, then either its bias or, with skip connections, its weights on the first layer's inputs.
"""

import numpy as np
from numpy.typing import NDArray

from nlreg.numerics.jit import kernel
from nlreg.numerics.shared import exp32
from nlreg.records import Floats, Ints

Singles = NDArray[np.float32]
# Tiles of inputs, responses and case weights; the layers' shapes; each weight's penalty.
LossArrays = tuple[Singles, Singles, Singles, Ints, Singles]
# The layers' matrices and a scratch one; their outputs and deltas on one tile; that tile's errors.
Work = tuple[Singles, Singles, Singles, Singles, Singles]
# The weights; the damping of their steps; six vectors; the pairs, and two scalars for each; the
# counts of iterations and of pairs; the loss after each iteration. A pair is a step and the change
# in the gradient over it. Vectors and pairs are padded with zeros, so that loops vectorise whole.
State = tuple[Singles, Singles, Singles, Singles, Singles, Ints, Floats]

ZERO, ONE = np.float32(0), np.float32(1)
# The logistic function is flat beyond this, and subnormal numbers are slow.
SATURATION = np.float32(30)
# The weak Wolfe conditions, at their usual values for quasi-Newton methods.
SUFFICIENT_DECREASE, CURVATURE, LINE_SEARCH_TRIALS = 1e-4, 0.9, 20
# Progress is judged over this many iterations, since single steps are often short.
WINDOW = 10


@kernel(reorder=True)
def _product(w: Singles, a: Singles, out: Singles, units: int, inputs: int) -> None:
    """out = w a, for the leading block of w, rounded up to fours."""
    for k in range(0, units, 4):
        for j in range(k, k + 4):
            for i in range(out.shape[1]):
                out[j, i] = ZERO
        for j in range(0, inputs, 4):
            w00, w01, w02, w03 = w[k, j], w[k, j + 1], w[k, j + 2], w[k, j + 3]
            w10, w11, w12, w13 = w[k + 1, j], w[k + 1, j + 1], w[k + 1, j + 2], w[k + 1, j + 3]
            w20, w21, w22, w23 = w[k + 2, j], w[k + 2, j + 1], w[k + 2, j + 2], w[k + 2, j + 3]
            w30, w31, w32, w33 = w[k + 3, j], w[k + 3, j + 1], w[k + 3, j + 2], w[k + 3, j + 3]
            for i in range(out.shape[1]):
                a0, a1, a2, a3 = a[j, i], a[j + 1, i], a[j + 2, i], a[j + 3, i]
                out[k, i] = out[k, i] + w00 * a0 + w01 * a1 + w02 * a2 + w03 * a3
                out[k + 1, i] = out[k + 1, i] + w10 * a0 + w11 * a1 + w12 * a2 + w13 * a3
                out[k + 2, i] = out[k + 2, i] + w20 * a0 + w21 * a1 + w22 * a2 + w23 * a3
                out[k + 3, i] = out[k + 3, i] + w30 * a0 + w31 * a1 + w32 * a2 + w33 * a3


@kernel(reorder=True)
def _cross_product(d: Singles, a: Singles, out: Singles, units: int, inputs: int) -> None:
    """out = d a', for the leading block of out, rounded up to fours."""
    for k in range(0, units, 4):
        for j in range(0, inputs, 4):
            s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = ZERO
            s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = ZERO
            for i in range(d.shape[1]):
                a0, a1, a2, a3 = a[j, i], a[j + 1, i], a[j + 2, i], a[j + 3, i]
                d0, d1, d2, d3 = d[k, i], d[k + 1, i], d[k + 2, i], d[k + 3, i]
                s00, s01, s02, s03 = s00 + d0 * a0, s01 + d0 * a1, s02 + d0 * a2, s03 + d0 * a3
                s10, s11, s12, s13 = s10 + d1 * a0, s11 + d1 * a1, s12 + d1 * a2, s13 + d1 * a3
                s20, s21, s22, s23 = s20 + d2 * a0, s21 + d2 * a1, s22 + d2 * a2, s23 + d2 * a3
                s30, s31, s32, s33 = s30 + d3 * a0, s31 + d3 * a1, s32 + d3 * a2, s33 + d3 * a3
            out[k, j], out[k, j + 1], out[k, j + 2], out[k, j + 3] = s00, s01, s02, s03
            u, v, w = k + 1, k + 2, k + 3
            out[u, j], out[u, j + 1], out[u, j + 2], out[u, j + 3] = s10, s11, s12, s13
            out[v, j], out[v, j + 1], out[v, j + 2], out[v, j + 3] = s20, s21, s22, s23
            out[w, j], out[w, j + 1], out[w, j + 2], out[w, j + 3] = s30, s31, s32, s33


@kernel(reorder=True)
def _dot(a: Singles, b: Singles) -> np.float32:
    total = ZERO
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel(reorder=True)
def _add(out: Singles, scale: np.float32, a: Singles) -> None:
    for i in range(len(out)):
        out[i] += scale * a[i]


@kernel(reorder=True)
def _logistic(z: Singles, units: int) -> None:
    """Turn a layer's sums into its outputs, followed by the next layer's constant."""
    for k in range(units):
        for i in range(z.shape[1]):
            z[k, i] = ONE / (ONE + exp32(-min(max(z[k, i], -SATURATION), SATURATION)))
    for i in range(z.shape[1]):
        z[units, i] = ONE


@kernel(reorder=True)
def penalised_loss(
    theta: Singles, gradient: Singles, curvature: Singles, arrays: LossArrays, work: Work
) -> float:
    """Σ weight (y - f)² + Σ penalty θ². Half of its gradient goes into `gradient`.

    `curvature` gets Σ δ² / Σ (weight · residual)² for each weight's unit, with δ the slope of
    the loss in the unit's sum: Fisher's estimate of the mean of (∂f / ∂sum)².
    """
    tiles, y, weights, shapes, penalty = arrays
    matrices, scratch, outputs, deltas, errors = work
    layers, rows = len(shapes), tiles.shape[2]
    top = 0  # ends as the position in theta of the output unit's first weight
    for layer in range(layers):
        for k in range(shapes[layer, 0]):
            row = theta[top : top + shapes[layer, 1]]
            for j in range(len(row)):
                matrices[layer, k, j] = row[j]
            top += len(row)
    last, last_units = outputs[layers - 1], shapes[layers - 1, 0]
    direct = len(theta) - top - last_units  # 1 for a bias alone, or more with skip connections
    loss, squares = 0.0, 1e-30
    for j in range(len(theta)):
        gradient[j] = penalty[j] * theta[j]
        loss += np.float64(gradient[j]) * theta[j]
        curvature[j] = ZERO

    for t in range(len(tiles)):
        # The forward pass.
        below = tiles[t]
        for layer in range(layers):
            units, inputs = shapes[layer, 0], shapes[layer, 1]
            _product(matrices[layer], below, outputs[layer], units=units, inputs=inputs)
            below = outputs[layer]
            _logistic(below, units)
        direct_inputs = last[last_units:] if direct == 1 else tiles[t]
        for i in range(rows):
            errors[i] = -y[t, i]
        for k in range(last_units + direct):
            source = last[k] if k < last_units else direct_inputs[k - last_units]
            _add(errors, theta[top + k], source)
        for i in range(rows):
            loss += np.float64(weights[t, i] * errors[i]) * errors[i]
            errors[i] *= weights[t, i]
        squares += np.float64(_dot(errors, errors))

        # Back-propagation.
        for k in range(last_units + direct):
            source = last[k] if k < last_units else direct_inputs[k - last_units]
            gradient[top + k] += _dot(errors, source)
        for k in range(last_units):
            outgoing = theta[top + k]
            for i in range(rows):
                deltas[layers - 1, k, i] = outgoing * errors[i]
        at = top
        for layer in range(layers - 1, -1, -1):
            units, inputs = shapes[layer, 0], shapes[layer, 1]
            delta, output = deltas[layer], outputs[layer]
            at -= units * inputs
            for k in range(units):
                for i in range(rows):
                    delta[k, i] *= output[k, i] * (ONE - output[k, i])
                curvature[at + k * inputs] += _dot(delta[k], delta[k])
            below = outputs[layer - 1] if layer else tiles[t]
            _cross_product(delta, below, scratch, units=units, inputs=inputs)
            for k in range(units):
                _add(gradient[at + k * inputs : at + (k + 1) * inputs], ONE, scratch[k])
            if layer:
                for j in range(len(scratch)):
                    for k in range(len(scratch)):
                        scratch[j, k] = matrices[layer, k, j]
                _product(scratch, delta, deltas[layer - 1], units=inputs - 1, inputs=units)

    at = 0
    for layer in range(layers):
        for _ in range(shapes[layer, 0]):
            unit = curvature[at : at + shapes[layer, 1]]
            mean = unit[0] / np.float32(squares)
            for j in range(len(unit)):
                unit[j] = mean
            at += len(unit)
    for j in range(top, len(theta)):
        curvature[j] = ONE
    return loss


@kernel(reorder=True)
def _direction(
    out: Singles, gradient: Singles, diagonal: Singles, pairs: Singles, scalars: Singles, count: int
) -> None:
    """-H gradient, by the two-loop recursion over the last pairs of a step and a gradient change.

    H starts from 1 / diagonal, scaled to fit the newest pair (Nocedal and Wright 2006, §7.2).
    """
    memory = len(pairs)
    oldest = max(count - memory, 0)
    for j in range(len(diagonal)):
        out[j] = -gradient[j]
    for age in range(count - 1, oldest - 1, -1):
        m = age % memory
        scalars[m, 1] = _dot(pairs[m, 0], out) * scalars[m, 0]
        _add(out, -scalars[m, 1], pairs[m, 1])
    scale = np.float32(0.25)
    if count:
        m, total = (count - 1) % memory, ZERO
        for j in range(len(diagonal)):
            total += pairs[m, 1, j] * pairs[m, 1, j] / diagonal[j]
        scale = ONE / (scalars[m, 0] * total)
    for j in range(len(diagonal)):
        out[j] *= scale / diagonal[j]
    for age in range(oldest, count):
        m = age % memory
        _add(out, scalars[m, 1] - _dot(pairs[m, 1], out) * scalars[m, 0], pairs[m, 0])


@kernel
def descend(
    state: State, arrays: LossArrays, work: Work, until: int, relative: float, absolute: float
) -> bool:
    """Run L-BFGS (Liu and Nocedal 1989) on to iteration `until`; True if it converges first.

    It has converged when WINDOW iterations gain less than relative · loss + absolute, or when no
    step downhill can be found. The state is carried on, so pauses do not change the path.
    """
    theta, damping, vectors, pairs, scalars, counts, losses = state
    gradient, curvature, diagonal = vectors[0], vectors[1], vectors[2, : len(theta)]
    direction, trial, trial_gradient = vectors[3], vectors[4, : len(theta)], vectors[5]
    loss = losses[counts[0]] = penalised_loss(theta, gradient, curvature, arrays=arrays, work=work)
    while counts[0] < until:
        for j in range(len(theta)):
            diagonal[j] = curvature[j] + damping[j]
        _direction(direction, gradient, diagonal, pairs=pairs, scalars=scalars, count=counts[1])
        slope = _dot(gradient, direction)
        step, too_short, too_long = 1.0, 0.0, np.inf
        found, trial_loss = False, loss
        for _ in range(LINE_SEARCH_TRIALS if slope < 0 else 0):
            for j in range(len(theta)):
                trial[j] = theta[j] + np.float32(step) * direction[j]
            trial_loss = penalised_loss(trial, trial_gradient, curvature, arrays=arrays, work=work)
            if not trial_loss <= loss + 2 * SUFFICIENT_DECREASE * step * slope:
                too_long = step
            elif _dot(trial_gradient, direction) < CURVATURE * slope:
                too_short = step
            else:
                found = True
                break
            step = 4 * step if too_long == np.inf else too_short + 0.3 * (too_long - too_short)

        if found:
            m = counts[1] % len(pairs)
            for j in range(len(theta)):
                pairs[m, 0, j] = trial[j] - theta[j]
                pairs[m, 1, j] = trial_gradient[j] - gradient[j]
                theta[j], gradient[j] = trial[j], trial_gradient[j]
            scalars[m, 0] = ONE / _dot(pairs[m, 0], pairs[m, 1])
            counts[1] = counts[1] + 1 if 0 < scalars[m, 0] < np.inf else 0
            loss = trial_loss
        elif counts[1]:  # forget the pairs, and try the gradient's own direction
            counts[1] = 0
            loss = penalised_loss(theta, gradient, curvature, arrays=arrays, work=work)
        else:
            return True
        counts[0] += 1
        losses[counts[0]] = loss
        if counts[0] >= WINDOW and losses[counts[0] - WINDOW] - loss <= relative * loss + absolute:
            return True
    return False
