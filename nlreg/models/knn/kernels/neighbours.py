"""Searches for the nearest points, by Minkowski distance.

Each fills a row of `keys` for every query. A key is a score that rises with distance, read as an
integer, with the point's number in the low bits that `mask` marks. A row arrives full of infinity,
and its first entry is always the key to beat. Up to SORTED neighbours are kept in descending order,
which needs no branch. More go in a pool with room for twice as many, which the second entry counts.
"""

import numpy as np
from numpy.typing import NDArray

from nlreg.numerics.jit import kernel
from nlreg.numerics.lanes import (
    LANES,
    Vector,
    below,
    filled,
    greater,
    keep_rolled,
    lesser,
    load,
    lowest_bit,
    recast,
    store,
)
from nlreg.numerics.shared import exp, log
from nlreg.records import Floats, Ints

Singles = NDArray[np.float32]
Index = int | np.integer

TILE = 48  # points that stay in the cache while every query meets them
SORTED = 72  # the most neighbours that are kept in order

_NONE = 0x7FF << 52  # the key of an infinite score
_CHILD = 127  # a mask for a child's place among its siblings


@kernel(inner=True)
def _key(score: float, point: Index, mask: int) -> int:
    return int((recast(score) & ~mask) | np.int64(point))


@kernel(inner=True)
def _select(keys: Ints, row: Index, first: int, last: int, place: int) -> None:
    """Rearrange a range of a row, so that lesser keys come before `place` and greater after."""
    while last - first > 1:
        middle, end = (first + last) >> 1, last - 1
        pivot, keys[row, middle] = keys[row, middle], keys[row, end]
        cut = np.uint64(first)
        for t in range(np.uint64(first), np.uint64(end)):
            key = keys[row, t]
            keys[row, t], keys[row, cut] = keys[row, cut], key
            cut += np.uint64(key < pivot)
        keys[row, end], keys[row, cut] = keys[row, cut], pivot
        at = int(np.int64(cut))
        if at < place:
            first = at + 1
        elif at > place:
            last = at
        else:
            last = first


@kernel(inner=True)
def _offer(keys: Ints, i: Index, key: int, mask: int) -> float:
    """Keep a key in row i, if it may be among the least. Returns the score now to beat."""
    one, row, size = np.uint64(1), np.uint64(i), keys.shape[1]
    if key < keys[row, 0] and size <= SORTED:
        for slot in range(np.uint64(size - 1)):
            following = keys[row, slot + one]
            keys[row, slot], key = greater(key, following), lesser(key, following)
        keys[row, np.uint64(size - 1)] = key
    elif key < keys[row, 0]:
        keys[row, np.uint64(keys[row, 1] + 2)] = key
        keys[row, 1] += 1
        if keys[row, 1] + 2 == size:
            _select(keys, row, 2, size, size // 2)
            keys[row, 0], keys[row, 1] = keys[row, size // 2], size // 2 - 1
    return recast(keys[row, 0] & ~mask)


@kernel(inline=True)
def _power(x: float, p: float) -> float:
    """|x|ᵖ in plain arithmetic, so that a loop over it vectorises."""
    return exp(p * log(abs(x))) if x != 0.0 else 0.0


@kernel(reorder=True, inner=True, allocates=True)
def _make_exact(
    group: Floats, points: Floats, p: float, scores: Floats, numbers: Ints, count: int
) -> None:
    """Turn listed scores from the bounds of `_accumulate` into what they bound."""
    size, squared = count * LANES, 1.0 < p <= 2.0
    differences, units, totals = np.empty((count, LANES)), np.empty(size), np.empty(size)
    each_difference, each_score = differences.ravel(), scores.ravel()
    for t in range(size):
        # In units of the bound, the powers of the differences neither overflow nor vanish.
        bound = each_score[t]
        unit = np.sqrt(bound) if squared else bound
        units[t], totals[t] = unit if bound else 1.0, 0.0
    for j in range(len(group)):
        for c in range(count):
            store(differences, c, 0, load(group, j, 0) - points[numbers[c], j])
        for t in range(size):
            totals[t] += _power(each_difference[t] / units[t], p)
    exponent = 2.0 / p if squared else 1.0 / p
    for t in range(size):
        each_score[t] *= _power(totals[t], exponent)


@kernel(reorder=True, inner=True)
def _accumulate(scores: Vector, differences: Vector, p: float) -> Vector:
    """Add a coordinate to scores that are cheap and bound the distance from below.

    They are the sum of absolute differences for p ≤ 1, of squares for p ≤ 2, and else the largest.
    """
    if 1.0 < p <= 2.0:
        return scores + differences * differences
    sizes = recast(recast(differences) & 0x7FFFFFFFFFFFFFFF)
    return scores + sizes if p <= 1.0 else greater(scores, sizes)


@kernel(reorder=True, inner=True)
def _score_boxes(
    group: Floats, low: Floats, high: Floats, first: int, last: int, p: float, out: Floats
) -> None:
    """Write the queries' scores for the boxes first to last."""
    for node in range(first, last):
        scores = filled(0.0)
        for j in range(len(group)):
            values, i = load(group, j, 0), np.uint64(node)
            inside = lesser(greater(values, filled(low[i, j])), filled(high[i, j]))
            scores = _accumulate(scores, inside - values, p)
        store(out, node - first, 0, scores)


@kernel(reorder=True, inner=True)
def _score_points(
    group: Floats,
    points: Floats,
    first: int,
    last: int,
    p: float,
    limits: Vector,
    out: Floats,
    numbers: Ints,
) -> int:
    """List the scores and numbers of the points within any query's limit. Returns how many."""
    count = np.int64(0)
    # Two at once, as each sum must wait for its last term. More would not fit AVX2's registers.
    for i in range(first, last, 2):
        a = b = filled(0.0)
        following = np.uint64(lesser(i + 1, last - 1))
        for j in range(len(group)):
            values = load(group, j, 0)
            a = _accumulate(a, values - points[np.uint64(i), j], p)
            b = _accumulate(b, values - points[following, j], p)
        point = i
        for scores in (a, b):
            store(out, count, 0, scores)
            numbers[np.uint64(count)] = point
            if (below(scores, limits) != 0) & (point < last):
                count += 1
            point += 1
    return int(count)


@kernel(inner=True)
def _merge(best: Ints, scores: Floats, numbers: Ints, count: int, mask: int) -> Vector:
    """Pass the listed points through `best`, whose lanes ascend. Returns the scores now to beat."""
    store(scores, count, 0, filled(np.inf))
    for c in range(0, count, 2):
        first = (recast(load(scores, c, 0)) & ~mask) | numbers[np.uint64(c)]
        second = (recast(load(scores, c + 1, 0)) & ~mask) | (numbers[np.uint64(c + 1)] & mask)
        for slot in range(len(best)):
            held = load(best, slot, 0)
            held, first = lesser(held, first), greater(held, first)
            held, second = lesser(held, second), greater(held, second)
            store(best, slot, 0, held)
    return recast(load(best, len(best) - 1, 0) & ~mask)


@kernel(reorder=True)
def search_tree(
    points: Floats,
    nodes: Ints,
    low: Floats,
    high: Floats,
    group: Floats,
    best: Ints,
    scores: Floats,
    reach: Floats,
    thresholds: Floats,
    lists: Ints,
    p: float,
    unusual_p: float | None,
    queries: Floats,
    keys: Ints,
    mask: int,
) -> int:
    """Search a tree for LANES queries at once, which share most of the work if they are near.

    Each query is first followed down to its home, the leaf that seems nearest. The nodes passed
    over are then opened, deepest first, if they are in any query's reach; `reach` has room for all
    that wait. Keys hold the distance, squared if 1 < p ≤ 2. `unusual_p` is p, unless that is 1, 2
    or infinity. `group` to `lists` are scratch, and there are four lists as long as `reach`.
    Returns how many points were scored.
    """
    numbers, waiting, homes, home_lanes, scored = lists[0], lists[1], lists[2], lists[3], 0
    for start in range(0, len(queries), LANES):
        size = lesser(len(queries) - start, LANES)
        for lane in range(LANES):
            thresholds[0, lane] = np.inf if lane < size else 0.0
            for j in range(len(group)):
                keep_rolled()
                group[j, lane] = queries[start + lesser(lane, size - 1), j]
        limits = load(thresholds, 0, 0)
        for slot in range(len(best)):
            keep_rolled()
            store(best, slot, 0, recast(limits))
        homes[0], home_lanes[0] = 0, (1 << size) - 1
        head, tail, top = 0, 1, 0
        while head < tail or top:
            if head < tail:
                node, lanes, head = np.uint64(homes[head]), home_lanes[head], head + 1
            else:
                node, lanes, top = np.uint64(waiting[np.uint64(top - 1)]), 0, top - 1
                if not below(load(reach, top, 0), limits):
                    continue

            if nodes[node, 3]:
                first, last = nodes[node, 2], nodes[node, 3]
                _score_boxes(group, low, high, first=first, last=last, p=p, out=scores)
                nearest = filled(_NONE)
                for c in range(last - first if lanes else 0):
                    keep_rolled()
                    nearest = lesser(nearest, (recast(load(scores, c, 0)) & ~_CHILD) | c)
                for c in range(last - first):
                    box = load(scores, c, 0)
                    home = lanes & ~below(nearest, (recast(box) & ~_CHILD) | c)
                    homes[np.uint64(tail)], home_lanes[np.uint64(tail)] = first + c, home
                    waiting[np.uint64(top)] = first + c
                    store(reach, top, 0, box)
                    if home != 0:
                        tail += 1
                    if (home == 0) & (below(box, limits) != 0):
                        top += 1
                continue

            first, last = nodes[node, 0], nodes[node, 1]
            count = _score_points(
                group,
                points,
                first=first,
                last=last,
                p=p,
                limits=limits,
                out=scores,
                numbers=numbers,
            )
            scored += last - first
            if unusual_p is not None:  # only then is it compiled
                _make_exact(group, points, p=unusual_p, scores=scores, numbers=numbers, count=count)
            if len(best):
                limits = _merge(best, scores, numbers, count=count, mask=mask)
                continue
            for c in range(count):
                near = below(load(scores, c, 0), limits)
                while near:
                    lane, near = lowest_bit(near), near & (near - 1)
                    key = _key(scores[np.uint64(c), np.uint64(lane)], numbers[c], mask)
                    thresholds[0, np.uint64(lane)] = _offer(keys, start + lane, key, mask)
            limits = load(thresholds, 0, 0)
        for lane in range(size):
            for slot in range(len(best)):
                keep_rolled()
                keys[start + lane, slot] = best[slot, lane]
    return scored


@kernel(reorder=True, allocates=True)
def search_product(
    points: Floats,
    screen: Singles,
    first: int,
    last: int,
    queries: Floats,
    probes: Singles,
    unit: float,
    number: int,
    their_keys: Ints,
    keys: Ints,
    mask: int,
) -> None:
    """Euclidean search of the points first to last, screened by a single-precision product.

    `probes` has a matrix for each LANES queries, a column each. Its product with a point's row of
    `screen` must not exceed their squared distances in `unit`s, and what passes is measured
    exactly. Keys hold squared distances.
    If `their_keys` has a row for every point, the queries are the points from `number` on, and
    each distance serves both ends.
    """
    limits, theirs = np.empty((len(probes), LANES), np.float32), np.empty(TILE, np.float32)
    mutual, scale, zeros = len(their_keys) > 0, 1.0 / unit**2, filled(np.float32(0))
    for i in range(len(probes) * LANES):
        limits[i // LANES, i % LANES] = scale * recast(keys[i, 0]) if i < len(queries) else 0.0
    for start in range(first, last, TILE):
        for t in range(TILE):
            key = their_keys[start + t, 0] if mutual and start + t < last else 0
            theirs[t] = scale * recast(key)
        for group in range(len(probes)):
            probe, lanes = probes[group], (1 << lesser(len(queries) - group * LANES, LANES)) - 1
            for t in range(0, TILE, 6):  # more sums would not fit the registers of AVX2
                six = screen[start + t : start + t + 6]
                a = b = c = d = e = f = zeros
                for j in range(len(probe)):
                    values = load(probe, j, 0)
                    a, b, c = a + values * six[0, j], b + values * six[1, j], c + values * six[2, j]
                    d, e, f = d + values * six[3, j], e + values * six[4, j], f + values * six[5, j]
                least = lesser(lesser(lesser(a, b), lesser(c, d)), lesser(e, f))
                if not mutual and not lanes & ~below(load(limits, group, 0), least):
                    continue
                point = start + t
                for scores in (a, b, c, d, e, f):
                    reach = greater(load(limits, group, 0), filled(theirs[point - start]))
                    near = lanes & ~below(reach, scores) if point < last else 0
                    while near:
                        lane, near, square = lowest_bit(near), near & (near - 1), 0.0
                        i = group * LANES + lane
                        for j in range(points.shape[1]):
                            square += (queries[np.uint64(i), j] - points[np.uint64(point), j]) ** 2
                        limits[group, lane] = scale * _offer(
                            keys, i, _key(square, point, mask), mask
                        )
                        if mutual:
                            key = _key(square, number + i, mask)
                            theirs[point - start] = scale * _offer(their_keys, point, key, mask)
                    point += 1


@kernel(inline=True)
def _any_power(x: float, p: float) -> float:
    if p == 2.0:
        return x * x
    if p == 1.0:
        return abs(x)
    return _power(x, p)


@kernel(reorder=True)
def sum_powers(columns: Floats, p: float, queries: Floats, totals: Floats) -> None:
    """Add Σ|query − point|ᵖ to `totals`, for every query and point."""
    for j in range(len(columns)):
        for i in range(len(queries)):
            value = queries[i, j]
            for t in range(columns.shape[1]):
                totals[i, t] += _any_power(columns[j, t] - value, p)


@kernel(allocates=True)
def search_changed(
    totals: Floats,
    ranked: Ints,
    columns: Floats,
    p: float,
    starts: Ints,
    changed: Ints,
    old: Floats,
    new: Floats,
    greatest_fall: Floats,
    numbers: Ints,
    keys: Ints,
    mask: int,
) -> None:
    """Search for queries after changes, numbered as in `Changes`. Keys hold sums of powers.

    A query's `totals` from `sum_powers` ascend, and belong to the points `ranked`. A change lowers
    none by more than its `greatest_fall`, so only the first few can be among the nearest.
    """
    entries = np.empty(len(changed), np.uint64)
    for i in range(len(numbers)):
        change, row = np.uint64(numbers[i] // len(totals)), np.uint64(numbers[i] % len(totals))
        count, limit = 0, np.inf
        for e in range(starts[change], starts[change + np.uint64(1)]):
            entries[count] = e  # of a factor's many columns, only two differ
            if new[e, row] != old[e, row]:
                count += 1
        for t in range(totals.shape[1]):
            point, score = np.uint64(ranked[row, t]), totals[row, t]
            if score - greatest_fall[change, row] > limit:
                break
            for k in range(count):
                e = entries[k]
                value = columns[np.uint64(changed[e]), point]
                score += _any_power(value - new[e, row], p) - _any_power(value - old[e, row], p)
            # What is left of a term that was added and taken away is rounding.
            score = score if score > 1e-13 * totals[row, t] else 0.0
            if score < limit:
                limit = _offer(keys, i, _key(score, np.int64(point), mask), mask)
