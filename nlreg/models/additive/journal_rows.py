"""The rows of a journal's table for the terms of one formula."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import sparse

from nlreg.data.columns import Column, Factor
from nlreg.data.table import Table, Variable
from nlreg.errors import NlregError
from nlreg.formula.design.design import INTERCEPT, Term
from nlreg.formula.language.engine import contrast_matrix
from nlreg.inference import wald
from nlreg.inference.covariance import Gradient
from nlreg.models.additive.averages import average_columns
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.additive.joint_tests import JointTests
from nlreg.models.additive.linear_predictor import Addend, LinearPredictor
from nlreg.models.additive.methods import input_name
from nlreg.models.base import journal
from nlreg.models.base.journal import Request, Row
from nlreg.records import Floats
from nlreg.report import document as doc
from nlreg.report.labels import named, named_level
from nlreg.report.prose import listed
from nlreg.terms.parametric.contrasts import FIRST_INDICATED

# On the log scale, an interval wider than this comes from an estimate that is running to infinity.
_SEPARATED_WIDTH = 100


class TermRows:
    """`predictors` share the formula: there is one, or one for each class of a multinomial.

    `shown` collects the kinds of row that were made, for the footnote.
    """

    def __init__(
        self,
        fit: FittedAdditive,
        predictors: Sequence[LinearPredictor],
        request: Request,
        tests: JointTests,
        is_ratio: bool,
    ) -> None:
        self.fit, self.predictors, self.request, self.tests = fit, predictors, request, tests
        self.is_ratio, self.first = is_ratio, predictors[0]
        self.parametric = {term.label: term for term in self.first.design.terms}
        self.shown: set[str] = set()

    def rows(self) -> list[Row]:
        """In the order of the formula, with interactions last."""
        rows = []
        groups = sorted(self._groups(), key=self._place)
        if self.first.design.intercept and (self.request.intercept or not groups):
            self.shown.add("intercept")
            (estimates,) = self._estimates(self._of_columns(np.eye(1), 0))
            rows.append(Row("Intercept", INTERCEPT, estimates=estimates))
        for group in groups:
            rows += self._rows_of(group)
        return rows

    def _groups(self) -> list[list[Addend]]:
        """Each term alone, except that those of one variable, as in x + I(x^2), go together."""
        groups: dict[object, list[Addend]] = {}
        for term in self.first.terms:
            if not term.is_random:
                groups.setdefault(self._curve_variable(term) or term, []).append(term)
        return list(groups.values())

    def _place(self, group: list[Addend]) -> tuple[bool, int]:
        order = list(self.fit.design.variables)
        places = [at for at, each in enumerate(order) if each.name in group[0].variables]
        return len(places) > 1, min(places, default=0)

    def _curve_variable(self, term: Addend) -> Variable | None:
        """The numeric variable of which alone the term is a function."""
        if len(term.variables) != 1 or (term.call and term.call.by_argument):
            return None
        inputs = term.call.arguments if term.call else self.parametric[term.label].inputs
        variable = self.fit.variable(term.variables[0])
        is_curve = journal.is_numeric(variable) and not any(each.levels for each in inputs)
        return variable if is_curve else None

    def _rows_of(self, group: list[Addend]) -> list[Row]:
        term, variable = group[0], self._curve_variable(group[0])
        is_line = len(group) == 1 and not term.call and term.span.stop - term.span.start == 1
        if variable and (not is_line or variable.name in self.request.at):
            label = term.label if len(group) == 1 else variable.name
            heading = self._heading(named(variable.name), label, group, [t.span for t in group])
            return [heading, *self._comparisons(group, variable, label, {})]
        if term.call:
            return list(self._smooth(term))
        own = self.parametric[term.label]
        if len(own.inputs) == 1 and own.inputs[0].levels:
            return self._factor(term, own)
        return self._coefficients(term, own)

    # ---- Kinds of term ----

    def _heading(self, text: str, label: str, group: list[Addend], spans: list[slice]) -> Row:
        """A term's own row, with its test and, if it is a smooth, its effective df."""
        if not any(term.call for term in group):
            terms = [self.parametric[term.label] for term in group]
            return Row(text, label, p_value=self.tests.p_value(self.predictors, terms))
        tested = np.zeros(len(self.fit.coefficients.values), bool)
        for predictor in self.predictors:
            for span in spans:
                tested[predictor.span][span] = True
        self.shown.add("smooth")
        edf = float(self.fit.solution.estimate.edf[tested].sum())
        return Row(text, label, edf=edf, p_value=self.fit.test(tested).p_value)

    def _factor(self, term: Addend, own: Term) -> list[Row]:
        """Each level against the first, whatever the coding."""
        (factor,), (coding,) = own.inputs, own.codings
        assert factor.levels is not None
        levels, count = factor.levels.levels, len(own.names)
        if coding in FIRST_INDICATED:
            codes = sparse.eye_array(len(levels), count, k=-FIRST_INDICATED[coding], format="csr")
        else:
            codes = sparse.csr_array(contrast_matrix(coding, len(levels))[:, :count])
        heading = self._heading(input_name(factor), term.label, [term], [term.span])
        if coding == "indicators":  # with no intercept, each level has its own
            self.shown.add("levels alone")
            estimates = self._estimates(self._of_columns(codes, term.span.start))
        else:
            against_first = self._of_columns(_less_first(codes), term.span.start)
            estimates = [
                [journal.REFERENCE] * len(self.predictors),
                *self._estimates(against_first),
            ]
        counts = np.full((len(levels), 2), np.nan)
        if self.fit.training is not None:
            values = factor.value(self.fit.sample.scope)
            assert isinstance(values, Factor)
            counts = journal.level_counts(self.fit, values)
        return [heading] + [
            Row(named_level(factor.label, level), term.label, level, "level", each, n, events)
            for level, each, (n, events) in zip(levels, estimates, counts, strict=True)
        ]

    def _coefficients(self, term: Addend, own: Term) -> list[Row]:
        """A slope, or an interaction. The columns of a basis get no rows."""
        plain = {
            each.label: self.fit.variable(each.variables[0])
            for each in own.inputs
            if each.variables == (each.label.strip("`"),) and not each.levels
        }
        sizes = [self.request.per.get(each.name, 1) for each in plain.values()]
        self.shown.update(f"per {each.name}" for each in plain.values())
        names = [
            journal.per_unit(plain[each.label], self.request)
            if each.label in plain
            else input_name(each)
            for each in own.inputs
        ]
        heading = self._heading(" × ".join(names), term.label, [term], [term.span])
        if len(names) > 1:
            self.shown.add("nested" if "indicators" in own.codings else "interaction")
        else:
            self.shown.add("slope")
        suffixes = [
            [named_level(each.label, suffix) for suffix in each.suffixes(coding)]
            if coding in FIRST_INDICATED
            else [named(each.label) + suffix for suffix in each.suffixes(coding)]
            for each, coding in zip(own.inputs, own.codings, strict=True)
            if each.levels
        ]
        if math.prod(map(len, suffixes)) != len(own.names):
            self.shown.add("test alone")
            return [heading]
        columns = math.prod(sizes) * sparse.eye_array(len(own.names), format="csr")
        estimates = self._estimates(self._of_columns(columns, term.span.start))
        if not suffixes:
            return [replace(heading, estimates=estimates[0])]
        cells = [" × ".join(reversed(cell)) for cell in product(*reversed(suffixes))]
        return [heading] + [
            Row(cell, term.label, name, "level", each)
            for cell, name, each in zip(cells, own.names, estimates, strict=True)
        ]

    def _smooth(self, term: Addend) -> Iterator[Row]:
        """A surface or a varying coefficient has only its test. Each level of by= has its own."""
        call, smooth = term.call, term.smooth
        assert call is not None and smooth is not None
        names, by = [named(each) for each in call.input_labels], call.by_argument
        text = " × ".join(names) if call.function == "ti" else listed(names)
        inputs = [self.fit.variable(name) for each in call.arguments for name in each.variables]
        if by is None or by.levels is None:
            self.shown.add("test alone")
            if by:
                how = "summed over" if call.is_summed else "varying with"
                text = f"{named(by.label)}, {how} {text}"
            elif any(each.levels for each in call.arguments):
                text = " × ".join(names)
            yield self._heading(text, term.label, [term], [term.span])
            return
        levels, size = by.levels.levels, (term.span.stop - term.span.start) // len(smooth.labels)
        for at, label in enumerate(smooth.labels):
            code, start = at + smooth.first_level, term.span.start + at * size
            where = named_level(by.label, levels[code])
            if smooth.first_level:
                where += f" less {named_level(by.label, levels[0])}"
            words = f"{text}, for {named(by.label)} = {where}"
            yield self._heading(words, label, [term], [slice(start, start + size)])
            is_plain = by.variables == (by.label,) and self.fit.variable(by.label).levels == levels
            if len(inputs) == 1 and journal.is_numeric(inputs[0]) and is_plain:
                yield from self._comparisons([term], inputs[0], label, {by.label: code})
            else:
                self.shown.add("test alone")

    def _comparisons(
        self, group: list[Addend], variable: Variable, label: str, codes: dict[str, int]
    ) -> list[Row]:
        """A curve at some values of its variable, against the first. `codes` sets any factor."""
        if variable.name in self.request.per:
            raise NlregError(
                f"The effect of {variable.name} is not a straight line, so it has no single "
                f"estimate per unit. Give values to compare, as in at={{{variable.name!r}: "
                "[reference, other]}."
            )
        if len(values := journal.compared_values(self.fit, variable, self.request)) < 2:
            self.shown.add("test alone")
            return []
        if variable.name not in self.request.at:
            self.shown.add("percentiles")
        columns: dict[str, Column] = {variable.name: values}
        for name, code in codes.items():
            own = self.fit.variable(name)
            columns[name] = Factor(np.full(len(values), code, np.int32), own.levels, own.ordered)
        grid = Table(columns, len(values))
        # These terms read nothing but the grid, so the average can be over one empty row.
        anywhere = Table.all_missing(self.fit.design.variables, 1)
        at_values = average_columns(self.first, group, anywhere, np.ones(1), grid, most=1)
        # One of x + s(x) is aliased with the other, but their sum is not.
        estimates = self._estimates(
            _less_first(at_values), is_whole=len(group) > 1 or bool(group[0].call)
        )
        pairs = zip(journal.comparisons_in_words(variable, values), estimates, strict=True)
        return [Row(words, label, words, "level", each) for words, each in pairs]

    # ---- Estimates ----

    def _of_columns(self, weights: Floats | sparse.csr_array, start: int) -> sparse.csr_array:
        """Weights on the coefficients from `start` on, as weights on all of a predictor's."""
        own = sparse.csr_array(weights)
        shape = (own.shape[0], self.first.layout.size)
        return sparse.csr_array((own.data, own.indices + start, own.indptr), shape)

    def _estimates(
        self, contrasts: sparse.csr_array, is_whole: bool = False
    ) -> list[list[doc.Estimate]]:
        """For each contrast of the coefficients, its estimate in each of the predictors."""
        fit, beta = self.fit, self.fit.coefficients.values
        times = wald.multiplier(self.request.level, fit.error_df)
        contrasts.eliminate_zeros()
        columns = []
        for each in self.predictors:
            gradient = Gradient(contrasts, np.zeros(each.layout.size)).placed(each.span, len(beta))
            values = gradient.varying @ (np.nan_to_num(beta) if is_whole else beta)
            errors = np.sqrt(gradient.variance(fit.covariance))
            band = wald.band(values, errors, fit.reach([gradient], errors, times))
            is_lost = np.isnan(values)
            if fit.solution.separated:
                is_lost |= band["upper"] - band["lower"] > _SEPARATED_WIDTH
            band = wald.exponentiated(band) if self.is_ratio else band
            numbers = zip(band["fit"], band["lower"], band["upper"], is_lost, strict=True)
            columns.append(
                [
                    journal.NOT_ESTIMABLE
                    if lost
                    else doc.Estimate(value, lower, upper, self.is_ratio)
                    for value, lower, upper, lost in numbers
                ]
            )
            if is_lost.any():
                self.shown.add("not estimable")
        return [list(row) for row in zip(*columns, strict=True)]


def _less_first(rows: sparse.csr_array) -> sparse.csr_array:
    """Each later row less the first."""
    return sparse.csr_array(rows[1:] - rows[np.zeros(rows.shape[0] - 1, int)])
