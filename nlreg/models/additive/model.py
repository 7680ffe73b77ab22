"""The base of models that are a sum of terms: lm, glm, rlm, gam and smooth_spline."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from nlreg.data.table import Variable
from nlreg.errors import NlregError, check_choice, check_number, first_few, warn
from nlreg.families import Family
from nlreg.formula.design.design import Scope
from nlreg.inference.effects import Panel
from nlreg.models.additive import effects as additive_effects
from nlreg.models.additive.equation import fitted_equation
from nlreg.models.additive.fitting import AdditiveFit
from nlreg.models.additive.importance import exact_rises, permuted_links
from nlreg.models.additive.linear_predictor import Sum
from nlreg.models.additive.null_space import NullSpace
from nlreg.models.additive.span import Span
from nlreg.models.base.core import LEAST_DF
from nlreg.models.base.model import Model
from nlreg.models.base.response import family_field
from nlreg.numerics.distinct import spread, spread_by
from nlreg.numerics.rows import CHUNK
from nlreg.numerics.threads import blocks, single_blas
from nlreg.records import Bools, Floats, Ints, record
from nlreg.report import document as doc
from nlreg.report.equation import Equation
from nlreg.terms.smooth.surface import ThinPlateBasis

_COEFFICIENTS_SHOWN, _ROWS_SHOWN = 40, 8
# The covariance of more coefficients than this would take over a gigabyte.
_MOST_IN_VCOV = 12_000
# The residuals that a Huber fit keeps for its prediction intervals.
_MOST_SCORES = 5000


@record("additive_model")
class AdditiveModel(Model):
    """g(mean) = offset + the sum of the terms, with the coefficients' joint covariance.

    >>> fit = nl.lm("mpg ~ weight", nl.datasets.load("auto"))
    >>> fit.family, fit.link, fit.theta, fit.vcov.shape
    ('gaussian', 'identity', None, (2, 2))
    >>> print(f"{fit.sigma:.3f} {fit.dispersion:.2f} {fit.loglik:.0f} {fit.aic:.0f} {fit.bic:.0f}")
    4.333 18.77 -1130 2266 2278
    >>> print(f"{fit.leverage.sum():.1f} {fit.cooks_distance.max():.2f}")
    2.0 0.04
    >>> len(nl.rlm("mpg ~ weight", nl.datasets.load("auto")).robustness_weights)
    392
    """

    fit: AdditiveFit

    @property
    def _family(self) -> Family:
        return self.fit.family

    @cached_property
    @single_blas()
    def _has_constant(self) -> bool:
        return self.design.intercept or self._span().has_constant()

    def _span(self) -> Span:
        return Span(self._sum, self._sample.scope, self._response.weights)

    @cached_property
    @single_blas()
    def _null_space(self) -> NullSpace | None:
        """None if nothing is aliased, or if the model was saved with neither it nor its rows."""
        estimate = self.fit.estimate
        if len(estimate.kept) == len(estimate.coefficients) or self.training is None:
            return None
        return self._span().null_space()

    @cached_property
    def _sum(self) -> Sum:
        return Sum(self.design, self.fit)

    @property
    def family(self) -> str:
        """The family's name."""
        return self._family.name

    @property
    def link(self) -> str:
        """The link's name."""
        return self._family.link

    @property
    def theta(self) -> float | None:
        """The negative binomial's shape: the variance is μ + μ²/theta."""
        return self._family.parameters.get("theta")

    @property
    def edf(self) -> float:
        """The trace of the influence matrix; without smooths, the rank."""
        return float(self.fit.estimate.edf.sum())

    @property
    def converged(self) -> bool:
        """Whether local scoring and the choice of smoothness met their tolerances."""
        return self.fit.converged

    @property
    def _reference_df(self) -> float:
        return float(self.fit.estimate.ref_df.sum())

    @property
    def _pearson(self) -> float:
        return self.fit.pearson

    @property
    def dispersion(self) -> float:
        """1 where the family fixes it; otherwise Pearson's statistic over the residual df."""
        return self._dispersion

    @property
    def sigma(self) -> float:
        """The residual deviation: the square root of the dispersion, or Huber's robust scale."""
        return self._family.sigma(self._dispersion)

    # ---- Prediction ----

    def _link(self, scope: Scope) -> Floats:
        link, broken = self._sum.link(scope), self._broken_relations(scope)
        if broken.any():
            self._warn_inestimable(broken, "rows")
            link[broken.any(axis=1)] = np.nan
        return link

    def _mean(self, scope: Scope) -> Floats:
        """A held-out row that is not estimable still needs a mean, so that models can be ranked."""
        link, broken = self._sum.link(scope), self._broken_relations(scope)
        if (space := self._null_space) is not None and broken.any():
            cause = space.cause(broken, self._sum.column_names)
            warn(
                f"Some held-out rows are not estimable, as {cause}. They were predicted by the "
                "solution with the smallest standardised coefficients."
            )
            change = self._sum.layout.expand(space.vectors @ space.shortest)
            link += self._sum.columns.rows(scope).times(change).reshape(link.shape)
        return self._family.mean(link)

    def _broken_relations(self, scope: Scope) -> Bools:
        """For each row, which of the relations among the training rows' columns it breaks."""
        if (space := self._null_space) is None or not scope.n:
            return np.zeros((scope.n, 0), bool)
        chunks = (scope.take(rows) for rows in blocks(scope.n, CHUNK))
        return np.vstack([space.broken(*self._sum.products(c, space.vectors)) for c in chunks])

    def _warn_inestimable(self, broken: Bools, what: str) -> None:
        assert self._null_space is not None
        cause = self._null_space.cause(broken, self._sum.column_names)
        warn(
            f"{np.count_nonzero(broken.any(axis=1)):,} of {len(broken):,} {what} are not estimable "
            f"and give NaN: {cause}, but not in these. "
            "Drop a term that holds such a column, or fit to rows like these too."
        )

    def _link_se(self, scope: Scope) -> Floats:
        if self._sum.has_classes:
            raise NlregError(
                "predict() has no intervals for the multinomial family. effects() has them for "
                "each class's log odds, and vcov holds the covariance."
            )
        return np.sqrt(self._sum.variance(scope)[:, 0] * self._dispersion)

    @cached_property
    def _conformal_scores(self) -> Floats | None:
        """For a Huber fit that has its rows, the sorted sizes of the standardised residuals."""
        if not self._family.is_robust or self.training is None:
            return None
        scores = self._standardised(self._residuals_of("pearson")) * math.sqrt(self._dispersion)
        scores = np.abs(scores[np.isfinite(scores)])
        return scores[spread(np.argsort(scores), _MOST_SCORES)] if len(scores) else None

    def _noise_limit(self, level: float) -> float:
        """A robust scale ignores the outliers, which new responses will have too."""
        normal, scores = super()._noise_limit(level), self._conformal_scores
        if scores is None:
            return normal
        rank = min(math.ceil(level * (len(scores) + 1)), len(scores))
        return max(normal, float(scores[rank - 1]))

    @cached_property
    def _column_means(self) -> Floats:
        return self._sum.column_means(self._sample.scope)

    @cached_property
    def _effect_means(self) -> Floats:
        """What effects are centred by. Separated rows are left out, as their errors are endless."""
        determined = (
            np.flatnonzero(~self._family.at_edge(self._fitted)) if self.fit.separated else ()
        )
        if not len(determined):
            return self._column_means
        return self._sum.column_means(
            self.design.scope(self._sample.table.take(np.array(determined)))
        )

    def _term_frame(self, scope: Scope, index: pd.Index, se: bool, level: float) -> pd.DataFrame:
        """Each term less its training mean; `attrs["constant"]` is what completes their sum."""
        total, columns = self._sum, {}
        if (broken := self._broken_relations(scope)).any():
            self._warn_inestimable(broken, "rows")
        for term in total.terms:
            fit, variance = total.partial([term], scope, self._column_means, se)
            if self._null_space is not None:
                unknown = broken[:, self._null_space.vectors[term.span].any(axis=0)].any(axis=1)
                fit[unknown] = np.nan
                if variance is not None:
                    variance[unknown] = np.nan
            for k, name in enumerate(total.by_output([term.label])):
                if variance is None:
                    columns[name] = fit[:, k]
                else:
                    band = self._band(fit[:, k], np.sqrt(variance[:, k] * self._dispersion), level)
                    columns |= {(key, name): values for key, values in band.items()}  # type: ignore[misc]
        frame = pd.DataFrame(columns, index)
        if se and columns:
            frame = frame[["fit", "se", "lower", "upper"]]
        frame.attrs["constant"] = np.squeeze(self._column_means @ total.coefficients).tolist()
        return frame

    @property
    def _has_surface(self) -> bool:
        """A row of a surface costs as much as hundreds of a spline's."""
        return any(isinstance(smooth.basis, ThinPlateBasis) for smooth in self.fit.smooths)

    @property
    def _probe_size(self) -> int:
        return min(super()._probe_size, 2000) if self._has_surface else super()._probe_size

    def _spread_rows(self, size: int) -> Ints:
        if size not in self._spreads:
            self._spreads[size] = spread_by(self._row_keys(), size)
        return self._spreads[size]

    @cached_property
    def _spreads(self) -> dict[int, Ints]:
        return {}

    def _rises(self, names: Sequence[str]) -> Floats:
        rises = exact_rises(self, names) if self._family.is_linear else {}
        others = [name for name in names if name not in rises]
        rises |= zip(others, super()._rises(others), strict=True)
        return np.array([rises[name] for name in names])

    def _permuted_links(self, names: Sequence[str], count: int) -> Floats:
        return permuted_links(self, names, count)

    def _panel_variables(self) -> list[list[Variable]]:
        groups = additive_effects.variable_groups(self._sum)
        if len(groups) > additive_effects.MOST_PANELS:
            rank = {name: i for i, name in enumerate(self.importance()["variable"])}
            groups = sorted(groups, key=lambda group: min(map(rank.__getitem__, group)))[:9]
        return [[self._variable(name) for name in group] for group in groups]

    def _panel(self, variables: Sequence[Variable], scale: str | None, residuals: bool) -> Panel:
        return additive_effects.effect_panel(self, variables, scale, residuals)

    # ---- Inference ----

    @cached_property
    def _estimates(self) -> tuple[Floats, Floats]:
        """The coefficients and their standard errors, NaN where aliased."""
        estimate = self.fit.estimate
        values = np.full((2, len(estimate.coefficients)), np.nan)
        variances = np.einsum("ij,ij->i", estimate.root, estimate.root) + estimate.extra
        values[:, estimate.kept] = estimate.coefficients[estimate.kept], variances[estimate.kept]
        return values[0], np.sqrt(values[1] * self._dispersion)

    @cached_property
    def _is_exact(self) -> bool:
        """Whether the residuals are only rounding error, against which nothing can be tested."""
        if self._family.known_dispersion or self.df_residual <= LEAST_DF:
            return False
        return self.deviance <= self._family.exact_share * self.null_deviance

    def _coefficient_table(self, rows: Ints | None, title: str, note: str) -> doc.Table:
        names, (values, errors) = self._sum.names, self._estimates
        if rows is not None:
            names, values, errors = [names[i] for i in rows], values[rows], errors[rows]
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = values / errors
        if self._is_exact:
            ratios[:] = np.nan
            note += " The fit is exact but for rounding error, so there are no tests."
        if rows is None:  # one coefficient of a smooth means nothing alone, so it has no test
            ratios.reshape(self._sum.outputs, -1)[:, len(self.design.names) :] = np.nan
        known, sizes = self._family.known_dispersion, -np.abs(ratios)
        letter, tails = ("z", ndtr(sizes)) if known else ("t", stdtr(self.df_residual, sizes))
        columns = (
            doc.Column("term", "", names, "text"),
            doc.Column("estimate", "Estimate", values),
            doc.Column("std_error", "Std. Error", errors),
            doc.Column("statistic", f"{letter} value", ratios, "statistic"),
            doc.Column("p_value", f"Pr(>|{letter}|)", 2 * tails, "p_value"),
        )
        aliased = [name for name, value in zip(names, values, strict=True) if math.isnan(value)]
        if aliased:
            listed = first_few(aliased, 10)
            note += f" Not estimable, being constant or collinear with earlier terms: {listed}."
        return doc.Table("coefficients", title, columns, note.strip(), _COEFFICIENTS_SHOWN)

    def _coefficients(self) -> doc.Table:
        return self._coefficient_table(None, "Coefficients", self._scale_note())

    def _scale_note(self) -> str:
        family = self._family
        if family.is_multivariate:
            return f"Log odds of each class against {family.classes[0]}."
        event = f" of {family.classes[1]} against {family.classes[0]}" if family.classes else ""
        scale = "the log odds" if family.link == "logit" else f"{family.link}(mean)"
        scale = self.design.response_label or "" if family.link == "identity" else scale + event
        if self.design.intercept and not self.design.terms:
            about = ", about which the smooths vary" * bool(self.fit.smooths)
            return f"The constant in {scale}{about}."
        return f"The change in {scale} for a unit rise in the column, the others held fixed."

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance of `coef`; for penalised terms, the Bayesian one that allows for bias."""
        estimate, aliased = self.fit.estimate, np.isnan(self._estimates[0])
        if (count := len(aliased)) > _MOST_IN_VCOV:
            raise NlregError(
                f"The covariance of {count:,} coefficients would take {8e-9 * count**2:,.1f} GB, "
                f"and the limit is {_MOST_IN_VCOV:,} coefficients. tidy(), confint(), effects() "
                "and predict(se=True) give standard errors without it."
            )
        with single_blas():
            matrix = estimate.root @ estimate.root.T
        matrix[np.diag_indices(count)] += estimate.extra
        matrix *= self._dispersion
        matrix[aliased], matrix[:, aliased] = np.nan, np.nan
        return pd.DataFrame(matrix, self._sum.names, self._sum.names, copy=False)

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """Wald intervals for `coef`: a frame of `lower` and `upper`.

        >>> nl.lm("mpg ~ year", nl.datasets.load("auto")).confint().loc["year"].round(2).tolist()
        [1.06, 1.4]
        """
        band = self._band(*self._estimates, check_number("level", level, above=0, below=1))
        return pd.DataFrame({key: band[key] for key in ("lower", "upper")}, self._sum.names)

    @cached_property
    def loglik(self) -> float:
        """The log-likelihood; NaN for the quasi families and Huber's."""
        # A saturated fit's deviance is rounding error, from which no dispersion follows.
        saturated = self.df_residual <= LEAST_DF and not self._family.known_dispersion
        return self._family.loglik(self._response, self._fitted, 0 if saturated else self.deviance)

    @property
    def _choice_df(self) -> float:
        """What choosing the smoothness cost."""
        return 0.0

    @property
    def _parameters(self) -> float:
        """The edf with that cost, and the dispersion and the family's parameters if estimated."""
        family = self._family
        own = len(family.parameters) if family.estimated else 0
        return self.edf + self._choice_df + own + (0 if family.known_dispersion else 1)

    @property
    def aic(self) -> float:
        """−2 · loglik + 2 · df. The df are `edf`, one for an estimated dispersion or theta, and an
        allowance for chosen smoothness (Wood, Pya and Säfken 2016)."""
        return 2 * self._parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        """As `aic`, with log(n) in place of 2."""
        return math.log(self.nobs) * self._parameters - 2 * self.loglik

    # ---- Diagnostics ----

    def _per_row(self, values: Floats, name: str) -> pd.Series:
        return self._labelled(values, self._sample.index, name)

    @cached_property
    @single_blas()
    def _leverage(self) -> Floats:
        if self._sum.has_classes:
            raise NlregError(
                "The multinomial family has no leverage, Cook's distance or standardised "
                "residuals. Use resid('deviance') or resid('pearson')."
            )
        response, weights = self._response, self._response.weights
        if not self._family.is_robust:
            weights = self._family.working(response.y, self._fitted, weights)[0]
        return np.minimum(weights * self._sum.self_influence(self._sample.scope), 1)

    @property
    def leverage(self) -> pd.Series:
        """The diagonal of the influence matrix, which sums to `edf`."""
        return self._per_row(self._leverage, "leverage")

    @property
    def cooks_distance(self) -> pd.Series:
        """How far leaving out each row would move the fit."""
        scores, leverage = self._standardised(self._residuals_of("pearson")), self._leverage
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._per_row(scores**2 * leverage / (1 - leverage) / self.edf, "cooks_distance")

    def _standardised(self, residuals: Floats) -> Floats:
        variances = self._dispersion * (1 - self._leverage)
        return residuals / np.sqrt(
            np.where(variances > 1e-10 * self._dispersion, variances, np.nan)
        )

    def _residuals_of(self, type: str) -> Floats:
        family, y, weights, mean = (
            self._family,
            self._response.y,
            self._response.weights,
            self._fitted,
        )
        if type == "working":
            return family.working(y, mean, weights)[1]
        if type == "response" or mean.ndim > 1:
            squares = family.unit_deviance(y, mean, weights)
            return np.sqrt(squares) if type == "deviance" else family.observed(y) - mean
        if type == "pearson" or family.is_robust:
            return (y - mean) * np.sqrt(weights / family.variance(mean))
        return np.sign(y - mean) * np.sqrt(family.unit_deviance(y, mean, weights))

    def resid(self, type: str = "deviance") -> pd.Series:
        """Residuals: "deviance", "pearson", "working", "response", "standardized" or "studentized".

        The last two are R's `rstandard` and `rstudent`.

        >>> fit = nl.glm("cylinders ~ weight", nl.datasets.load("auto"), family="poisson")
        >>> bool(np.isclose((fit.resid("deviance") ** 2).sum(), fit.deviance))
        True
        """
        kinds = ("deviance", "pearson", "working", "response", "standardized", "studentized")
        if check_choice("type", type, kinds) == "pearson" and self._sum.has_classes:
            mean, weights = self._fitted, self._response.weights[:, None]
            return self._per_row(self._residuals_of(type) * np.sqrt(weights / mean), type)
        if type in kinds[:4]:
            return self._per_row(self._residuals_of(type), type)
        scores = self._standardised(deviances := self._residuals_of("deviance"))
        if type == "studentized":
            pearson, leverage = self._residuals_of("pearson"), self._leverage
            with np.errstate(divide="ignore", invalid="ignore"):
                drop = deviances**2 + leverage * pearson**2 / (1 - leverage)
                without = (self.deviance - deviances**2 / (1 - leverage)) / (self.df_residual - 1)
                scores = np.sign(scores) * np.sqrt(
                    drop / (self._family.known_dispersion or without)
                )
        return self._per_row(scores, type)

    def _row_measures(self) -> dict[str, Any]:
        if self._sum.has_classes:
            return super()._row_measures()
        return super()._row_measures() | {
            ".hat": self._leverage,
            ".cooksd": self.cooks_distance,
            ".std_resid": self.resid("standardized"),
        }

    # ---- Reports ----

    def _settings(self) -> list[doc.Field]:
        return [family_field(self._family)]

    def _knots(self) -> list[doc.Part]:
        knots = dict(pair for term in self.design.terms for pair in term.knots if len(pair[1]))
        fields = tuple(
            doc.Field(label, tuple(at.tolist()), "number") for label, at in knots.items()
        )
        return [doc.Fields(fields[:_COEFFICIENTS_SHOWN], "Knots")] if fields else []

    def _body(self) -> list[doc.Part]:
        return [self._coefficients(), *self._knots(), *self._down_weighted()]

    @property
    def robustness_weights(self) -> pd.Series:
        """Huber's weight for each row; 1 throughout for any other loss."""
        weights = self._response.weights
        if not self._family.is_robust:
            return self._per_row(np.ones_like(weights), "weight")
        return self._per_row(
            self._family.robustness_weights(self._response.y - self._fitted, weights), "weight"
        )

    def _down_weighted(self) -> list[doc.Part]:
        if not self._family.is_robust:
            return []
        residuals = self._response.y - self._fitted
        trust = self._family.robustness_weights(residuals, self._response.weights)
        rows = np.flatnonzero(trust < 1)
        rows = rows[np.argsort(trust[rows], kind="stable")]
        columns = (
            doc.Column("row", "Row", list(map(str, self._sample.index[rows].tolist())), "text"),
            doc.Column("residual", "Residual", residuals[rows]),
            doc.Column("weight", "Weight", trust[rows]),
        )
        note = (
            f"{len(rows):,} of {self.nobs:,} rows lie more than {self._family.threshold:g} "
            "robust standard deviations from the fit."
        )
        return [doc.Table("down_weighted", "Down-weighted rows", columns, note, _ROWS_SHOWN)]

    def _statistics(self) -> dict[str, doc.Field]:
        fields, family = super()._statistics(), self._family
        if family.is_least_squares:
            left = self.df_residual if self.df_residual > LEAST_DF else math.nan
            adjusted = 1 - (1 - self.r_squared) * (self.nobs - self._has_constant) / left
            del fields["rmse"]
            fields["r_squared"] = doc.Field("Deviance explained (R²)", self.r_squared, "percent")
            fields["adj_r_squared"] = doc.Field("Adjusted R²", adjusted, "percent")
            fields["sigma"] = doc.Field("Residual std. error", self.sigma, "number")
        elif family.is_robust:
            fields["sigma"] = doc.Field("Robust scale", self.sigma, "number")
        else:
            fields["null_deviance"] = doc.Field("Null deviance", self.null_deviance, "number")
            if not family.known_dispersion:
                fields["dispersion"] = doc.Field("Dispersion", self.dispersion, "number")
        if math.isfinite(self.loglik):
            fields["loglik"] = doc.Field("Log-likelihood", self.loglik, "statistic")
            fields["aic"] = doc.Field("AIC", self.aic, "statistic")
            fields["bic"] = doc.Field("BIC", self.bic, "statistic")
        return fields

    def _ending(self) -> str:
        fit = self.fit
        counts = {"local scoring iteration": fit.iterations * (not self._family.is_linear)}
        counts["backfitting sweep"] = fit.sweeps * bool(fit.smooths)
        work = " and ".join(f"{n} {what}{'s' * (n > 1)}" for what, n in counts.items() if n)
        verdict = "Converged" if self.converged else "Did not converge"
        ending = f"{verdict} in {work}." if work else f"{verdict}." * bool(fit.smooths)
        misfit = self._family.note(self._pearson, self.deviance, self.df_residual)
        return " ".join(filter(None, [*fit.notes, misfit, ending]))

    def equation(self) -> Equation:
        """The fitted equation, as text and LaTeX.

        >>> nl.lm("mpg ~ year", nl.datasets.load("auto")).equation().styled(digits=3)
        mpg = -70 + 1.23 * year
        """
        return fitted_equation(self._sum, self._estimates[0])
