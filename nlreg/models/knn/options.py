"""The arguments of knn()."""

import math

from nlreg.errors import check_choice, check_count, check_flag, check_number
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

    def __post_init__(self) -> None:
        checked = {
            "k": None if self.k is None else check_count("k", self.k),
            "p": math.inf if self.p == math.inf else check_number("p", self.p, above=0),
            "kernel": check_choice("kernel", self.kernel, SHAPES),
            "statistic": check_choice("statistic", self.statistic, ("mean", "median")),
            "standardize": check_flag("standardize", self.standardize),
        }
        self.__dict__.update(checked)

    def rule(self, *ks: int) -> Rule:
        return Rule(ks, self.kernel, self.statistic)
