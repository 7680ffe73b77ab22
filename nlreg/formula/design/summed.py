"""Which effects of matrix columns are of the smooth itself, and not of its sum along a row."""

from collections.abc import Collection, Sequence

import numpy as np

from nlreg.data.table import Table
from nlreg.errors import NlregError
from nlreg.formula.design.design import Design, SmoothCall


def smoothed_variables(call: SmoothCall) -> set[str]:
    return {name for each in call.arguments for name in each.variables}


def unsummed_smooths(design: Design, names: Sequence[str]) -> list[SmoothCall]:
    """The smooths that the effect of these variables shows as they are before they are summed.

    That is where the variables hold all that a smooth is a function of, or hold its lags or other
    positions. Any other effect of a matrix is that of setting all its columns to one value.
    """
    matrices = {each.name for each in design.variables if each.width}
    positions = {each.name for each in design.variables if each.is_positions}
    found = []
    for call in design.smooths:
        own = smoothed_variables(call) & matrices
        shown = own <= set(names) or own & positions & set(names)
        if own and shown and set(names) <= set(call.variables):
            found.append(call)
    if len({(call.by_label, *call.variables) for call in found}) > 1:
        whole = [call for call in found if set(call.variables) == set(names)]
        if not whole:
            pair = tuple(dict.fromkeys([*names, *found[0].variables]))[:2]
            raise NlregError(
                f"{names[0]} is in {found[0].label} and in {found[1].label}. Name a second "
                f"variable to choose one of them, as in {pair!r}."
            )
        return whole
    return found


def entries(table: Table, names: Collection[str], most: int) -> Table:
    """These variables with a row for each entry of their matrices, up to `most` evenly spread."""
    columns = {name: table.columns[name] for name in names}
    matrices = {n: x for n, x in columns.items() if isinstance(x, np.ndarray) and x.ndim == 2}
    if not matrices:
        return table
    width = max(each.shape[1] for each in matrices.values())
    kept = np.linspace(0, table.n - 1, min(table.n, max(most // width, 1))).astype(int)
    rows, places = np.repeat(kept, width), np.tile(np.arange(width), len(kept))
    flat = {name: x[rows, places % x.shape[1]] for name, x in matrices.items()}
    return Table(
        {name: x[rows] for name, x in columns.items() if name not in flat} | flat, len(rows)
    )
