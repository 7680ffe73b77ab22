"""Which variables matter to a model, and what each does."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.table import Variable
from nlreg.errors import NlregError, check_choice, suggest
from nlreg.inference.effects import Panel
from nlreg.inference.importance import Importance, mean_rises, permutation_count
from nlreg.models.base.core import Core
from nlreg.numerics.distinct import spread
from nlreg.numerics.threads import single_blas
from nlreg.records import Floats, Ints


class Explanation(Core):
    """Importance and effects, by source variable."""

    # ---- What a model supplies ----

    def _panel(self, variables: Sequence[Variable], scale: str | None, residuals: bool) -> Panel:
        """The effect of one variable, or of two together."""
        raise NotImplementedError

    def _permuted_links(self, names: Sequence[str], count: int) -> Floats:
        """Predictions for `count` copies of the probe rows, then with each variable permuted."""
        raise NotImplementedError

    # ---- What a model may change ----

    def _spread_rows(self, size: int) -> Ints:
        """At most `size` training rows, at even steps through `_row_order`."""
        return spread(self._row_order, size)

    def _row_losses(self, link: Floats, rows: Ints) -> Floats:
        """The loss of each of these training rows, weighted, where it is predicted by `link`."""
        family, weights = self._family, self._response.weights[rows]
        losses = family.unit_deviance(self._response.y[rows], family.mean(link))
        return losses * (weights / weights.mean())

    @property
    def _probe_size(self) -> int:
        """The most predictions to spend on varying one variable; fewer where they are many."""
        return min(max(40_000 // max(len(self._predictors), 1), 250), 8000)

    def _importance(self, method: str | None) -> Importance:
        check_choice("method", method or "permutation", ["permutation"])
        return self._permutation_importance

    def _panel_variables(self) -> list[list[Variable]]:
        """What `plot()` draws by default."""
        return [[self._variable(name)] for name in self.importance()["variable"][:9]]

    # ---- Importance and effects ----

    @cached_property
    def _predictors(self) -> list[Variable]:
        """The source variables, less those that only an offset uses."""
        return [v for v in self.design.variables if v.name not in self.design.offset_only]

    def _variable(self, name: str) -> Variable:
        by_name = {variable.name: variable for variable in self._predictors}
        if name not in by_name:
            raise NlregError(f"{name!r} is not a predictor of this model.{suggest(name, by_name)}")
        return by_name[name]

    @cached_property
    def _probe_rows(self) -> Ints:
        """The training rows on which variables are varied."""
        return self._spread_rows(self._probe_size)

    def _rises(self, names: Sequence[str]) -> Floats:
        """The rise in mean loss when each of these variables is permuted."""
        if not names:
            return np.zeros(0)
        n, probes = self._sample.n, self._probe_rows
        count = permutation_count(n, self._probe_size) if len(probes) == n else 1
        with np.errstate(all="ignore"):
            links = self._permuted_links(names, count)
            rows = np.tile(probes, count * len(links))
            losses = self._row_losses(links.reshape(-1, *links.shape[2:]), rows)
            return mean_rises(losses.reshape(len(links), -1))

    @cached_property
    def _permutation_importance(self) -> Importance:
        names, family = [variable.name for variable in self._predictors], self._family
        rises = self._rises(names)
        loss = "squared error" if family.is_least_squares else "deviance"
        note = f"The rise in mean {loss} when the variable is permuted; the largest is 100."
        return Importance(names, rises, "loss_increase", "Rise in loss", note)

    @single_blas()
    def importance(self, method: str | None = None) -> pd.DataFrame:
        """Each variable's `importance` (the top is 100) and the raw measure, largest first.

        >>> nl.lm("mpg ~ weight + year", nl.datasets.load("auto")).importance()["variable"][0]
        'weight'
        """
        return self._importance(method).frame()

    def _panels(self, variables: Any, scale: str | None, residuals: bool) -> list[Panel]:
        """Panels for the given names or pairs of names; by default, for the whole model."""
        if scale is not None:
            check_choice("scale", scale, ("link", "response"))
        if variables is None:
            groups = self._panel_variables()
        else:
            names = [variables] if isinstance(variables, str) else variables
            groups = [[self._variable(n) for n in np.atleast_1d(group).tolist()] for group in names]
        if any(len(group) not in (1, 2) for group in groups):
            raise NlregError("An effect is of one variable, or of two together.")
        with single_blas():
            return [self._panel(group, scale, residuals) for group in groups]

    def effects(self, variable: str | Sequence[str], scale: str | None = None) -> pd.DataFrame:
        """The frame behind the effect plot of a variable, or of a pair of them.

        With `scale="response"`, `fit` is the mean prediction over the training rows, with the
        variable set to each value in turn.

        >>> fit = nl.gam("wage ~ s(age, 4) + education", nl.datasets.load("wage"))
        >>> list(fit.effects("age").columns)
        ['age', 'fit', 'se', 'lower', 'upper']
        """
        return self._panels([variable], scale, False)[0].frame
