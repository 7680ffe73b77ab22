"""The arguments of svr() and svm(), and which kernel uses which."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np

from nlreg.errors import NlregError, check_choice, check_count, check_flag, check_number
from nlreg.records import record

KERNELS = {
    "rbf": "radial basis",
    "linear": "linear",
    "poly": "polynomial",
    "tanh": "hyperbolic tangent",
}
_KERNLAB_NAMES = {"rbfdot": "rbf", "vanilladot": "linear", "polydot": "poly", "tanhdot": "tanh"}
# The arguments in each kernel's formula.
PARAMETERS = {
    "rbf": ("sigma",),
    "linear": (),
    "poly": ("degree", "scale", "offset"),
    "tanh": ("scale", "offset"),
}
_MAX_DEGREE = 20


@dataclass(frozen=True, eq=False, repr=False)
class KernelOptions:
    """The arguments that both take. A `degree` or `offset` of None becomes its default."""

    kernel: str = "rbf"
    C: float = 1.0
    sigma: float | None = None
    degree: int = 2
    scale: float | None = None
    offset: float = 1.0
    standardize: bool = True

    def __post_init__(self) -> None:
        kernel = _KERNLAB_NAMES.get(str(self.kernel), self.kernel)
        degree = KernelOptions.degree if self.degree is None else self.degree
        offset = KernelOptions.offset if self.offset is None else self.offset
        checked = {
            "kernel": check_choice("kernel", kernel, KERNELS),
            "C": check_number("C", self.C, above=0),
            "sigma": None if self.sigma is None else check_number("sigma", self.sigma, above=0),
            "degree": check_count("degree", degree, most=_MAX_DEGREE),
            "scale": None if self.scale is None else check_number("scale", self.scale, above=0),
            "offset": check_number("offset", offset),
            "standardize": check_flag("standardize", self.standardize),
        }
        self.__dict__.update(checked)

    def check_used(self, given: Mapping[str, Any] | None = None) -> None:
        """Refuse an argument of another kernel, if it was `given` or is not at its default."""
        for field in fields(self):
            kernels = [kernel for kernel, names in PARAMETERS.items() if field.name in names]
            if not kernels or self.kernel in kernels:
                continue
            is_given = given is not None and given.get(field.name) is not None
            if is_given or getattr(self, field.name) != field.default:
                raise NlregError(
                    f"{field.name} has no meaning with kernel={self.kernel!r}. Use "
                    f"kernel={' or '.join(map(repr, kernels))}, or {field.name}=None, its default. "
                    "To tune several kernels, give a list of grids."
                )


@record("svr_options")
class SvrOptions(KernelOptions):
    epsilon: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "epsilon", check_number("epsilon", self.epsilon, least=0))

    @property
    def extends_linearly(self) -> bool:
        """Whether the fit is a plane beyond the data. With a `scale` given, it is kernlab's."""
        return self.kernel == "poly" and self.degree > 1 and self.scale is None


@record("svm_options")
class SvmOptions(KernelOptions):
    class_weights: str | dict[str, float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        given = self.class_weights
        if isinstance(given, Mapping):
            weights = {
                _class_label(name): check_number(f"class_weights[{name!r}]", value, above=0)
                for name, value in given.items()
            }
            object.__setattr__(self, "class_weights", weights)
        elif given is not None:
            check_choice("class_weights, if not a dict,", given, ["balanced"])


def _class_label(value: Any) -> str:
    """A class as the response names it, so that 1, 1.0 and True are all "1"."""
    return f"{float(value):.15g}" if isinstance(value, Real | np.bool_) else str(value)
