"""The kernel that follows the nearest point of a cone while its target moves along a line."""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.records import Bools, Floats, Ints

# Added to the constraints' correlations, which are all 1 where a smooth is nearly a line.
RIDGE = 1e-13
_PIVOTS_A_CONSTRAINT = 20


@kernel(reorder=True, allocates=True)
def follow(
    correlation: Floats,
    slack: Floats,
    rates: Floats,
    counted: Bools,
    radius: float,
    multipliers: Floats,
    reached: Floats,
) -> None:
    """For each row c of `rates`, solve a + t·c + Cμ ≥ 0, μ ≥ 0, with one of each pair zero.

    a is the positive `slack`, and C the `correlation`; only the `counted` constraints take part.
    Let the constraints be a + Mu ≥ 0, so that C = MM', and let c = Mg. Then u = t·g + M'μ is the
    nearest point to t·g that meets them. It is piecewise linear in t, and is followed from t = 0
    as constraints bind and are released (Best 1996).

    If `radius` is 0, it stops at t = 1. Otherwise g is a unit vector, it stops where |u| is the
    radius, and g'u is written to `reached`. μ is written to `multipliers`, if that has the row.

    Rows in turn are often alike. So it first tries to mend the last row's binding constraints, one
    fault at a time. That is far quicker, but need not end.
    """
    # A path that stops at 1 counts t from there, or its last slacks would be lost in cancellation.
    m, size, origin = len(slack), 0, 0.0 if radius > 0 else 1.0
    # L is Cholesky's factor of the `active` block of C, and `forward` has L⁻¹a and L⁻¹c.
    active, is_active, triangle = np.empty(m, np.int64), np.zeros(m, np.bool_), np.empty((m, m))
    forward, back, level, rate = np.empty((2, m)), np.empty((2, m)), np.empty(m), np.empty(m)
    for row in range(len(rates)):
        solved, last, pivots, mends = 0, -1, 0, m // 2 + 2
        for i in range(size):
            if not counted[row, active[i]]:
                mends = 0
        while True:
            if pivots == mends:  # begin the path
                size, solved, last = 0, 0, -1
                for j in range(m):
                    is_active[j] = False
            for i in range(solved, size):
                of_rate = rates[row, active[i]]
                of_slack = slack[active[i]] + origin * of_rate
                for j in range(i):
                    of_slack -= triangle[i, j] * forward[0, j]
                    of_rate -= triangle[i, j] * forward[1, j]
                forward[0, i], forward[1, i] = of_slack / triangle[i, i], of_rate / triangle[i, i]

            # With these constraints μ = back[0] + t·back[1], and the slack is level + t·rate.
            for j in range(m):
                level[j], rate[j] = slack[j] + origin * rates[row, j], rates[row, j]
                back[0, j], back[1, j] = -forward[0, j], -forward[1, j]
            room, left, cross = radius * radius, 1.0, 0.0
            for i in range(size - 1, -1, -1):
                back[0, i] = of_slack = back[0, i] / triangle[i, i]
                back[1, i] = of_rate = back[1, i] / triangle[i, i]
                room -= forward[0, i] ** 2
                left -= forward[1, i] ** 2 + RIDGE * of_rate**2
                cross += forward[0, i] * forward[1, i]
                for j in range(i):
                    back[0, j] -= of_slack * triangle[i, j]
                    back[1, j] -= of_rate * triangle[i, j]
                own = correlation[active[i]]
                for j in range(m):
                    level[j] += of_slack * own[j]
                    rate[j] += of_rate * own[j]
            for i in range(size):
                level[active[i]], rate[active[i]] = back[0, i], back[1, i]

            # |u|² = radius² − room + t²·left, and g'u = t·left − cross.
            end = np.sqrt((room if room > 0 else 0.0) / (left if left > RIDGE else RIDGE))
            first, worst, event = end, 0.0, -1
            for j in range(m):
                if not counted[row, j]:
                    continue
                if pivots < mends:
                    if level[j] + end * rate[j] < worst:
                        worst, event = level[j] + end * rate[j], j
                elif rate[j] < 0 and j != last and level[j] < -first * rate[j]:
                    first, event = -level[j] / rate[j], j
            if event < 0 and pivots < mends and radius > 0 and not room > 0:
                pivots = mends  # these constraints cannot all bind within the radius
                continue
            pivots += 1
            if event < 0 or pivots > _PIVOTS_A_CONSTRAINT * m:
                break
            if is_active[event]:
                solved = _release(active, triangle, size, event)
                size -= 1
            else:
                _bind(correlation, active, triangle, size, event)
                solved, size = size, size + 1
            is_active[event], last = not is_active[event], event
        reached[row] = (end * left if left > RIDGE else 0.0) - cross
        if row < len(multipliers):
            for i in range(size):
                multipliers[row, active[i]] = back[0, i] + end * back[1, i]


@kernel(inline=True)
def _bind(correlation: Floats, active: Ints, triangle: Floats, size: int, new: int) -> None:
    """Add a last row to the factor."""
    active[size], pivot = new, 1 + RIDGE
    for j in range(size):
        entry = correlation[new, active[j]]
        for h in range(j):
            entry -= triangle[size, h] * triangle[j, h]
        triangle[size, j] = entry = entry / triangle[j, j]
        pivot -= entry * entry
    triangle[size, size] = np.sqrt(pivot if pivot > RIDGE else RIDGE)


@kernel(inline=True)
def _release(active: Ints, triangle: Floats, size: int, old: int) -> int:
    """Remove a row from the factor, and rotate it back to a triangle. Return where it was."""
    place = 0
    while active[place] != old:
        place += 1
    for i in range(place, size - 1):
        active[i] = active[i + 1]
        for j in range(i + 2):
            triangle[i, j] = triangle[i + 1, j]
    for j in range(place, size - 1):
        length = np.sqrt(triangle[j, j] ** 2 + triangle[j, j + 1] ** 2)
        cosine, sine = triangle[j, j] / length, triangle[j, j + 1] / length
        for i in range(j, size - 1):
            one, other = triangle[i, j], triangle[i, j + 1]
            triangle[i, j], triangle[i, j + 1] = (
                cosine * one + sine * other,
                cosine * other - sine * one,
            )
    return place
