"""The arguments of nnet(), and their checks."""

from itertools import pairwise
from typing import Any

import numpy as np

from nlreg.errors import NlregError, check_choice, check_count, check_flag, check_number
from nlreg.formula.sample import Sample
from nlreg.models.base.scaling import check_levels
from nlreg.records import record

MAX_UNITS = 1000
MAX_LAYERS = 10
MAX_REPEATS = 1000
MAX_WEIGHTS = 2_000_000
MAX_ITERATIONS = 10**7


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

    def layer_weight_count(self, inputs: int) -> int:
        """The number of weights in one network, without its skip connections."""
        return sum((below + 1) * units for below, units in pairwise((inputs, *self.size, 1)))

    def skip_count(self, inputs: int) -> int:
        """The number of weights from the inputs straight to the output."""
        return inputs if self.skip else 0

    def weight_count(self, inputs: int) -> int:
        """The number of weights in one network."""
        return self.layer_weight_count(inputs) + self.skip_count(inputs)


def check_size(options: NnetOptions, sample: Sample) -> None:
    """Refuse networks, or factors, that are too large to train."""
    check_levels(sample)
    total = options.repeats * options.weight_count(len(sample.design.names))
    if total > MAX_WEIGHTS:
        raise NlregError(
            f"These networks have {total:,} weights in all, and the limit is {MAX_WEIGHTS:,}. "
            "Use a smaller size, fewer repeats or fewer predictors."
        )
