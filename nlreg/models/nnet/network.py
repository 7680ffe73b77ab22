"""A feed-forward network of logistic units with one or more linear outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nlreg.records import Floats, Ints, record

BIAS, OUTPUT = "(bias)", "o"


class Standardisation(NamedTuple):
    """The centres and scales by which the inputs and the response were standardised."""

    x_center: Floats
    x_scale: Floats
    y_center: Floats | float
    y_scale: float


def logistic(z: Floats) -> Floats:
    """1 / (1 + exp(−z)), by way of tanh, which numpy vectorises and which cannot overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * z)


def with_constant(x: Floats) -> Floats:
    return np.column_stack([np.ones(len(x)), x])


@record("network")
class Network:
    """Each `hidden` matrix has a row for each unit. Rows and `output` start with a bias.

    `skip` holds the output's weights on the inputs, and is empty without skip connections. With
    several outputs, both have a row for each.
    """

    hidden: tuple[Floats, ...]
    output: Floats
    skip: Floats

    @classmethod
    def of(cls, hidden: Sequence[Floats], output: Floats, skip: Floats) -> "Network":
        """The network whose `output_rows` and `skip_rows` are these."""
        if len(output) == 1:
            output, skip = output[0], skip[0]
        return cls(tuple(hidden), output, skip)

    @property
    def output_rows(self) -> Floats:
        """`output`, with a row for each unit even if there is one."""
        return np.atleast_2d(self.output)

    @property
    def skip_rows(self) -> Floats:
        return np.atleast_2d(self.skip)

    @property
    def weights(self) -> Floats:
        """All the weights, in the order of R's nnet."""
        layers = (*self.hidden, np.hstack([self.output, self.skip]))
        return np.concatenate([layer.ravel() for layer in layers])

    def activations(self, x: Floats) -> list[Floats]:
        """The inputs, and then each hidden layer's outputs."""
        values = [x]
        for layer in self.hidden:
            values.append(logistic(values[-1] @ layer[:, 1:].T + layer[:, 0]))
        return values

    def outputs(self, activations: list[Floats]) -> Floats:
        """A column for each output unit."""
        sums = activations[-1] @ self.output_rows[:, 1:].T + self.output_rows[:, 0]
        return sums + activations[0] @ self.skip_rows.T if self.skip.size else sums

    def unstandardised(self, standardisation: Standardisation) -> "Network":
        """The same function of unstandardised inputs, giving an unstandardised output."""
        x_center, x_scale, y_center, y_scale = standardisation

        def unscaled(rows: Floats) -> Floats:
            slopes = rows[:, 1:] / x_scale
            return np.column_stack([rows[:, 0] - slopes @ x_center, slopes])

        direct = np.hstack([self.output_rows[:, :1], self.skip_rows])
        direct = y_scale * (unscaled(direct) if self.skip.size else direct)
        output = np.column_stack([direct[:, 0] + y_center, y_scale * self.output_rows[:, 1:]])
        return Network.of((unscaled(self.hidden[0]), *self.hidden[1:]), output, direct[:, 1:])

    def with_inputs(self, columns: Ints, factors: Floats | float = 1.0) -> "Network":
        """The network whose input j has `factors[j]` times the weights of input `columns[j]`."""
        first = np.hstack([self.hidden[0][:, :1], self.hidden[0][:, 1 + columns] * factors])
        skip = self.skip[..., columns] * factors if self.skip.size else self.skip
        return Network((first, *self.hidden[1:]), self.output, skip)

    def input_squares(self) -> Floats:
        """The sum of squares of the weights that leave each input."""
        squares = np.square(self.hidden[0][:, 1:]).sum(axis=0)
        return squares + np.square(self.skip_rows).sum(axis=0) if self.skip.size else squares


@dataclass(frozen=True)
class Decay:
    """The decay of the weights that leave each input, and that of all the others."""

    inputs: Floats
    others: float

    def penalty(self, network: Network) -> float:
        """Σ decay · weight²."""
        squares = network.input_squares()
        return float(
            self.others * (np.sum(network.weights**2) - squares.sum()) + self.inputs @ squares
        )


class Average:
    """The mean of networks of one shape, computed for all of them at once.

    The inputs enter only through `sums`, which are linear in them, so changing a few inputs costs
    little however many there are.
    """

    def __init__(self, networks: Sequence[Network]) -> None:
        first = np.vstack([network.hidden[0] for network in networks])
        skip = np.mean([network.skip_rows for network in networks], axis=0)
        direct = np.zeros((len(skip), first.shape[1]))
        direct[:, 0] = np.mean([network.output_rows[:, 0] for network in networks], axis=0)
        direct[:, 1 : 1 + skip.shape[1]] = skip
        self._units = len(first)
        first = np.vstack([first, direct])
        self.biases, self.slopes = first[:, :1].copy(), first[:, 1:].copy()
        self._upper = [
            np.stack(layers) for layers in zip(*(n.hidden[1:] for n in networks), strict=True)
        ]
        self._output = np.hstack([n.output_rows[:, 1:] for n in networks]) / len(networks)

    def sums(self, x: Floats) -> Floats:
        """A row for each first-layer unit of each network, then for each linear part."""
        return self.slopes @ x.T + self.biases

    def finish(self, sums: Floats) -> Floats:
        """The outputs that follow from these `sums`: a vector, or a column for each of several."""
        values, n = logistic(sums[: self._units]), sums.shape[1]
        for layer in self._upper:
            values = logistic(layer[:, :, 1:] @ values.reshape(len(layer), -1, n) + layer[:, :, :1])
        outputs = self._output @ values.reshape(-1, n) + sums[self._units :]
        return outputs[0] if len(outputs) == 1 else outputs.T

    def predict(self, x: Floats) -> Floats:
        return self.finish(self.sums(x))


def named_layers(
    network: Network, inputs: Sequence[str], first: int = 1
) -> Iterator[tuple[list[str], list[str], Floats]]:
    """Each layer's sources, units and weights. Hidden units are numbered on from `first`."""
    sources = list(inputs)
    for layer in network.hidden:
        units = [f"h{first + k}" for k in range(len(layer))]
        yield [BIAS, *sources], units, layer
        sources, first = units, first + len(layer)
    weights = np.hstack([network.output_rows, network.skip_rows])
    units = [f"{OUTPUT}{k + 1}" for k in range(len(weights))] if len(weights) > 1 else [OUTPUT]
    yield [BIAS, *sources, *inputs[: network.skip.shape[-1]]], units, weights
