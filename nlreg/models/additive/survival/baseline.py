"""Breslow's estimate of the baseline hazard, with what its variance needs (Tsiatis 1981)."""

from functools import cached_property

import numpy as np

from nlreg.families.cox import Events
from nlreg.formula.language.evaluate import Scope
from nlreg.models.additive.linear_predictor import LinearPredictor
from nlreg.numerics.risk_sets import running_sums
from nlreg.records import Bools, Floats, Ints, finite, positive, record, require, shapes, within


@record("baseline_hazard")
class Baseline:
    """An entry for each distinct time of an event in each stratum, by stratum and then by time.

    `hazard` is the cumulative hazard of a row whose linear predictor is `shift`, and `variance` is
    its variance were the coefficients known. Its logarithm falls by `columns` times any change in
    the coefficients.
    """

    times: Floats
    strata: Ints
    hazard: Floats
    variance: Floats
    columns: Floats
    shift: float

    def validate(self) -> None:
        shapes(self, times="j", strata="j", hazard="j", variance="j", columns="jp")
        finite(self, "times", "columns", "shift")
        positive(self, "hazard", "variance")
        within(self, "strata", 0, 2**31)
        require(len(self.times) and (np.diff(self._keys) > 0).all(), "its times are out of order")

    @classmethod
    def of(cls, events: Events, predictor: LinearPredictor, scope: Scope) -> "Baseline":
        likelihood, sets = events.likelihood, events.likelihood.sets
        hazards = likelihood.hazards(predictor.link(scope), events.weights)
        means = likelihood.mean_columns(hazards, events.weights, predictor.columns.parts(scope))
        hazard = sets.cumulative(hazards.jumps)
        raw = sets.cumulative(hazards.jumps[:, None] * means) / hazard[:, None]
        return cls(
            times=sets.times,
            strata=sets.strata,
            hazard=hazard,
            variance=sets.cumulative(hazards.jumps / hazards.at_risk),
            columns=np.ascontiguousarray(predictor.layout.reduce(raw.T).T),
            shift=hazards.shift,
        )

    @cached_property
    def _distinct_times(self) -> Floats:
        return np.unique(self.times)

    def _key(self, time: Floats, stratum: Ints) -> Ints:
        distinct = self._distinct_times
        return stratum.astype(np.int64) * (len(distinct) + 1) + distinct.searchsorted(time, "right")

    @cached_property
    def _keys(self) -> Ints:
        return self._key(self.times, self.strata)

    def positions(self, time: Floats, stratum: Ints) -> Ints:
        """The last entry of each `stratum` that is no later than `time`, or -1 if none is."""
        found = self._keys.searchsorted(self._key(time, stratum), "right") - 1
        return np.where(self.strata[found] == stratum, found, -1)

    @np.errstate(over="ignore")
    def cumulative_hazard(self, link: Floats, positions: Ints) -> Floats:
        hazard = np.where(positions < 0, 0, self.hazard[positions])
        return hazard * np.exp(np.minimum(link - self.shift, 300))

    @cached_property
    def _is_first(self) -> Bools:
        return np.diff(self.strata, prepend=-1) > 0

    @property
    def step_variances(self) -> Floats:
        """Those of the steps of `hazard`, which are independent given the coefficients."""
        return np.where(self._is_first, self.variance, np.diff(self.variance, prepend=0).clip(0))

    def later_sums(self, values: Floats) -> Floats:
        """The sum of the entries' `values` from each entry to the last of its stratum."""
        return running_sums(values, self._is_first, backward=True)

    def times_reached(self, link: Floats, stratum: Ints, cumulative: Floats) -> Floats:
        """When each row's cumulative hazard reaches `cumulative`; infinite if it never does.

        `link` has a row for each of `stratum`, and may have columns.
        """
        with np.errstate(over="ignore"):
            wanted = cumulative * np.exp(self.shift - link)
        times = np.full(wanted.shape, np.nan)
        for each in np.unique(stratum[stratum >= 0]):
            own, rows = self.strata == each, stratum == each
            reached = self.hazard[own].searchsorted(wanted[rows])
            times[rows] = np.append(self.times[own], np.inf)[reached]
        return np.where(np.isnan(wanted), np.nan, times)
