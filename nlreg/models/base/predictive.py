"""What predictions are made from: a fit, or a fit with some of its terms left out."""

from typing import NamedTuple

import pandas as pd

from nlreg.data.table import Table
from nlreg.formula.design.design import Design
from nlreg.formula.language.evaluate import Scope
from nlreg.inference.covariance import Averages
from nlreg.records import Floats, Ints


class TermValues(NamedTuple):
    """Each term less its training mean, by label, with standard errors if they were asked for.

    `constant` completes their sum: a number, or one for each linear predictor. `spans` are the
    terms' coefficients.
    """

    values: dict[str, Floats]
    errors: dict[str, Floats]
    constant: float | list[float]
    spans: dict[str, slice]


class Predictive:
    """Its `design` reads new rows. Only a fit with a covariance has all of its methods."""

    design: Design

    def link(self, scope: Scope) -> Floats:
        """The linear predictor, offset included; NaN in incomplete rows."""
        raise NotImplementedError

    def averages(
        self, rows: Table, weights: Floats, grid: Table, scale: str, most: int | None = None
    ) -> Averages:
        """The weighted mean prediction over `rows`, with their variables set to each row of `grid`.

        `scale` is "link" or "response". Given `most`, that many rows may stand for any more.
        """
        raise NotImplementedError

    @property
    def has_group_averages(self) -> bool:
        return False

    def group_averages(
        self, rows: Table, weights: Floats, codes: Ints, grid: Table, scale: str
    ) -> Averages:
        """The `averages` of many small groups at once: a row for each group at each setting.

        `codes` numbers the rows' groups from 0, in ascending order.
        """
        raise NotImplementedError

    def link_se(self, scope: Scope) -> Floats:
        """For fits that have standard errors."""
        raise NotImplementedError

    def link_covariance(self, scope: Scope) -> Floats:
        """That of each row's linear predictors: rows × predictors × predictors."""
        return self.link_se(scope)[:, None, None] ** 2

    def jacobian(self, scope: Scope, index: pd.Index) -> pd.DataFrame:
        """The derivatives of the linear predictor by the coefficients: the model matrix."""
        raise NotImplementedError

    def link_changes(self, scope: Scope, changes: Floats) -> Floats:
        """That matrix times each column of `changes`: rows × columns × linear predictors."""
        raise NotImplementedError

    def centred_terms(self, scope: Scope, column_means: Floats, se: bool) -> TermValues:
        raise NotImplementedError
