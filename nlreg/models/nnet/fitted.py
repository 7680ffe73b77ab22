"""Averaged neural networks with weight decay (Ripley 1996, ch. 5; MacKay 1992)."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from nlreg.data.table import Table
from nlreg.errors import (
    ConvergenceWarning,
    NlregError,
    check_choice,
    check_count,
    check_flag,
    check_number,
    warn,
)
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call
from nlreg.models.base.digest import from_rows
from nlreg.models.base.fitted import Coefficients
from nlreg.models.base.matrix import FittedMatrix, Replacing, least_squares_problem
from nlreg.models.base.scaling import Scaling, check_levels, learn_predictor_scaling, learn_scaling
from nlreg.models.nnet.curvature import curvature
from nlreg.models.nnet.network import Average, Decay, Network, named_layers
from nlreg.models.nnet.training import Raw, Trainer, Units
from nlreg.numerics.canonical import canonical
from nlreg.numerics.copies import merge_copies
from nlreg.numerics.threads import blocks, map_threads
from nlreg.progress import progress
from nlreg.records import Floats, Ints, positive, record, require, shapes

MAX_UNITS, MAX_LAYERS, MAX_REPEATS, MAX_WEIGHTS, MAX_ITERATIONS = 1000, 10, 1000, 2_000_000, 10**7
_PREDICTION_ROWS = 2048


@record("nnet_options")
class NnetOptions:
    """The arguments of `nnet`. `size` is kept as a tuple, with an entry for each hidden layer."""

    size: Any
    decay: float | str
    repeats: int
    maxit: int
    bag: bool
    skip: bool
    early_stopping: bool
    ard: bool
    standardize: bool
    seed: int

    def __post_init__(self) -> None:
        layers = self.size if isinstance(self.size, tuple | list) else np.ravel(self.size).tolist()
        if not 1 <= len(layers) <= MAX_LAYERS:
            raise NlregError(f"size must give 1 to {MAX_LAYERS} hidden layers, not {len(layers)}.")
        checked: dict[str, Any] = {
            "size": tuple(check_count("size", units, most=MAX_UNITS) for units in layers),
            "repeats": check_count("repeats", self.repeats, most=MAX_REPEATS),
            "maxit": check_count("maxit", self.maxit, most=MAX_ITERATIONS),
            "seed": check_count("seed", self.seed, least=0),
        }
        if isinstance(self.decay, str):
            check_choice("decay, if not a number,", self.decay, ["auto"])
        else:
            checked["decay"] = check_number("decay", self.decay, least=0, most=1e15)
        for name in ("bag", "skip", "early_stopping", "ard", "standardize"):
            checked[name] = check_flag(name, getattr(self, name))
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.ard and self.decay == 0:
            raise NlregError("ard=True starts from a decay above 0. Use decay='auto'.")

    def weight_count(self, inputs: int) -> int:
        """The number of weights in one network."""
        layers = pairwise((inputs, *self.size, 1))
        return sum((below + 1) * units for below, units in layers) + inputs * self.skip


class _Problem:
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
        self.x, self.y = inputs.apply(x), output.apply(y)
        spans = [term.span for term in design.terms]
        form = canonical(self.x, self.y, weights, design.names, spans)
        raw = None if standardize else Raw(x, y, scaling_units(inputs, output))
        self.trainer = Trainer(form, weights.mean(), spans, raw)
        if not standardize:
            self.x, self.y = x, y
            inputs, output = (learn_scaling(v, weights, standardize=False) for v in (x, y))
        self.inputs, self.output = inputs, output


def scaling_units(inputs: Scaling, output: Scaling) -> Units:
    return inputs.center, inputs.scale, output.center.item(), output.scale.item()


def _check_size(options: NnetOptions, sample: Sample) -> None:
    check_levels(sample)
    total = options.repeats * options.weight_count(len(sample.design.names))
    if total > MAX_WEIGHTS:
        raise NlregError(
            f"These networks have {total:,} weights in all, and the limit is {MAX_WEIGHTS:,}. "
            "Use a smaller size, fewer repeats or fewer predictors."
        )


@record("nnet")
class FittedNnet(FittedMatrix):
    """The mean of several networks, which take scaled inputs and give a scaled output.

    `decay` is that of every weight but those that leave the inputs, which have `input_decay`;
    the two differ only with `ard`. `objectives` and `iterations` have an entry for each network.
    The loss has the case weights over `weight_unit`.
    """

    name = "nnet"
    options_type = NnetOptions
    shared_options = ("decay",)

    networks: tuple[Network, ...]
    input_scaling: Scaling
    output_scaling: Scaling
    decay: float
    input_decay: Floats
    objectives: Floats
    iterations: tuple[int, ...]
    converged: bool
    weight_unit: float = 1.0

    def validate(self) -> None:
        super().validate()
        sizes, options, count = self.sizes, self.call.options, len(self.networks)
        require(0 < count == len(self.iterations), "it has the wrong number of networks")
        shapes(self, sizes | {"r": count}, input_decay="p", objectives="r")
        shapes(self.input_scaling, sizes, center="p")
        shapes(self.output_scaling, center="1")
        positive(self, "weight_unit")
        below = [sizes["p"], *options.size]
        layers = [(units, inputs + 1) for units, inputs in zip(options.size, below, strict=False)]
        for network in self.networks:
            require(
                [layer.shape for layer in network.hidden] == layers, "a layer has the wrong shape"
            )
            shapes(
                network, {"h": below[-1] + 1, "s": below[0] * options.skip}, output="h", skip="s"
            )

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> Self:
        _check_size(call.options, sample)
        model = cls._train(call, sample, _Problem(sample, call.options.standardize))
        if not model.converged:
            warn(
                f"The network's loss was still falling after maxit={call.options.maxit:,} "
                "iterations. Raise maxit, or the decay.",
                ConvergenceWarning,
            )
        return model

    @classmethod
    def _train(cls, call: Call, sample: Sample, problem: _Problem) -> Self:
        if call.options.early_stopping and (n := len(problem.y)) < 5:
            raise NlregError(f"early_stopping needs at least 5 rows to hold some out, not {n}.")
        with progress(None, "nnet") as bar:
            ensemble = problem.trainer.train(call.options, bar)
        decay, objectives = ensemble.decay, []
        for network, weights in zip(ensemble.networks, ensemble.case_weights, strict=True):
            residuals = problem.y - Average([network]).predict(problem.x)
            objectives.append(weights @ residuals**2 + decay.penalty(network))
        return cls(
            call,
            sample.design,
            sample,
            ensemble.networks,
            problem.inputs,
            problem.output,
            decay.others,
            decay.inputs,
            np.array(objectives),
            ensemble.iterations,
            ensemble.converged,
            problem.weight_unit,
        )

    @classmethod
    def predict_grid(
        cls, calls: Sequence[Call], sample: Sample, table: Table
    ) -> Iterator[tuple[int, Floats, bool]]:
        """The rows are standardised, sorted and rotated once for the whole grid."""
        problems: dict[bool, _Problem] = {}
        scope = sample.design.scope(table)
        for position, call in enumerate(calls):
            _check_size(call.options, sample)
            standardize = call.options.standardize
            if standardize not in problems:
                problems[standardize] = _Problem(sample, standardize)
            model = cls._train(call, sample, problems[standardize])
            yield position, model.mean(scope), model.converged

    @classmethod
    def default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        """Sizes alone, since the evidence chooses a decay for each."""
        return {"size": [1, 2, 3, 5, 8, 13]}

    @classmethod
    def complexity(cls, options: NnetOptions) -> tuple[float, ...]:
        return sum(options.size), 0.0 if isinstance(options.decay, str) else -options.decay

    @cached_property
    def _average(self) -> Average:
        return Average(self.networks)

    def predict_matrix(self, x: Floats) -> Floats:
        def predict(rows: slice) -> Floats:
            return self._average.predict(self.input_scaling.apply(x[rows]))

        scaled = np.concatenate(map_threads(predict, blocks(len(x), _PREDICTION_ROWS)))
        return self.output_scaling.restore(scaled)

    def replacing(self, x: Floats, rows: Ints | None) -> Replacing:
        average, scaled = self._average, self.input_scaling.apply(x)
        sums = average.sums(scaled)

        def predict(columns: Ints, values: Floats) -> Floats:
            change = self.input_scaling.of(columns).apply(values) - scaled[:, columns]
            changed = sums + average.slopes[:, columns] @ change.T
            return self.output_scaling.restore(average.finish(changed))

        return predict

    @property
    def objective(self) -> float:
        return float(self.objectives.mean())

    @from_rows
    def edf(self) -> float:
        """tr J (J'J + decay · I)⁻¹ J', for the Jacobian J; the mean over the networks."""
        x, _, weights = least_squares_problem(self.sample)
        weights = weights / self.weight_unit
        x, decay = self.input_scaling.apply(x), Decay(self.input_decay, self.decay)
        each = map_threads(lambda network: curvature(network, x, weights, decay).edf, self.networks)
        return float(np.mean(each))

    @property
    def relevance(self) -> pd.DataFrame:
        rows = [(t.label, self.input_decay[t.span.start]) for t in self.design.terms if t.names]
        frame = pd.DataFrame(rows, columns=["term", "decay"])
        return frame.sort_values(["decay", "term"], ignore_index=True)

    @property
    def coefficients(self) -> Coefficients:
        """Each weight of each network, named and ordered as R's nnet has them."""
        layers = named_layers(self.networks[0], self.design.names)
        names = [
            f"{source}->{unit}"
            for sources, units, _ in layers
            for unit in units
            for source in sources
        ]
        if (count := len(self.networks)) > 1:
            names = [f"net{number + 1}: {name}" for number in range(count) for name in names]
        return Coefficients(names, np.concatenate([each.weights for each in self.networks]))
