"""Where new rows lie in time."""

from typing import Any

import numpy as np

from nlreg.data.frames import Frame
from nlreg.data.timeline import Clock, by_position, repeated_times, series_of
from nlreg.errors import DataError
from nlreg.models.additive.series.options import SeriesOptions
from nlreg.numerics.lags import Lags


def lags_of_new_rows(options: SeriesOptions, clock: Clock, new: Any) -> Lags:
    """Without `time`, the rows of each series are taken to be in order."""
    frame = Frame(new)
    if lacking := [name for name in options.timing_columns if name not in frame.positions]:
        raise DataError(
            f"The errors are correlated in time, so new responses need the column {lacking[0]!r}. "
            "Add it, or use what='mean'."
        )
    series = series_of(frame, options.series)
    if options.time is None:
        times = by_position(series, np.arange(frame.n)).times
    else:
        times = clock.read(frame, options.time)
    # A row of unknown time or series is like no other.
    series = np.where(np.isnan(times) | (series < 0), -1 - np.arange(frame.n), series)
    lags = Lags.of(np.nan_to_num(times), series)
    if options.time is not None and len(repeats := lags.order[lags.gaps == 0]):
        raise repeated_times(new, options.time, repeats, bool(options.series))
    return lags
