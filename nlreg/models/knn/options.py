"""The arguments of knn()."""

import math
from typing import Any

from nlreg.errors import NlregError, check_choice, check_count, check_flag, check_number
from nlreg.families import Family, resolve_family
from nlreg.models.base.learner import is_plain
from nlreg.models.knn.kernels.neighbourhoods import SHAPES
from nlreg.models.knn.solver import Rule
from nlreg.records import record

NAMED_DISTANCES = {1.0: "Manhattan", 2.0: "Euclidean", math.inf: "Chebyshev"}


@record("knn_options")
class KnnOptions:
    k: int | None = None
    p: float = 2.0
    kernel: str = "uniform"
    statistic: str = "mean"
    standardize: bool = True
    family: Family | None = None
    smoothing: float | None = None

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            "k": None if self.k is None else check_count("k", self.k),
            "p": math.inf if self.p == math.inf else check_number("p", self.p, above=0),
            "kernel": check_choice("kernel", self.kernel, SHAPES),
            "statistic": check_choice("statistic", self.statistic, ("mean", "median")),
            "standardize": check_flag("standardize", self.standardize),
        }
        if self.smoothing is not None:
            checked["smoothing"] = check_number("smoothing", self.smoothing, least=0)
        if self.family is not None:
            checked["family"] = family = resolve_family(self.family)
            if not (is_plain(family) and (family.is_linear or family.is_categorical)):
                raise NlregError(
                    "knn() fits the families gaussian, binomial and multinomial, each with its "
                    f"usual link, and not {family.phrase}. For counts, leave out family."
                )
        self.__dict__.update(checked)

    def check_used(self, family: Family) -> None:
        """Refuse an argument that has no meaning for this response."""
        if family.is_categorical and self.statistic == "median":
            raise NlregError("Classes have no median. Leave out statistic.")
        if not family.is_categorical and self.smoothing is not None:
            raise NlregError("smoothing is for the probabilities of classes. Leave it out.")

    @property
    def prior_weight(self) -> float:
        """`smoothing`, or its default."""
        return 1.0 if self.smoothing is None else self.smoothing

    def rule(self, *ks: int) -> Rule:
        return Rule(ks, self.kernel, self.statistic, self.prior_weight)
