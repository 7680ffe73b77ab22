"""mars(), and what users can ask of its fit."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from nlreg.models.base.call import Call, Source
from nlreg.models.base.model import Model, fitter, model_of
from nlreg.models.mars.bag_summary import BaggedSummary
from nlreg.models.mars.fitted import FittedBaggedMars, FittedMars
from nlreg.models.mars.options import MarsOptions
from nlreg.models.mars.summary import MarsSummary

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Mars(Model, fitted=FittedMars, summary=MarsSummary):
    """A fitted MARS model: g(mean) = offset + a sum of hinges and of their products."""

    fit: FittedMars

    @property
    def forward(self) -> pd.DataFrame:
        """The forward pass: each step's `variable`, `knot` and `parent`, and the fit after it.

        >>> fit = nl.mars("mpg ~ weight + year + horsepower", nl.datasets.load("auto"))
        >>> list(fit.forward["variable"][:2])
        ['weight', 'year']
        """
        return self.fit.forward

    @property
    def pruning(self) -> pd.DataFrame:
        """The backward pass: for each number of `terms`, the best `subset` and its `gcv`.

        >>> fit = nl.mars("mpg ~ weight + year + horsepower", nl.datasets.load("auto"))
        >>> int(fit.pruning.query("selected")["terms"].item()) == len(fit.coef)
        True
        """
        return self.fit.pruning

    @property
    def limits(self) -> pd.DataFrame:
        """The terms whose values `predict` keeps between a `lower` and an `upper` limit.

        >>> fit = nl.mars("mpg ~ weight + year", nl.datasets.load("auto"), degree=2)
        >>> all("*" in term for term in fit.limits["term"])
        True
        """
        return self.fit.limits

    def plot_pruning(self, *, ax: "Axes | None" = None) -> "Figure":
        """GCV against the number of terms, along the backward pass.

        >>> figure = nl.mars("mpg ~ weight + year", nl.datasets.load("auto")).plot_pruning()
        """
        from nlreg.plots.selection import plot_pruning

        return plot_pruning(self.fit.pruning, len(self.fit.solution.basis), ax=ax)


class BaggedMars(Model, fitted=FittedBaggedMars, summary=BaggedSummary):
    """The mean of the MARS models of bootstrap samples. `coef` has the terms of them all."""

    fit: FittedBaggedMars

    @property
    def oob_deviance(self) -> float:
        """The mean deviance of the rows, each predicted by the models that did not draw it.

        For a Gaussian response it is the mean squared error, and for classes twice the log loss.

        >>> fit = nl.mars("mpg ~ weight + year", nl.datasets.load("auto"), bag=20)
        >>> fit.oob_deviance > fit.deviance / fit.nobs
        True
        """
        return self.fit.solution.oob_deviance


@fitter(FittedMars)
def mars(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
    cluster: Any = None,
    degree: int = 1,
    nk: int | None = None,
    nprune: int | None = None,
    penalty: float | None = None,
    thresh: float = 0.001,
    minspan: int = 0,
    endspan: int = 0,
    linpreds: Any = False,
    family: Any = None,
    link: Any = None,
    limit_terms: bool = True,
    shrink: bool | None = None,
    bag: int | None = None,
    seed: int = 0,
) -> Mars | BaggedMars:
    """Fit multivariate adaptive regression splines: a sum of hinges and their products.

    The arguments have the meanings and defaults of R's earth. A term multiplies at most `degree`
    hinges. The forward pass ends at `nk` terms, or when a step would raise R² by less than
    `thresh`. Knots lie `minspan` rows apart and `endspan` rows from the ends (0 asks for Friedman's
    rules); the variables in `linpreds` get none. Pruning keeps at most `nprune` terms, by a GCV
    that charges `penalty` df a knot. Unlike earth's, the default `penalty` rises where there are
    fewer than ten rows for each predictor. With a `family`, a GLM is fitted on the chosen terms.

    A response of two or more classes needs no `family`. Its coefficients are shrunk by a ridge
    penalty that cross-validation chooses, unless `shrink=False`. `family="binomial"` is earth's
    maximum likelihood, unless `shrink=True`.

    `bag=50` averages the models of 50 bootstrap samples, which `seed` draws.

    With `limit_terms`, a product of numeric predictors stops growing at twice its training range
    beyond that range, and so does every term where rows are few. earth has no such limit.

    >>> fit = nl.mars("mpg ~ weight + year + horsepower", nl.datasets.load("auto"), degree=2)
    >>> fit.importance("permutation")["variable"][0]
    'weight'
    """
    options = MarsOptions(
        degree=degree,
        nk=nk,
        nprune=nprune,
        penalty=penalty,
        thresh=thresh,
        minspan=minspan,
        endspan=endspan,
        linpreds=linpreds,
        family=family,
        link=link,
        limit_terms=limit_terms,
        shrink=shrink,
        bag=bag,
        seed=seed,
    )
    source = Source(data, weights, subset, env, cluster)
    call = Call(formula, options, na_action, preprocess, source)
    return model_of(FittedMars.from_call(call))
