"""The names of a MARS model's terms, the tables of its two passes, and why it stopped."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from nlreg.data.table import Variable
from nlreg.models.mars.basis import Hinge, HingeBasis, Term
from nlreg.models.mars.forward import LEAST_GRSQ, ForwardPass
from nlreg.models.mars.pruning import Pruning, effective_df, gcv
from nlreg.records import Floats
from nlreg.report.rounding import format_distinct


class TermNames:
    """earth's names for the terms of `basis`, such as ``h(x-5.94458)*h(2.5-z)``.

    A column among the `dates` has dates for knots, as in ``h(day - 2020-03-01)``.
    """

    def __init__(
        self, basis: HingeBasis, columns: Sequence[str], dates: Mapping[int, Variable]
    ) -> None:
        self.columns, self.dates = columns, dates
        knots = defaultdict(set)
        for term in basis.terms():
            for hinge in term:
                knots[hinge.column].add(hinge.knot)
        self.knots = {
            column: dict(zip(values, self._knots(column, list(values)), strict=True))
            for column, values in knots.items()
        }

    def _knots(self, column: int, values: list[float]) -> list[str]:
        if column not in self.dates:
            return format_distinct(values, 6)
        # pandas leaves out the time of day if all are at midnight.
        dates = self.dates[column].display(np.array(values)).tz_localize(None)
        return [each.removesuffix(" 00:00:00") for each in dates.astype(str)]

    def knot(self, hinge: Hinge) -> object:
        """Its knot in the user's terms; NaN if it is a line."""
        if not hinge.sign:
            return np.nan
        is_date = hinge.column in self.dates
        return (
            self.dates[hinge.column].display(np.array([hinge.knot]))[0] if is_date else hinge.knot
        )

    def __call__(self, term: Term) -> str:
        if len(term) == 1 and not term[0].sign:
            return self.columns[term[0].column]
        return "*".join(map(self._hinge, term)) or "(Intercept)"

    def distance(self, hinge: Hinge) -> str:
        """What the hinge is the positive part of."""
        name, knot = self.columns[hinge.column], self.knots[hinge.column][hinge.knot]
        if hinge.column in self.dates:
            return f"{knot} - {name}" if hinge.sign < 0 else f"{name} - {knot}"
        if hinge.sign < 0:
            return f"{knot}-{name}"
        return f"{name}+{knot[1:]}" if hinge.knot < 0 else f"{name}-{knot}"

    def _hinge(self, hinge: Hinge) -> str:
        if hinge.sign:
            return f"h({self.distance(hinge)})"
        return f"({self.distance(hinge)})" if hinge.knot else self.columns[hinge.column]


def _r_squared(rss: Floats, total: float) -> Floats:
    return 1 - rss / total if total > 0 else np.full(len(rss), np.nan)


def forward_frame(forward: ForwardPass, names: TermNames, penalty: float) -> pd.DataFrame:
    """A row for each step: what it added, and the fit after it."""
    terms, rss = forward.basis.terms(), forward.rss_by_size()
    steps = np.arange(1, forward.steps[-1] + 1)
    sizes = np.searchsorted(forward.steps, steps, side="right")
    added = [terms[start:stop] for start, stop in zip([1, *sizes], sizes, strict=False)]
    hinges = [first[-1] for first, *_ in added]
    return pd.DataFrame(
        {
            "step": steps,
            "variable": [names.columns[hinge.column] for hinge in hinges],
            "knot": list(map(names.knot, hinges)),
            "parent": [names(first[:-1]) for first, *_ in added],
            "added": [", ".join(map(names, pair)) for pair in added],
            "terms": sizes,
            "rss": rss[sizes - 1],
            "r_squared": _r_squared(rss[sizes - 1], rss[0]),
            "gcv": [gcv(rss[size - 1], size, forward.nobs, penalty) for size in sizes],
        }
    )


def pruning_frame(
    pruning: Pruning, labels: Sequence[str], selected: int, penalty: float
) -> pd.DataFrame:
    """A row for each size of model: the best subset found, and its fit."""
    sizes = np.arange(1, len(labels) + 1)
    return pd.DataFrame(
        {
            "terms": sizes,
            "edf": [effective_df(size, penalty) for size in sizes.tolist()],
            "rss": pruning.rss,
            "r_squared": _r_squared(pruning.rss, pruning.rss[0]),
            "gcv": pruning.gcv,
            "selected": sizes == selected,
            "subset": [tuple(compress(labels, row)) for row in pruning.subsets],
        }
    )


def stopping_reason(forward: ForwardPass, thresh: float) -> str:
    """The rule that ended the forward pass, as a clause."""
    if forward.rss_by_size()[0] == 0:
        return "the response is constant"
    return {
        "nk": f"it reached nk = {forward.nk} (each step counts as two terms)",
        "thresh": f"no eligible step would raise R² by thresh = {thresh:g}",
        "rsq": f"R² reached {1 - thresh:g}",
        "grsq": f"there are few rows, and a step raised GCV above {1 - LEAST_GRSQ:g} times "
        "that of the mean",
        "exhausted": "no eligible step would raise R²",
    }[forward.stopped]
