"""nnet(), and what users can ask of its fit."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from nlreg.models.base.call import Call, Source
from nlreg.models.base.model import Model, fitter, model_of
from nlreg.models.nnet.fitted import FittedNnet
from nlreg.models.nnet.options import NnetOptions
from nlreg.models.nnet.summary import NnetSummary
from nlreg.records import Floats


class Nnet(Model, fitted=FittedNnet, summary=NnetSummary):
    """A fitted neural network model, which predicts the mean of several networks."""

    fit: FittedNnet

    @property
    def decay(self) -> float:
        """The weight decay in use, whether it was given or chosen.

        >>> nl.nnet("accel ~ times", nl.datasets.load("mcycle"), decay=0.01).decay
        0.01
        """
        return self.fit.decay

    @property
    def objectives(self) -> Floats:
        """The penalised loss of each network.

        >>> len(nl.nnet("accel ~ times", nl.datasets.load("mcycle"), repeats=2).objectives)
        2
        """
        return self.fit.objectives.copy()

    @property
    def objective(self) -> float:
        """The loss + Σ decay · w², on the scale of the fit; the mean over the networks.

        >>> nl.nnet("accel ~ times", nl.datasets.load("mcycle"), decay=0.01).objective < 29
        True
        """
        return self.fit.objective

    @property
    def relevance(self) -> pd.DataFrame:
        """Each `term` with the `decay` of its weights, least first. With `ard` it ranks them.

        >>> auto = nl.datasets.load("auto")
        >>> nl.nnet("mpg ~ weight + acceleration", auto, ard=True).relevance["term"][0]
        'weight'
        """
        return self.fit.relevance


@fitter(FittedNnet)
def nnet(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
    cluster: Any = None,
    size: int | Sequence[int] | None = None,
    decay: float | str = "auto",
    repeats: int = 5,
    maxit: int = 1000,
    bag: bool = False,
    skip: bool = False,
    early_stopping: bool = False,
    ard: bool = False,
    standardize: bool = True,
    seed: int = 0,
    family: Any = None,
) -> Nnet:
    """Fit `repeats` networks of logistic units, and average their outputs.

    Each minimises RSS + decay · Σ w² over all its weights w, biases included, as R's nnet does,
    by at most `maxit` iterations of L-BFGS from its own random start. `size` is the number of
    hidden units (by default 5, or one for each class), or a tuple for several layers.
    `decay="auto"` takes the decay of greatest
    Bayesian evidence (MacKay 1992), and `ard` gives each term its own, which switches off those
    that do not help. `skip` also connects the inputs straight to the output. `bag` fits each
    network to a bootstrap sample; `early_stopping` keeps each as it was when it best predicted a
    held-out fifth of the rows. With `standardize` the loss is that of standardised x and y, with
    case weights of mean 1, and predictions are still in the units of y.

    A response of two classes gets a logistic output and one of more a softmax, and half the
    deviance replaces the RSS. For numbers, `family` may be "poisson" (counts, with any offset),
    "binomial" (for proportions) or "multinomial".

    >>> fit = nl.nnet("compressive_strength ~ .", nl.datasets.load("concrete"))
    >>> fit.r_squared > 0.88
    True
    """
    options = NnetOptions(
        size=size,
        decay=decay,
        repeats=repeats,
        maxit=maxit,
        bag=bag,
        skip=skip,
        early_stopping=early_stopping,
        ard=ard,
        standardize=standardize,
        seed=seed,
        family=family,
    )
    source = Source(data, weights, subset, env, cluster)
    call = Call(formula, options, na_action, preprocess, source)
    return model_of(FittedNnet.from_call(call))
