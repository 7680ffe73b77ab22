"""The arguments of nnet(), and their checks."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from nlreg.errors import NlregError, check_choice, check_count, check_flag, check_number
from nlreg.families import Family, resolve_family
from nlreg.formula.sample import Sample
from nlreg.models.base.learner import is_plain
from nlreg.models.base.scaling import check_levels
from nlreg.records import record

DEFAULT_UNITS, MAX_UNITS = 5, 1000
MAX_LAYERS = 10
MAX_REPEATS = 1000
MAX_WEIGHTS = 2_000_000
MAX_ITERATIONS = 10**7


@record("nnet_options")
class NnetOptions:
    """The arguments of `nnet`. `size` is kept as a tuple, with an entry for each hidden layer.

    It is None only until the response is known.
    """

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
    family: Family | None = None

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            "size": None if self.size is None else _layers(self.size),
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
        if self.family is not None:
            checked["family"] = family = resolve_family(self.family)
            if not is_plain(family):
                raise NlregError(
                    "nnet() fits the families gaussian, binomial, multinomial and poisson, each "
                    f"with its usual link, and not {family.phrase}. Use gam()."
                )
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.ard and self.decay == 0:
            raise NlregError("ard=True starts from a decay above 0. Use decay='auto'.")

    def for_outputs(self, outputs: int) -> "NnetOptions":
        """With the default size, which lets each of many classes have a unit."""
        return replace(self, size=max(DEFAULT_UNITS, outputs)) if self.size is None else self

    def layer_weight_count(self, inputs: int, outputs: int) -> int:
        """The number of weights in one network, without its skip connections."""
        return sum((below + 1) * units for below, units in pairwise((inputs, *self.size, outputs)))

    def skip_count(self, inputs: int) -> int:
        """The number of weights from the inputs straight to each output."""
        return inputs if self.skip else 0

    def weight_count(self, inputs: int, outputs: int) -> int:
        """The number of weights in one network."""
        return self.layer_weight_count(inputs, outputs) + outputs * self.skip_count(inputs)


def _layers(size: Any) -> tuple[int, ...]:
    layers = size if isinstance(size, tuple | list) else np.ravel(size).tolist()
    if not 1 <= len(layers) <= MAX_LAYERS:
        raise NlregError(f"size must give 1 to {MAX_LAYERS} hidden layers, not {len(layers)}.")
    return tuple(check_count("size", units, most=MAX_UNITS) for units in layers)


def check_size(options: NnetOptions, sample: Sample, outputs: int) -> None:
    """Refuse networks, or factors, that are too large to train."""
    check_levels(sample)
    total = options.repeats * options.weight_count(len(sample.design.names), outputs)
    if total > MAX_WEIGHTS:
        raise NlregError(
            f"These networks have {total:,} weights in all, and the limit is {MAX_WEIGHTS:,}. "
            "Use a smaller size, fewer repeats or fewer predictors."
        )
