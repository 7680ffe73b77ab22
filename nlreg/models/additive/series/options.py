"""The arguments of gam() that describe correlated errors."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any

import numpy as np

from nlreg.data.frames import Frame
from nlreg.data.timeline import Timeline, by_position, by_time, check_column, read_step, series_of
from nlreg.errors import NlregError, check_number
from nlreg.formula.rows import chosen_rows, read_flags
from nlreg.models.additive.options import FamilyOptions
from nlreg.models.base.call import Source, WithRowArguments
from nlreg.records import record

_CLUSTERS = (
    "For robust standard errors in its place, give cluster= a column of series or of long periods."
)


@record("series_options")
class SeriesOptions(FamilyOptions, WithRowArguments):
    """`rho` is a correlation, or the likelihood by which to estimate one."""

    row_arguments = ("offset", "AR_start")

    rho: float | str | None = field(default=None, kw_only=True)
    time: str | None = field(default=None, kw_only=True)
    time_step: float | str | None = field(default=None, kw_only=True)
    series: tuple[str, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "rho", _read_rho(self.rho))
        object.__setattr__(self, "series", _column_names("series", self.series))
        if self.time is not None and not isinstance(self.time, str):
            raise NlregError(f"time must be the name of a column, not {self.time!r:.60}.")
        if self.time_step is not None:
            object.__setattr__(self, "time_step", read_step(self.time_step))
        if self.is_correlated:
            self._check_family()

    def _check_family(self) -> None:
        family = self.resolved
        if family.is_multivariate or family.is_robust or not family.mean_is_expected:
            cure = (
                "Use family='scat', which also resists outliers." if family.is_robust else _CLUSTERS
            )
            raise NlregError(
                f"rho= cannot be used with {family.title}: AR(1) errors need ordinary residuals "
                f"about a single mean. {cure}"
            )

    @property
    def is_correlated(self) -> bool:
        """As in bam, rho=0 means independent errors."""
        return bool(self.rho)

    @property
    def timing_columns(self) -> tuple[str, ...]:
        return self.series if self.time is None else (self.time, *self.series)

    def check_against(self, source: Source) -> None:
        """Refuse arguments that would be ignored, or that name no column."""
        has_starts = source.AR_start is not None
        if self.rho is None and (self.timing_columns or has_starts):
            raise NlregError(
                "time=, series= and AR_start= describe correlated errors, so they need rho='REML' "
                "or a number. rho=0 fits independent errors."
            )
        if self.time_step is not None and self.time is None:
            raise NlregError("time_step= needs time=, the column of times.")
        if has_starts and self.timing_columns:
            raise NlregError(
                "AR_start= is for rows in order, with no time= or series=. Give one or the other."
            )
        for name in self.timing_columns:
            check_column(Frame(source.data), "time" if name == self.time else "series", name)

    def timeline(self, source: Source) -> Timeline | None:
        """That of all the rows of the data. Only those outside `subset` leave no gap."""
        # Where `tune` varies rho, the other arguments say that the rows are in time.
        if self.rho is None and not self.timing_columns and source.AR_start is None:
            return None
        frame, env = Frame(source.data), source.env or {}
        chosen, _ = chosen_rows(frame, source.subset, None, env)
        chosen = np.arange(frame.n) if chosen is None else chosen
        series = series_of(frame, self.series)
        if self.time is not None:
            return by_time(frame, self.time, self.time_step, series, chosen)
        if source.AR_start is not None:
            series = np.cumsum(read_flags("AR_start", source.AR_start, frame, env))
        return by_position(series, chosen)


def _read_rho(rho: Any) -> float | str | None:
    if rho is None:
        return None
    if not isinstance(rho, str):
        return check_number("rho", rho, above=-1, below=1)
    if rho not in ("REML", "ML", "fREML"):
        raise NlregError(f"rho must be a number between -1 and 1, 'REML' or 'ML', not {rho!r:.60}.")
    return rho.removeprefix("f")


def _column_names(argument: str, given: Any) -> tuple[str, ...]:
    names = () if given is None else [given] if isinstance(given, str) else given
    if not (isinstance(names, Sequence) and all(isinstance(name, str) for name in names)):
        raise NlregError(f"{argument} must be the name of a column, or a list of names.")
    return tuple(names)
