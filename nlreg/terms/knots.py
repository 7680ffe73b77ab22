"""Where knots go, for every term that has them."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from nlreg.errors import DataError, FormulaError, warn
from nlreg.records import Floats
from nlreg.terms.base import check_size
from nlreg.terms.settings import count, positions

# A bare whole number up to this is always a count of knots.
PLAIN_COUNT = 10


def observed(x: Floats) -> Floats:
    """The values of x that are not missing."""
    missing = np.isnan(x)
    if missing.all():
        raise DataError(
            "Every value is missing, so there is nothing to learn from. Leave the variable out."
        )
    return x[~missing] if missing.any() else x


def quantiles(x: Floats, probabilities: Floats) -> Floats:
    """R's default quantiles: type 7 of Hyndman and Fan (1996, Am. Stat. 50:361)."""
    ordered, place = np.sort(x), (len(x) - 1) * probabilities
    # A quantile that is an observation must be exactly that, whatever the units of x.
    rounding = 1e-14 * len(x)
    whole = (place + rounding).astype(int)
    below, above = ordered[whole], ordered.take(whole + 1, mode="clip")
    fraction = np.where(place - whole > rounding, place - whole, 0)
    return below + fraction * (above - below)


def even_quantiles(x: Floats, how_many: int) -> Floats:
    """The distinct ones among `how_many` quantiles that cut x into equal shares."""
    places = quantiles(x, np.arange(1, how_many + 1) / (how_many + 1))
    return np.unique(places)


def check_distinct(x: Floats, df: int, name: str = "df", *, intercept: bool = False) -> None:
    """Refuse more columns than the distinct values of x can determine."""
    check_size(len(x), df)
    constant = 0 if intercept else 1  # the model's own intercept takes one distinct value
    needed = df + constant
    if len(np.unique(x[: 3 * needed])) >= needed:  # which spares sorting a long column
        return
    distinct = len(np.unique(x))
    if distinct >= needed:
        return
    if distinct == 1:
        raise DataError(f"Its variable is constant (1 distinct value, {x[0]:g}). Remove the term.")
    raise DataError(
        f"It asks for {name} {df}, but its variable has only {distinct} distinct values. "
        f"The largest usable {name} is {distinct - constant}."
    )


def as_count(name: str, value: object, x: Floats, spelling: str) -> int | None:
    """`value` if it is a bare whole number, and so a count; None if it gives positions."""
    if not isinstance(value, float) or not value.is_integer() or value < 0:
        return None
    if value > PLAIN_COUNT and x.min() <= value <= x.max():
        whole = int(value)
        raise FormulaError(
            f"{name}={whole} could be a position or a count. Write {name}=c({whole}) for the "
            f"position, or {spelling} for the count."
        )
    return count(name, value, least=0)


def interior_knots(
    x: Floats,
    knots: object,
    *,
    ends: tuple[float, float],
    base_df: int,
    df_per_knot: int = 1,
    df: object = None,
    intercept: bool = False,
    basis: Callable[[Floats, Floats], Floats] | None = None,
) -> Floats:
    """Knots strictly between `ends`, from a count, from positions, or else from df.

    The term has `base_df` columns without knots, and `df_per_knot` more for each. Tied knots are
    merged, unless the term can use them: then `basis(knots, x)` gives its columns.
    """
    how_many: int | None = 0
    if knots is not None:
        spelling = f"df={base_df + df_per_knot * knots:.0f}" if isinstance(knots, float) else ""
        how_many = as_count("knots", knots, x, spelling)
    elif df is not None:
        how_many = (count("df", df, least=max(base_df, 1)) - base_df) // df_per_knot
    low, high = ends
    if how_many is not None:
        check_distinct(x, base_df + df_per_knot * how_many, intercept=intercept)
        inside = x[(low <= x) & (x <= high)]
        if not how_many or not len(inside):
            return np.empty(0)
        wanted = quantiles(inside, np.arange(1, how_many + 1) / (how_many + 1))
        places = np.unique(wanted[(low < wanted) & (wanted < high)])
        if basis is None or len(places) == how_many:
            return places
        return _with_tied_knots(places, _moved_inside(wanted, ends), x=x, ends=ends, basis=basis)
    given = positions("knots", knots)
    places = np.unique(given)
    places = places[(low < places) & (places < high)]
    check_distinct(x, base_df + df_per_knot * len(places), intercept=intercept)
    if basis is not None and len(places) < len(given):
        places = _with_tied_knots(places, given, x=x, ends=ends, basis=basis)
    if len(places) < len(given):
        warn(
            f"Of the knots {_listed(given)}, those that repeat too often or are not inside the "
            f"range {low:g} to {high:g} were left out, which leaves {_listed(places) or 'none'}."
        )
    return places


def _moved_inside(knots: Floats, ends: tuple[float, float]) -> Floats:
    """As in R, knots on a boundary go an eighth of the way to the nearest other knot."""
    moved = knots.copy()
    for end in ends:
        if len(others := moved[moved != end]):
            moved[moved == end] = end + (others[np.abs(others - end).argmin()] - end) / 8
    return moved


def _with_tied_knots(
    places: Floats,
    wanted: Floats,
    *,
    x: Floats,
    ends: tuple[float, float],
    basis: Callable[[Floats, Floats], Floats],
) -> Floats:
    """`places` and the rest of the `wanted` knots, as far as x can determine their columns."""
    inside = wanted[(ends[0] < wanted) & (wanted < ends[1])]
    # A few dozen values from each interval determine as much as all of them.
    distinct = np.unique(x)
    intervals = np.split(distinct, np.searchsorted(distinct, np.union1d(inside, ends)))
    values = np.concatenate([each[:: len(each) // 60 + 1] for each in intervals])
    for knot, copies in (Counter(inside.tolist()) - Counter(places.tolist())).items():
        for _ in range(copies):
            more = np.sort(np.append(places, knot))
            columns = basis(more, values)
            if np.linalg.matrix_rank(columns) < columns.shape[1]:
                break
            places = more
    return places


def boundary(x: Floats, given: object) -> tuple[float, float]:
    """The boundary knots: those given, or else the range of x."""
    if given is None:
        return float(x.min()), float(x.max())
    ends = positions("Boundary.knots", given)
    if len(ends) != 2 or ends[0] == ends[1]:
        raise FormulaError("Boundary.knots must be two different numbers, such as c(0, 100).")
    return float(ends[0]), float(ends[1])


def distinct_labels(places: Floats, digits: int) -> list[str]:
    """`places` written with at least `digits` digits, and enough to tell them apart."""
    for precision in range(min(digits, 17), 18):
        labels = [f"{place + 0.0:.{precision}g}".replace("inf", "Inf") for place in places]
        if len(set(labels)) == len(labels):
            break
    return labels


def place_labels(places: Floats, x: Floats) -> list[str]:
    """`places` written to about four digits of the range of x, so that 2004.5 is not 2004."""
    width, size = np.ptp(x), np.abs(places).max(initial=0)
    ratio = size / width if size > width > 0 else 1
    return distinct_labels(places, 4 + int(np.log10(min(ratio, 1e15))))


def _listed(places: Floats) -> str:
    shown = ", ".join(f"{place:g}" for place in places[:12])
    return f"{shown}, ..." if len(places) > 12 else shown
