"""Local polynomial fits with tricube weights (Cleveland and Devlin 1988, JASA 83:596).

The fit at a point t is Σ eⱼ · totalⱼ over the distinct rows j. Its equivalent kernel is
eⱼ = Kⱼ · φ(xⱼ)′M⁻¹φ(t), where K is the tricube, φ lists the monomials and M = Σ Kⱼ massⱼ φⱼφⱼ′.

Both `curve_fits` and `surface_fits` read `sums`, whose rows are mass, total and the total's
variance. They write into `out`, whose columns are the fit, φ(t)′M⁻¹φ(t) and the fit's variance, and
write e itself into `operator`, unless that has no rows.
"""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.numerics.lanes import lowest_bit
from nlreg.numerics.shared import aligned
from nlreg.records import Floats, Ints

# Rows of a surface are held in runs of this many, each with its bounding box.
RUN = 128
# A row this near the edge of a neighbourhood, relative to the radius, is on it. Otherwise rounding
# would decide whether tied rows are inside, and the fit would depend on the units.
EDGE = 1e-7
# A monomial is left out if the earlier ones explain all but this share of its sum of squares.
ALIASED = 1e-10


@kernel
def _solve(gram: Floats, vector: Floats) -> float:
    """Replace `vector` v by gram⁻¹v, without aliased terms, and return v′gram⁻¹v.

    Low degrees come first, so two distinct x give a line and one gives a mean. The lower triangle
    of `gram` is overwritten by its Cholesky factor, with reciprocals on the diagonal.
    """
    size, form = len(vector), 0.0
    for i in range(size):
        pivot, value = gram[i, i], vector[i]
        for j in range(i):
            entry = gram[i, j]
            for k in range(j):
                entry -= gram[i, k] * gram[j, k]
            gram[i, j] = entry = entry * gram[j, j]
            pivot -= entry * entry
            value -= entry * vector[j]
        gram[i, i] = 1 / np.sqrt(pivot) if pivot > ALIASED * abs(gram[i, i]) else 0.0
        vector[i] = value * gram[i, i]
        form += vector[i] ** 2
    for i in range(size - 1, -1, -1):
        vector[i] *= gram[i, i]
        for j in range(i):
            vector[j] -= gram[i, j] * vector[i]
    return form


@kernel(reorder=True)
def _tricube(u: float) -> float:
    v = 1 - abs(u) * u * u
    return v * v * v


@kernel
def _off_centre(mass: float, first: float, second: float) -> bool:
    """Whether moments were taken so far from their mean that they have lost digits."""
    return first * first > 0.96 * mass * second


# ---- One predictor ----


@kernel(reorder=True)
def _curve_moments(
    x: Floats, mass: Floats, t: float, inverse_radius: float, centre: float
) -> tuple[float, float, float, float, float]:
    m0 = m1 = m2 = m3 = m4 = 0.0
    for j in range(len(x)):
        weight, u = mass[j] * _tricube((x[j] - t) * inverse_radius), x[j] - centre
        square = weight * u * u
        m0 += weight
        m1 += weight * u
        m2 += square
        m3 += square * u
        m4 += square * u * u
    return m0, m1, m2, m3, m4


@kernel(reorder=True, allocates=True)
def curve_fits(
    x: Floats, sums: Floats, at: Floats, radii: Floats, degree: int, out: Floats, operator: Floats
) -> None:
    """Fits in one predictor, whose distinct values `x` ascend."""
    gram, a = np.empty((3, 3)), np.zeros(3)
    for i in range(len(at)):
        t, radius = at[i], radii[i]
        centre = min(max(t, x[0]), x[-1])
        reach, inverse_radius = (radius * (1 - EDGE), 1 / radius) if radius else (0.0, 0.0)
        for _ in range(3):
            start = _count_below(x, t - reach)
            stop = _count_below(x, np.nextafter(t + reach, np.inf))
            near = x[start:stop]
            moments = _curve_moments(
                near, sums[0, start:stop], t=t, inverse_radius=inverse_radius, centre=centre
            )
            used = centre
            if (
                moments[0] == 0 and inverse_radius
            ):  # every neighbour is on the edge: weigh them alike
                reach, inverse_radius = radius * (1 + EDGE), 0.0
            elif _off_centre(moments[0], moments[1], moments[2]):
                centre += moments[1] / moments[0]
            else:
                break
        for j in range(degree + 1):
            a[j] = a[j - 1] * (t - used) if j else 1.0
            for k in range(j + 1):
                gram[j, k] = moments[j + k]
        out[i, 1] = _solve(gram, a[: degree + 1])

        a0, a1, a2 = a[0], a[1], a[2]
        totals, variances = sums[1, start:stop], sums[2, start:stop]
        fit = variance = 0.0
        for j in range(len(near)):
            u = near[j] - used
            e = _tricube((near[j] - t) * inverse_radius) * (a0 + u * (a1 + u * a2))
            fit += e * totals[j]
            variance += e * e * variances[j]
        out[i, 0], out[i, 2] = fit, variance
        if len(operator):
            row = operator[i, start:stop]
            for j in range(len(near)):
                u = near[j] - used
                row[j] = _tricube((near[j] - t) * inverse_radius) * (a0 + u * (a1 + u * a2))


@kernel(allocates=True)
def condensed_fits(
    x: Floats,
    sums: Floats,
    nodes: Floats,
    least: Floats,
    length: int,
    at: Floats,
    radii: Floats,
    degree: int,
    out: Floats,
) -> None:
    """`curve_fits`, with a few `nodes` (x and the sums × runs × nodes) in place of some runs.

    Those are the runs on which the weight is one polynomial, and whose `least` radius is reached.
    """
    near, values, none = np.empty(len(x)), np.empty((3, len(x))), np.empty((0, 0))
    for i in range(len(at)):
        t, radius, size = at[i], radii[i], 0
        start = _count_below(x, t - radius * (1 + 2 * EDGE))
        stop = _count_below(x, np.nextafter(t + radius * (1 + 2 * EDGE), np.inf))
        while start < stop:
            run = start // length
            end = min((run + 1) * length, stop)
            first, last = x[start] - t, x[end - 1] - t
            inside = first * last > 0 and max(-first, last) < radius * (1 - 2 * EDGE)
            if end - start == length and inside and radius > least[run]:
                for j in range(nodes.shape[2]):
                    near[size + j] = nodes[0, run, j]
                    for k in range(3):
                        values[k, size + j] = nodes[k + 1, run, j]
                size += nodes.shape[2]
            else:
                for k in range(4):
                    source, copy = (sums[k], values[k]) if k < 3 else (x, near)
                    for j in range(np.uint64(end - start)):
                        copy[np.uint64(size) + j] = source[np.uint64(start) + j]
                size += end - start
            start = end
        point = slice(i, i + 1)
        curve_fits(
            near[:size],
            values,
            at=at[point],
            radii=radii[point],
            degree=degree,
            out=out[point],
            operator=none,
        )


@kernel
def _count_below(ascending: Floats, value: float) -> int:
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


# ---- Several predictors: the radii ----


@kernel(reorder=True)
def _select(values: Floats, counts: Floats, size: int, rank: float) -> float:
    """The value of this rank among the first `size`, each repeated `counts` times.

    A search by interpolation, whose ends are always values. None is negative, so their bits sort as
    they do, and the extremes of integers vectorise where those of floats cannot.
    """
    bits = values.view(np.int64)
    low, high, below, within = bits[0], bits[0], 0.0, 0.0
    for j in range(size):
        low, high, within = min(low, bits[j]), max(high, bits[j]), within + counts[j]
    while low < high:
        share = min(max((rank - 0.5 - below) / (within - below), 0.05), 0.95)
        first, last = np.int64(low).view(np.float64), np.int64(high).view(np.float64)
        trial = min(max(np.float64(first + share * (last - first)).view(np.int64), low), high - 1)
        count, under, over = 0.0, low, high
        for j in range(size):
            value, repeats = bits[j], counts[j]
            count += repeats if value <= trial else 0.0
            under = max(under, value if value <= trial else 0)
            over = min(over, high if value <= trial else value)
        if count < rank:
            low, below = over, count
        else:
            high, within = under, count
    return np.int64(low).view(np.float64)


@kernel(reorder=True)
def _box_distances(boxes: Floats, t: Floats, nearest: Floats, farthest: Floats) -> None:
    """The least and greatest squared distance from t to each run's box."""
    nearest[:] = 0
    farthest[:] = 0
    for k in range(boxes.shape[1]):
        for run in range(len(nearest)):
            below, above = boxes[0, k, run] - t[k], t[k] - boxes[1, k, run]
            nearest[run] += max(below, above, 0.0) ** 2
            farthest[run] += min(below, above) ** 2


@kernel(reorder=True)
def _distances(x: Floats, run: int, t: Floats, dimensions: int, out: Floats) -> None:
    """The squared distances from t to the rows of a run."""
    for j in range(RUN):
        out[j] = 0.0
    for k in range(dimensions):
        origin = t[k]
        for j in range(RUN):
            out[j] += (x[run, k, j] - origin) ** 2


@kernel(reorder=True)
def _rough_square(nearest: Floats, farthest: Floats, sizes: Floats, rank: int) -> float:
    """The squared distance of this rank, if each run's distances had a bell-shaped density."""
    low = high = 0.0
    for run in range(len(sizes)):
        high = max(high, farthest[run])
    for _ in range(40):
        middle, count = (low + high) / 2, 0.0
        for run in range(len(sizes)):
            u = (middle - nearest[run]) / (farthest[run] - nearest[run] + 1e-300)
            u = min(max(2 * u - 0.5, 0.0), 1.0)
            count += sizes[run] * u * u * (3 - 2 * u)
        if count < rank:
            low = middle
        else:
            high = middle
        if (high - low) * len(sizes) < 0.3 * high:
            break
    return high


@kernel(reorder=True, allocates=True)
def surface_radii(
    x: Floats, counts: Floats, sizes: Floats, boxes: Floats, at: Floats, rank: int
) -> Floats:
    """The distance from each point to its neighbour of this rank.

    `x` is runs × predictors × RUN, `counts` is runs × RUN, and `sizes` has its sums. `boxes` is
    (low, high) × predictors × runs, and lists only the leading predictors, those that count in a
    distance. Only the rows in a thin shell are ranked. The boxes place it, corrected by how far
    they were out at the last point, and it widens until it holds the neighbour.
    """
    runs = len(x)
    radii, squares = np.empty(len(at)), np.empty(RUN)
    nearest, farthest = np.empty(runs), np.empty(runs)
    values, repeats = np.empty(runs * RUN), np.empty(runs * RUN)
    correction, uncertainty = 1.0, 0.3 / np.sqrt(runs)
    for i in range(len(at)):
        t = at[i]
        _box_distances(boxes, t, nearest, farthest)
        rough = max(_rough_square(nearest, farthest, sizes, rank), 1e-100)
        width = 3 * uncertainty * rough
        low, high = correction * rough - width, correction * rough + width
        while True:
            size, below, within = 0, 0.0, 0.0
            for run in range(runs):
                if farthest[run] < low * (1 - EDGE):
                    below, within = below + sizes[run], within + sizes[run]
                elif nearest[run] <= high * (1 + EDGE):
                    _distances(x, run, t, dimensions=boxes.shape[1], out=squares)
                    for half in (np.uint64(0), np.uint64(64)):
                        # One bit for each row in the shell, so that this vectorises.
                        bits = np.uint64(0)
                        for j in range(np.uint64(64)):
                            square, count = squares[half + j], counts[run, half + j]
                            below += count if square < low else 0.0
                            within += count if square <= high else 0.0
                            bits |= np.uint64((square >= low) & (square <= high)) << j
                        while bits:
                            row = half + np.uint64(lowest_bit(bits))
                            values[size], repeats[size] = squares[row], counts[run, row]
                            size, bits = size + 1, bits & (bits - np.uint64(1))
            if below < rank <= within or not width < np.inf:
                break
            width *= 4
            if rank <= below:
                low -= width
            else:
                high += width
        square = _select(values, repeats, size, rank - below) if within >= rank else np.nan
        radii[i], ratio = np.sqrt(square), min(square / rough, 2.0)
        correction, uncertainty = ratio, 0.8 * uncertainty + 0.2 * abs(ratio - correction) + 1e-5
    return radii


# ---- Several predictors: the fits ----


@kernel(reorder=True)
def _monomials(x: Floats, run: int, centre: Floats, factors: Ints, out: Floats) -> None:
    """Rows 1 onward of `out`: the centred predictors, then the products that `factors` lists."""
    for k in range(len(centre)):
        origin = centre[k]
        for j in range(RUN):
            out[k + 1, j] = x[run, k, j] - origin
    for k in range(len(centre) + 1, len(factors)):
        first, second = np.uint64(factors[k, 0]), np.uint64(factors[k, 1])
        for j in range(RUN):
            out[k, j] = out[first, j] * out[second, j]


@kernel(reorder=True, allocates=True)
def surface_fits(
    x: Floats,
    boxes: Floats,
    sums: Floats,
    at: Floats,
    radii: Floats,
    factors: Ints,
    twins: Ints,
    out: Floats,
    operator: Floats,
) -> None:
    """Fits in several predictors. `x` and `boxes` are as in `surface_radii`; `sums` is in runs too.

    Monomial k is the product of entries `factors[k]` of (1, x₁, x₂, ...). Many entries of M
    are the same moment, and `twins` gives the flat position of the one that is computed.
    """
    runs, d, size = len(x), x.shape[1], len(factors)
    nearest, farthest = np.empty(runs), np.empty(runs)
    e = aligned(RUN, np.float64)
    tricubes = aligned(runs * RUN, np.float64).reshape(-1, RUN)
    monomials = aligned(max(size, d + 1) * RUN, np.float64).reshape(-1, RUN)
    monomials[0] = 1.0
    gram, a = np.empty((size, size)), np.empty(size)
    entries = gram.reshape(-1)
    centre, used, offset = np.empty(d), np.empty(d), np.ones(d + 1)
    for i in range(len(at)):
        t, radius = at[i], radii[i]
        _box_distances(boxes, t, nearest, farthest)
        reach, inverse_radius = ((radius * (1 - EDGE)) ** 2, 1 / radius) if radius else (0.0, 0.0)
        for k in range(d):
            centre[k] = t[k]
        for _ in range(4):
            gram[:] = 0
            for run in range(runs):
                if nearest[run] > reach:
                    continue
                _distances(x, run, t, dimensions=boxes.shape[1], out=e)
                for j in range(RUN):
                    weight = _tricube(np.sqrt(e[j]) * inverse_radius)
                    tricubes[run, j] = weight if e[j] <= reach else 0.0
                _monomials(x, run, centre, factors=factors, out=monomials)
                for k in range(size):
                    for j in range(RUN):
                        e[j] = tricubes[run, j] * sums[0, run, j] * monomials[k, j]
                    for m in range(k + 1):
                        if twins[k, m] == k * size + m:
                            moment = 0.0
                            for j in range(RUN):
                                moment += e[j] * monomials[m, j]
                            gram[k, m] += moment
            again = gram[0, 0] == 0 and inverse_radius > 0
            if again:  # every neighbour is on the edge: weigh them alike
                reach, inverse_radius = (radius * (1 + EDGE)) ** 2, 0.0
            for k in range(d):
                used[k] = centre[k]
                if size > 1 and _off_centre(gram[0, 0], gram[k + 1, 0], gram[k + 1, k + 1]):
                    centre[k] += gram[k + 1, 0] / gram[0, 0]
                    again = True
            if not again:
                break
        for k in range(d):
            offset[k + 1] = t[k] - used[k]
        for k in range(size):
            a[k] = offset[factors[k, 0]] * offset[factors[k, 1]]
            for m in range(k + 1):
                gram[k, m] = entries[np.uint64(twins[k, m])]
        out[i, 1] = _solve(gram, a)

        fit = variance = 0.0
        for run in range(runs):
            if nearest[run] > reach:
                continue
            _monomials(x, run, used, factors=factors, out=monomials)
            for j in range(RUN):
                e[j] = 0.0
            for k in range(size):
                coefficient = a[k]
                for j in range(RUN):
                    e[j] += coefficient * monomials[k, j]
            for j in range(RUN):
                e[j] = value = e[j] * tricubes[run, j]
                fit += value * sums[1, run, j]
                variance += value * value * sums[2, run, j]
            if len(operator):
                row = operator[i, run * RUN :]
                for j in range(RUN):
                    row[j] = e[j]
        out[i, 0], out[i, 2] = fit, variance


@kernel(reorder=True, allocates=True)
def moment_fits(
    sums: Floats, at: Floats, recipe: Ints, products: Ints, out: Floats, forms: Floats
) -> None:
    """Fits from the weighted sums of the features that `loess.kernels.pools` defines.

    `forms` turns the features of any rows into their residual sum of squares about the local
    polynomial, less Σ total²/mass, and with its last part into the variance that they would add at
    full weight. These moments are not centred, so a monomial may only seem aliased. Unless the fit
    still reproduces it, the point's values are NaN.
    """
    size, count = len(products), len(recipe)
    gram, a, beta, point = np.empty((size, size)), np.empty(size), np.empty(size), np.ones(size)
    for i in range(len(at)):
        for vector in (beta, a):
            for k in range(size):
                point[k] = point[recipe[k, 0]] * at[i, recipe[k, 1]] if k else 1.0
                vector[k] = point[k] if vector is a else sums[i, count + k]
                for m in range(k + 1):
                    gram[k, m] = sums[i, np.uint64(products[k, m])]
            leverage = _solve(gram, vector)
        fit, variance, reproduces, mass = 0.0, 0.0, True, sums[i, 0]
        for k in range(size):
            fit, error, forms[i, count + k] = fit + beta[k] * point[k], -point[k], -2 * beta[k]
            for m in range(size):
                product, last = np.uint64(products[k, m]), np.uint64(products[k, m] + count + size)
                error += a[m] * sums[i, product]
                variance += a[k] * a[m] * sums[i, last]
                forms[i, product] += beta[k] * beta[m]
                forms[i, last] += a[k] * a[m]
            if gram[k, k] == 0:
                reproduces &= mass > 0 and error**2 * mass <= 1e-18 * sums[i, products[k, k]]
        if not (reproduces and variance > 0):
            fit = leverage = variance = np.nan
        out[i, 0], out[i, 1], out[i, 2] = fit, leverage, variance
