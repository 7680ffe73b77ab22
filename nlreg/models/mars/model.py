"""Multivariate adaptive regression splines (Friedman 1991, *Annals of Statistics* 19:1)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from nlreg.data.levels import listed
from nlreg.data.table import Table, Variable
from nlreg.errors import check_choice
from nlreg.families import Family
from nlreg.formula.design.design import Scope, Term
from nlreg.formula.sample import Sample
from nlreg.inference.importance import Importance
from nlreg.models.base.call import Call, fitter
from nlreg.models.base.matrix import MatrixModel, Replacing
from nlreg.models.base.response import family_field
from nlreg.models.mars.basis import Basis, Hinge
from nlreg.models.mars.columns import Columns
from nlreg.models.mars.from_design import through_columns
from nlreg.models.mars.importance import gcv_importance
from nlreg.models.mars.limits import REACH
from nlreg.models.mars.pruning import effective_df
from nlreg.models.mars.solver import MOST_TERMS, MarsFit, MarsOptions, Passes, check_used
from nlreg.models.mars.summary import TermNames, forward_frame, pruning_frame, stopping_reason
from nlreg.records import Bools, Floats, Ints, record
from nlreg.report import document as doc
from nlreg.report import equation as eq

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_TERMS_SHOWN = 40
_PANELS = 9
_GRID_SIZES = 40


def _links(fits: Iterable[MarsFit], x: Columns) -> Floats:
    return np.column_stack([fit.link(x) for fit in fits])


@record("mars")
class Mars(MatrixModel):
    """g(mean) = offset + a sum of hinges and of their products."""

    solution: MarsFit

    _name = "mars"
    _title = "Multivariate adaptive regression splines"
    _shared_options = ("nprune",)

    # ---- Fitting ----

    @classmethod
    def _fit(cls, call: Call, sample: Sample) -> Self:
        check_used(call.options, sample.design)
        passes = Passes.run(call.options, sample)
        fit = passes.select(call.options.nprune)
        link = fit.link(passes.x) + (0.0 if sample.offset is None else sample.offset)
        return cls(call, sample.design, sample, fit)._knowing(_fitted=fit.family.mean(link))

    @classmethod
    def _predict_grid(
        cls, calls: Sequence[Call], sample: Sample, table: Table
    ) -> Iterator[tuple[int, Floats, bool]]:
        """One forward pass and one backward pass serve every `nprune`."""
        groups = defaultdict(list)
        for position, call in enumerate(calls):
            groups[astuple(replace(call.options, nprune=None))].append(position)
        scope = sample.design.scope(table)
        for positions in groups.values():
            passes = Passes.run(calls[positions[0]].options, sample)
            sizes = [len(passes.pruning.select(calls[at].options.nprune)) for at in positions]
            fits = {size: passes.select(size) for size in sorted(set(sizes))}
            links = through_columns(sample.design, scope, partial(_links, fits.values()))
            by_size = dict(zip(fits, links.T, strict=True))
            for position, size in zip(positions, sizes, strict=True):
                yield position, fits[size].family.mean(by_size[size].copy()), fits[size].converged

    @classmethod
    def _default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        """Degrees 1 and 2, and sizes up to what the forward pass builds on all the rows."""
        most = max(
            len(Passes.run(replace(call.options, degree=degree), sample).forward.basis)
            for degree in {1, 2, call.options.degree}
        )
        sizes = np.unique(np.linspace(min(2, most), most, _GRID_SIZES).round().astype(int))
        return {"degree": [1, 2], "nprune": sizes.tolist()}

    @classmethod
    def _complexity(cls, options: MarsOptions) -> tuple[float, ...]:
        sizes = options.nprune or MOST_TERMS, options.nk or MOST_TERMS
        return options.degree, *sizes, -options.least_penalty, -options.thresh

    # ---- Prediction ----

    @property
    def _family(self) -> Family:
        return self.solution.family

    def _link(self, scope: Scope) -> Floats:
        return through_columns(self.design, scope, self.solution.link)

    def _predict_matrix(self, x: Floats) -> Floats:
        return self.solution.basis.matrix(x) @ self.solution.coefficients

    def _replacing(self, x: Floats, rows: Ints | None) -> Replacing:
        """Most columns are in no term, and replacing them changes nothing."""
        unchanged, predict = self._predict_matrix(x), super()._replacing(x, rows)
        used = set(self.solution.basis.columns.flat)
        return lambda at, values: unchanged if used.isdisjoint(at) else predict(at, values)

    # ---- What it reports ----

    @property
    def _penalty(self) -> float:
        charged = self.solution.forward.penalty
        return self.call.options.least_penalty if charged is None else charged

    @property
    def edf(self) -> float:
        """M + penalty·(M − 1)/2, for M terms."""
        return effective_df(len(self.solution.basis), self._penalty)

    @property
    def converged(self) -> bool:
        """Whether the GLM on the chosen terms converged; the two passes always end."""
        return self.solution.converged

    @cached_property
    def _names(self) -> TermNames:
        return TermNames(self.solution.forward.basis, self.design.names)

    @property
    def forward(self) -> pd.DataFrame:
        """The forward pass: each step's `variable`, `knot` and `parent`, and the fit after it.

        >>> fit = nl.mars("mpg ~ weight + year + horsepower", nl.datasets.load("auto"))
        >>> list(fit.forward["variable"][:2])
        ['weight', 'year']
        """
        return forward_frame(self.solution.forward, self._names, self._penalty)

    @property
    def pruning(self) -> pd.DataFrame:
        """The backward pass: for each number of `terms`, the best `subset` and its `gcv`.

        >>> fit = nl.mars("mpg ~ weight + year + horsepower", nl.datasets.load("auto"))
        >>> int(fit.pruning.query("selected")["terms"].item()) == len(fit.coef)
        True
        """
        labels = list(map(self._names, self.solution.forward.basis.terms()))
        return pruning_frame(self.solution.pruning, labels, len(self.solution.basis), self._penalty)

    @property
    def limits(self) -> pd.DataFrame:
        """The terms whose values `predict` keeps between a `lower` and an `upper` limit.

        >>> fit = nl.mars("mpg ~ weight + year", nl.datasets.load("auto"), degree=2)
        >>> all("*" in term for term in fit.limits["term"])
        True
        """
        basis = self.solution.basis
        limits = np.full((len(basis), 2), np.inf) if basis.limits is None else basis.limits
        frame = pd.DataFrame(limits, columns=["lower", "upper"])
        frame.insert(0, "term", list(map(self._names, basis.terms())))
        return frame[np.isfinite(frame["upper"])].reset_index(drop=True)

    def _uses(self, basis: Basis) -> Bools:
        """Which of the source variables (columns) each term (row) depends on."""
        position = {variable.name: at for at, variable in enumerate(self._predictors)}
        uses = np.zeros((len(basis), len(position)), bool)
        for row, k in np.argwhere(basis.columns >= 0):
            term = self._term_of_column[basis.columns[row, k]]
            uses[row, [position[name] for name in term.variables]] = True
        return uses

    @cached_property
    def _term_of_column(self) -> list[Term]:
        return [term for term in self.design.terms for _ in term.names]

    def _importance(self, method: str | None) -> Importance:
        # Principal components hold every variable, so the subsets cannot tell them apart.
        mixed = self.design.preprocessing and any(len(t.variables) > 1 for t in self.design.terms)
        method = method or ("permutation" if mixed else "gcv")
        if check_choice("method", method, ("gcv", "permutation")) == "permutation":
            return self._permutation_importance
        uses = self._uses(self.solution.forward.basis)
        falls = gcv_importance(self.solution.pruning, len(self.solution.basis), uses)
        note = (
            "The fall in GCV, summed over the pruning subsets that hold the variable; importance "
            "is 100 times the square root of its share of the largest."
        )
        names = [variable.name for variable in self._predictors]
        return Importance(names, falls, "gcv_decrease", "Fall in GCV", note, np.sqrt(falls))

    def _coefficients(self) -> doc.Table:
        columns = (
            doc.Column("term", "", list(map(self._names, self.solution.basis.terms())), "text"),
            doc.Column("estimate", "Estimate", self.solution.coefficients),
        )
        note = "h(u) = max(0, u). The data chose the terms, so the usual tests would not be valid."
        if any(variable.kind == "date" for variable in self._predictors):
            note += " Dates are days since 1970-01-01."
        return doc.Table("coefficients", "Coefficients", columns, note, _TERMS_SHOWN)

    def _settings(self) -> list[doc.Field]:
        degree, family = self.call.options.degree, self.solution.family
        used = np.count_nonzero(self._uses(self.solution.basis).any(axis=0))
        terms = (
            f"{len(self.solution.basis)} kept of {len(self.solution.forward.basis)}, "
            f"in {used} of {len(self._predictors):,} variable{'s' * (len(self._predictors) != 1)}"
        )
        fields = [
            doc.Field("Degree", f"{degree}{' (additive)' * (degree == 1)}"),
            doc.Field("Terms", terms),
        ]
        if not family.is_linear:
            fields.insert(0, family_field(family))
        return fields

    def _ending(self) -> str:
        options = self.call.options
        reason = stopping_reason(self.solution.forward, options.thresh)
        constant = [self.design.names[at] for at in self.solution.forward.constant]
        raised = (
            "The penalty was raised because there are few rows for so many predictors; "
            f"earth's is penalty={options.least_penalty:g}."
        )
        limited = (
            f"The terms listed in .limits stop growing {REACH} times their training range beyond "
            "that range; limit_terms=False lets them run on."
        )
        sentences = [
            f"The forward pass stopped because {reason}.",
            f"The effective df of M terms is M + {max(self._penalty, 0):.3g}(M - 1)/2.",
            raised if self._penalty > options.least_penalty else "",
            limited if self.limits.size else "",
            f"Constant, so of no use: {listed(constant)}." if constant else "",
            *self.solution.notes,
            super()._ending(),
        ]
        return " ".join(filter(None, sentences))

    def _methods(self) -> str:
        options, fit = self.call.options, self.solution
        kind = f"with interactions up to degree {options.degree}"
        text = (
            "Multivariate adaptive regression splines (Friedman 1991) were fitted "
            f"{kind if options.degree > 1 else 'without interactions'}. A forward search over "
            f"hinge functions built {len(fit.forward.basis)} terms, of which backward elimination "
            f"kept {len(fit.basis)} by generalised cross-validation, with a penalty of "
            f"{max(self._penalty, 0):.3g} degrees of freedom for each knot."
        )
        if not fit.family.is_linear:
            text += (
                " The terms were chosen by least squares, and their coefficients estimated by a "
                f"generalised linear model with the {fit.family.name} family and the "
                f"{fit.family.link} link."
            )
        return text

    def equation(self) -> eq.Equation:
        """The fitted equation, as text and LaTeX. It gives the predictions within the `limits`.

        >>> x = np.arange(41.0)
        >>> nl.mars("y ~ x", {"x": x, "y": 1 + 2 * np.maximum(x - 20, 0)}, minspan=1).equation()
        y = 1 + 2 * max(0, x - 20)
        """
        fit, left = self.solution, self.design.response_label or ""
        summands = [
            eq.Summand(coefficient, tuple(map(self._multiplicand, term)))
            for coefficient, term in zip(fit.coefficients.tolist(), fit.basis.terms(), strict=True)
        ]
        summands += [eq.Summand(None, (eq.Name(each.label),)) for each in self.design.offsets]
        if fit.family.classes:
            left = f"P({left} = {fit.family.classes[1]})"
        return eq.Equation(left, tuple(summands), fit.family.link)

    def _multiplicand(self, hinge: Hinge) -> eq.Multiplicand:
        name, term = self.design.names[hinge.column], self._term_of_column[hinge.column]
        if term.is_indicator and len(term.parts) == 1:
            level = name.removeprefix(term.label)
            if hinge.sign:
                return eq.Name(f"[{term.label} != {level}]")
            return eq.Indicator(term.label, level)
        if hinge.sign:
            return eq.Hinge(name, hinge.knot, hinge.sign)
        origin = f"{'-' if hinge.knot > 0 else '+'} {abs(hinge.knot):.15g}"
        return eq.Name(f"({name} {origin})" if hinge.knot else name)

    def _panel_variables(self) -> list[list[Variable]]:
        """The variables in the model and then, as far as there is room, the pairs that interact."""
        uses = self._uses(self.solution.basis)
        used = {self._predictors[at].name for at in np.flatnonzero(uses.any(axis=0))}
        singles = [[self._variable(name)] for name in self.importance()["variable"] if name in used]
        pairs = dict.fromkeys(tuple(np.flatnonzero(row)) for row in uses if row.sum() == 2)
        groups = singles + [[self._predictors[at] for at in pair] for pair in pairs]
        return groups[:_PANELS] or super()._panel_variables()

    def plot_pruning(self, *, ax: "Axes | None" = None) -> "Figure":
        """GCV against the number of terms, along the backward pass.

        >>> figure = nl.mars("mpg ~ weight + year", nl.datasets.load("auto")).plot_pruning()
        """
        from nlreg.plots.selection import plot_pruning

        return plot_pruning(self.pruning, len(self.solution.basis), ax=ax)


@fitter(Mars)
def mars(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
    degree: int = 1,
    nk: int | None = None,
    nprune: int | None = None,
    penalty: float | None = None,
    thresh: float = 0.001,
    minspan: int = 0,
    endspan: int = 0,
    linpreds: Any = False,
    family: Any = "gaussian",
    link: Any = None,
    limit_terms: bool = True,
) -> Mars:
    """Fit multivariate adaptive regression splines: a sum of hinges and their products.

    The arguments have the meanings and defaults of R's earth. A term multiplies at most `degree`
    hinges. The forward pass ends at `nk` terms, or when a step would raise R² by less than
    `thresh`. Knots lie `minspan` rows apart and `endspan` rows from the ends (0 asks for Friedman's
    rules); the variables in `linpreds` get none. Pruning keeps at most `nprune` terms, by a GCV
    that charges `penalty` df a knot. Unlike earth's, the default `penalty` rises where there are
    fewer than ten rows for each predictor. With a `family`, a GLM is fitted on the chosen terms.

    With `limit_terms`, a product of numeric predictors stops growing at twice its training range
    beyond that range, and so does every term where rows are few. earth has no such limit.

    >>> fit = nl.mars("mpg ~ weight + year + horsepower", nl.datasets.load("auto"), degree=2)
    >>> fit.importance("permutation")["variable"][0]
    'weight'
    """
    options = MarsOptions(
        degree, nk, nprune, penalty, thresh, minspan, endspan, linpreds, family, link, limit_terms
    )
    return Mars._run(options, locals())
