"""Multivariate adaptive regression splines (Friedman 1991, *Annals of Statistics* 19:1)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.table import Table
from nlreg.families import Family
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call
from nlreg.models.base.outcomes import default_family
from nlreg.models.base.response import read_response
from nlreg.models.mars.bagging import Bag
from nlreg.models.mars.columns import Columns
from nlreg.models.mars.description import TermNames, forward_frame, pruning_frame, stopping_reason
from nlreg.models.mars.from_design import (
    date_columns,
    through_columns,
)
from nlreg.models.mars.hinge_model import HingeModel
from nlreg.models.mars.options import MOST_TERMS, MarsOptions, check_classes, check_used
from nlreg.models.mars.solver import MarsFit, Problem
from nlreg.models.mars.training import Training
from nlreg.records import Floats, record, shapes, within

_GRID_SIZES = 40


def _links(fits: Iterable[MarsFit | Bag], x: Columns) -> Floats:
    return np.stack([fit.link(x) for fit in fits], axis=-1)


class AnyMars(HingeModel):
    """How mars() fits and is tuned. Its argument `bag` says which kind of fit comes out."""

    name = "mars"
    options_type = MarsOptions
    shared_options = ("nprune",)

    @classmethod
    def prepare(cls, call: Call) -> tuple[Call, Sample]:
        call, sample = super().prepare(call)
        check_classes(read_response(sample, cls.family_for(call.options, sample)), sample.design)
        return call, sample

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> "AnyMars":
        check_used(call.options, sample.design)
        training = Training(call, sample)
        fit = training.fit(call.options.nprune)
        link = fit.link(training.problem.x) + (0.0 if sample.offset is None else sample.offset)
        means = fit.family.mean(link)
        if isinstance(fit, Bag):
            return FittedBaggedMars(call, sample.design, sample, fit).with_cache(means=means)
        return FittedMars(call, sample.design, sample, fit).with_cache(means=means)

    @classmethod
    def family_for(cls, options: MarsOptions, sample: Sample) -> Family:
        return options.family or default_family(sample)

    @classmethod
    def predict_grid(
        cls, calls: Sequence[Call], sample: Sample, table: Table
    ) -> Iterator[tuple[int, Floats, bool]]:
        """One forward pass and one backward pass serve every `nprune`."""
        groups = defaultdict(list)
        for position, call in enumerate(calls):
            groups[astuple(replace(call.options, nprune=None))].append(position)
        scope = sample.design.scope(table)
        for positions in groups.values():
            training, fits = Training(calls[positions[0]], sample), {}
            keys = [training.sizes(calls[at].options.nprune) for at in positions]
            for position, key in zip(positions, keys, strict=True):
                if key not in fits:
                    fits[key] = training.fit(calls[position].options.nprune)
            links = through_columns(sample.design, scope, partial(_links, fits.values()))
            by_key = dict(zip(fits, np.moveaxis(links, -1, 0), strict=True))
            for position, key in zip(positions, keys, strict=True):
                yield position, fits[key].family.mean(by_key[key].copy()), fits[key].converged

    @classmethod
    def default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        """Degrees 1 and 2, and sizes up to what the forward pass builds on all the rows."""
        most = max(
            len(Problem.of(replace(call.options, degree=degree), sample).passes().forward.basis)
            for degree in {1, 2, call.options.degree}
        )
        sizes = np.unique(np.linspace(min(2, most), most, _GRID_SIZES).round().astype(int))
        return {"degree": [1, 2], "nprune": sizes.tolist()}

    @classmethod
    def complexity(cls, options: MarsOptions) -> tuple[float, ...]:
        sizes = options.nprune or MOST_TERMS, options.nk or MOST_TERMS
        return options.degree, *sizes, -options.least_penalty, -options.thresh


@record("mars")
class FittedMars(AnyMars):
    """g(mean) = offset + a sum of hinges and of their products."""

    solution: MarsFit

    def validate(self) -> None:
        super().validate()
        for basis in (self.solution.basis, self.solution.forward.basis):
            within(basis, "columns", -1, len(self.column_names) - 1)
        shapes(self.solution.forward, constant="c")
        within(self.solution.forward, "constant", 0, len(self.column_names) - 1)
        # These two raise KeyError for a knot that the forward pass lacks, or an unknown reason.
        list(map(self.term_names, self.solution.basis.terms()))
        stopping_reason(self.solution.forward, self.call.options.thresh)

    @cached_property
    def term_names(self) -> TermNames:
        """A knot has enough digits to tell it from all that the forward pass placed."""
        return TermNames(self.solution.forward.basis, self.column_names, date_columns(self.design))

    @property
    def penalty(self) -> float:
        """The degrees of freedom that GCV charged for each knot."""
        charged = self.solution.forward.penalty
        return self.call.options.least_penalty if charged is None else charged

    @property
    def edf(self) -> float:
        """Those of the coefficients, and penalty·(M − 1)/2 for the knots of M terms."""
        return self.solution.edf(self.penalty)

    @property
    def forward(self) -> pd.DataFrame:
        return forward_frame(self.solution.forward, self.term_names, self.penalty)

    @property
    def pruning(self) -> pd.DataFrame:
        labels = list(map(self.term_names, self.solution.forward.basis.terms()))
        return pruning_frame(self.solution.pruning, labels, len(self.solution.basis), self.penalty)

    @property
    def limits(self) -> pd.DataFrame:
        basis = self.solution.basis
        limits = np.full((len(basis), 2), np.inf) if basis.limits is None else basis.limits
        frame = pd.DataFrame(limits, columns=["lower", "upper"])
        frame.insert(0, "term", list(map(self.term_names, basis.terms())))
        return frame[np.isfinite(frame["upper"])].reset_index(drop=True)


@record("bagged_mars")
class FittedBaggedMars(AnyMars):
    """The mean of MARS models of bootstrap samples, on the link's scale."""

    solution: Bag

    def validate(self) -> None:
        super().validate()
        for member in self.solution.members:
            within(member.basis, "columns", -1, len(self.column_names) - 1)
        shapes(self.solution, {"v": len(self.variables)}, gcv_falls="v")

    @property
    def edf(self) -> float:
        return self.solution.edf

    def held_out_residuals(self) -> Floats:
        return self.solution.oob_residuals
