"""The regions of a map and their neighbours, from xt=list(polys=), list(nb=) or list(penalty=)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from nlreg.data.levels import label_of, listed
from nlreg.records import Floats
from nlreg.terms.lists import SettingList
from nlreg.terms.smooth.arguments import extras
from nlreg.terms.smooth.space import Request

MAX_REGIONS = 5000
_SOURCES = ("penalty", "nb", "polys")


def _sources(request: Request, xt: Any) -> dict[str, Any]:
    """What xt holds, in the order in which it counts."""
    extras(request, "mrf", xt, _SOURCES)
    given = dict(zip(xt.keys, xt.items, strict=True)) if xt else {}
    found = {name: given[name] for name in _SOURCES if given.get(name) is not None}
    if not found:
        request.fail(
            "it needs the neighbours of each region. Write xt=list(nb=nb), and pass "
            "env={'nb': {'a': ['b'], 'b': ['a']}}; or give polys= or penalty= in place of nb=."
        )
    for name, value in found.items():
        is_named = isinstance(value, SettingList) and value.keys and "" not in value.keys
        if not is_named and not (name == "penalty" and isinstance(value, np.ndarray)):
            request.fail(f"{name} must be a dict with an entry for each region.")
    return found


def _labels(named: SettingList) -> tuple[str, ...]:
    return tuple(map(label_of, named.keys))


def region_names(request: Request, xt: Any) -> tuple[str, ...] | None:
    """The regions in the order of their numbers; None if there is only a matrix without names."""
    named = [_labels(x) for x in _sources(request, xt).values() if isinstance(x, SettingList)]
    if not named:
        return None
    if len(named[0]) > MAX_REGIONS:
        request.fail(f"it has {len(named[0]):,} regions, and the limit is {MAX_REGIONS:,}.")
    if len(set(named[0])) < len(named[0]):
        request.fail("two regions have the same name.")
    for other in named[1:]:
        if odd := sorted(set(other) ^ set(named[0])):
            request.fail(
                f"the parts of xt must name the same regions, and differ in {listed(odd)}."
            )
    return named[0]


def penalty_matrix(request: Request, xt: Any) -> Floats:
    """The user's penalty, or the sum of the squared differences between neighbours."""
    (source, given), *_ = _sources(request, xt).items()
    names = region_names(request, xt)
    if source == "penalty":
        return _checked_penalty(request, given, names)
    if source == "polys":
        adjacent = _touching(list(polygons(request, given).values()))
    else:
        adjacent = _listed_neighbours(request, given)
    return np.diag(adjacent.sum(axis=1)) - adjacent


def _checked_penalty(request: Request, given: Any, names: Sequence[str] | None) -> Floats:
    if isinstance(given, SettingList):
        rows = [_row_of_penalty(request, row, _labels(given)) for row in given.items]
        given = np.array(rows)
    size = len(given if names is None else names)
    if given.shape != (size, size) or size > MAX_REGIONS or not np.isfinite(given).all():
        request.fail(
            "penalty must be a square matrix of numbers, with a row for each of up to "
            f"{MAX_REGIONS:,} regions."
        )
    if not given.any() or np.abs(given - given.T).max() > 1e-8 * np.abs(given).max():
        request.fail("penalty must be symmetric, and not zero.")
    return given.astype(float)


def _row_of_penalty(request: Request, row: object, names: Sequence[str]) -> Floats:
    """A vector, or a dict in which a region that is left out has a zero."""
    if isinstance(row, SettingList) and set(_labels(row)) <= set(names):
        entries = dict(zip(_labels(row), row.items, strict=True))
        if all(isinstance(each, float) for each in row.items):
            return np.array([entries.get(name, 0.0) for name in names])
    if not isinstance(row, np.ndarray) or row.shape != (len(names),):
        request.fail("penalty must have the same regions in its rows and its columns.")
    return row


def _listed_neighbours(request: Request, nb: SettingList) -> Floats:
    """Neighbours are named as the regions are. Where those have text for names, numbers are
    positions from 1, as in R."""
    names = _labels(nb)
    by_name = {name: at for at, name in enumerate(names)}
    by_position = {str(at + 1): at for at in range(len(names))}
    adjacent = np.zeros((len(names), len(names)))
    for at, (key, given) in enumerate(zip(nb.keys, nb.items, strict=True)):
        neighbours = [] if given is None else np.ravel(np.asarray(given)).tolist()
        are_positions = isinstance(key, str) and all(isinstance(x, float) for x in neighbours)
        if are_positions and neighbours == [0]:  # spdep's way to say that there are none
            continue
        known = by_position if are_positions else by_name
        if unknown := [label_of(each) for each in neighbours if label_of(each) not in known]:
            advice = " Numbers there are positions from 1, as in R." if are_positions else ""
            request.fail(
                f"in nb, {names[at]!r} has the neighbour {unknown[0]!r}, which is not one of "
                f"its regions.{advice}"
            )
        adjacent[at, [known[label_of(each)] for each in neighbours]] = 1
    np.fill_diagonal(adjacent, 0)
    for first, second in np.argwhere(adjacent > adjacent.T)[:1]:
        request.fail(
            f"in nb, {names[first]!r} has the neighbour {names[second]!r}, but not the other way "
            "round. List each pair under both."
        )
    return adjacent


def polygons(request: Request, polys: Any) -> dict[str, list[Floats]]:
    """The closed loops of each region. One shape, with no name, has the name ""."""
    if not isinstance(polys, SettingList) or "" in polys.keys or set(polys.keys) == {"x", "y"}:
        return {"": _loops(request, "", polys)}
    pairs = zip(_labels(polys), polys.items, strict=True)
    return {name: _loops(request, name, shape) for name, shape in pairs}


def _loops(request: Request, name: str, shape: object) -> list[Floats]:
    if isinstance(shape, SettingList) and set(shape.keys) == {"x", "y"}:
        x, y = (np.ravel(np.asarray(shape.by_name()[axis])) for axis in "xy")
        shape = np.column_stack([x, y]) if len(x) == len(y) else None
    if isinstance(shape, SettingList):
        return [loop for part in shape.items for loop in _loops(request, name, part)]
    is_matrix = isinstance(shape, np.ndarray) and shape.dtype == float and shape.shape[1:] == (2,)
    if not (isinstance(shape, np.ndarray) and is_matrix and np.isfinite(shape).all(axis=1).any()):
        request.fail(
            f"in polys, {f'the shape of {name!r}' if name else 'each shape'} must be rows of x "
            "and y, with a row of NaN between its loops."
        )
    known = np.isfinite(shape).all(axis=1)
    parts = np.split(shape[known], np.cumsum(known, dtype=int)[~known].tolist())
    return [part for part in parts if len(part)]


def _touching(shapes: Sequence[Sequence[Floats]]) -> Floats:
    """1 for each pair of regions that share a vertex exactly."""
    corners = [np.concatenate(loops) for loops in shapes]
    _, vertex = np.unique(np.concatenate(corners) @ np.array([1, 1j]), return_inverse=True)
    region = np.repeat(np.arange(len(corners)), list(map(len, corners)))
    has = sparse.csr_array((np.ones(len(region)), (region, vertex)))
    return ((has @ has.T).toarray() > 0) - np.eye(len(corners))
