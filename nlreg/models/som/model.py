"""Self-organising maps (Kohonen 2001), supervised as in X-Y fusion (Melssen et al. 2006)."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np
import pandas as pd

from nlreg.errors import ConvergenceWarning, FormulaError, NlregError, check_count, warn
from nlreg.formula.design.design import Design
from nlreg.formula.sample import Sample
from nlreg.inference.importance import Importance
from nlreg.models.base.call import Call, fitter
from nlreg.models.base.matrix import MatrixModel, Replacing, least_squares_problem
from nlreg.models.base.scaling import Scaling, check_levels, learn_predictor_scaling, learn_scaling
from nlreg.models.som import summary as som_report
from nlreg.models.som.solver import adjacency, positions, smooth_values, train_map, winners
from nlreg.numerics.canonical import Canonical, canonical, on_grid
from nlreg.numerics.copies import merge_copies
from nlreg.progress import progress
from nlreg.records import Floats, Ints, record
from nlreg.report import document as doc

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_UNITS = 2500


@record("som_options")
class SomOptions:
    grid: tuple[int, int] | None
    seed: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", check_count("seed", self.seed, least=0))
        if self.grid is None:
            return
        if not isinstance(self.grid, tuple | list | np.ndarray) or len(self.grid) != 2:
            raise NlregError(f"grid must be (rows, columns), such as (5, 5), not {self.grid!r}.")
        rows, columns = (check_count("Each side of grid", side) for side in self.grid)
        if not 2 <= rows * columns <= MAX_UNITS:
            raise NlregError(f"A map has 2 to {MAX_UNITS:,} units, not {rows:,} × {columns:,}.")
        object.__setattr__(self, "grid", (rows, columns))


def _default_side(n: int) -> int:
    """The side of a square of about 2√n units."""
    return min(max(round(math.sqrt(2 * math.sqrt(n))), 2), 20)


def _canonical(design: Design, x: Floats, y: Floats, weights: Floats) -> Canonical:
    return canonical(x, y, weights, design.names, [term.span for term in design.terms])


@record("som")
class Som(MatrixModel):
    """A hexagonal grid of units. A row belongs to the unit whose code is nearest to it.

    Units are numbered from 1, row by row from the bottom left. `codebook` has a row for each, in
    standardised predictors, and `values` holds what each predicts.
    """

    _name = "som"
    _title = "Supervised self-organising map"
    _reading: ClassVar[Mapping[str, Any]] = {"coding": "indicators", "response": "optional"}

    grid: tuple[int, int]
    scaling: Scaling
    codebook: Floats
    values: Floats
    edf: float
    converged: bool

    @classmethod
    def _fit(cls, call: Call, sample: Sample) -> "Som":
        design = sample.design
        if not design.names:
            raise FormulaError(
                f"A map needs at least one predictor, and {design.formula} has none."
            )
        check_levels(sample)
        if sample.y is not None:
            x, y, weights = least_squares_problem(sample)
        elif sample.offset is None:
            x, y, weights = design.matrix(sample.scope), np.zeros(sample.n), sample.weights
        else:
            raise FormulaError(f"An offset needs a response, and {design.formula} has none.")
        if sample.y is not None:  # GCV would take copies for evidence that there is little noise
            x, y, weights = merge_copies(x, y, weights)
        grid = call.options.grid or (_default_side(len(x)),) * 2
        places, scaling = positions(*grid), learn_predictor_scaling(x, weights, design)
        x = scaling.apply(x)
        form = _canonical(design, x, learn_scaling(y, weights).apply(y), weights)
        fused = form.x
        if sample.y is not None:
            # In training, the response varies as much as all the predictors together.
            spread = math.sqrt(np.sum(form.weights @ fused**2) / len(x))
            fused = np.column_stack([fused, spread * form.y])
        with progress(None, "som") as bar:
            codes, converged = train_map(fused, form.weights, places, call.options.seed, bar)
        if not converged:
            warn(
                "The map had not settled at its last pass. Try a smaller grid.", ConvergenceWarning
            )
        # With codes on the grid too, distances are exact, so a tie is a tie in any column order.
        codebook = on_grid(codes[:, form.columns] * form.factors)
        units = winners(on_grid(x), codebook)[0]
        if sample.y is None:
            kind: type[Som] = UnsupervisedSom
            values, edf = np.arange(1.0, len(places) + 1), float(len(np.unique(units)))
        else:
            kind, (values, edf) = Som, smooth_values(units, y, weights, adjacency(places))
        return kind(call, design, sample, grid, scaling, codebook, values, edf, converged)

    @classmethod
    def _default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        sides = {max(round(_default_side(sample.n) * times), 2) for times in (0.5, 0.7, 1, 1.4, 2)}
        return {"grid": [(side, side) for side in sorted(sides)]}

    @classmethod
    def _complexity(cls, options: SomOptions) -> tuple[float, ...]:
        return (math.prod(options.grid or ()),)

    # ---- Rows on the map ----

    def _search(self, x: Floats, runners_up: bool = False) -> tuple[Ints, Floats, Ints]:
        return winners(on_grid(self.scaling.apply(x)), self.codebook, runners_up)

    def _outcome(self, units: Ints, squares: Floats) -> Floats:
        """What importance judges rows by, given their units and squared distances from them."""
        return self.values[units]

    def _predict_matrix(self, x: Floats) -> Floats:
        return self.values[self._search(x)[0]]

    def _replacing(self, x: Floats, rows: Ints | None) -> Replacing:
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
            return self._outcome(units, least)

        return predict

    @cached_property
    def _mapped(self) -> tuple[Ints, Floats, Ints]:
        return self._search(self.design.matrix(self._sample.scope), runners_up=True)

    @cached_property
    def _row_order(self) -> Ints:
        """By unit and then by value, since all the rows of a unit tie in their fitted values."""
        sample = self._sample
        x = self.scaling.apply(self.design.matrix(sample.scope))
        order = _canonical(self.design, x, np.zeros(sample.n), sample.weights).rows
        y = np.zeros(sample.n) if sample.y is None else self._response.y
        return order[np.lexsort((y[order], self._mapped[0][order]))]

    def locate(self, newdata: Any = None) -> pd.DataFrame:
        """The `unit` of each new or training row, and its standardised `distance` from that code.

        >>> fit = nl.som("~ weight + horsepower", nl.datasets.load("auto"), grid=(3, 4))
        >>> list(fit.locate({"weight": [3000], "horsepower": [100]}).columns)
        ['unit', 'distance']
        """
        table, index = self.design.read(newdata) if newdata is not None else (None, None)
        x = self.design.matrix(self._sample.scope if table is None else self.design.scope(table))
        complete = np.isfinite(x).sum(axis=1) == x.shape[1]
        units, squares, _ = self._search(np.where(complete[:, None], x, 0.0))
        columns = {
            "unit": pd.arrays.IntegerArray(units + 1, ~complete),
            "distance": np.where(complete, np.sqrt(squares), np.nan),
        }
        return pd.DataFrame(columns, self._sample.index if index is None else index)

    @property
    def quantization_error(self) -> float:
        """The mean squared distance from a row to its unit's code, in standardised predictors.

        >>> nl.som("~ weight + horsepower", nl.datasets.load("auto")).quantization_error < 0.1
        True
        """
        return float(np.average(self._mapped[1], weights=self._sample.weights))

    @property
    def topographic_error(self) -> float:
        """The share of rows whose two nearest codes belong to units that do not touch.

        >>> nl.som("~ weight + horsepower", nl.datasets.load("auto")).topographic_error < 0.5
        True
        """
        first, _, second = self._mapped
        apart = ~adjacency(positions(*self.grid))[first, second]
        return float(np.average(apart, weights=self._sample.weights))

    # ---- The units ----

    @property
    def codes(self) -> pd.DataFrame:
        """Each unit's code, in the predictors' own units; for a level, about its share.

        >>> nl.som("~ weight + horsepower", nl.datasets.load("auto"), grid=(3, 4)).codes.shape
        (12, 2)
        """
        index = pd.RangeIndex(1, len(self.codebook) + 1, name="unit")
        return pd.DataFrame(self.scaling.restore(self.codebook), index, list(self.design.names))

    @property
    def units(self) -> pd.DataFrame:
        """The frame behind the map's plot, with a row for each unit.

        `x` and `y` are its centre, `count` its training rows, `distance` the mean distance from its
        code to those of the units that it touches, and `fit`, if supervised, its prediction.

        >>> int(nl.som("mpg ~ weight + year", nl.datasets.load("auto")).units["count"].sum())
        392
        """
        places, codes = positions(*self.grid), self.codebook
        one, other = np.nonzero(adjacency(places))
        gaps = np.linalg.norm(codes[one] - codes[other], axis=1)
        columns = {
            "x": places[:, 0],
            "y": places[:, 1],
            "count": np.bincount(self._mapped[0], minlength=len(codes)),
            "distance": np.bincount(one, gaps) / np.bincount(one),
        }
        if self.design.response_label is not None:
            columns["fit"] = self.values
        return pd.DataFrame(columns, self.codes.index)

    def plot_map(self, variables: Any = None, *, ax: Any = None) -> "Figure":
        """The map, coloured by each unit's prediction, count and distance from its neighbours.

        Panels for the codes of the most important predictors follow. `variables` names the panels
        instead: predictors, columns of `codes`, or "fit", "count" and "distance".

        >>> figure = nl.som("mpg ~ weight + year", nl.datasets.load("auto")).plot_map()
        """
        from nlreg.plots.som import plot_map

        units, response = self.units, self.design.response_label or ""
        return plot_map(units, *som_report.panels(self, units, variables), response, ax=ax)

    # ---- What it reports ----

    def _coefficients(self) -> doc.Table:
        columns = (
            doc.Column("term", "", [f"unit {k}" for k in self.codes.index], "text"),
            doc.Column("estimate", "Prediction", self.values),
        )
        return doc.Table("coefficients", "Coefficients", columns)

    def _settings(self) -> list[doc.Field]:
        empty = len(self.codebook) - len(np.unique(self._mapped[0]))
        text = "{} × {} hexagonal units".format(*self.grid) + f", {empty:,} empty" * bool(empty)
        return [doc.Field("Map", text)]

    def _body(self) -> list[doc.Part]:
        return [som_report.unit_table(self)]

    def _map_statistics(self) -> dict[str, doc.Field]:
        return {
            "quantization_error": doc.Field(
                "Quantisation error", self.quantization_error, "number"
            ),
            "topographic_error": doc.Field("Topographic error", self.topographic_error, "percent"),
        }

    def _statistics(self) -> dict[str, doc.Field]:
        return super()._statistics() | self._map_statistics()

    def _ending(self) -> str:
        return (
            "The effective df is the trace of the smoother, given the map. The response also "
            f"shaped the map, so GCV is optimistic. {super()._ending()}"
        ).strip()

    def _methods(self) -> str:
        sentence = (
            "A self-organising map (Kohonen 2001) of {} × {} hexagonal units was trained by the "
            "batch algorithm on the standardised predictors".format(*self.grid)
        )
        if self.design.response_label is None:
            return f"{sentence}."
        return (
            f"{sentence} and response. A row is predicted by the mean response of the unit nearest "
            "in the predictors, smoothed over neighbouring units by an amount chosen by GCV."
        )


@record("unsupervised_som")
class UnsupervisedSom(Som):
    """A map with no response: it predicts a row's unit, and a residual is the distance from it."""

    _title = "Self-organising map"

    def _outcome(self, units: Ints, squares: Floats) -> Floats:
        return squares

    @property
    def residuals(self) -> pd.Series:
        """The standardised distance from each row to its unit's code."""
        return self._labelled(np.sqrt(self._mapped[1]), self._sample.index, "residual")

    @cached_property
    def deviance(self) -> float:
        """The weighted sum of squared distances from the rows to their codes."""
        return float(self._sample.weights @ self._mapped[1])

    @cached_property
    def null_deviance(self) -> float:
        """The same sum for a single code at the mean."""
        scaled = self.scaling.apply(self.design.matrix(self._sample.scope))
        return float(np.sum(self._sample.weights @ scaled**2))

    def _row_losses(self, link: Floats, rows: Ints) -> Floats:
        weights = self._sample.weights[rows]
        return link * (weights / weights.mean())

    @cached_property
    def _permutation_importance(self) -> Importance:
        names = [variable.name for variable in self._predictors]
        rises = self._rises(names)
        note = "The rise in quantisation error when the variable is permuted; the largest is 100."
        return Importance(names, rises, "loss_increase", "Rise in loss", note)

    def _coefficients(self) -> doc.Table:
        codes = self.codes
        terms = [f"unit {k}: {name}" for k in codes.index for name in self.design.names]
        estimates = doc.Column("estimate", "Code", codes.to_numpy().ravel())
        return doc.Table(
            "coefficients", "Coefficients", (doc.Column("term", "", terms, "text"), estimates)
        )

    def _statistics(self) -> dict[str, doc.Field]:
        return {
            "edf": doc.Field("Effective df", self.edf, "df"),
            "df_residual": doc.Field("Residual df", self.df_residual, "df"),
            "gcv": doc.Field("GCV", self.gcv, "number"),
            "deviance": doc.Field("Deviance", self.deviance, "number"),
            "r_squared": doc.Field("Variance explained", self.r_squared, "percent"),
        } | self._map_statistics()

    def _ending(self) -> str:
        return (
            "The effective df counts the units that hold rows, and the deviance sums the squared "
            f"standardised distances from rows to codes. {MatrixModel._ending(self)}"
        ).strip()

    def plot(self, variables: Any = None, *, ax: Any = None, **others: Any) -> "Figure":
        """The same as `plot_map`.

        >>> figure = nl.som("~ weight + horsepower", nl.datasets.load("auto")).plot()
        """
        if others:
            raise NlregError(
                f"The plot of a map with no response has no {next(iter(others))}=. Leave it out."
            )
        return self.plot_map(variables, ax=ax)

    def _no_response(self, *_: Any, **__: Any) -> NoReturn:
        raise NlregError(
            f"This needs a response, and {self.formula} has none. Put one before the ~, or explore "
            "the map with plot_map(), locate(), codes and units."
        )

    _response = property(_no_response)
    _panels = _prediction_band = equation = _no_response


@fitter(Som)
def som(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
    grid: tuple[int, int] | None = None,
    seed: int = 0,
) -> Som:
    """Fit a self-organising map: a grid of units on which similar rows fall close together.

    A one-sided formula maps the standardised predictors alone, and `predict` gives each row's
    unit. With a response, that shapes the map too, and `predict` gives the mean response of the
    row's unit. `grid` is (rows, columns); the default is a square of about 2√n units.

    >>> auto = nl.datasets.load("auto")
    >>> nl.som("~ weight + horsepower + year", auto, grid=(4, 5)).codes.shape
    (20, 3)
    >>> nl.som("mpg ~ weight + year", auto).r_squared > 0.8
    True
    """
    return Som._run(SomOptions(grid, seed), locals())
