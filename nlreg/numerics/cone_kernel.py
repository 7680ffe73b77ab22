"""The kernel that follows the nearest point of a cone while its target moves along a line."""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.records import Bools, Floats

# Added to the constraints' correlations, which are all 1 where a smooth is nearly a line.
RIDGE = 1e-13
_PIVOTS_A_CONSTRAINT = 20


@kernel(reorder=True)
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
    """
    m = len(slack)
    active, is_active = np.empty(m, np.int64), np.empty(m, np.bool_)
    triangle, forward, back = np.empty((m, m)), np.empty((2, m)), np.empty((2, m))
    level, rate = np.empty(m), np.empty(m)
    for row in range(len(rates)):
        size, factorised, last, pivots = 0, 0, -1, 0
        for j in range(m):
            is_active[j] = False
        while True:
            # Cholesky's factor L of the active block of C, with L⁻¹a and L⁻¹c.
            for i in range(factorised, size):
                own = active[i]
                of_slack, of_rate, pivot = slack[own], rates[row, own], 1 + RIDGE
                for j in range(i):
                    entry = correlation[own, active[j]]
                    for h in range(j):
                        entry -= triangle[i, h] * triangle[j, h]
                    triangle[i, j] = entry = entry / triangle[j, j]
                    pivot -= entry * entry
                    of_slack -= entry * forward[0, j]
                    of_rate -= entry * forward[1, j]
                triangle[i, i] = pivot = np.sqrt(pivot if pivot > RIDGE else RIDGE)
                forward[0, i], forward[1, i] = of_slack / pivot, of_rate / pivot

            # On this piece μ = back[0] + t·back[1], and the slack is level + t·rate.
            for j in range(m):
                level[j], rate[j] = slack[j], rates[row, j]
            room, left, cross, ridged = radius * radius, 1.0, 0.0, 0.0
            for i in range(size - 1, -1, -1):
                of_slack, of_rate = -forward[0, i], -forward[1, i]
                room -= of_slack * of_slack
                left -= of_rate * of_rate
                cross += of_slack * of_rate
                for j in range(i + 1, size):
                    of_slack -= triangle[j, i] * back[0, j]
                    of_rate -= triangle[j, i] * back[1, j]
                back[0, i] = of_slack = of_slack / triangle[i, i]
                back[1, i] = of_rate = of_rate / triangle[i, i]
                ridged += RIDGE * of_rate * of_rate
                for j in range(m):
                    level[j] += of_slack * correlation[active[i], j]
                    rate[j] += of_rate * correlation[active[i], j]
            for i in range(size):
                level[active[i]], rate[active[i]] = back[0, i], back[1, i]

            # |u|² = radius² − room + t²·left, and g'u = t·left − cross.
            room, left = (room if room > 0 else 0.0), left - ridged
            end = 1.0 if radius == 0 else np.sqrt(room / (left if left > RIDGE else RIDGE))
            first, event = end, -1
            for j in range(m):
                if rate[j] < 0 and j != last and counted[row, j] and level[j] < -first * rate[j]:
                    first, event = -level[j] / rate[j], j
            pivots += 1
            if event < 0 or pivots > _PIVOTS_A_CONSTRAINT * m:
                break
            factorised = size
            if is_active[event]:
                size, factorised = size - 1, 0
                while active[factorised] != event:
                    factorised += 1
                for i in range(factorised, size):
                    active[i] = active[i + 1]
            else:
                active[size], size = event, size + 1
            is_active[event], last = not is_active[event], event
        reached[row] = (end * left if left > RIDGE else 0.0) - cross
        if row < len(multipliers):
            for i in range(size):
                multipliers[row, active[i]] = back[0, i] + end * back[1, i]
