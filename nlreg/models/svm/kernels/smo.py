"""Two ways to descend on the dual of a support vector machine, with the kernel matrix at hand.

The dual is to minimise ½ β'Kβ − y'β + ε Σ|βᵢ| with Σβᵢ = 0, and each βᵢ between its two `bounds`.
These are ±cost in regression. For classes y is ±1, ε is 0, and the bounds are 0 and y · cost. Both
methods keep `residual` = y − Kβ up to date. Raising βᵢ lowers the objective at the rate
residualᵢ + `rise_shift`, and lowering it costs residualᵢ + `fall_shift`; β is optimal when no rate
of the first kind exceeds one of the second.
"""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.numerics.lanes import keep_rolled, recast
from nlreg.numerics.shared import add_multiple, dot
from nlreg.records import Floats, Ints

# A key holds its row's number in the low bits, so one vectorised maximum finds the value and row.
MAX_ROWS = 1 << 13
_LEAST_KEY = -(1 << 63)

# A conjugate direction starts afresh once it moves this many rows.
MOST_MOVED = 32

# Share of the diagonal added to it, so that a singular block still has a Cholesky factor.
RIDGE = 1e-13


@kernel(inner=True)
def _key(value: float, row: int) -> int:
    """An integer that sorts as `value` does: maxima of floats do not vectorise."""
    bits = recast(value)
    return int(((bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) & -MAX_ROWS) | row)


@kernel(inner=True)
def _rise_shift(beta: float, upper: float, epsilon: float) -> float:
    shift = epsilon if beta < 0.0 else -epsilon
    return -np.inf if beta >= upper else shift


@kernel(inner=True)
def _fall_shift(beta: float, lower: float, epsilon: float) -> float:
    shift = -epsilon if beta > 0.0 else epsilon
    return np.inf if beta <= lower else shift


@kernel(inner=True)
def _move(beta: float, step: float, stop: float) -> float:
    """beta + step, or exactly `stop` where only rounding sets the two apart."""
    return stop if abs(stop - beta - step) <= 1e-12 * abs(step) else beta + step


@kernel(inner=True)
def _stop(beta: float, lower: float, upper: float, direction: float) -> float:
    """The bound, or the kink at zero, that β meets first in this direction."""
    if direction > 0.0:
        return 0.0 if beta < 0.0 else upper
    return 0.0 if beta > 0.0 else lower


@kernel(inner=True)
def _join(moved: Ints, moves: Floats, size: int, carry: float, i: int, j: int) -> int:
    """Scale a direction by `carry`, and add a rise in row i and a fall in j. Returns its size."""
    for k in range(size):
        keep_rolled()
        moves[k] *= carry
    for row, move in ((i, 1.0), (j, -1.0)):
        k, moved[size], moves[size] = 0, row, 0.0
        while moved[k] != row:
            k += 1
        moves[k] += move
        if k == size:
            size += 1
    return size


@kernel(inner=True)
def _advance(
    moved: Ints,
    moves: Floats,
    size: int,
    step: float,
    beta: Floats,
    bounds: Floats,
    epsilon: float,
    rise: Floats,
    fall: Floats,
) -> float:
    """Move β by `step` along a direction, or until a row must stop. Returns the step taken."""
    for k in range(size):
        t = moved[k]
        room = abs(_stop(beta[t], bounds[0, t], bounds[1, t], moves[k]) - beta[t])
        if room < step * abs(moves[k]):
            step = room / abs(moves[k])
    for k in range(size):
        t = moved[k]
        beta[t] = _move(
            beta[t], step * moves[k], _stop(beta[t], bounds[0, t], bounds[1, t], moves[k])
        )
        rise[t] = _rise_shift(beta[t], bounds[1, t], epsilon)
        fall[t] = _fall_shift(beta[t], bounds[0, t], epsilon)
    return step


@kernel(reorder=True)
def optimise_pairs(
    gram: Floats,
    beta: Floats,
    residual: Floats,
    bounds: Floats,
    epsilon: float,
    tolerance: float,
    steps: int,
    scratch: Floats,
    moved: Ints,
) -> bool:
    """Sequential minimal optimisation, with the second-order pairs of Fan, Chen and Lin (2005).

    Until a bound is met, each pair's direction is made conjugate to the last (Torres-Barrán, Alaíz
    and Dorronsoro 2020), which takes fewer steps and reads no more of `gram`. Returns whether the
    largest violation fell to `tolerance` within `steps`. `scratch` is five rows of zeros, each as
    long as β and as `moved`, which has room for MOST_MOVED + 2.
    """
    n, diagonal, rise, fall = len(beta), scratch[0], scratch[1], scratch[2]
    for t in range(n):
        keep_rolled()
        diagonal[t] = gram[t, t]
        rise[t] = _rise_shift(beta[t], bounds[1, t], epsilon)
        fall[t] = _fall_shift(beta[t], bounds[0, t], epsilon)
    # The direction is `moves` in the rows `moved`, and `change` is gram times it.
    moves, change = scratch[3], scratch[4]
    # The first step has length zero, so its pair does not matter.
    i = j = n - 1
    size = int(np.int64(0))  # a literal would compile its callees a second time
    step, carry, curvature = 0.0, 0.0, 1.0
    for done in range(steps + 1):
        best, least = _LEAST_KEY, _LEAST_KEY
        for t in range(n):
            changed = carry * change[t] + (np.float64(gram[i, t]) - np.float64(gram[j, t]))
            updated = residual[t] - step * changed
            change[t], residual[t] = changed, updated
            best = max(best, _key(updated + rise[t], t))
            least = max(least, _key(-updated - fall[t], t))
        i, j = best & (MAX_ROWS - 1), least & (MAX_ROWS - 1)
        top = residual[i] + rise[i]
        if not top - residual[j] - fall[j] > tolerance:
            return True
        if done == steps:
            break

        # An indefinite kernel can curve the wrong way; the step then runs to a bound.
        own, along = diagonal[i], change[i]
        least_curvature = 1e-12 * abs(own) + 1e-100
        inverse = 1.0 / curvature if size else 0.0
        best = _LEAST_KEY
        for t in range(n):
            pair_curvature = (
                own + diagonal[t] - 2.0 * gram[i, t] - inverse * (along - change[t]) ** 2
            )
            slope = top - residual[t] - fall[t]
            best = max(best, _key(slope * abs(slope) / max(pair_curvature, least_curvature), t))
        j = best & (MAX_ROWS - 1)
        carry = inverse * (change[j] - along)
        curvature = max(
            own + diagonal[j] - 2.0 * gram[i, j] + carry * (along - change[j]), least_curvature
        )
        step = (top - residual[j] - fall[j]) / curvature

        size = _join(moved, moves, size, carry=carry, i=i, j=j)
        full_step = step
        step = _advance(
            moved,
            moves,
            size,
            step=full_step,
            beta=beta,
            bounds=bounds,
            epsilon=epsilon,
            rise=rise,
            fall=fall,
        )
        if step != full_step or size > MOST_MOVED:
            size = 0
    return False


@kernel
def copy_block(gram: Floats, rows: Ints, constant: float, block: Floats) -> None:
    """Fill the upper triangle of `block` with that of gram[rows, rows] + constant."""
    for i in range(len(rows)):
        source, target, columns = gram[rows[i]], block[i, i:], rows[i:]
        for j in range(len(columns)):
            target[j] = source[np.uint64(columns[j])] + constant


@kernel(inner=True)
def _solve_transposed(factor: Floats, z: Floats) -> None:
    """Overwrite z with U'⁻¹z, U the leading upper triangle of `factor`."""
    for i in range(len(z)):
        z[i] /= factor[i, i]
        if z[i] != 0.0:
            add_multiple(z[i + 1 :], -z[i], factor[i, i + 1 :])


@kernel(inner=True)
def _newton_direction(factor: Floats, direction: Floats, ones: Floats) -> None:
    """Overwrite a gradient g with the d that solves U'Ud + b = g and Σd = 0. `ones` is U'⁻¹1."""
    size = len(direction)
    _solve_transposed(factor, direction)
    add_multiple(direction, -dot(ones, direction) / dot(ones, ones), ones)
    total = 0.0
    for i in range(size - 1, -1, -1):
        direction[i] = (direction[i] - dot(direction[i + 1 :], factor[i, i + 1 :])) / factor[i, i]
        total += direction[i]
    for i in range(size):
        keep_rolled()
        direction[i] -= total / size


@kernel(reorder=True, inner=True)
def _drop_column(factor: Floats, ones: Floats, size: int, dropped: int, spare: Floats) -> None:
    """Take a row and column out of U'U, and restore the triangle by Givens rotations."""
    for i in range(dropped + 1):
        target, source = factor[i, dropped : size - 1], factor[i, dropped + 1 :]
        for t in range(len(target)):
            spare[t] = source[t]
        for t in range(len(target)):
            target[t] = spare[t]
    carried = ones[dropped]
    for i in range(dropped, size - 1):
        target, source, rest = factor[i, i : size - 1], factor[i + 1, i + 1 :], spare[i - dropped :]
        length = np.sqrt(source[0] * source[0] + rest[0] * rest[0])
        cosine, sine = source[0] / length, rest[0] / length
        for t in range(len(target)):
            first, second = source[t], rest[t]
            target[t], rest[t] = cosine * first + sine * second, cosine * second - sine * first
        below = ones[i + 1]
        ones[i], carried = cosine * below + sine * carried, cosine * carried - sine * below


@kernel
def pivot(
    gram: Floats,
    beta: Floats,
    residual: Floats,
    bounds: Floats,
    epsilon: float,
    tolerance: float,
    steps: int,
    constant: float,
    factor: Floats,
    basis: Ints,
    side: Floats,
    size: int,
    scratch: Floats,
) -> tuple[int, bool]:
    """The active-set method (Scheinberg 2006), whose speed does not depend on the conditioning.

    The rows basis[:size] may move, each on its `side` of zero, and `factor` holds the Cholesky
    factor of their block of gram + constant. Each step is a Newton step for them, cut short where
    one reaches a bound and leaves. Once they are optimal, the worst violator of the others enters.
    Returns the new size, and whether no violation is above `tolerance`. `factor` must have room
    for `steps` more rows. `scratch` is four rows of ones, as long as β.
    """
    n = len(beta)
    change, gradient, direction, ones = scratch[0], scratch[1], scratch[2], scratch[3]
    _solve_transposed(factor, ones[:size])
    for _ in range(steps):
        low, high = np.inf, -np.inf
        for k in range(size):
            keep_rolled()
            gradient[k] = residual[basis[k]] - epsilon * side[k]
            low, high = min(low, gradient[k]), max(high, gradient[k])
        level = 0.5 * (low + high) if size else 0.0
        for k in range(size):
            keep_rolled()
            gradient[k] -= level

        if high - low <= 0.25 * tolerance:
            best = _LEAST_KEY
            for t in range(n):
                rise = residual[t] + _rise_shift(beta[t], bounds[1, t], epsilon) - level
                fall = level - residual[t] - _fall_shift(beta[t], bounds[0, t], epsilon)
                change[t] = rise if rise > fall else -fall
                best = max(best, _key(max(rise, fall), t))
            new = best & (MAX_ROWS - 1)
            if best <= _key(0.5 * tolerance, new):
                return size, True
            basis[size] = new
            signed = beta[new] if beta[new] else change[new]
            side[size] = 1.0 if signed > 0.0 else -1.0
            column = direction[:size]
            for k in range(size):
                keep_rolled()
                column[k], gradient[k] = gram[new, basis[k]] + constant, 0.0
            _solve_transposed(factor, column)
            for k in range(size):
                keep_rolled()
                factor[k, size] = column[k]
            own = gram[new, new] + constant
            factor[size, size] = np.sqrt(max(own - dot(column, column), RIDGE * own))
            ones[size] = (1.0 - dot(column, ones)) / factor[size, size]
            gradient[size] = change[new]
            size += 1
            if size == 1:
                continue

        for k in range(size):
            keep_rolled()
            direction[k] = gradient[k]
        _newton_direction(factor, direction[:size], ones[:size])
        for t in range(n):
            change[t] = 0.0
        for k in range(size):
            keep_rolled()
            add_multiple(change, direction[k], gram[basis[k]])
        curvature = 0.0
        for k in range(size):
            keep_rolled()
            curvature += direction[k] * change[basis[k]]
        step = dot(gradient[:size], direction) / curvature if curvature > 0.0 else np.inf

        blocked, stops = int(np.int64(-1)), gradient  # a literal would compile a second time
        for k in range(size):
            keep_rolled()
            bound = bounds[1, basis[k]] if side[k] > 0.0 else bounds[0, basis[k]]
            stops[k] = bound if direction[k] * side[k] > 0.0 else 0.0
            room = abs((stops[k] - beta[basis[k]]) / direction[k])
            if room < step:
                step, blocked = room, k
        if not step < np.inf:
            break
        for k in range(size):
            keep_rolled()
            beta[basis[k]] = _move(beta[basis[k]], step * direction[k], stops[k])
        add_multiple(residual, -step, change)
        if blocked >= 0:
            beta[basis[blocked]] = stops[blocked]
            _drop_column(factor, ones, size, dropped=blocked, spare=change)
            size -= 1
            for k in range(blocked, size):
                keep_rolled()
                basis[k], side[k] = basis[k + 1], side[k + 1]
    return size, False
