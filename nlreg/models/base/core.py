"""What every model holds, how it is fitted, and the numbers that follow from its fitted means."""

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from nlreg.data.frames import snapshot_of_rows
from nlreg.errors import NlregError
from nlreg.families import GAUSSIAN, Family, Response
from nlreg.formula.design.design import Design, Scope
from nlreg.formula.sample import Sample, prepare, snapshot, update_formula
from nlreg.models.additive.engine.simple_fits import null_means
from nlreg.models.base.call import Call, Source
from nlreg.models.base.digest import Digest
from nlreg.models.base.response import read_response
from nlreg.numerics.threads import single_blas
from nlreg.records import Floats, Ints

# GCV divides by (n - edf)², which is noise once edf passes this share of n.
_GCV_LIMIT = 0.9
# Fewer residual df than this are rounding error in the edf, and estimate no dispersion.
LEAST_DF = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class Core:
    """The call, the design that it learned, and the rows that it used."""

    call: Call
    design: Design
    training: Sample | None
    digest: Digest | None = field(default=None, kw_only=True)  # if saved without its rows

    # ---- What a model supplies ----

    _name: ClassVar[str]  # the fitting function's
    _reading: ClassVar[Mapping[str, Any]] = {}  # how `prepare` reads the formula for this model

    if TYPE_CHECKING:  # fields in some models, computed in others

        @property
        def edf(self) -> float: ...
        @property
        def converged(self) -> bool: ...

    @classmethod
    def _fit(cls, call: Call, sample: Sample) -> Self:
        """Fit the sample with `call.options`."""
        raise NotImplementedError

    def _link(self, scope: Scope) -> Floats:
        """The linear predictor, offset included; NaN in incomplete rows."""
        raise NotImplementedError

    # ---- What a model may change ----

    @property
    def _family(self) -> Family:
        return GAUSSIAN

    @property
    def _has_constant(self) -> bool:
        """Whether a constant is among the functions that the model can fit."""
        return True

    # ---- Fitting ----

    @classmethod
    def _run(cls, options: Any, arguments: Mapping[str, Any]) -> Self:
        """Fit from a fitting function's own `locals()`."""
        source = Source(*(arguments[name] for name in ("data", "weights", "subset", "env")))
        formula, na_action = arguments["formula"], arguments["na_action"]
        return cls._fit(
            *cls._prepare(Call(formula, options, na_action, arguments["preprocess"], source))
        )

    @classmethod
    def _prepare(cls, call: Call) -> tuple[Call, Sample]:
        """The call, made safe from the caller's later edits, and the rows that it selects."""
        if call.source is None or call.source.data is None:
            raise NlregError("There are no data to fit. Pass data=.")
        source = call.source
        kept = replace(
            source,
            data=snapshot(source.data),
            weights=snapshot_of_rows(source.weights),
            subset=snapshot_of_rows(source.subset),
            env=copy(source.env),
        )
        sample = prepare(
            call.formula,
            kept.data,
            weights=source.weights,
            subset=source.subset,
            na_action=call.na_action,
            preprocess=call.preprocess,
            env=source.env,
            **cls._reading,
        )
        return replace(call, source=kept), sample

    def _knowing(self, **cached: Any) -> Self:
        """Seed cached properties with what the solver has already computed."""
        self.__dict__.update(cached)
        return self

    @single_blas()
    def update(self, formula: str | None = None, **changes: Any) -> Self:
        """Refit with another formula, in which `.` is the old side, or with other arguments.

        >>> fit = nl.lm("mpg ~ weight", nl.datasets.load("auto"))
        >>> list(fit.update(". ~ . + year").coef.index)
        ['(Intercept)', 'weight', 'year']
        """
        if formula is not None:
            changes["formula"] = update_formula(self.design.expanded, formula)
        if "family" in changes and "link" in self.call.argument_names:
            changes.setdefault("link", None)  # as in R, where the link is part of the family
        return self._fit(*self._prepare(self.call.changed(**changes)))

    def __post_init__(self) -> None:
        if self.digest is not None:
            self._knowing(**self.digest.members())

    def __getstate__(self) -> dict[str, Any]:
        """The fields and no cache but the fitted means, which rounding would not repeat."""
        names = {"_fitted", *(each.name for each in fields(self))}
        state = {name: value for name, value in vars(self).items() if name in names}
        return state | {"training": self.training and replace(self.training)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._knowing(**state).__post_init__()

    # ---- The training rows ----

    @property
    def _sample(self) -> Sample:
        if self.training is None:
            raise NlregError(
                "This needs the training rows, but the model was saved with data=False. "
                "Save it with its data, or refit it with update(data=...)."
            )
        return self.training

    @cached_property
    def _response(self) -> Response:
        return read_response(self._sample, self._family)

    def _mean(self, scope: Scope) -> Floats:
        """The means by which these rows are scored."""
        return self._family.mean(self._link(scope))

    @cached_property
    @single_blas()
    def _fitted(self) -> Floats:
        return self._mean(self._sample.scope)

    def _row_keys(self) -> Floats:
        """A number for each row, which is equal only where its response and its fit both are."""
        keys = self._response.y / math.e
        keys += self._fitted if self._fitted.ndim == 1 else self._fitted[:, 0]
        return keys

    @cached_property
    def _row_order(self) -> Ints:
        """An order of the rows that does not depend on the order in which they came."""
        return np.argsort(self._row_keys())

    def _labelled(self, values: Floats, index: pd.Index, name: str) -> Any:
        """A Series, or a frame where there is a column for each class."""
        if values.ndim == 1:
            return pd.Series(values, index, name=name, copy=True)
        return pd.DataFrame(values, index, self._family.classes[-values.shape[1] :], copy=True)

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        return self.design.formula

    @property
    def fitted(self) -> pd.Series:
        """The fitted means, with the index of the rows used."""
        return self._labelled(self._fitted, self._sample.index, "fitted")

    @property
    def residuals(self) -> pd.Series:
        """The response less the fitted means."""
        residuals = self._family.observed(self._response.y) - self._fitted
        return self._labelled(residuals, self._sample.index, "residual")

    @cached_property
    def nobs(self) -> int:
        """The number of rows used."""
        trials = None if self._sample.y is None else self._response.trials
        return self._sample.n if trials is None else int(np.count_nonzero(trials))

    @cached_property
    def deviance(self) -> float:
        """The deviance: for a Gaussian model, the weighted sum of squared residuals."""
        return self._family.deviance(self._response.y, self._fitted, self._response.weights)

    @cached_property
    def null_deviance(self) -> float:
        """The deviance of the offset and a constant, if the model spans one; else of the offset."""
        response, offset = self._response, self._sample.offset
        if not self._has_constant:
            link = np.zeros_like(self._family.linear_predictor(self._fitted))
            link = link if offset is None else (link.T + offset).T
            # Some links, such as the inverse, have no mean at zero; they keep the constant.
            if self._family.allows(link, means := self._family.mean(link)):
                return self._family.deviance(response.y, means, response.weights)
        means = null_means(self._family, response.y, response.weights, offset)
        return self._family.deviance(response.y, means, response.weights)

    @property
    def r_squared(self) -> float:
        """The share of the null deviance that the model explains."""
        return 1 - self.deviance / self.null_deviance if self.null_deviance > 0 else math.nan

    @property
    def df_residual(self) -> float:
        """The number of rows less the effective degrees of freedom."""
        return self.nobs - self.edf

    @property
    def gcv(self) -> float:
        """Generalised cross-validation: n · deviance / (n − edf)²."""
        left = self.nobs - self.edf
        return self.nobs * self.deviance / left**2 if left > LEAST_DF else math.inf

    @property
    def _gcv_is_meaningful(self) -> bool:
        return self.edf <= _GCV_LIMIT * self.nobs
