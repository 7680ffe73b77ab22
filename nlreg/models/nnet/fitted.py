"""Averaged neural networks with weight decay (Ripley 1996, ch. 5; MacKay 1992)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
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
from nlreg.models.base.learner import FittedLearner
from nlreg.models.base.matrix import Replacing
from nlreg.models.base.scaling import Scaling
from nlreg.models.nnet.curvature import curvature
from nlreg.models.nnet.likelihood import links_of, output_count
from nlreg.models.nnet.network import Average, Decay, Network, named_layers
from nlreg.models.nnet.options import DEFAULT_UNITS, NnetOptions, check_size
from nlreg.models.nnet.problem import Problem, likelihood_of
from nlreg.models.nnet.training import train
from nlreg.numerics.threads import blocks, map_threads
from nlreg.progress import progress
from nlreg.records import Floats, Ints, positive, record, require, shapes

_PREDICTION_ROWS = 2048


@record("nnet")
class FittedNnet(FittedLearner):
    """The mean of several networks, which take scaled inputs and give scaled outputs.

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
        shapes(self.output_scaling, {"k": self.output_count}, center="k")
        positive(self, "weight_unit")
        below = [sizes["p"], *options.size]
        layers = [(units, inputs + 1) for units, inputs in zip(options.size, below, strict=False)]
        for network in self.networks:
            require(
                [layer.shape for layer in network.hidden] == layers, "a layer has the wrong shape"
            )
            lengths = {"h": below[-1] + 1, "s": options.skip_count(sizes["p"])}
            rows = "k" if self.output_count > 1 else ""
            shapes(network, lengths | {"k": self.output_count}, output=f"{rows}h", skip=f"{rows}s")

    @property
    def output_count(self) -> int:
        return output_count(self.family)

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> Self:
        model = cls._train(call, sample, {})
        if not model.converged:
            warn(
                f"The network's loss was still falling after maxit={call.options.maxit:,} "
                "iterations. Raise maxit, or the decay.",
                ConvergenceWarning,
            )
        return model

    @classmethod
    def _train(cls, call: Call, sample: Sample, problems: dict[Any, Problem]) -> Self:
        """`problems` keeps what other calls on the same sample can use again."""
        response = cls.response_of(call.options, sample)
        outputs = output_count(response.family)
        call = replace(call, options=call.options.for_outputs(outputs))
        check_size(call.options, sample, outputs)
        if (key := (call.options.standardize, type(response.family))) not in problems:
            problems[key] = Problem(sample, response, call.options.standardize)
        problem = problems[key]
        if call.options.early_stopping and (n := len(problem.y)) < 5:
            raise NlregError(f"early_stopping needs at least 5 rows to hold some out, not {n}.")
        with progress(None, "nnet") as bar:
            ensemble = train(problem.rows, call.options, bar)
        decay, objectives = ensemble.decay, []
        for network, weights in zip(ensemble.networks, ensemble.case_weights, strict=True):
            objectives.append(problem.loss(network, weights) + decay.penalty(network))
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
            learned_family=None if response.family.is_linear else response.family,
        )

    # ---- Prediction ----

    @cached_property
    def _average(self) -> Average:
        return Average(self.networks)

    def predict_matrix(self, x: Floats) -> Floats:
        def predict(rows: slice) -> Floats:
            return self._average.predict(self.input_scaling.apply(x[rows]))

        scaled = np.concatenate(map_threads(predict, blocks(len(x), _PREDICTION_ROWS)))
        return self._links(scaled)

    def _links(self, scaled: Floats) -> Floats:
        return links_of(self.output_scaling.restore(scaled.reshape(len(scaled), -1)))

    def replacing(self, x: Floats, rows: Ints | None) -> Replacing:
        average, scaled = self._average, self.input_scaling.apply(x)
        sums = average.sums(scaled)

        def predict(columns: Ints, values: Floats) -> Floats:
            change = self.input_scaling.of(columns).apply(values) - scaled[:, columns]
            changed = sums + average.slopes[:, columns] @ change.T
            return self._links(average.finish(changed))

        return predict

    # ---- What is reported ----

    @property
    def objective(self) -> float:
        return float(self.objectives.mean())

    @from_rows
    def edf(self) -> float:
        """tr J (J'J + decay · I)⁻¹ J', for the Jacobian J; the mean over the networks."""
        sample, likelihood = self.sample, None
        x = self.input_scaling.apply(self.design.matrix(sample.scope))
        weights, decay = (
            self.response.weights / self.weight_unit,
            Decay(self.input_decay, self.decay),
        )
        if not self.family.is_linear:
            offset = np.zeros(sample.n) if sample.offset is None else sample.offset
            likelihood = likelihood_of(self.response, offset, self.output_scaling)
            weights /= 2  # as the loss is half of the deviance

        def edf_of(network: Network) -> float:
            return curvature(network, x, weights, decay, likelihood).edf

        return float(np.mean(map_threads(edf_of, self.networks)))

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
        problems: dict[Any, Problem] = {}
        scope = sample.design.scope(table)
        for position, call in enumerate(calls):
            model = cls._train(call, sample, problems)
            yield position, model.mean(scope), model.converged

    @classmethod
    def default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        """Sizes alone, since the evidence chooses a decay for each."""
        return {"size": [1, 2, 3, 5, 8, 13]}

    @classmethod
    def complexity(cls, options: NnetOptions) -> tuple[float, ...]:
        units = DEFAULT_UNITS if options.size is None else sum(options.size)
        return units, 0.0 if isinstance(options.decay, str) else -options.decay
