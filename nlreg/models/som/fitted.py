"""Self-organising maps (Kohonen 2001), supervised as in X-Y fusion (Melssen et al. 2006)."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, NoReturn

import numpy as np
import pandas as pd

from nlreg.errors import ConvergenceWarning, FormulaError, NlregError, warn
from nlreg.formula.design.design import Design
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call
from nlreg.models.base.digest import from_rows
from nlreg.models.base.fitted import Coefficients
from nlreg.models.base.matrix import FittedMatrix, Replacing, least_squares_problem
from nlreg.models.base.scaling import Scaling, check_levels, learn_predictor_scaling, learn_scaling
from nlreg.models.som.grid import adjacency, positions
from nlreg.models.som.options import SomOptions
from nlreg.models.som.smoothing import smooth_values
from nlreg.models.som.solver import Matches, best_matches, train_map
from nlreg.numerics.canonical import Canonical, canonical, on_grid
from nlreg.numerics.copies import merge_copies
from nlreg.numerics.distinct import ranks_in
from nlreg.progress import progress
from nlreg.records import Floats, Ints, finite, record, require, shapes, within


def _default_side(n: int) -> int:
    """The side of a square of about 2√n units."""
    return min(max(round(math.sqrt(2 * math.sqrt(n))), 2), 20)


def _canonical(design: Design, x: Floats, y: Floats, weights: Floats) -> Canonical:
    spans = [term.span for term in design.terms]
    return canonical(x, y, weights, names=design.names, spans=spans)


def _training_rows(sample: Sample) -> tuple[Floats, Floats, Floats]:
    """The design matrix, the response (zeros if there is none), and the weights."""
    design = sample.design
    if not design.names:
        raise FormulaError(f"A map needs at least one predictor, and {design.formula} has none.")
    check_levels(sample)
    if sample.y is not None:
        # Copies of a row are merged, as GCV would take them for evidence of little noise.
        return merge_copies(*least_squares_problem(sample))
    if sample.offset is not None:
        raise FormulaError(f"An offset needs a response, and {design.formula} has none.")
    return design.matrix(sample.scope), np.zeros(sample.n), sample.weights


@record("som")
class FittedSom(FittedMatrix):
    """A hexagonal grid of units. A row belongs to the unit whose code is nearest to it.

    Units are numbered from 1, row by row from the bottom left. `codebook` has a row for each, in
    standardised predictors, and `values` holds what each predicts.
    """

    name = "som"
    is_step_function = True
    options_type = SomOptions
    reading: ClassVar[Mapping[str, Any]] = {"coding": "indicators", "response": "optional"}
    has_slopes = False

    grid: tuple[int, int]
    scaling: Scaling
    codebook: Floats
    values: Floats
    edf: float
    converged: bool

    def validate(self) -> None:
        super().validate()
        require(min(self.grid) > 0 and math.prod(self.grid) > 1, "the grid has too few units")
        sizes = shapes(self, self.sizes | {"u": math.prod(self.grid)}, codebook="up", values="u")
        shapes(self.scaling, sizes, center="p")
        finite(self, "codebook")
        if self.digest is not None:
            shapes(self, sizes, unit_counts="u")
        within(self, "edf", 0, 2**53)
        supervised = type(self) is FittedSom
        require(
            supervised == (self.design.outcome is not None), "the response is not the formula's"
        )

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> "FittedSom":
        design = sample.design
        x, y, weights = _training_rows(sample)
        grid = call.options.grid or (_default_side(len(x)),) * 2
        centres, scaling = positions(*grid), learn_predictor_scaling(x, weights, design)
        x = scaling.apply(x)
        form = _canonical(design, x, learn_scaling(y, weights).apply(y), weights)
        fused = form.x
        if sample.y is not None:
            # In training, the response varies as much as all the predictors together.
            response_scale = math.sqrt(np.sum(form.weights @ fused**2) / len(x))
            fused = np.column_stack([fused, response_scale * form.y])
        with progress(None, "som") as bar:
            codes, converged = train_map(
                fused, form.weights, centres, seed=call.options.seed, bar=bar
            )
        if not converged:
            warn(
                "The map had not converged by its last pass. Try a smaller grid.",
                ConvergenceWarning,
            )
        # Rounding codes like rows makes distances exact, so that column order cannot break a tie.
        codebook = on_grid(codes[:, form.columns] * form.factors)
        units = best_matches(on_grid(x), codebook).units
        if sample.y is None:
            kind: type[FittedSom] = FittedUnsupervisedSom
            values, edf = np.arange(1.0, len(centres) + 1), float(len(np.unique(units)))
        else:
            kind = FittedSom
            values, edf = smooth_values(units, y, weights, adjacency(centres))
        return kind(
            call=call,
            design=design,
            training=sample,
            grid=grid,
            scaling=scaling,
            codebook=codebook,
            values=values,
            edf=edf,
            converged=converged,
        )

    # ---- Prediction ----

    def _match(self, x: Floats, *, second: bool = False) -> Matches:
        return best_matches(on_grid(self.scaling.apply(x)), self.codebook, second=second)

    def _permuted_outcome(self, units: Ints, squares: Floats) -> Floats:
        """What `row_losses` is given for rows in these units, at these squared distances."""
        return self.values[units]

    def predict_matrix(self, x: Floats) -> Floats:
        return self.values[self._match(x).units]

    def replacing(self, x: Floats, rows: Ints | None) -> Replacing:
        scaled, codes = on_grid(self.scaling.apply(x)), self.codebook
        lengths = np.sum(scaled**2, axis=1)
        squares = lengths[:, None] + np.sum(codes**2, axis=1) - 2 * scaled @ codes.T

        def predict(columns: Ints, values: Floats) -> Floats:
            old = scaled[:, columns]
            new = on_grid(self.scaling.of(columns).apply(values))
            changed = np.dot(2 * (old - new), codes[:, columns].T)
            changed += squares
            units = changed.argmin(axis=1)
            least = changed[np.arange(len(x)), units] + np.sum(new**2 - old**2, axis=1)
            return self._permuted_outcome(units, least)

        return predict

    # ---- What is reported ----

    @cached_property
    def _matches(self) -> Matches:
        """Those of the training rows."""
        return self._match(self.design.matrix(self.sample.scope), second=True)

    @cached_property
    def row_order(self) -> Ints:
        """By unit and then by value, since all the rows of a unit tie in their fitted values."""
        sample = self.sample
        x = self.scaling.apply(self.design.matrix(sample.scope))
        order = _canonical(self.design, x, np.zeros(sample.n), sample.weights).rows
        y = np.zeros(sample.n) if sample.y is None else self.response.y
        return order[np.lexsort((y[order], self._matches.units[order]))]

    def row_keys(self) -> Floats:
        return ranks_in(self.row_order)

    def locate(self, newdata: Any = None) -> pd.DataFrame:
        if newdata is None:
            scope, index = self.sample.scope, self.sample.index
        else:
            table, index = self.design.read(newdata)
            scope = self.design.scope(table)
        x = self.design.matrix(scope)
        complete = np.asarray(np.isfinite(x).all(axis=1))
        units, squares, _ = self._match(np.where(complete[:, None], x, 0.0))
        columns = {
            "unit": pd.arrays.IntegerArray(units + 1, ~complete),
            "distance": np.where(complete, np.sqrt(squares), np.nan),
        }
        return pd.DataFrame(columns, index)

    @from_rows
    def quantization_error(self) -> float:
        return float(np.average(self._matches.squares, weights=self.sample.weights))

    @from_rows
    def unit_counts(self) -> Ints:
        """The number of training rows in each unit."""
        return np.bincount(self._matches.units, minlength=len(self.codebook))

    @from_rows
    def topographic_error(self) -> float:
        first, _, second = self._matches
        apart = ~adjacency(positions(*self.grid))[first, second]
        return float(np.average(apart, weights=self.sample.weights))

    @property
    def codes(self) -> pd.DataFrame:
        index = pd.RangeIndex(1, len(self.codebook) + 1, name="unit")
        return pd.DataFrame(self.scaling.restore(self.codebook), index, list(self.design.names))

    @property
    def units(self) -> pd.DataFrame:
        centres, codes = positions(*self.grid), self.codebook
        one, other = np.nonzero(adjacency(centres))
        distances = np.linalg.norm(codes[one] - codes[other], axis=1)
        columns = {
            "x": centres[:, 0],
            "y": centres[:, 1],
            "count": self.unit_counts,
            "distance": np.bincount(one, distances) / np.bincount(one),
        }
        if self.design.response_label is not None:
            columns["fit"] = self.values
        return pd.DataFrame(columns, self.codes.index)

    @property
    def coefficients(self) -> Coefficients:
        return Coefficients([f"unit {k}" for k in self.codes.index], self.values)

    # ---- Tuning ----

    @classmethod
    def default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        sides = {max(round(_default_side(sample.n) * times), 2) for times in (0.5, 0.7, 1, 1.4, 2)}
        return {"grid": [(side, side) for side in sorted(sides)]}

    @classmethod
    def complexity(cls, options: SomOptions) -> tuple[float, ...]:
        return (math.prod(options.grid or ()),)


@record("unsupervised_som")
class FittedUnsupervisedSom(FittedSom):
    """A map with no response: it predicts a row's unit, and a residual is the distance from it."""

    def _permuted_outcome(self, units: Ints, squares: Floats) -> Floats:
        return squares

    def refuse(self) -> NoReturn:
        """Raise the error for anything that needs a response."""
        raise NlregError(
            f"This needs a response, and {self.design.formula} has none. Put one before the ~, or "
            "explore the map with plot_map(), locate(), codes and units."
        )

    @property
    def response(self) -> NoReturn:
        self.refuse()

    @property
    def coefficients(self) -> Coefficients:
        names = [f"unit {k}: {name}" for k in self.codes.index for name in self.design.names]
        return Coefficients(names, self.codes.to_numpy().ravel())

    @property
    def residuals(self) -> Floats:
        """The standardised distance from each row to its unit's code."""
        return np.sqrt(self._matches.squares)

    @from_rows
    def deviance(self) -> float:
        """The weighted sum of squared distances from the rows to their codes."""
        return float(self.sample.weights @ self._matches.squares)

    @from_rows
    def null_deviance(self) -> float:
        """The same sum for a single code at the mean."""
        scaled = self.scaling.apply(self.design.matrix(self.sample.scope))
        return float(np.sum(self.sample.weights @ scaled**2))

    @property
    def conformal_scores(self) -> NoReturn:
        self.refuse()

    def row_losses(self, link: Floats, rows: Ints) -> Floats:
        """The squared distances, which `_permuted_outcome` gives in place of a prediction."""
        return link
