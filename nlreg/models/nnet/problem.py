"""A sample made ready for training, once for any number of fits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from nlreg.families import Response
from nlreg.formula.sample import Sample
from nlreg.models.base.learner import class_shares
from nlreg.models.base.scaling import Scaling, learn_predictor_scaling, learn_scaling
from nlreg.models.nnet.descent import Components
from nlreg.models.nnet.likelihood import Likelihood, output_count
from nlreg.models.nnet.network import Network, Standardisation
from nlreg.numerics.canonical import Canonical, canonical, on_grid
from nlreg.numerics.copies import first_class_copies, first_copies
from nlreg.numerics.distinct import leading_rows
from nlreg.records import Floats


def standardisation_of(inputs: Scaling, output: Scaling) -> Standardisation:
    return Standardisation(
        x_center=inputs.center,
        x_scale=inputs.scale,
        y_center=output.center,
        y_scale=float(output.scale[0]),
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

    `standard` is the likelihood of the standardised rows, if the loss is a deviance. `precision` is
    then the number of observations in a weight of one.
    """

    def __init__(
        self,
        form: Canonical,
        *,
        mean_weight: float,
        spans: Sequence[slice],
        raw: RawData | None,
        standard: Likelihood | None,
        precision: float,
    ) -> None:
        self.form, self.mean_weight, self.spans, self.raw = form, mean_weight, spans, raw
        self.weights, self.precision = form.weights, precision
        self.likelihood = self.standard = standard
        self.standard_components = Components(form.x, form.y, np.ones(form.x.shape[1]), standard)
        if raw is None:
            self.x, self.y = form.x, form.y
            self.columns, self.factors = form.columns, form.factors
            self.components = self.standard_components
        else:
            order = np.lexsort((form.factors, form.columns))
            self.x, self.y = raw.x[np.ix_(form.rows, order)], raw.y[form.rows]
            self.columns, self.factors = np.argsort(order), np.ones(len(order))
            self.likelihood = standard and standard.shifted(-raw.standardisation.y_center)
            self.components = self.components_for(np.ones(len(order)))
        self.n, self.p = self.x.shape
        self.groups = np.zeros(self.p, np.intp)
        for span in spans:
            own = self.columns[span][self.factors[span] != 0]
            self.groups[own] = own.min(initial=self.p)

    def components_for(self, relative_decay: Floats) -> Components:
        return Components(self.x, self.y, relative_decay, self.likelihood)

    @property
    def output_count(self) -> int:
        return self.components.y.shape[1]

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
        return TrainingRows(
            form,
            mean_weight=self.mean_weight,
            spans=self.spans,
            raw=self.raw,
            standard=self.standard and self.standard.take(kept),
            precision=self.precision,
        )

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

    def __init__(self, sample: Sample, response: Response, standardize: bool) -> None:
        design, self.family = sample.design, response.family
        self.weight_unit = float(sample.weights.mean()) if standardize else 1.0
        x, y, weights, offset = _merged(sample, response)
        weights = weights / self.weight_unit
        inputs = learn_predictor_scaling(x, weights, design, limit=standardize)
        count = output_count(self.family)
        if self.family.is_linear:
            output = learn_scaling(y, weights)
            standard_y = output.apply(y)
        else:
            centre = _null_outputs(Response(self.family, y, weights), offset)
            output, standard_y = Scaling(centre, np.ones(count)), y
        standard_x, spans = inputs.apply(x), [term.span for term in design.terms]
        form = canonical(standard_x, standard_y, weights, names=design.names, spans=spans)
        if standardize:
            self.x, self.y, raw = standard_x, standard_y, None
            self.input_scaling, self.output_scaling = inputs, output
        else:
            self.x, self.y, raw = x, y, RawData(x, y, standardisation_of(inputs, output))
            self.input_scaling = learn_scaling(x, weights, standardize=False)
            self.output_scaling = Scaling(np.zeros(count), np.ones(count))
        self.likelihood = standard = None
        if not self.family.is_linear:
            self.likelihood = likelihood_of(response, offset, self.output_scaling)
            standard = likelihood_of(response, offset, output).take(form.rows)
            standard = replace(standard, offset=on_grid(standard.offset))
        self.rows = TrainingRows(
            form,
            mean_weight=weights.mean(),
            spans=spans,
            raw=raw,
            standard=standard,
            precision=float(response.weights[response.weights > 0].mean()) / self.weight_unit,
        )

    def loss(self, network: Network, weights: Floats) -> float:
        """The weighted sum of squares, or half of the deviance."""
        outputs = network.outputs(network.activations(self.x))
        if self.likelihood is None:
            return float(weights @ (self.y - outputs[:, 0]) ** 2)
        return self.family.deviance(self.y, self.likelihood.means(outputs), weights) / 2


def likelihood_of(response: Response, offset: Floats, output: Scaling) -> Likelihood:
    """That of the rows with this offset, for outputs on this scaling."""
    offsets = output.center + offset[:, None]
    if response.family.is_multivariate:  # an offset is of the log odds against the first class
        offsets[:, 0] = output.center[0]
    return Likelihood(response.family, offsets)


def _merged(sample: Sample, response: Response) -> tuple[Floats, Floats, Floats, Floats]:
    """x, y, weights and offset, with one row for each set of copies, and none that has no trials.

    For least squares the offset is taken from y. Otherwise the rows are in its order, which then
    settles their canonical order wherever nothing else does.
    """
    x, y, weights = sample.design.matrix(sample.scope), response.y, response.weights
    offset, family = np.zeros(len(y)) if sample.offset is None else sample.offset, response.family
    if family.is_linear:
        y = y - offset
        points = leading_rows(np.ascontiguousarray(x))
    else:
        rows = np.flatnonzero(weights)[np.argsort(offset[weights > 0], kind="stable")]
        x, y, weights, offset = x[rows], y[rows], weights[rows], offset[rows]
        points = leading_rows(np.ascontiguousarray(np.column_stack([x, offset])))
    firsts = first_class_copies(points, y) if family.is_categorical else first_copies(points, y)
    kept = np.flatnonzero(firsts == np.arange(len(y)))
    if len(kept) == len(y):
        return x, y, weights, offset
    return x[kept], y[kept], np.bincount(firsts, weights)[kept].astype(float), offset[kept]


def _null_outputs(response: Response, offset: Floats) -> Floats:
    """About the outputs of a constant fit, towards which the decay shrinks a standardised one."""
    family, weights = response.family, response.weights
    if not family.is_categorical:
        events = weights @ response.y or weights.mean() / 2
        return np.array([np.log(events) - logsumexp(offset, b=weights)])
    logs = np.log(class_shares(response))
    logs[1:] -= np.average(offset, weights=weights)
    return logs - logs.mean() if family.is_multivariate else np.diff(logs)
