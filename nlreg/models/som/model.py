"""som(), and what users can ask of its fit."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from nlreg.errors import NlregError
from nlreg.models.base.call import Call, Source
from nlreg.models.base.model import Model, fitter, model_of
from nlreg.models.som.fitted import FittedSom, FittedUnsupervisedSom
from nlreg.models.som.options import SomOptions
from nlreg.models.som.summary import SomSummary, UnsupervisedSomSummary
from nlreg.report.labels import Given

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Som(Model, fitted=FittedSom, summary=SomSummary):
    """A fitted self-organising map. A row belongs to the unit whose code is nearest to it."""

    fit: FittedSom

    @property
    def grid(self) -> tuple[int, int]:
        """The numbers of rows and columns of units.

        >>> nl.som("~ weight + horsepower", nl.datasets.load("auto"), grid=(3, 4)).grid
        (3, 4)
        """
        return self.fit.grid

    def locate(self, newdata: Any = None) -> pd.DataFrame:
        """The `unit` of each new or training row, and its standardised `distance` from that code.

        >>> fit = nl.som("~ weight + horsepower", nl.datasets.load("auto"), grid=(3, 4))
        >>> list(fit.locate({"weight": [3000], "horsepower": [100]}).columns)
        ['unit', 'distance']
        """
        return self.fit.locate(newdata)

    @property
    def quantization_error(self) -> float:
        """The mean squared distance from a row to its unit's code, in standardised predictors.

        >>> nl.som("~ weight + horsepower", nl.datasets.load("auto")).quantization_error < 0.1
        True
        """
        return self.fit.quantization_error

    @property
    def topographic_error(self) -> float:
        """The share of rows whose two nearest codes belong to units that do not touch.

        >>> nl.som("~ weight + horsepower", nl.datasets.load("auto")).topographic_error < 0.5
        True
        """
        return self.fit.topographic_error

    @property
    def codes(self) -> pd.DataFrame:
        """Each unit's code, in the predictors' own units; for a level, about its share.

        >>> nl.som("~ weight + horsepower", nl.datasets.load("auto"), grid=(3, 4)).codes.shape
        (12, 2)
        """
        return self.fit.codes

    @property
    def units(self) -> pd.DataFrame:
        """The frame behind the map's plot, with a row for each unit.

        `x` and `y` are its centre, `count` its training rows, `distance` the mean distance from its
        code to those of the units that it touches, and `fit`, if supervised, its prediction.

        >>> int(nl.som("mpg ~ weight + year", nl.datasets.load("auto")).units["count"].sum())
        392
        """
        return self.fit.units

    def plot_map(self, variables: Any = None, *, labels: Given = None, ax: Any = None) -> "Figure":
        """The map, coloured by each unit's prediction, count and distance from its neighbours.

        Panels for the codes of the most important predictors follow. `variables` names the panels
        instead: predictors, columns of `codes`, or "fit", "count" and "distance".

        >>> figure = nl.som("mpg ~ weight + year", nl.datasets.load("auto")).plot_map()
        """
        return self._labelled_summary(labels).plot_map(variables, ax)


class UnsupervisedSom(Som, fitted=FittedUnsupervisedSom, summary=UnsupervisedSomSummary):
    """A map with no response: it predicts a row's unit, and a residual is the distance from it."""

    fit: FittedUnsupervisedSom

    def plot(
        self, variables: Any = None, *, labels: Given = None, ax: Any = None, **others: Any
    ) -> "Figure":
        """The same as `plot_map`.

        >>> figure = nl.som("~ weight + horsepower", nl.datasets.load("auto")).plot()
        """
        if others:
            raise NlregError(
                f"The plot of a map with no response has no {next(iter(others))}=. Leave it out."
            )
        return self.plot_map(variables, labels=labels, ax=ax)


@fitter(FittedSom)
def som(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
    cluster: Any = None,
    grid: tuple[int, int] | None = None,
    seed: int = 0,
) -> Som:
    """Fit a self-organising map: a grid of units on which similar rows fall close together.

    A one-sided formula maps the standardised predictors alone, and `predict` gives each row's
    unit. With a response, that shapes the map too, and `predict` gives the mean response of the
    row's unit. `grid` is (rows, columns); the default is a square of about 2√n units.

    >>> auto = nl.datasets.load("auto")
    >>> nl.som("~ weight + horsepower + year", auto, grid=(4, 5)).codes.shape
    (20, 3)
    >>> nl.som("mpg ~ weight + year", auto).r_squared > 0.8
    True
    """
    options = SomOptions(grid=grid, seed=seed)
    source = Source(data, weights, subset, env, cluster)
    call = Call(formula, options, na_action, preprocess, source)
    return model_of(FittedSom.from_call(call))
