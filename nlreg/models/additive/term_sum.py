"""Predictions from a fit's linear predictors, perhaps with some of their terms left out."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.table import Table
from nlreg.errors import NlregError, first_few, suggest
from nlreg.formula.design.design import Design
from nlreg.formula.language.evaluate import Scope
from nlreg.inference.covariance import Averages, Covariance
from nlreg.models.additive.averages import average_predictions, group_averages
from nlreg.models.additive.estimability import Estimability
from nlreg.models.additive.linear_predictor import (
    Addend,
    LinearPredictor,
    Omitted,
    linear_predictors,
)
from nlreg.models.additive.null_space import NullSpace
from nlreg.models.additive.solution import Solution
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.predictive import Predictive, TermValues
from nlreg.numerics.rows import CHUNK
from nlreg.numerics.threads import blocks
from nlreg.records import Floats, Ints


class TermSum(Predictive):
    """The `predictors` of a fit, for whose rows `design` is enough, and their null `spaces`."""

    def __init__(
        self,
        fit: Fitted,
        solution: Solution,
        design: Design,
        predictors: Sequence[LinearPredictor],
        spaces: Sequence[NullSpace | None],
    ) -> None:
        self.design, self.predictors = design, predictors
        self._fit, self._family, self._solution, self._spaces = fit, fit.family, solution, spaces
        self.estimability = Estimability(predictors, spaces)

    @property
    def _covariance(self) -> Covariance:
        assert self._fit.covariance is not None
        return self._fit.covariance

    def shaped(self, columns: Sequence[Floats]) -> Floats:
        """A column for each linear predictor, as the family takes them."""
        return np.column_stack(columns) if self._family.is_multivariate else columns[0]

    def link(self, scope: Scope) -> Floats:
        link = self.shaped([each.link(scope) for each in self.predictors])
        link[self.estimability.refused_rows(scope)] = np.nan
        return link

    def link_se(self, scope: Scope) -> Floats:
        return np.sqrt(self.shaped([p.variance(scope, self._covariance) for p in self.predictors]))

    def link_covariance(self, scope: Scope) -> Floats:
        if not self._family.is_multivariate:
            return super().link_covariance(scope)
        covariance, count = self._covariance, len(self.predictors)
        pieces = [np.zeros((0, count, count))]
        for rows in blocks(scope.n, CHUNK):
            roots = self.link_changes(scope.take(rows), covariance.root)
            pieces.append(covariance.scale * roots.transpose(0, 2, 1) @ roots)
        return np.concatenate(pieces)

    def jacobian(self, scope: Scope, index: pd.Index) -> pd.DataFrame:
        """With several linear predictors, the rows are repeated for each."""
        frames = {
            each.name: pd.DataFrame(
                each.matrix(scope), index, list(map(each.qualified, each.column_names)), copy=False
            )
            for each in self.predictors
        }
        if None in frames:
            return frames[None]
        columns = [name for frame in frames.values() for name in frame]
        return pd.concat({k: v.reindex(columns=columns, fill_value=0.0) for k, v in frames.items()})

    def link_changes(self, scope: Scope, changes: Floats) -> Floats:
        return np.stack([each.times(scope, changes[each.span]) for each in self.predictors], axis=2)

    def averages(
        self, rows: Table, weights: Floats, grid: Table, scale: str, most: int | None = None
    ) -> Averages:
        found = average_predictions(
            self.predictors, self._family, rows, weights, grid, scale=scale, most=most
        )
        found.estimate[self.estimability.refused_points(rows, weights, grid)] = np.nan
        return self._without_omitted(found)

    @property
    def has_group_averages(self) -> bool:
        """Whether a mean is estimable has to be judged one group at a time."""
        return not any(self._spaces)

    def group_averages(
        self, rows: Table, weights: Floats, codes: Ints, grid: Table, scale: str
    ) -> Averages:
        found = group_averages(self.predictors, self._family, rows, weights, codes, grid, scale)
        return self._without_omitted(found)

    def _without_omitted(self, found: Averages) -> Averages:
        included = np.concatenate([each.included for each in self.predictors])
        if included.all():
            return found
        return Averages(found.estimate, [each.among(included) for each in found.gradients])

    def centred_terms(self, scope: Scope, column_means: Floats, se: bool) -> TermValues:
        values, errors, spans, constants = {}, {}, {}, []
        refused = self.estimability.refused_terms(scope)
        for predictor in self.predictors:
            means = column_means[predictor.span] * predictor.included
            constants.append(float(means @ predictor.coefficients))
        # Each term's columns stand together, whichever predictor they are in.
        placed = [(at, p, t) for p in self.predictors for at, t in enumerate(p.terms)]
        for _, predictor, term in sorted(placed, key=lambda each: each[0]):
            if not predictor.included[term.span].any():
                continue
            label = predictor.qualified(term.label)
            means = column_means[predictor.span] * predictor.included
            blank = np.where(refused[term], np.nan, 0) if term in refused else 0
            values[label] = predictor.partial([term], scope, means) + blank
            first = predictor.span.start
            spans[label] = slice(first + term.span.start, first + term.span.stop)
            if se:
                variance = predictor.term_variance(term, scope, means, self._covariance)
                errors[label] = np.sqrt(variance) + blank
        return TermValues(values, errors, constants[0] if len(constants) == 1 else constants, spans)

    def new_level_variance(self, scope: Scope) -> Floats:
        """The variance of the random effects, in the rows whose levels they never saw."""
        total, (first, *_) = np.zeros(scope.n), self.predictors
        dispersion = self._family.selection_dispersion or self._fit.dispersion
        for term in first.terms:
            if term.is_random and term.variables:
                assert term.call and term.smooth and self._solution.smoothness
                variances = dispersion / self._solution.smoothness.penalty[term.span]
                total += term.smooth.new_group_variance(
                    term.call.inputs(scope), term.call.by(scope), variances
                )
        return total

    def without_last_offset(self) -> "TermSum":
        """The sum less the argument offset=. Its design reads only the variables that are left."""
        design, (first, *others) = self.design, self._solution.predictors
        design = replace(design, offsets=design.offsets[:-1])
        if not design.steps:  # preprocessing may read any variable
            unused = set(design.offset_only).difference(*(o.variables for o in design.offsets))
            design = replace(
                design, variables=tuple(v for v in design.variables if v.name not in unused)
            )
        first = replace(first, offsets=first.offsets[:-1])
        solution = replace(self._solution, predictors=(first, *others))
        predictors = linear_predictors(solution, design, {})
        return TermSum(self._fit, solution, design, predictors, self._spaces)

    def without(self, exclude: Any) -> "TermSum":
        """The sum with these terms at zero. Its design reads only the variables that are left."""
        omitted = _omitted([term for each in self.predictors for term in each.terms], exclude)
        design = self.design
        if not design.steps:  # preprocessing may read any variable
            terms = [term for each in self.predictors for term in each.terms]
            left = [term.variables for term in terms if omitted.get(term.label, ()) is not None]
            used = {name for names in left for name in names}
            used.update(name for offset in design.offsets for name in offset.variables)
            design = replace(design, variables=tuple(v for v in design.variables if v.name in used))
        predictors = linear_predictors(self._solution, design, omitted)
        return TermSum(self._fit, self._solution, design, predictors, self._spaces)


def _omitted(terms: Sequence[Addend], exclude: Any) -> Omitted:
    """The terms that `exclude` names: as the formula has them, or as the summary and mgcv do."""
    names = [exclude] if isinstance(exclude, str) else exclude
    if not isinstance(names, Sequence | pd.Series | pd.Index) or not all(
        isinstance(name, str) for name in names
    ):
        raise NlregError(f"exclude must be 'random' or a list of terms, not {exclude!r:.60}.")
    omitted: dict[str, tuple[int, ...] | None] = {}
    for name in names:
        whole = [term for term in terms if _plain(name) in map(_plain, _spellings(term))]
        curves = [
            (term.label, at)
            for term in terms
            for at, label in enumerate(term.smooth.labels if term.smooth else ())
            if _plain(label) == _plain(name)
        ]
        if name == "random" and not whole:
            whole = [term for term in terms if term.is_random]
        elif not (whole or curves):
            known = list(dict.fromkeys(term.label for term in terms))
            hint = suggest(name, known) or f" Its terms are {first_few(known, 12) or 'none'}."
            raise NlregError(f"exclude names {name!r}, which is not a term of this model.{hint}")
        omitted |= dict.fromkeys((term.label for term in whole), None)
        for label, at in curves:
            if (before := omitted.get(label, ())) is not None:
                omitted[label] = (*before, at)
    return omitted


def _spellings(term: Addend) -> list[str]:
    if term.call is None:
        return [term.label]
    short = f"{term.call.function}({', '.join(term.call.input_labels)})"
    short_by = f"{short}:{term.call.by_label}" if term.call.by_label else short
    # An integer id may have been written as factor(id).
    return [term.label, short_by, re.sub(r"(?:as\.)?factor\(([^()]*)\)", r"\1", short_by)]


def _plain(label: str) -> str:
    return label.replace(" ", "").replace("'", '"')
