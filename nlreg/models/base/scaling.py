"""Standardising, for models that measure distance or penalise the size of weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nlreg.errors import NlregError, first_few, warn
from nlreg.formula.design.design import Design
from nlreg.formula.sample import Sample
from nlreg.numerics.changes import Changes
from nlreg.numerics.wild import wild_limits
from nlreg.records import Floats, Ints, finite, positive, record, require, shapes

# These models hold about three copies of the design matrix, so this many cells take 2.4 GB.
_MAX_INDICATOR_CELLS = 100_000_000


@record("scaling")
class Scaling:
    """(x − center) / scale. If training had wild values, x is first brought within `limits`.

    The two rows of `limits` are each column's lower and upper limit.
    """

    center: Floats
    scale: Floats
    limits: Floats | None = None

    def validate(self) -> None:
        shapes(self, center="p", scale="p", limits="2p")
        if self.limits is not None:
            low, high = self.limits
            require(((low <= self.center) & (self.center <= high)).all(), "a limit is misplaced")
        finite(self, "center")
        positive(self, "scale")

    def apply(self, x: Floats, out: Floats | None = None) -> Floats:
        if self.limits is not None:
            x = out = np.clip(x, self.limits[0], self.limits[1], out=out)
        scaled = np.subtract(x, self.center, out=out)
        scaled /= self.scale
        return scaled

    def apply_to_changes(self, changes: Changes) -> Changes:
        """The same changes, to the scaled matrix."""
        values = self.of(changes.columns).apply(changes.values.T).T
        return replace(changes, values=np.ascontiguousarray(values))

    def restore(self, scaled: Floats) -> Floats:
        """Scaled values, back in the units of the data."""
        return scaled * self.scale + self.center

    def of(self, columns: Ints) -> "Scaling":
        """The scaling of some of the columns."""
        limits = None if self.limits is None else self.limits[:, columns]
        return Scaling(self.center[columns], self.scale[columns], limits)


def learn_scaling(
    x: Floats, weights: Floats, design: Design | None = None, standardize: bool = True
) -> Scaling:
    """Weighted means and n − 1 deviations of a matrix's columns, or (as length 1) of a vector.

    The indicators of one factor of the `design` share a scale, at which together they vary as
    much as one numeric predictor. A constant column becomes exactly zero and keeps the scale 1.
    """
    x = x.reshape(len(x), -1)
    n, p = x.shape
    if not standardize:
        return Scaling(np.zeros(p), np.ones(p))
    shares = weights / weights.sum()
    deviations = x - x[0]
    shift = shares @ deviations
    deviations -= shift
    variances = shares @ np.square(deviations, out=deviations) * (n / max(n - 1, 1))
    for term in design.terms if design else ():
        if term.is_indicator:
            variances[term.span] = variances[term.span].sum()
    return Scaling(x[0] + shift, np.where(variances > 0, np.sqrt(variances), 1.0))


def learn_predictor_scaling(
    x: Floats, weights: Floats, design: Design, *, limit: bool = True
) -> Scaling:
    """`learn_scaling`, with a warning of any wild values. With `limit` they are winsorised."""
    limits = np.array(wild_limits(x))
    if np.isfinite(limits).any():
        for term in design.terms:
            if len(term.names) > 1:  # a spline's column is meant to be near zero in most rows
                limits[:, term.span] = [[-np.inf], [np.inf]]
    if np.isinf(limits).all():
        return learn_scaling(x, weights, design)
    if not limit:
        _warn_of_wild(x, limits, design.names, "are used as they are, and can spoil the fit")
        return learn_scaling(x, weights, design)
    _warn_of_wild(
        x,
        limits,
        design.names,
        "are winsorised at twice the others' greatest distance from the median",
    )
    return replace(learn_scaling(x.clip(*limits), weights, design), limits=limits)


def learn_resistant_scaling(y: Floats, weights: Floats, name: str) -> Scaling:
    """The scaling of a response, from winsorised values, for a model with a robust loss."""
    column = y[:, None]
    limits = np.array(wild_limits(column))
    if np.isfinite(limits).any():
        _warn_of_wild(column, limits, [name], "are fitted, but do not set the response's scale")
    return learn_scaling(column.clip(*limits), weights)


def _warn_of_wild(x: Floats, limits: Floats, names: Sequence[str], treatment: str) -> None:
    found = []
    for column in np.flatnonzero(np.isfinite(limits).any(axis=0)).tolist():
        values, (low, high) = x[:, column], limits[:, column]
        wild = np.unique(values[(values < low) | (values > high)])
        found.append(f"{names[column]} ({first_few([f'{value:.7g}' for value in wild], 3)})")
    warn(
        f"A few values are far from all the others, in {first_few(found)}. They {treatment}. "
        "Set codes for missing values to NaN, or transform a long tail, as with log()."
    )


def check_levels(sample: Sample) -> None:
    """Refuse factors whose indicator columns would not fit in modest memory."""
    factors = [term for term in sample.design.terms if term.is_indicator]
    cells = sample.n * sum(len(term.names) for term in factors)
    if cells > _MAX_INDICATOR_CELLS:
        widest = max(factors, key=lambda term: len(term.names))
        raise NlregError(
            f"{widest.label} has {len(widest.names):,} columns, one for each level. On "
            f"{sample.n:,} rows the factors would take about {24 * cells / 1e9:.1f} GB. Merge rare "
            "levels, leave the factor out, or make it a random effect in gam(), with bs='re'."
        )
