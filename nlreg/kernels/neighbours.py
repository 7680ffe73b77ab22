"""Searches for the nearest points, by Minkowski distance.

Each fills a row of `keys` for every query. A key is a score that rises with distance, read as an
integer, with the point's number in the low bits that `mask` marks. A row arrives full of infinity
and keeps its largest key first.
"""

import math

import numpy as np
from numpy.typing import NDArray

from nlreg.kernels.jit import kernel
from nlreg.kernels.shared import exp
from nlreg.records import Floats, Ints

Singles = NDArray[np.float32]
Index = int | np.integer

LEAF = 64  # points in a leaf of the tree, at most
TILE = 512  # points in one matrix product
STRIP = 64  # scores that one vectorised test passes over
SORTED = 48  # rows up to this long are kept sorted, which needs no branch; longer ones are heaps

_ATANH = tuple(2.0 / (2 * term + 1) for term in range(9))


@kernel
def _key(score: float, point: Index, mask: int) -> int:
    return int((np.float64(score).view(np.int64) & ~mask) | np.int64(point))


@kernel
def _lowest_bit(bits: np.uint64) -> np.uint64:
    """The place of the lowest bit that is set, read from the exponent of that bit as a float."""
    lowest = np.float64(bits & (~bits + np.uint64(1)))
    return np.uint64((np.float64(lowest).view(np.int64) >> 52) - 1023)


@kernel
def _offer(keys: Ints, i: Index, candidates: Ints, count: Index, mask: int) -> float:
    """Keep in row i the least of it and of candidates[:count]. Returns the score now to beat."""
    one, last = np.uint64(1), np.uint64(keys.shape[1] - 1)
    for c in range(count):
        key, at, child = candidates[c], np.uint64(0), one
        if last < SORTED:
            key = min(key, keys[i, 0])
            for slot in range(last):
                following = keys[i, slot + one]
                keys[i, slot], key = max(key, following), min(key, following)
            keys[i, last] = key
            continue
        if key >= keys[i, 0]:
            continue
        while child <= last:
            child += np.uint64(keys[i, min(child + one, last)] > keys[i, child])
            if keys[i, child] <= key:
                break
            keys[i, at] = keys[i, child]
            at, child = child, child + child + one
        keys[i, at] = key
    return np.int64(keys[i, 0] & ~mask).view(np.float64)


@kernel(inline=True)
def _power(x: float, p: float) -> float:
    """|x|ᵖ in plain arithmetic, which vectorises: log m = 2 atanh((m − 1)/(m + 1)) for m near 1."""
    bits = np.float64(abs(x)).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # the constant is √½
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    c, t = _ATANH, s * s
    tail = c[4] + t * (c[5] + t * (c[6] + t * (c[7] + t * c[8])))
    log = exponent * math.log(2.0) + s * (c[0] + t * (c[1] + t * (c[2] + t * (c[3] + t * tail))))
    return exp(p * log) if x != 0.0 else 0.0


@kernel(reorder=True)
def _measure(query: Floats, points: Floats, p: float, limit: float, scores: Floats) -> None:
    """Replace the lower bounds in `scores` that are under `limit` by the exact scores."""
    root = 2.0 / p if 1.0 < p <= 2.0 else 1.0 / p
    for t in range(len(points)):
        if 0.0 < scores[t] < limit:
            # In units of the bound, the powers of the differences neither overflow nor vanish.
            unit, total = np.sqrt(scores[t]) if 1.0 < p <= 2.0 else scores[t], 0.0
            for j in range(len(query)):
                total += _power((query[j] - points[t, j]) / unit, p)
            scores[t] *= total**root


@kernel
def build_tree(points: Floats, order: Ints, nodes: Ints, boxes: Floats) -> int:
    """A k-d tree (Friedman, Bentley and Finkel 1977), split at the mean of the widest side.

    Permutes `order`, so that a node (first, last, left child or 0) is a range of it, and fills
    each node's box. Returns the number of nodes.
    """
    dimensions = points.shape[1]
    nodes[0, 1] = len(order)
    node, count = 0, 1
    while node < count:
        first, last = nodes[node, 0], nodes[node, 1]
        widest, cut, axis = -1.0, 0.0, 0
        for j in range(dimensions):
            low, high, total = np.inf, -np.inf, 0.0
            for i in range(first, last):
                value = points[np.uint64(order[np.uint64(i)]), j]
                low, high, total = min(low, value), max(high, value), total + value
            boxes[node, j, 0], boxes[node, j, 1] = low, high
            if high - low > widest:
                widest, cut, axis = high - low, total / (last - first), j
        if last - first > LEAF:
            middle = first
            for i in range(first, last):
                point = order[i]
                order[i], order[middle] = order[middle], point
                middle += points[point, axis] < cut
            # Boxes are measured, so any split is valid; this keeps the depth logarithmic.
            margin = (last - first) // 8
            middle = min(max(middle, first + margin), last - margin)
            nodes[node, 2] = count
            nodes[count, 0], nodes[count, 1] = first, middle
            nodes[count + 1, 0], nodes[count + 1, 1] = middle, last
            count += 2
        node += 1
    return count


@kernel
def _accumulate(score: float, gap: float, p: float) -> float:
    """Add a coordinate to a score that is cheap and bounds the distance from below.

    It is the sum of the gaps for p ≤ 1, of their squares for p ≤ 2, and else the largest gap.
    """
    if p <= 1.0:
        return score + abs(gap)
    if p <= 2.0:
        return score + gap * gap
    return abs(gap) if abs(gap) > score else score


@kernel
def _gap(value: float, low: float, high: float) -> float:
    inside = value if value > low else low
    return (inside if inside < high else high) - value


@kernel
def search_tree(
    points: Floats,
    columns: Floats,
    nodes: Ints,
    boxes: Floats,
    p: float,
    queries: Floats,
    keys: Ints,
    mask: int,
) -> None:
    """Depth-first search, nearer child first. `columns` is pointsᵀ with LEAF columns to spare.

    Keys hold the distance, squared if 1 < p ≤ 2. Indices are unsigned, which spares each a test.
    """
    one, dimensions = np.uint64(1), np.uint64(points.shape[1])
    lanes = np.uint64(columns.shape[1] - len(points))
    scores, candidates = np.empty(LEAF), np.empty(LEAF, np.int64)
    pending, bounds = np.empty(256, np.uint64), np.empty(256)
    for i in range(np.uint64(len(queries))):
        pending[0], bounds[0], depth, limit = 0, 0.0, one, np.inf
        while depth:
            depth -= one
            node, bound = pending[depth], bounds[depth]
            while bound < limit and nodes[node, 2]:
                left = np.uint64(nodes[node, 2])
                right, to_left, to_right = left + one, 0.0, 0.0
                for j in range(dimensions):
                    value = queries[i, j]
                    to_left = _accumulate(
                        to_left, _gap(value, boxes[left, j, 0], boxes[left, j, 1]), p
                    )
                    to_right = _accumulate(
                        to_right, _gap(value, boxes[right, j, 0], boxes[right, j, 1]), p
                    )
                swap = np.uint64(to_right < to_left)
                node, bound = left + swap, to_right if to_right < to_left else to_left
                pending[depth], bounds[depth] = (
                    right - swap,
                    to_left if to_left > to_right else to_right,
                )
                depth += np.uint64(bounds[depth] < limit)
            if bound >= limit:
                continue

            # Every leaf is read at full width, so that the loops have no scalar remainder.
            first = np.uint64(nodes[node, 0])
            size = np.uint64(nodes[node, 1]) - first
            if dimensions & one:
                value = queries[i, 0]
                for t in range(lanes):
                    scores[t] = _accumulate(0.0, columns[0, first + t] - value, p)
            else:
                scores[:] = 0.0
            for j in range(dimensions & one, dimensions, one + one):
                value, following = queries[i, j], queries[i, j + one]
                for t in range(lanes):
                    score = _accumulate(scores[t], columns[j, first + t] - value, p)
                    scores[t] = _accumulate(score, columns[j + one, first + t] - following, p)
            if p != 2.0 and p != 1.0 and p != np.inf:
                _measure(queries[i], points[first : first + size], p, limit, scores)

            passed, count = np.uint64(0), np.int64(0)
            for t in range(lanes):
                passed |= np.uint64((scores[t] < limit) & (t < size)) << t
            while passed:
                lane = _lowest_bit(passed)
                candidates[count] = _key(scores[lane], first + lane, mask)
                passed, count = passed & (passed - one), count + 1
            if count:
                limit = _offer(keys, np.int64(i), candidates, count, mask)


@kernel(reorder=True)
def search_product(
    points: Floats,
    screen: Singles,
    queries: Floats,
    probes: Singles,
    lengths: Floats,
    unit: float,
    keys: Ints,
    mask: int,
) -> None:
    """Euclidean search: screen by a single-precision product, and measure what passes exactly.

    probes · screenᵀ + lengths must not exceed the squared distances in `unit`s. `screen` is padded
    to a whole number of tiles. Keys hold squared distances.
    """
    strip, limits = np.uint64(min(STRIP, len(screen))), np.full(len(queries), np.inf)
    scores, candidates = np.empty((len(queries), TILE), np.float32), np.empty(STRIP, np.int64)
    for start in range(0, len(screen), TILE):
        np.dot(probes, screen[start : start + TILE].T, scores)
        for i in range(len(queries)):
            limit = np.float32(limits[i])
            for first in range(0, min(TILE, len(points) - start), STRIP):
                passed = False
                for t in range(strip):
                    passed |= not scores[i, np.uint64(first) + t] > limit
                if not passed:
                    continue
                bits, count, size = (
                    np.uint64(0),
                    np.int64(0),
                    np.uint64(len(points) - start - first),
                )
                for t in range(strip):
                    bits |= (
                        np.uint64((not scores[i, np.uint64(first) + t] > limit) & (t < size)) << t
                    )
                while bits:
                    point, square = start + first + np.int64(_lowest_bit(bits)), 0.0
                    for j in range(points.shape[1]):
                        square += (queries[i, j] - points[point, j]) ** 2
                    candidates[count] = _key(square, point, mask)
                    bits, count = bits & (bits - np.uint64(1)), count + 1
                limits[i] = _offer(keys, i, candidates, count, mask) / unit**2 - lengths[i]
                limit = np.float32(limits[i])


@kernel(reorder=True)
def _add_powers(totals: Floats, sign: float, value: float, column: Floats, p: float) -> None:
    if p == 2.0:
        for t in range(len(totals)):
            totals[t] += sign * (column[t] - value) * (column[t] - value)
    elif p == 1.0:
        for t in range(len(totals)):
            totals[t] += sign * abs(column[t] - value)
    else:
        for t in range(len(totals)):
            totals[t] += sign * _power(column[t] - value, p)


@kernel
def sum_powers(columns: Floats, p: float, queries: Floats, totals: Floats) -> None:
    """Add Σ|query − point|ᵖ to `totals`, for every query and point."""
    for j in range(len(columns)):
        for i in range(len(queries)):
            _add_powers(totals[i], 1.0, queries[i, j], columns[j], p)


@kernel
def search_changed(
    totals: Floats,
    columns: Floats,
    p: float,
    old: Floats,
    new: Floats,
    rows: Ints,
    seeds: Ints,
    keys: Ints,
    mask: int,
) -> None:
    """Search from the `totals` of `sum_powers`, for `rows` whose values in `columns` changed.

    `seeds` are each row's nearest points before the change, which give a first bound. Keys hold
    sums of powers.
    """
    n, width = totals.shape[1], keys.shape[1]
    scores, candidates = np.empty(n), np.empty(n, np.int64)
    for i in range(len(rows)):
        row = rows[i]
        for t in range(n):
            scores[t] = totals[row, t]
        for j in range(len(columns)):
            if new[row, j] != old[row, j]:
                _add_powers(scores, -1.0, old[row, j], columns[j], p)
                _add_powers(scores, 1.0, new[row, j], columns[j], p)
        limit = np.inf
        if seeds.shape[1] >= width:
            limit = 0.0
            for t in range(width):
                limit = max(limit, scores[seeds[row, t]])
        count = np.int64(0)
        for first in range(np.uint64(0), np.uint64(n), np.uint64(STRIP)):
            passed = np.uint64(0)
            for t in range(min(np.uint64(STRIP), np.uint64(n) - first)):
                passed |= np.uint64(scores[first + t] <= limit) << t
            while passed:
                point = first + _lowest_bit(passed)
                # What is left of a term that was added and taken away is rounding.
                score = scores[point] if scores[point] > 1e-13 * totals[row, point] else 0.0
                candidates[count] = _key(score, point, mask)
                passed, count = passed & (passed - np.uint64(1)), count + 1
        _offer(keys, i, candidates, count, mask)
