"""Averaged neural networks with weight decay (Ripley 1996, ch. 5; MacKay 1992)."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from nlreg.data.table import Table
from nlreg.errors import ConvergenceWarning, NlregError, warn
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call
from nlreg.models.base.digest import from_rows
from nlreg.models.base.fitted import Coefficients
from nlreg.models.base.matrix import FittedMatrix, Replacing, least_squares_problem
from nlreg.models.base.scaling import Scaling
from nlreg.models.nnet.curvature import curvature
from nlreg.models.nnet.network import Average, Decay, Network, named_layers
from nlreg.models.nnet.options import NnetOptions, check_size
from nlreg.models.nnet.problem import Problem
from nlreg.models.nnet.training import train
from nlreg.numerics.threads import blocks, map_threads
from nlreg.progress import progress
from nlreg.records import Floats, Ints, positive, record, require, shapes

_PREDICTION_ROWS = 2048


@record("nnet")
class FittedNnet(FittedMatrix):
    """The mean of several networks, which take scaled inputs and give a scaled output.

    `decay` is that of every weight but those that leave the inputs, which have `input_decay`;
    the two differ only with `ard`. `objectives` and `iterations` have an entry for each network.
    In the loss, the case weights are divided by `weight_unit`.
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
            lengths = {"h": below[-1] + 1, "s": options.skip_count(sizes["p"])}
            shapes(network, lengths, output="h", skip="s")

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> Self:
        check_size(call.options, sample)
        model = cls._train(call, sample, Problem(sample, call.options.standardize))
        if not model.converged:
            warn(
                f"The network's loss was still falling after maxit={call.options.maxit:,} "
                "iterations. Raise maxit, or the decay.",
                ConvergenceWarning,
            )
        return model

    @classmethod
    def _train(cls, call: Call, sample: Sample, problem: Problem) -> Self:
        if call.options.early_stopping and (n := len(problem.y)) < 5:
            raise NlregError(f"early_stopping needs at least 5 rows to hold some out, not {n}.")
        with progress(None, "nnet") as bar:
            ensemble = train(problem.rows, call.options, bar)
        decay, objectives = ensemble.decay, []
        for network, weights in zip(ensemble.networks, ensemble.case_weights, strict=True):
            residuals = problem.y - Average([network]).predict(problem.x)
            objectives.append(weights @ residuals**2 + decay.penalty(network))
        return cls(
            call=call,
            design=sample.design,
            training=sample,
            networks=ensemble.networks,
            input_scaling=problem.input_scaling,
            output_scaling=problem.output_scaling,
            decay=decay.others,
            input_decay=decay.inputs,
            objectives=np.array(objectives),
            iterations=ensemble.iterations,
            converged=ensemble.converged,
            weight_unit=problem.weight_unit,
        )

    # ---- Prediction ----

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

    # ---- What is reported ----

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

    # ---- Tuning ----

    @classmethod
    def predict_grid(
        cls, calls: Sequence[Call], sample: Sample, table: Table
    ) -> Iterator[tuple[int, Floats, bool]]:
        """The rows are standardised, sorted and rotated once for the whole grid."""
        problems: dict[bool, Problem] = {}
        scope = sample.design.scope(table)
        for position, call in enumerate(calls):
            check_size(call.options, sample)
            standardize = call.options.standardize
            if standardize not in problems:
                problems[standardize] = Problem(sample, standardize)
            model = cls._train(call, sample, problems[standardize])
            yield position, model.mean(scope), model.converged

    @classmethod
    def default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        """Sizes alone, since the evidence chooses a decay for each."""
        return {"size": [1, 2, 3, 5, 8, 13]}

    @classmethod
    def complexity(cls, options: NnetOptions) -> tuple[float, ...]:
        return sum(options.size), 0.0 if isinstance(options.decay, str) else -options.decay
