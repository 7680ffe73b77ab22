"""The fit of one or several quantiles, and the checks of its calibration."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from nlreg.data.columns import Factor
from nlreg.errors import (
    ConvergenceWarning,
    FormulaError,
    NlregError,
    check_flag,
    check_number,
    warn,
)
from nlreg.families import Response
from nlreg.families.quantile import Quantile, quantile_family
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.sample import Sample
from nlreg.inference.checks import LEVEL, Check, cells_of, lack_of_fit
from nlreg.inference.smooth_tests import Test
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.additive.large.totals import totals
from nlreg.models.additive.linear_predictor import LinearPredictor
from nlreg.models.additive.options import CovarianceOptions
from nlreg.models.additive.qgam import joining
from nlreg.models.additive.qgam.calibration import POOLED, fit_quantile
from nlreg.models.additive.qgam.pilot import fit_pilot, in_point_mass, weighted_quantile
from nlreg.models.additive.tests import added_coefficients
from nlreg.models.additive.wald_tests import restrictions, wald_test
from nlreg.models.base import checks
from nlreg.models.base.call import Call
from nlreg.models.base.digest import from_rows
from nlreg.models.base.response import read_response
from nlreg.records import Floats, finite, positive, record, require, shapes

_MOST_QUANTILES, _MOST_VARIABLES = 99, 20
# A group of rows in the check of calibration should have this many on each side of the quantile.
_ROWS_BEYOND, _MOST_GROUPS = 5, 12
# Chi-squared over its df, below which a departure is too small to matter.
_MISFIT = 2.0
_MOST_TIED = 0.25


def _numbers(name: str, given: Any, **bounds: float) -> tuple[float, ...]:
    """A number or several, as a tuple."""
    values = np.ravel(np.asarray(given, object)).tolist()
    return tuple(float(check_number(name, each, **bounds)) for each in values)


@record("qgam_options")
class QgamOptions(CovarianceOptions):
    """`qu` becomes a tuple. So do `lsig` and `err`, if given: one value, or one for each."""

    qu: Any = (0.5,)
    lsig: Any = None
    err: Any = None
    select: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        qu = _numbers("qu", self.qu, above=0, below=1)
        if not 1 <= len(qu) <= _MOST_QUANTILES or len({f"{each:.10g}" for each in qu}) < len(qu):
            raise NlregError(f"qu must hold from 1 to {_MOST_QUANTILES} different quantiles.")
        object.__setattr__(self, "qu", qu)
        object.__setattr__(self, "select", check_flag("select", self.select))
        for name, low, high in (("lsig", -300, 300), ("err", 0, 1)):
            if (given := getattr(self, name)) is not None:
                values = _numbers(name, given, above=low, below=high)
                if len(values) not in (1, len(qu)):
                    raise NlregError(
                        f"{name} has {len(values)} values and qu has {len(qu)}. Give one, or one "
                        "for each quantile."
                    )
                object.__setattr__(self, name, values)

    @property
    def requests(self) -> list[tuple[float, float | None, float | None]]:
        """Each quantile, in rising order, with its `lsig` and `err`."""
        lsig, err = (np.broadcast_to(each, len(self.qu)).tolist() for each in (self.lsig, self.err))
        return sorted(zip(self.qu, lsig, err, strict=True))


@record("qgam")
class FittedQgam(FittedAdditive):
    """A linear predictor for each quantile, with the log σ and the bandwidth of its loss."""

    lsig: Floats
    bandwidth: Floats

    name = "qgam"
    options_type: ClassVar[type] = QgamOptions
    reading: ClassVar[Mapping[str, Any]] = {"smooths": True}

    @classmethod
    def family_of(cls, options: QgamOptions) -> Quantile:
        return quantile_family(tuple(sorted(options.qu)))

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> Self:
        design, family = sample.design, cls.family_of(call.options)
        if len(design.sides) > 2:
            raise FormulaError(
                f"The list has {len(design.sides)} formulas, but qgam() takes one for the quantile "
                "and at most one more, for the spread."
            )
        pilot = fit_pilot(call, sample, read_response(sample, family), call.options.select)
        first = replace(sample, design=design.of_side(design.sides[0])) if design.sides else sample
        fits = []
        for qu, lsig, err in call.options.requests:
            fits.append(fit := fit_quantile(call, first, pilot, qu, lsig, err).with_sandwich())
            joining.check_size(fit, family.predictors)
            if not fit.solution.converged:
                warn(
                    f"The fit of the {qu:g} quantile of {design.response_label} did not converge. "
                    "Use fewer or smoother terms, or a smoother loss, such as err=0.1.",
                    ConvergenceWarning,
                )
        solution = joining.joined(fits, family, call)
        warnings = [each for fit in fits for each in fit.warnings]
        for text in dict.fromkeys(
            str(w) for w in warnings if not isinstance(w, ConvergenceWarning)
        ):
            warn(text)
        lsig = np.log([fit.family.scale for fit in fits])
        bandwidth = np.array([fit.family.bandwidth for fit in fits])
        means = np.column_stack([fit.means for fit in fits]) if len(fits) > 1 else fits[0].means
        return cls(call, design, sample, solution, lsig, bandwidth).with_cache(means=means)

    def validate(self) -> None:
        super().validate()
        family = self.family_of(self.call.options)
        same = type(self.solution.family) is type(family) and self.family.qu == family.qu
        require(same, "its quantiles are not the call's")
        sizes = shapes(self, {"q": family.predictors}, lsig="q", bandwidth="q")
        finite(self, "lsig")
        positive(self, "bandwidth")
        if self.digest is not None:
            shapes(self, sizes, shares_below="q", pinball_losses="q")

    @property
    def family(self) -> Quantile:
        return self.solution.family  # type: ignore[return-value]

    @property
    def predictors_by_formula(self) -> list[list[LinearPredictor]]:
        """Each quantile is tested and described alone."""
        return [[each] for each in self.predictors]

    @property
    def quantile_edf(self) -> Floats:
        return np.array([self.solution.estimate.edf[each.span].sum() for each in self.predictors])

    @property
    def df_residual(self) -> float:
        """Every quantile has all the rows, so this is their mean."""
        return self.nobs - self.edf / len(self.predictors)

    @property
    def gcv(self) -> float:
        return math.nan

    @property
    def gcv_is_meaningful(self) -> bool:
        return False

    def null_means(self) -> Floats:
        offset = self.predictors[0].offset(self.sample.scope)
        return self.sum.shaped([offset + level for level in self._null_levels()])

    def _null_levels(self) -> Floats:
        if not self.has_constant:
            return np.zeros(len(self.predictors))
        y = self.response.y - self.predictors[0].offset(self.sample.scope)
        return weighted_quantile(y, self.response.weights, np.array(self.family.qu))

    def with_totals(self) -> Self:
        """The null model's quantiles are the sample's, where the loss is all but at its least."""
        family, first, levels = self.family, self.predictors[0], self._null_levels()

        def null_deviance(scope: Scope, own: Response) -> float:
            return family.deviance(own.y, first.offset(scope)[:, None] + levels, own.weights)

        def sums(own: Response, means: Floats) -> tuple[Floats, Floats]:
            below = own.y[:, None] < family.ordered(means)
            return own.weights @ below, own.weights @ family.losses(own.y, means)

        digest, _, (below, losses) = totals(self, self.predictors, null_deviance, sums)
        weight = digest["total_weight"]
        digest |= {"shares_below": below / weight, "pinball_losses": losses / weight}
        return replace(self, digest=digest)

    @from_rows
    def shares_below(self) -> Floats:
        """For each quantile, the weighted share of the rows that lie below it."""
        below = self.response.y[:, None] < self.family.ordered(self.means)
        return np.average(below, axis=0, weights=self.response.weights)

    @from_rows
    def pinball_losses(self) -> Floats:
        losses = self.family.losses(self.response.y, self.means)
        return np.average(losses, axis=0, weights=self.response.weights)

    # ---- Inference ----

    @property
    def has_sandwich(self) -> bool:
        """The covariance is a sandwich, so tests are Wald's and never by the loss."""
        return True

    @property
    def covariance_name(self) -> str:
        if (adjusted := self.solution.adjusted) is None or adjusted.kind == POOLED:
            return ""
        if adjusted.kind == "unconditional":
            return "unconditional on the smoothness"
        return super().covariance_name

    def tests_of_added_terms(self, smaller: "FittedQgam") -> list[Test] | None:
        """For each quantile, the test of the terms that this fit adds, if it keeps all the rest."""
        tests, size = [], len(self.coefficients.values)
        for own, other in zip(self.predictors, smaller.predictors, strict=True):
            if not self.solution.smooths:
                rows = restrictions(self, own, smaller, other)
                hypothesis = np.zeros((len(rows), size))
                hypothesis[:, own.span] = rows
                tests.append(wald_test(self, hypothesis))
            elif (added := added_coefficients(own, other.design)) is None:
                return None
            else:
                tests.append(self.test(np.pad(added, (own.span.start, size - own.span.stop))))
        return tests

    def run_checks(self) -> list[Check]:
        return [*self._calibration_checks(), *super().run_checks()]

    def _calibration_checks(self) -> list[Check]:
        """Whether the right share of rows lies below each quantile all along each variable."""
        rows = self.spread_rows(checks.ROWS)
        y, weights = self.response.y[rows], self.response.weights[rows]
        if in_point_mass(y).mean() > _MOST_TIED:  # no share need then be the quantile's level
            return []
        variables = self.variables if len(self.variables) <= _MOST_VARIABLES else []
        columns = {each.name: self.sample.table.columns[each.name][rows] for each in variables}
        found = []
        for qu, fitted in zip(self.family.qu, self.family.ordered(self.means[rows]).T, strict=True):
            own = Quantile(qu=(qu,))
            scores, variances = own.derivatives(y, fitted, weights)
            groups = min(int(len(y) * min(qu, 1 - qu)) // _ROWS_BEYOND, _MOST_GROUPS)
            departures = {}
            for name, column in (columns | {"the fitted values": fitted}).items():
                if not isinstance(column, Factor):
                    cells = cells_of([column], groups // 3)
                    departures[name] = lack_of_fit(cells, scores, variances, edf=0)
            departures = {name: each for name, each in departures.items() if each.p_value >= 0}
            if departures:
                along = min(sorted(departures), key=lambda name: departures[name].p_value)
                size, p_value = departures[along]
                p_value = min(p_value * len(departures) * len(self.predictors), 1.0)
                failed = p_value < LEVEL and size > _MISFIT and not self.is_clustered
                found.append(Check("calibration", along, size, p_value, failed, own.target))
        return found
