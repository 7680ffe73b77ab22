"""Ticks whose labels never collide, on linear, logarithmic and date axes."""

import re
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, NullLocator, ScalarFormatter

from nlreg.records import Floats

# The width of a digit and the height of a line, in units of the type size.
_DIGIT, _LINE = 0.64, 1.3
_MATHEMATICS = re.compile(r"\\[a-z]+|[${}^]")
# The ticks in each power of ten, on an axis that spans less than each factor.
_IN_A_DECADE = {12: (1, 1.5, 2, 3, 5, 7), 100: (1, 2, 5), 1000: (1, 3), np.inf: (1,)}


class Apart(Locator):
    """The ticks of another locator, thinned until their labels have room at the size drawn."""

    axis: Any

    def __init__(self, locator: Locator) -> None:
        self.locator = locator

    def set_axis(self, axis: Any) -> None:
        super().set_axis(axis)
        self.locator.set_axis(axis)

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return self.locator.nonsingular(v0, v1)

    def __call__(self) -> Any:
        low, high = sorted(self.axis.get_view_interval())
        ticks, rounding = np.asarray(self.locator()), 1e-9 * (high - low)
        ticks = ticks[(ticks >= low - rounding) & (ticks <= high + rounding)]
        nearest_zero = int(np.abs(ticks).argmin()) if len(ticks) else 0
        for step in range(1, len(ticks)):
            kept = ticks[nearest_zero % step :: step]
            if self._have_room(kept):
                return kept
        return ticks[:1]

    def _have_room(self, ticks: Floats) -> bool:
        axis, box = self.axis, self.axis.axes.bbox
        across = axis.axis_name == "x"
        type_size = axis.majorTicks[0].label1.get_fontsize() * axis.figure.dpi / 72
        ends = axis.get_transform().transform(axis.get_view_interval())
        gaps = np.diff(axis.get_transform().transform(ticks)) / np.ptp(ends)
        if not across:
            return bool((np.abs(gaps) * box.height >= _LINE * type_size).all())
        labels = axis.get_major_formatter().format_ticks(ticks)
        widths = _DIGIT * np.array([len(_MATHEMATICS.sub("", label)) + 1 for label in labels])
        needed = (widths[1:] + widths[:-1]) / 2 * type_size
        return bool((np.abs(gaps) * box.width >= needed).all())


class _RoundOnLogScale(Locator):
    """Round values of x on an axis of log(x + shift)."""

    axis: Any

    def __init__(self, shift: float) -> None:
        self.shift = shift

    def __call__(self) -> Any:
        low, high = sorted(self.axis.get_view_interval())
        ratio = (high + self.shift) / (low + self.shift)
        if ratio < 3 or high <= self.shift:
            return _round_numbers().tick_values(low, high)
        leading = next(each for span, each in _IN_A_DECADE.items() if ratio < span)
        first, last = np.floor(np.log10([max(low, self.shift), high]))
        ticks = np.outer(10.0 ** np.arange(first, last + 1), leading).ravel()
        return np.append(0.0, ticks) if self.shift else ticks


def _round_numbers() -> MaxNLocator:
    return MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=3)


def linear(axis: Axis) -> None:
    formatter = ScalarFormatter(useOffset=False, useMathText=True)
    formatter.set_powerlimits((-4, 7))
    axis.set_major_locator(Apart(_round_numbers()))
    axis.set_major_formatter(formatter)


def calendar(axis: Axis) -> None:
    locator = dates.AutoDateLocator(minticks=2, maxticks=6)
    axis.set_major_locator(Apart(locator))
    axis.set_major_formatter(dates.ConciseDateFormatter(locator))


def logarithmic(axis: Any, shift: float = 0.0) -> None:
    """Space the axis by log(x + shift), and label it in the units of x."""
    set_scale = axis.axes.set_xscale if axis.axis_name == "x" else axis.axes.set_yscale
    if shift:
        functions = (lambda x: np.log(np.maximum(x + shift, 1e-300)), lambda u: np.exp(u) - shift)
        set_scale("function", functions=functions)
    else:
        set_scale("log")
    axis.set_major_locator(Apart(_RoundOnLogScale(shift)))
    axis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
    axis.set_minor_locator(NullLocator())
