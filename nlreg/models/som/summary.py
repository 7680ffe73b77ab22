"""What a map's summary and plot show, of its many units and predictors."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from nlreg.errors import NlregError, suggest
from nlreg.formula.design.design import Term
from nlreg.models.base.matrix_summary import MatrixSummary
from nlreg.models.som.fitted import (
    FittedSom,
    FittedUnsupervisedSom,
)
from nlreg.report import document as doc

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNITS_SHOWN, _TERMS_SHOWN, _PANELS_SHOWN = 12, 5, 9


def _leading_terms(summary: "SomSummary", count: int) -> list[Term]:
    """The first terms, when the variables are taken by importance."""
    ranked = (term for name in summary.importance().ranked for term in summary.fit.terms_of[name])
    return list({term.label: term for term in ranked if term.names}.values())[:count]


def panels(
    summary: "SomSummary", units: pd.DataFrame, variables: Any
) -> tuple[list[pd.Series], list[str]]:
    """The values to draw, and which of their names mean columns of `units` rather than codes."""
    fit = summary.fit
    codes = fit.codes
    own = [name for name in ("fit", "count", "distance") if name in units]
    if variables is None:
        chosen = [units[name] for name in own]
        terms = sorted(
            _leading_terms(summary, _PANELS_SHOWN - len(own)), key=lambda term: len(term.names) > 1
        )
        chosen = [*chosen, *(codes[name] for term in terms for name in term.names)][:_PANELS_SHOWN]
    else:
        chosen = []
        for name in [variables] if isinstance(variables, str) else variables:
            terms = fit.terms_of.get(name, [])
            if found := [name] if name in codes else [c for t in terms for c in t.names]:
                chosen += [codes[column] for column in found]
            elif name in own:
                chosen.append(units[name])
            else:
                hint = suggest(name, [*own, *codes, *fit.terms_of])
                raise NlregError(f"{name!r} is not a predictor of this map.{hint}")
        own = [name for name in own if name not in codes]
    return chosen, own


def unit_table(summary: "SomSummary") -> doc.Table:
    """The units, with their codes for the most important terms."""
    fit = summary.fit
    units = fit.units.sort_values("count", ascending=False, kind="stable")
    codes = fit.codes.loc[units.index].to_numpy()
    columns = [
        doc.Column("term", "", [f"unit {k}" for k in units.index], "text"),
        doc.Column("count", "Rows", units["count"].to_numpy(), "count"),
    ]
    if "fit" in units:
        columns.append(doc.Column("estimate", "Prediction", units["fit"].to_numpy()))
    shown = _leading_terms(summary, _TERMS_SHOWN)
    for term in shown:
        values, name = codes[:, term.span], f"code_{term.label}"
        if term.is_indicator and len(term.names) > 1:
            levels = [term.names[k].removeprefix(term.label) for k in values.argmax(axis=1)]
            columns.append(doc.Column(name, term.label, levels, "text"))
        else:  # a code is exact to about a thousandth of a deviation
            digits = 3 - math.floor(math.log10(fit.scaling.scale[term.span.start]) + 0.5)
            columns.append(doc.Column(name, term.names[0], values[:, 0].round(digits) + 0.0))
    note = "The fullest units come first, with their codes and each factor's main level."
    note += " .codes has every predictor." * (len(shown) < len(fit.design.terms))
    return doc.Table("coefficients", "Coefficients", tuple(columns), note, _UNITS_SHOWN)


class SomSummary(MatrixSummary[FittedSom]):
    title = "Supervised self-organising map"

    def coefficients(self) -> doc.Table:
        return self.coefficient_table("Coefficients", "Prediction")

    def settings(self) -> list[doc.Field]:
        empty = np.count_nonzero(self.fit.unit_counts == 0)
        text = "{} × {} hexagonal units".format(*self.fit.grid) + f", {empty:,} empty" * bool(empty)
        return [doc.Field("Map", text)]

    def body(self) -> list[doc.Part]:
        return [unit_table(self)]

    def plot_map(self, variables: Any = None, ax: Any = None) -> "Figure":
        from nlreg.plots.som import plot_map

        units, response = self.fit.units, self.fit.design.response_label or ""
        return plot_map(units, *panels(self, units, variables), response, ax=ax)

    def own_figures(self) -> Iterator[tuple["Figure", str]]:
        yield self.plot_map(), "The self-organising map."

    def _map_statistics(self) -> dict[str, doc.Field]:
        return {
            "quantization_error": doc.Field(
                "Quantisation error", self.fit.quantization_error, "number"
            ),
            "topographic_error": doc.Field(
                "Topographic error", self.fit.topographic_error, "percent"
            ),
        }

    def statistics(self) -> dict[str, doc.Field]:
        return super().statistics() | self._map_statistics()

    def ending(self) -> str:
        return (
            "The effective df is the trace of the smoother, given the map. The response also "
            f"shaped the map, so GCV is optimistic. {super().ending()}"
        ).strip()

    def methods(self) -> str:
        sentence = (
            "A self-organising map (Kohonen 2001) of {} × {} hexagonal units was trained by the "
            "batch algorithm on the standardised predictors".format(*self.fit.grid)
        )
        if self.fit.design.response_label is None:
            return f"{sentence}."
        return (
            f"{sentence} and response. A row is predicted by the mean response of the unit nearest "
            "in the predictors, smoothed over neighbouring units by an amount chosen by GCV."
        )


class UnsupervisedSomSummary(SomSummary):
    fit: FittedUnsupervisedSom

    title = "Self-organising map"

    def coefficients(self) -> doc.Table:
        return self.coefficient_table("Coefficients", "Code")

    @property
    def loss_name(self) -> str:
        return "quantisation error"

    def equation(self) -> NoReturn:
        self.fit.refuse()

    def statistics(self) -> dict[str, doc.Field]:
        return {
            "edf": doc.Field("Effective df", self.fit.edf, "df"),
            "df_residual": doc.Field("Residual df", self.fit.df_residual, "df"),
            "gcv": doc.Field("GCV", self.fit.gcv, "number"),
            "deviance": doc.Field("Deviance", self.fit.deviance, "number"),
            "r_squared": doc.Field("Variance explained", self.fit.r_squared, "percent"),
        } | self._map_statistics()

    def ending(self) -> str:
        return (
            "The effective df counts the units that hold rows, and the deviance sums the squared "
            f"standardised distances from rows to codes. {MatrixSummary.ending(self)}"
        ).strip()
