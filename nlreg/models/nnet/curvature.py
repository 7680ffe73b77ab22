"""The Gauss–Newton curvature of a network's loss, which gives its effective df and evidence."""

from collections.abc import Iterable
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.linalg.lapack import dtrtri

from nlreg.models.nnet.likelihood import Likelihood
from nlreg.models.nnet.network import Decay, Network, with_constant
from nlreg.numerics.threads import blocks
from nlreg.records import Floats

# Past this many rows and weights both, traces are estimated, so that no large square is held.
EXACT_LIMIT = 3000
_PROBES, _PROBE_STEPS, _PROBE_TOLERANCE = 8, 200, 1e-3
# With no decay, a direction counts if its curvature is above this share of the diagonal's.
_RANK_TOLERANCE = 1e-10
_NO_DECAY = 1e-14
# Products of pairs of inputs pay with this many outputs, and take modest memory for this many.
_MANY_OUTPUTS, _FEW_INPUTS = 5, 100

# The Jacobian's columns for one layer: each column of `slopes`, which is ∂f/∂(a unit's sum),
# times each column of `inputs`. The first factor is the first layer's, and the last the skip's.
Factors = list[tuple[Floats, Floats]]


def _jacobian_factors(
    network: Network, x: Floats, weights: Floats, decay: Decay, likelihood: Likelihood | None
) -> Factors:
    """The factors of W^½ J D^−½, for the information W and the decay D of each weight.

    With several outputs, each row of x gives as many rows.
    """
    values, root = network.activations(x), np.sqrt(weights)[:, None]
    if likelihood is not None:
        roots = root[:, None] * likelihood.information_roots(network.outputs(values))
        root = roots.reshape(-1, roots.shape[2])
        values = [each.repeat(roots.shape[1], axis=0) for each in values]
    scale = np.maximum(np.append(decay.others, decay.inputs), _NO_DECAY) ** -0.5
    factors = [(root, with_constant(values[-1]) * scale[0])]
    incoming = root @ network.output_rows[:, 1:]
    for depth in reversed(range(len(network.hidden))):
        slopes = incoming * values[depth + 1] * (1 - values[depth + 1])
        factors.insert(0, (slopes, with_constant(values[depth]) * (scale[0] if depth else scale)))
        incoming = slopes @ network.hidden[depth][:, 1:] if depth else slopes
    return [*factors, (root, values[0] * scale[1:])] if network.skip.size else factors


def _gram(factors: Factors) -> Floats:
    """J'J, from J."""
    parts = [s.T.copy()[:, None] * a.T.copy() for s, a in factors]
    jacobian = np.vstack([part.reshape(-1, part.shape[2]) for part in parts])
    return jacobian @ jacobian.T


def _gram_of_many_outputs(factors: Factors, outputs: int) -> Floats:
    """The same, in a time that does not grow with the rows of J that share their inputs.

    For two layers it is the sum, over the rows of x, of (slopes' slopes) ⊗ (inputs inputs').
    """
    layers = [(s.reshape(-1, outputs, s.shape[1]), a[::outputs]) for s, a in factors]
    parts: dict[tuple[int, int], Floats] = {}
    for (i, (s, a)), (j, (t, b)) in combinations_with_replacement(enumerate(layers), 2):
        sums = np.tensordot(s.swapaxes(1, 2) @ t, a[:, :, None] * b[:, None], (0, 0))
        parts[i, j] = sums.swapaxes(1, 2).reshape(s.shape[2] * a.shape[1], t.shape[2] * b.shape[1])
        parts[j, i] = parts[i, j].T
    return np.block([[parts[i, j] for j in range(len(layers))] for i in range(len(layers))])


def _by_input(network: Network, each: Floats) -> Floats:
    """Sums of a value for each weight, over the weights that leave each input."""
    first = network.hidden[0]
    sums = each[: first.size].reshape(first.shape)[:, 1:].sum(axis=0)
    if network.skip.size:
        sums += each[-network.skip.size :].reshape(network.skip_rows.shape).sum(axis=0)
    return sums


class Curvature:
    """J'J, for the Jacobian J of the weighted fitted values in the weights, set against the decay.

    With D the diagonal matrix of decays, `log_determinant` is that of I + D⁻¹J'J, and `edf` is
    tr J (J'J + D)⁻¹ J', MacKay's (1992) number of well-determined parameters. `input_edf` is the
    part of it that falls to the weights that leave each input.
    """

    log_determinant: float

    @property
    def edf(self) -> float:
        raise NotImplementedError

    @property
    def input_edf(self) -> Floats:
        raise NotImplementedError


class _Factorised(Curvature):
    """From a Cholesky factor of J'J + I or J J' + I, whose eigenvalues above one are the same."""

    def __init__(self, gram: Floats) -> None:
        self.ridge = np.maximum(1.0, _RANK_TOLERANCE * gram.diagonal())
        gram[np.diag_indices_from(gram)] += self.ridge
        self.lower = np.linalg.cholesky(gram)
        self.log_determinant = 2 * np.log(self.lower.diagonal()).sum()

    @cached_property
    def inverse_lower(self) -> Floats:
        return dtrtri(self.lower.T)[0].T

    @property
    def weight_edf(self) -> Floats:
        return 1 - self.ridge * np.einsum("ij,ij->j", self.inverse_lower, self.inverse_lower)

    @property
    def edf(self) -> float:
        return float(self.weight_edf.sum())


class _ByWeights(_Factorised):
    """For more rows than weights: J'J is summed over blocks of rows."""

    def __init__(self, network: Network, grams: Iterable[Floats]) -> None:
        self.network, gram = network, np.zeros((len(network.weights),) * 2)
        for part in grams:
            gram += part
        super().__init__(gram)

    @property
    def input_edf(self) -> Floats:
        return _by_input(self.network, self.weight_edf)


class _ByRows(_Factorised):
    """For fewer rows than weights: J J' is a sum of elementwise products, and needs no J."""

    def __init__(self, network: Network, factors: Factors) -> None:
        (slopes, inputs), *others = factors
        gram = slopes @ slopes.T
        gram *= inputs @ inputs.T
        for s, a in others:
            gram += (s @ s.T) * (a @ a.T) if s.shape[1] > 1 else (s * a) @ (s * a).T
        self.slopes = np.hstack([slopes, factors[-1][0]]) if network.skip.size else slopes
        self.inputs = inputs[:, 1:]
        super().__init__(gram)

    @property
    def input_edf(self) -> Floats:
        inverse = self.inverse_lower.T @ self.inverse_lower
        return np.sum((inverse * (self.slopes @ self.slopes.T)) @ self.inputs * self.inputs, axis=0)


class _ByProbes(Curvature):
    """For many rows and many weights: conjugate gradients on random vectors of signs.

    Their solutions estimate the trace (Hutchinson 1989), and their coefficients the determinant
    (Lanczos quadrature; Ubaru, Chen and Saad 2017).
    """

    def __init__(self, network: Network, factors: Factors) -> None:
        self.network = network
        # Single precision halves the time, and its error is far below that of the probes.
        self.factors = [(s.astype(np.float32), a.astype(np.float32)) for s, a in factors]
        count = len(network.weights)
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, count))
        solution = np.zeros_like(probes)
        residual, direction = probes.copy(), probes.copy()
        squares = [np.full(_PROBES, float(count))]
        steps: list[Floats] = []
        while len(steps) < _PROBE_STEPS and squares[-1].min() > _PROBE_TOLERANCE * count:
            product = direction + self._gram_times(direction)
            steps.append(squares[-1] / np.sum(direction * product, axis=1))
            solution += steps[-1][:, None] * direction
            residual -= steps[-1][:, None] * product
            squares.append(np.sum(residual**2, axis=1))
            direction = residual + (squares[-1] / squares[-2])[:, None] * direction
        self.weight_edf = 1 - np.mean(probes * solution, axis=0)
        self.log_determinant = 0.0
        for step, square in zip(np.transpose(steps), np.transpose(squares), strict=True):
            ratio = square[1:-1] / square[:-2]
            diagonal = 1 / step + np.append(0, ratio / step[:-1])
            nodes, vectors = eigh_tridiagonal(diagonal, np.sqrt(ratio) / step[:-1])
            self.log_determinant += vectors[0] ** 2 @ np.log(np.maximum(nodes, 1)) * count / _PROBES

    def _gram_times(self, vectors: Floats) -> Floats:
        """J'J v, for each row v."""
        n, vectors = len(self.factors[0][0]), vectors.astype(np.float32)
        ends = np.cumsum([s.shape[1] * a.shape[1] for s, a in self.factors])
        along = np.zeros((n, _PROBES), np.float32)
        for (s, a), part in zip(self.factors, np.split(vectors, ends[:-1], axis=1), strict=True):
            sums = a @ part.reshape(-1, a.shape[1]).T
            along += np.einsum("ipk,ik->ip", sums.reshape(n, _PROBES, -1), s)
        back = [(along[:, :, None] * s[:, None]).reshape(n, -1).T @ a for s, a in self.factors]
        return np.hstack([part.reshape(_PROBES, -1) for part in back])

    @property
    def edf(self) -> float:
        return float(min(self.weight_edf.sum(), len(self.factors[0][0])))

    @property
    def input_edf(self) -> Floats:
        return _by_input(self.network, self.weight_edf)


def curvature(
    network: Network, x: Floats, weights: Floats, decay: Decay, likelihood: Likelihood | None = None
) -> Curvature:
    """The network's curvature on these rows, by the cheapest method for their number."""
    outputs = len(network.output_rows)

    def factors(rows: slice) -> Factors:
        own = likelihood and likelihood.take(rows)
        return _jacobian_factors(network, x[rows], weights[rows], decay, own)

    if len(network.weights) <= min(len(x) * outputs, EXACT_LIMIT):
        widest = max(x.shape[1], *map(len, network.hidden))
        if outputs >= _MANY_OUTPUTS and widest <= _FEW_INPUTS:
            grams = (_gram_of_many_outputs(factors(at), outputs) for at in blocks(len(x), 500))
        else:
            grams = (_gram(factors(at)) for at in blocks(len(x), 1000 // outputs))
        return _ByWeights(network, grams)
    kind = _ByRows if len(x) * outputs <= EXACT_LIMIT else _ByProbes
    return kind(network, factors(slice(None)))
