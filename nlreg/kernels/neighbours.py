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

LEAF = 64  # points in a leaf of the tree, and children of any other node, at most
TILE = 512  # points in one matrix product
STRIP = 64  # scores that one vectorised test passes over
SORTED = 48  # rows up to this long are kept sorted, which needs no branch; longer ones are heaps

_NONE = 0x7FF << 52  # the key of an infinite score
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


@kernel(reorder=True)
def search_tree(
    points: Floats,
    columns: Floats,
    children: Ints,
    boxes: Floats,
    height: int,
    p: float,
    queries: Floats,
    keys: Ints,
    mask: int,
) -> None:
    """Depth-first search, nearest child first, of a tree whose nodes have up to LEAF children.

    A row of `children` is a range of nodes or, `height` levels below the root (the last row), of
    points. `columns` is pointsᵀ and `boxes` is (low, high) × columns × nodes. Both have LEAF to
    spare, as each node is read at full width so that the loops have no scalar remainder.
    Keys hold the distance, squared if 1 < p ≤ 2. Indices are unsigned, which spares each a test.
    """
    one, dimensions = np.uint64(1), np.uint64(points.shape[1])
    lanes, top = np.uint64(columns.shape[1] - len(points)), np.uint64(height)
    scores, candidates = np.empty(LEAF), np.empty(LEAF, np.int64)
    pending, firsts = np.empty((height + 1, LEAF), np.int64), np.empty(height + 1, np.uint64)
    for i in range(np.uint64(len(queries))):
        node, level, limit = np.uint64(len(children) - 1), top, np.inf
        while level <= top:
            first = np.uint64(children[node, 0])
            size = np.uint64(children[node, 1]) - first
            if level:
                scores[:] = 0.0
                for j in range(dimensions):
                    value = queries[i, j]
                    for t in range(lanes):
                        gap = _gap(value, boxes[0, j, first + t], boxes[1, j, first + t])
                        scores[t] = _accumulate(scores[t], gap, p)
                firsts[level] = first
                for t in range(lanes):
                    pending[level, t] = _key(scores[t] if t < size else np.inf, t, LEAF - 1)
            else:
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
                level = one

            # Go on to the nearest child not yet opened, at the lowest level that has one in reach.
            while level <= top:
                nearest = _NONE
                for t in range(lanes):
                    nearest = min(nearest, pending[level, t])
                if np.int64(nearest & -LEAF).view(np.float64) < limit:
                    lane = np.uint64(nearest & (LEAF - 1))
                    pending[level, lane] = _NONE
                    node, level = firsts[level] + lane, level - one
                    break
                level += one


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


@kernel(inline=True)
def _any_power(x: float, p: float) -> float:
    return x * x if p == 2.0 else abs(x) if p == 1.0 else _power(x, p)


@kernel(reorder=True)
def sum_powers(columns: Floats, p: float, queries: Floats, totals: Floats) -> None:
    """Add Σ|query − point|ᵖ to `totals`, for every query and point."""
    for j in range(len(columns)):
        for i in range(len(queries)):
            value = queries[i, j]
            for t in range(columns.shape[1]):
                totals[i, t] += _any_power(columns[j, t] - value, p)


@kernel
def search_changed(
    totals: Floats,
    ranked: Ints,
    columns: Floats,
    p: float,
    old: Floats,
    new: Floats,
    most: Floats,
    rows: Ints,
    keys: Ints,
    mask: int,
) -> None:
    """Search for `rows` whose values in `columns` changed. Keys hold sums of powers.

    A row's `totals` from `sum_powers` ascend, and belong to the points `ranked`. The change takes
    at `most` so much from any of them, so only the first few can be among the nearest.
    """
    candidate = np.empty(1, np.int64)
    for i in range(len(rows)):
        row, limit = np.uint64(rows[i]), np.inf
        for t in range(totals.shape[1]):
            point, score = np.uint64(ranked[row, t]), totals[row, t]
            if score - most[row] > limit:
                break
            for j in range(len(columns)):
                value = columns[j, point]
                score += _any_power(value - new[row, j], p) - _any_power(value - old[row, j], p)
            # What is left of a term that was added and taken away is rounding.
            score = score if score > 1e-13 * totals[row, t] else 0.0
            if score < limit:
                candidate[0] = _key(score, point, mask)
                limit = _offer(keys, i, candidate, 1, mask)
