"""R's dat$x, where dat is a frame or a dict in `env`. It is read as the column x of the data."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from nlreg.data.frames import Frame, as_array, snapshot
from nlreg.errors import DataError
from nlreg.formula.language.parser import MAX_LENGTH, TOKEN, parse_expression
from nlreg.formula.language.syntax import Name, deparse


def with_members(formula: Any, data: Any, env: Any) -> tuple[Any, Any]:
    """The formula with x for each dat$x, and the data with each such x that they lacked.

    Any other $ is left for the parser to refuse.
    """
    if not (isinstance(formula, str) and "$" in formula and isinstance(env, Mapping)):
        return formula, data
    tokens = [each for each in TOKEN.finditer(formula[:MAX_LENGTH]) if each.lastgroup != "space"]
    members: dict[tuple[str, str], None] = {}
    pieces, end = [], 0
    for holder, sign, member in zip(tokens, tokens[1:], tokens[2:], strict=False):
        is_member = sign[0] == "$" and member.lastgroup in ("name", "quoted")
        if not (is_member and holder.start() >= end and holder[0] in env):
            continue
        if isinstance(column := parse_expression(member[0]), Name):
            members[holder[0], column.name] = None
            pieces += [formula[end : holder.start()], deparse(column)]
            end = member.end()
    for holder_name, name in members:
        data = _with_column(snapshot(data), name, holder_name, env[holder_name])
    return "".join(pieces) + formula[end:], data


def _with_column(data: pd.DataFrame, name: str, holder_name: str, holder: Any) -> pd.DataFrame:
    """Rows are matched by position, as in R."""
    label = f"{holder_name}${name}"
    try:
        # Like R's list, a dict may hold other things of other lengths.
        own = {name: holder[name]} if isinstance(holder, Mapping) and name in holder else holder
        column = snapshot({name: Frame(own).column(name)})[name]
    except DataError as error:
        raise DataError(f"{label} cannot be read from {holder_name} in env. {error}") from None
    if len(column) != len(data):
        raise DataError(f"{label} has {len(column):,} rows, and the data have {len(data):,}.")
    if name not in (frame := Frame(data)).names:
        return data.assign(**{name: as_array(column)})
    if not column.astype(object).equals(pd.Series(frame.column(name)).astype(object)):
        raise DataError(f"{label} differs from the column {name!r} of the data. Rename one.")
    return data
