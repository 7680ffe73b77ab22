"""The arguments `time`, `time_step`, `series` and `AR_start`: where each row lies in time."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.columns import Factor
from nlreg.data.frames import Frame
from nlreg.data.reading import check_finite, read_column
from nlreg.data.table import LARGEST, Variable
from nlreg.errors import DataError, NlregError, counted
from nlreg.numerics.lags import WHOLE
from nlreg.records import Floats, Ints, finite, positive, record, require, shapes

_UNITS = ("rows", "number", "days", "local days", "months")
_DAYS_IN = {"week": 7, "day": 1, "hour": 1 / 24, "minute": 1 / 1440, "second": 1 / 86_400}
_MONTHS_IN = {"year": 12, "quarter": 3, "month": 1}
_DAYS_A_MONTH = 365.25 / 12
_DURATION = re.compile(r"\s*(\d+\.?\d*)?\s*([a-z]+?)s?\s*").fullmatch
# Times lie on a grid only if the median gap is at most this many of the shortest.
_SPARSEST = 10
_STRETCHES = 20  # two for each of ten folds


@record("clock")
class Clock:
    """One time step is `step` of the `unit`. Local days ignore daylight saving."""

    unit: str
    step: float

    def validate(self) -> None:
        require(self.unit in _UNITS, "its unit of time is unknown")
        positive(self, "step")

    def describe(self, column: str | None) -> str:
        """The step in words, such as "7 days of date"."""
        if self.unit == "rows":
            return "1 row"
        if self.unit == "number":
            return f"{self.step:.4g} in {column}"
        if self.unit == "months":
            name = "month" if self.step % 12 else "year"
        else:
            shorter = (name for name, days in _DAYS_IN.items() if days < 1.001 * self.step)
            name = next((name for name in shorter if name != "week"), "second")
        count = f"{self.step / (_MONTHS_IN | _DAYS_IN)[name]:.4g}"
        return f"{count} {name}{'' if count == '1' else 's'} in {column}"

    def read(self, frame: Frame, column: str) -> Floats:
        """A column of times, in steps."""
        variable, values = _time_column(frame, column)
        times = _in_unit(variable, values, self.unit)
        if (np.abs(times) > LARGEST * self.step).any():
            raise DataError(
                f"time={column!r} has a time of over {LARGEST:g} steps, which is the limit. Give "
                "a longer time_step."
            )
        return times / self.step


@record("timeline")
class Timeline:
    """Each row's time, in steps of the `clock`, and a number for its series."""

    clock: Clock
    times: Floats
    series: Ints

    def validate(self) -> None:
        shapes(self, times="n", series="n")
        finite(self, "times")

    def take(self, rows: Ints) -> "Timeline":
        return Timeline(self.clock, self.times[rows], self.series[rows])

    def stretches(self) -> Ints:
        """What folds keep whole: series if there are many, and else equal runs of rows in time."""
        distinct, numbers = np.unique(self.series, return_inverse=True)
        if len(distinct) < _STRETCHES:
            n = len(numbers)
            numbers[np.lexsort((self.times, self.series))] = np.arange(n) * min(_STRETCHES, n) // n
        return numbers


def by_position(series: Ints, chosen: Ints) -> Timeline:
    """The timeline on which the `chosen` rows of each series are one step apart, in their order."""
    times = np.zeros(len(series))
    order = chosen[np.argsort(series[chosen], kind="stable")]
    times[order] = np.arange(len(order))
    return Timeline(Clock("rows", 1.0), times, series)


def by_time(
    frame: Frame, column: str, step: float | str | None, series: Ints, chosen: Ints
) -> Timeline:
    """The timeline of a column. Unless its `step` is given, the `chosen` rows show it."""
    variable, values = _time_column(frame, column)
    known = chosen[~np.isnan(values[chosen]) & (series[chosen] >= 0)]
    unit = "number"
    if variable.kind == "date":
        unit = _calendar_unit(variable.display(values[known]))
    elif frame.column(column).dtype.kind == "m":
        unit = "days"
    if step is not None:
        clock = _stated(step, unit, column)
        return Timeline(clock, clock.read(frame, column), series)
    times = _in_unit(variable, values, unit)
    order = known[np.lexsort((times[known], series[known]))]
    gaps = np.diff(times[order])[np.diff(series[order]) == 0]
    clock = Clock(unit, _usual_step(gaps[gaps > 0]))
    return Timeline(clock, times / clock.step, series)


def series_of(frame: Frame, columns: Sequence[str]) -> Ints:
    """A number for each combination of these columns' values; -1 where one is missing."""
    series = np.zeros(frame.n, np.intp)
    for name in columns:
        codes, labels = pd.factorize(frame.column(name))
        series = np.where((series < 0) | (codes < 0), -1, series * len(labels) + codes)
    return series


def check_column(frame: Frame, argument: str, name: str) -> None:
    if name not in frame.positions and name in frame.index.names:
        raise DataError(
            f"{argument}={name!r} is in the index, and must be a column. Pass data.reset_index()."
        )
    frame.position(name)


def read_step(step: Any) -> float | str:
    """`time_step` as a plain value: a number, or a duration in words."""
    if isinstance(step, str):
        _duration(step)
        return step
    if pd.api.types.infer_dtype([step]) in ("timedelta", "timedelta64"):
        return read_step(f"{pd.Timedelta(step).total_seconds():f} seconds")
    if pd.api.types.is_number(step) and not isinstance(step, bool) and 0 < step < np.inf:
        return float(step)
    raise NlregError(
        f"time_step must be a positive number or a duration such as '7 days', not {step!r:.60}."
    )


def _duration(text: str) -> tuple[float, str]:
    found = _DURATION(text.lower())
    if not found or found[2] not in _DAYS_IN | _MONTHS_IN or not float(found[1] or 1):
        raise NlregError(
            f"time_step={text!r:.60} is not a duration such as '7 days'. The units are "
            f"{', '.join(_MONTHS_IN | _DAYS_IN)}."
        )
    return float(found[1] or 1), found[2]


def _stated(step: float | str, unit: str, column: str) -> Clock:
    if (unit == "number") == isinstance(step, str):
        wanted = "a number" if unit == "number" else "a duration, such as '1 day'"
        raise NlregError(f"For the column {column!r}, time_step must be {wanted}; not {step!r}.")
    if not isinstance(step, str):
        return Clock(unit, step)
    count, name = _duration(step)
    if name in _DAYS_IN:
        return Clock("local days" if unit == "months" else unit, count * _DAYS_IN[name])
    months = count * _MONTHS_IN[name]
    return Clock(unit, months if unit == "months" else months * _DAYS_A_MONTH)


def _time_column(frame: Frame, column: str) -> tuple[Variable, Floats]:
    variable, values = read_column(column, frame.column(column))
    if isinstance(values, Factor) or values.ndim > 1:
        raise DataError(
            f"time={column!r} must hold numbers or dates. Convert it, for example with "
            "pd.to_datetime()."
        )
    check_finite(f"Column {column!r}", values)
    return variable, values


def _calendar_unit(dates: pd.DatetimeIndex) -> str:
    """Months differ in length, and so do days where clocks change, yet each is one step."""
    local = dates.tz_localize(None)
    if (local - local.normalize()).nunique() > 1:
        return "days"
    return "months" if local.day.nunique() == 1 or local.is_month_end.all() else "local days"


def _in_unit(variable: Variable, values: Floats, unit: str) -> Floats:
    if unit not in ("months", "local days") or variable.kind != "date":
        return values
    local = variable.display(values).tz_localize(None)
    if unit == "months":
        return np.asarray(12 * local.year + local.month, float)
    return (local.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def _usual_step(gaps: Floats) -> float:
    """The shortest gap, if the others are its multiples; for uneven times, the median gap."""
    if not len(gaps):
        return 1.0
    median = float(np.median(gaps))
    step = float(gaps[gaps < (1 + WHOLE) * gaps.min()].mean())
    is_grid = (np.abs(gaps / step - np.rint(gaps / step)) < WHOLE).all()
    return step if is_grid and median <= _SPARSEST * step else median


def repeated_times(data: Any, column: str, rows: Ints, has_series: bool) -> DataError:
    """The error for `rows` whose time is that of another row in their series. A fold has no
    `data`."""
    where = " within a series" if has_series else ""
    if data is not None:
        where += f", such as {pd.Series(Frame(data).column(column)).iloc[rows[0]]},"
    return DataError(
        f"time={column!r} has repeated times{where} in {counted(len(rows), 'row')}. If there are "
        "several series, name their column in series=, such as the subject or the site. Otherwise "
        "average the rows of each time."
    )
