"""The argument knots= of gam()."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.frames import Frame, as_array
from nlreg.data.reading import read_column
from nlreg.errors import NlregError, suggest
from nlreg.formula.design.design import Design
from nlreg.models.base.call import Call
from nlreg.records import Floats


def read_knots(knots: Any) -> dict[str, Floats] | None:
    """Each variable's knots as numbers. Dates become days, as they do in the data."""
    if knots is None:
        return None
    if not isinstance(knots, Mapping | pd.DataFrame):
        raise NlregError(
            f"knots must be a dict, such as {{'month': [0.5, 12.5]}}, not {knots!r:.60}."
        )
    found = {}
    for name, given in knots.items():
        variable, values = read_column(f"knots of {name}", as_array(given))
        if not isinstance(values, np.ndarray) or variable.width or not np.isfinite(values).all():
            raise NlregError(f"The knots of {name} must be finite numbers or dates.")
        found[str(name)] = values
    return found


def check_knots_are_used(call: Call, design: Design) -> None:
    """Refuse a name that is a slip. That of a column which is not smoothed is none, so that one
    dict can serve several models."""
    if not call.options.knots:
        return
    smoothed = [each for smooth in design.smooths for each in smooth.arguments]
    labels = [each.label for each in smoothed]
    data = call.source and call.source.data
    columns = Frame(data).names if isinstance(data, pd.DataFrame) else ()
    for name in call.options.knots:
        if name in labels:
            continue
        for each in smoothed:
            if name in each.variables:
                raise NlregError(
                    f"knots names {name!r}, but what is smoothed is {each.label}. Give the knots "
                    f"of {each.label!r}."
                )
        if name not in columns:
            hint = suggest(name, labels)
            raise NlregError(f"knots names {name!r}, which is not a column of the data.{hint}")
