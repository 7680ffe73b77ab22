"""A sample made ready for training, once for any number of fits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nlreg.formula.sample import Sample
from nlreg.models.base.matrix import least_squares_problem
from nlreg.models.base.scaling import Scaling, learn_predictor_scaling, learn_scaling
from nlreg.models.nnet.descent import Components
from nlreg.models.nnet.network import Network, Standardisation
from nlreg.numerics.canonical import Canonical, canonical
from nlreg.numerics.copies import merge_copies
from nlreg.records import Floats


def standardisation_of(inputs: Scaling, output: Scaling) -> Standardisation:
    return Standardisation(
        x_center=inputs.center,
        x_scale=inputs.scale,
        y_center=output.center.item(),
        y_scale=output.scale.item(),
    )


@dataclass(frozen=True)
class RawData:
    """The data before it was standardised, for a loss and a penalty in its own units."""

    x: Floats
    y: Floats
    standardisation: Standardisation


class TrainingRows:
    """The rows in canonical order, with case `weights` that were divided by `mean_weight`.

    `x`, `y` and `components` are on the scale of the loss, which is that of `raw` if it is given.
    `standard_components` are always standardised. The design's column j is `factors[j]` times
    column `columns[j]` of `x`. `spans` are the design's columns for each term, and `groups` has a
    number for each column of `x`, which is shared within a term.
    """

    def __init__(
        self, form: Canonical, *, mean_weight: float, spans: Sequence[slice], raw: RawData | None
    ) -> None:
        self.form, self.mean_weight, self.spans, self.raw = form, mean_weight, spans, raw
        self.weights = form.weights
        self.standard_components = Components(form.x, form.y, np.ones(form.x.shape[1]))
        if raw is None:
            self.x, self.y = form.x, form.y
            self.columns, self.factors = form.columns, form.factors
            self.components = self.standard_components
        else:
            order = np.lexsort((form.factors, form.columns))
            self.x, self.y = raw.x[np.ix_(form.rows, order)], raw.y[form.rows]
            self.columns, self.factors = np.argsort(order), np.ones(len(order))
            self.components = Components(self.x, self.y, np.ones(len(order)))
        self.n, self.p = self.x.shape
        self.groups = np.zeros(self.p, np.intp)
        for span in spans:
            own = self.columns[span][self.factors[span] != 0]
            self.groups[own] = own.min(initial=self.p)

    def thinned(self, every: int) -> "TrainingRows":
        """One row in `every`, in their order by y, with its weight multiplied by `every`."""
        form, kept = self.form, slice(every // 2, None, every)
        form = replace(
            form,
            x=form.x[kept],
            y=form.y[kept],
            rows=form.rows[kept],
            weights=form.weights[kept] * every,
        )
        return TrainingRows(form, mean_weight=self.mean_weight, spans=self.spans, raw=self.raw)

    def on_scale_of_loss(self, network: Network) -> Network:
        """A network of the standardised rows, as the same function of `x`."""
        if self.raw is None:
            return network
        original = network.with_inputs(self.form.columns, self.form.factors)
        original = original.unstandardised(self.raw.standardisation)
        return original.with_inputs(np.argsort(self.columns))


class Problem:
    """A sample on the scale of the loss, which serves all options that share `standardize`.

    Copies of a row become one row of their total weight. That leaves the loss as it is, but they
    count once in the evidence, and bagging and early stopping hold them out together.
    """

    def __init__(self, sample: Sample, standardize: bool) -> None:
        x, y, weights = least_squares_problem(sample)
        design = sample.design
        self.weight_unit = float(weights.mean()) if standardize else 1.0
        x, y, weights = merge_copies(x, y, weights / self.weight_unit)
        inputs = learn_predictor_scaling(x, weights, design, limit=standardize)
        output = learn_scaling(y, weights)
        standard_x, standard_y = inputs.apply(x), output.apply(y)
        spans = [term.span for term in design.terms]
        form = canonical(standard_x, standard_y, weights, names=design.names, spans=spans)
        if standardize:
            self.x, self.y, raw = standard_x, standard_y, None
            self.input_scaling, self.output_scaling = inputs, output
        else:
            self.x, self.y, raw = x, y, RawData(x, y, standardisation_of(inputs, output))
            self.input_scaling = learn_scaling(x, weights, standardize=False)
            self.output_scaling = learn_scaling(y, weights, standardize=False)
        self.rows = TrainingRows(form, mean_weight=weights.mean(), spans=spans, raw=raw)
