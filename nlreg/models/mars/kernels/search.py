"""The knot search of MARS, its orthogonalisation, and its basis functions.

For a parent term B and a predictor x, the candidates are the linear term l = B·(x − centre) and,
at each knot t, the pair of l and a hinge c. With l present either hinge at t gives the same fit,
so c is the one that points away from the centre: it is the smaller, so an outlier in x costs it no
precision. A table holds, for each candidate, c'c, c'l and c'y with the model's columns projected
out. The model only gains columns, so one sweep over the rows brings the table up to date.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from nlreg.numerics.jit import kernel
from nlreg.records import Bools, Floats, Ints

# The rows of the table. Its columns are "stops": for each predictor its least value, its knots
# with the centre among them, and its greatest value. SQUARE is c'c, CROSS is c'l and RESPONSE is
# c'y; at the centre they are those of l. A candidate with c'c below its FLOOR is collinear. Any
# further responses have the rows after RESPONSE, and a gain is the sum of their gains.
KNOT, FLOOR, SQUARE, CROSS, RESPONSE = range(5)
# The columns of the layout, which says where each predictor's stops are.
PREDICTOR, FIRST, CENTRE, LAST = range(4)

# A candidate is collinear with the model if less than this share of its square is left.
COLLINEAR = 1e-8
# Gains that differ by less than this share are tied. It is far above rounding error, so that row
# order and units cannot settle a tie.
TIE = 1e-7
# A sweep visits the rows out of order. Asking for each this many visits early makes it about four
# times as fast once they outgrow the processor's cache.
_AHEAD = 96
# Rows of a few dozen columns that fit in the processor's cache.
_CACHED_ROWS = 2048


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    """Ask for the memory at `address` to be brought into the cache. Any address is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        for_reading, keep_close, is_data = flag(0), flag(3), flag(1)
        target = builder.inttoptr(arguments[0], pointer)
        builder.call(function, [target, for_reading, keep_close, is_data])

    return numba.void(numba.uintp), emit


@kernel
def place_knots(
    order: Ints,
    ordered: Floats,
    starts: Ints,
    anchors: Floats,
    parent: Floats,
    inside: Bools,
    grid: Ints,
    endspan: int,
    layout: Ints,
    rows: Ints,
    values: Floats,
    ends: Ints,
    knots: Floats,
) -> None:
    """For each predictor, list its `rows` and `values` `inside` the parent, and place its stops.

    Predictor j's rows and values are those of `order` and `ordered` from starts[j]. They are
    sorted, with knots at the ranks in `grid`, unless j has an anchor: then it is linear, and rows
    at the anchor are left out. Values before ends[k] are at most stop k, and the rest at least.
    """
    end = stop = 0
    for slot in range(len(layout)):
        j = layout[slot, PREDICTOR]
        begin = end
        for i in range(starts[j], starts[j + 1]):
            rows[end], values[end] = order[i], ordered[i]
            end += 1 if inside[order[i]] else 0
        layout[slot, FIRST] = stop
        if not np.isnan(anchors[j]):
            for k in range(stop, stop + 3):
                knots[k], ends[k] = anchors[j], begin
            ends[stop + 2] = end
            layout[slot, CENTRE], layout[slot, LAST] = stop + 1, stop + 2
            stop += 3
            continue

        least, greatest = values[begin], values[end - 1]
        mass = moment = 0.0
        for i in range(begin, end):
            weight = parent[rows[i]] * parent[rows[i]]
            mass += weight
            moment += weight * (values[i] - least)
        # Just below the mean, so that rounding cannot choose the side of a knot that equals it.
        centre = least + moment / mass * (1 - 1e-6)
        middle = begin
        while middle < end and values[middle] < centre:
            middle += 1

        knots[stop], ends[stop] = least, begin
        stop += 1
        centred = False
        # Counting by value, not by rank, keeps `endspan` rows beyond a knot where x has ties.
        low = high = least
        if len(grid):
            low, high = values[begin + endspan - 1], values[end - endspan]
        for k in range(len(grid) + 1):
            at = begin + grid[k] if k < len(grid) else end
            if not centred and at >= middle:
                knots[stop], ends[stop], layout[slot, CENTRE] = centre, middle, stop
                stop += 1
                centred = True
            if at < end and low < values[at] < high:
                low = values[at]
                knots[stop], ends[stop] = low, at
                stop += 1
        knots[stop], ends[stop], layout[slot, LAST] = greatest, end, stop
        stop += 1


@kernel(inner=True)
def _sweep(
    rows: Ints,
    values: Floats,
    ends: Ints,
    knots: Floats,
    pair: Floats,
    start: int,
    centre: int,
    out: Floats,
) -> None:
    """Σu·d, Σv·d and Σv·d² at each stop from `start` to the centre (Friedman 1991, eq. 52).

    u and v are the columns of `pair`, d = x − knot, and the sums are over the rows passed so far.
    """
    step = 1 if start < centre else -1
    sum_u = sum_v = first_u = first_v = second_v = 0.0
    k = start
    at = ends[start] if step > 0 else ends[start] - 1
    address, last = pair.ctypes.data, len(rows) - 1
    while k != centre:
        shift = knots[k] - knots[k + step]
        k += step
        second_v += shift * (2 * first_v + shift * sum_v)
        first_u += shift * sum_u
        first_v += shift * sum_v
        knot = knots[k]
        for _ in range(abs(ends[k] - ends[k - step])):
            # Unsigned positions spare the test for negative indices.
            i, ahead = np.uint64(at), np.uint64(min(max(at + step * _AHEAD, 0), last))
            at += step
            _prefetch(address + np.uintp(2 * pair.itemsize) * rows[ahead])  # type: ignore[call-arg]
            distance, u, v = values[i] - knot, pair[rows[i], 0], pair[rows[i], 1]
            sum_u += u
            sum_v += v
            first_u += u * distance
            first_v += v * distance
            second_v += v * distance * distance
        out[0, k], out[1, k], out[2, k] = first_u, first_v, second_v


@kernel
def update_table(
    support: Ints,
    parent: Floats,
    layout: Ints,
    rows: Ints,
    values: Floats,
    ends: Ints,
    table: Floats,
    u: Floats,
    v: Floats,
    effects_u: Floats,
    effects_v: Floats,
    fresh: int,
    pair: Floats,
    sums: Floats,
) -> None:
    """Project the orthonormal columns `u` and `v` out of every candidate in the table.

    The effects are their products with each response. Unless `fresh` is -1, the table is filled
    instead, for that response `u` and the parent `v`. `pair` and `sums` are work space.
    """
    for row in support:
        pair[row, 0], pair[row, 1] = parent[row] * u[row], parent[row] * v[row]
    knots = table[KNOT]
    for slot in range(len(layout)):
        first, centre, last = layout[slot, FIRST], layout[slot, CENTRE], layout[slot, LAST]
        _sweep(rows, values, ends, knots, pair=pair, start=first, centre=centre, out=sums)
        below_u, below_v, below_square = sums[0, centre], sums[1, centre], sums[2, centre]
        _sweep(rows, values, ends, knots, pair=pair, start=last, centre=centre, out=sums)
        sums[0, centre] += below_u
        sums[1, centre] += below_v
        sums[2, centre] += below_square
        stops = range(np.uint64(first + 1), np.uint64(last))
        if fresh >= 0:
            for k in stops:
                table[FLOOR, k] = COLLINEAR * sums[2, k]
                table[SQUARE, k] = sums[2, k]
                table[CROSS, k] = sums[2, k] + (knots[k] - knots[centre]) * sums[1, k]
                table[RESPONSE + fresh, k] = sums[0, k]
        else:
            linear_u, linear_v = sums[0, centre], sums[1, centre]
            for k in stops:
                on_u, on_v = sums[0, k], sums[1, k]
                table[SQUARE, k] -= on_u * on_u + on_v * on_v
                table[CROSS, k] -= on_u * linear_u + on_v * linear_v
            for r in range(len(effects_u)):
                products, effect_u, effect_v = table[RESPONSE + r], effects_u[r], effects_v[r]
                for k in stops:
                    products[k] -= sums[0, k] * effect_u + sums[1, k] * effect_v


@kernel
def best_candidate(
    layout: Ints, table: Floats, rss: float, knot_threshold: float
) -> tuple[float, int, float, bool]:
    """The greatest fall in `rss`, its predictor, its knot (NaN: linear), and if its line is new.

    If the line is new, a knot must remove over the share `knot_threshold` of the remaining RSS.
    A tie goes to the earlier predictor, then to the linear term, then to the lower knot.
    """
    best = 0.0, -1, np.nan, True
    for slot in range(len(layout)):
        predictor, centre = layout[slot, PREDICTOR], layout[slot, CENTRE]
        is_new = table[SQUARE, centre] > table[FLOOR, centre]
        inverse = 1 / table[SQUARE, centre] if is_new else 0.0
        slope = table[RESPONSE, centre] * inverse
        linear = slope * table[RESPONSE, centre]
        for r in range(RESPONSE + 1, len(table)):
            linear += table[r, centre] * inverse * table[r, centre]
        if linear > best[0] * (1 + TIE):
            best = linear, predictor, np.nan, is_new
        least = knot_threshold * (rss - linear) if is_new else 0.0
        for k in range(layout[slot, FIRST] + 1, layout[slot, LAST]):
            square = table[SQUARE, k] - table[CROSS, k] * inverse * table[CROSS, k]
            response = table[RESPONSE, k] - table[CROSS, k] * slope
            if square > table[FLOOR, k]:
                bend = response / square * response
                for r in range(RESPONSE + 1, len(table)):
                    response = table[r, k] - table[CROSS, k] * inverse * table[r, centre]
                    bend += response / square * response
                if linear + bend > best[0] * (1 + TIE) and bend > least:
                    best = linear + bend, predictor, table[KNOT, k], is_new
    return best


@kernel(reorder=True, allocates=True)
def project_out(columns: Floats, amounts: Floats, vector: Floats, start: int, stop: int) -> Floats:
    """Subtract `amounts` of the `columns` from vector[start:stop]; return its product with each.

    Both are done a block of rows at a time, so that the columns are fetched from memory only once.
    """
    products = np.zeros(len(columns))
    for begin in range(start, stop, _CACHED_ROWS):
        end = min(begin + _CACHED_ROWS, stop)
        part = vector[begin:end]
        for j in range(len(amounts)):
            column, amount = columns[j, begin:end], amounts[j]
            for i in range(len(part)):
                part[i] -= amount * column[i]
        for j in range(len(columns)):
            column, total = columns[j, begin:end], 0.0
            for i in range(len(part)):
                total += column[i] * part[i]
            products[j] += total
    return products


@kernel
def evaluate_terms(x: Floats, columns: Ints, knots: Floats, signs: Ints, out: Floats) -> None:
    """Multiply out[term, row] by the term's value in that row of `x`; see `HingeBasis`."""
    for begin in range(0, len(x), _CACHED_ROWS):
        rows = x[begin : begin + _CACHED_ROWS]
        for term in range(len(columns)):
            values = out[term, begin : begin + _CACHED_ROWS]
            for k in range(columns.shape[1]):
                if columns[term, k] >= 0:
                    j, knot, sign = np.uint64(columns[term, k]), knots[term, k], signs[term, k]
                    slope, floor = (float(sign), 0.0) if sign else (1.0, -np.inf)
                    for i in range(len(rows)):
                        part = slope * (rows[i, j] - knot)
                        values[i] *= floor if part < floor else part
