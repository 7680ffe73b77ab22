"""What curves, levels and surfaces all read from a `Panel`."""

import re
from collections.abc import Iterable, Iterator

import pandas as pd
from matplotlib import dates
from matplotlib.axis import Axis

from nlreg.inference.effects import Panel, bulk
from nlreg.plots import ticks
from nlreg.plots.canvas import literal
from nlreg.records import Floats

LABEL_COLUMNS = 24


def variable_name(column: object) -> str:
    """The variable's own name: the column of a variable called `fit`, say, is `fit_`."""
    return re.sub(r"^(fit|se|lower|upper|point)_$", r"\1", str(column))


def title_of(panel: Panel, column: str) -> str:
    """A variable's label, or else its name."""
    return panel.labels.name(variable_name(column))


def level_titles(panel: Panel, column: str, levels: Iterable[object]) -> list[str]:
    """The labels of a variable's levels, or else their names."""
    names = (f"{level:.10g}" if isinstance(level, float) else level for level in levels)
    return [panel.labels.level(variable_name(column), name) for name in names]


def has_levels(panel: Panel) -> bool:
    x = panel.frame[panel.x]
    return x.dtype.kind not in "fiuM" or x.nunique() <= 2


def band(frame: pd.DataFrame) -> tuple[Floats, Floats, Floats]:
    """The estimate and its limits, which equal it where there is no interval."""
    fit = frame["fit"].to_numpy(float)
    lower, upper = (frame.get(end, frame["fit"]).to_numpy(float) for end in ("lower", "upper"))
    return fit, lower, upper


def groups(panel: Panel) -> Iterator[tuple[object, pd.DataFrame, pd.DataFrame]]:
    """Each level of `by`, with its part of the frame and of the rows."""
    if panel.by is None:
        yield None, panel.frame, panel.rows
        return
    rows = panel.rows
    parts = dict(iter(rows.groupby(panel.by, observed=True))) if panel.by in rows else {}
    for at, (level, frame) in enumerate(panel.frame.groupby(panel.by, observed=True, sort=False)):
        shared = panel.by not in rows and at == 0
        yield level, frame, rows if shared else parts.get(level, rows[:0])


def numbers(values: pd.Series) -> Floats:
    if values.dtype.kind == "M":
        return dates.date2num(values.dt.tz_localize(None).to_numpy())
    return values.to_numpy(float)


def shortened_axis(panel: Panel) -> tuple[float, float] | None:
    """Where a curve's axis ends, if it stops short of a long tail that holds few rows."""
    if panel.y or panel.point or panel.subjects or panel.x in panel.log_shifts or has_levels(panel):
        return None
    if (ends := bulk(numbers(panel.rows[panel.x]), numbers(panel.frame[panel.x]))) is None:
        return None
    margin = 0.04 * (ends[1] - ends[0])
    return ends[0] - margin, ends[1] + margin


def label_axis(axis: Axis, panel: Panel, column: str, remark: str = "") -> None:
    """Name a numeric variable's axis, and give it the ticks that suit it."""
    if column in panel.log_shifts:
        ticks.logarithmic(axis, panel.log_shifts[column])
        remark = "log scale"
    elif panel.frame[column].dtype.kind == "M":
        ticks.calendar(axis)
    elif axis.get_scale() == "linear":  # which the user's own axes need not be
        ticks.linear(axis)
    title = title_of(panel, column)
    if remark:
        title += f", {remark}" if title.endswith(")") else f" ({remark})"
    axis.set_label_text(literal(title, LABEL_COLUMNS))
