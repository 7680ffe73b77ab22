"""The summary of som(), and the panels of its plot."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from nlreg.errors import NlregError, suggest
from nlreg.formula.design.design import Term
from nlreg.models.base.matrix_summary import MatrixSummary
from nlreg.models.som.fitted import FittedSom, FittedUnsupervisedSom
from nlreg.report import document as doc

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNITS_SHOWN, _TERMS_SHOWN, _PANELS_SHOWN = 12, 5, 9


class SomSummary(MatrixSummary[FittedSom]):
    """The fullest units with their predictions and codes, and the errors of the map."""

    title = "Supervised self-organising map"

    def coefficients(self) -> doc.Table:
        return self.coefficient_table("Coefficients", "Prediction")

    def settings(self) -> list[doc.Field]:
        empty = np.count_nonzero(self.fit.unit_counts == 0)
        text = "{} × {} hexagonal units".format(*self.fit.grid)
        if empty:
            text += f", {empty:,} empty"
        return [doc.Field("Map", text)]

    def body(self) -> list[doc.Part]:
        return [self._unit_table()]

    def _leading_terms(self, count: int) -> list[Term]:
        """The terms of the most important variables, at most `count` of them."""
        ranked = (term for name in self.importance().ranked for term in self.fit.terms_of[name])
        return list({term.label: term for term in ranked if term.names}.values())[:count]

    def _unit_table(self) -> doc.Table:
        """The units, with their codes for the most important terms."""
        fit = self.fit
        units = fit.units.sort_values("count", ascending=False, kind="stable")
        codes = fit.codes.loc[units.index].to_numpy()
        columns = [
            doc.Column("term", "", [f"unit {k}" for k in units.index], "text"),
            doc.Column("count", "Rows", units["count"].to_numpy(), "count"),
        ]
        if "fit" in units:
            columns.append(doc.Column("estimate", "Prediction", units["fit"].to_numpy()))
        shown = self._leading_terms(_TERMS_SHOWN)
        for term in shown:
            values, name = codes[:, term.span], f"code_{term.label}"
            if term.is_indicator and len(term.names) > 1:
                levels = [term.names[k].removeprefix(term.label) for k in values.argmax(axis=1)]
                columns.append(doc.Column(name, term.label, levels, "text"))
            else:  # a code is precise to about a thousandth of a standard deviation
                digits = 3 - math.floor(math.log10(fit.scaling.scale[term.span.start]) + 0.5)
                columns.append(doc.Column(name, term.names[0], values[:, 0].round(digits) + 0.0))
        note = (
            "The units with the most rows come first. Each has its value (code) of a numeric "
            "predictor, and its main level of a factor."
        )
        if len(shown) < len(fit.design.terms):
            note += " .codes has every predictor."
        return doc.Table(
            "coefficients", "Coefficients", tuple(columns), note=note, shown=_UNITS_SHOWN
        )

    def _default_panels(self, units: pd.DataFrame, own: list[str]) -> list[pd.Series]:
        """The `own` columns of `units`, then the codes of the leading terms, with factors last."""
        terms = self._leading_terms(_PANELS_SHOWN - len(own))
        terms.sort(key=lambda term: len(term.names) > 1)
        codes = self.fit.codes
        panels = [units[name] for name in own]
        panels += [codes[name] for term in terms for name in term.names]
        return panels[:_PANELS_SHOWN]

    def _named_panels(self, name: str, units: pd.DataFrame, own: list[str]) -> list[pd.Series]:
        """The panels for a column of the codes, a predictor, or one of the `own` columns."""
        codes, terms_of = self.fit.codes, self.fit.terms_of
        if name in codes:
            return [codes[name]]
        if columns := [column for term in terms_of.get(name, []) for column in term.names]:
            return [codes[column] for column in columns]
        if name in own:
            return [units[name]]
        hint = suggest(name, [*own, *codes, *terms_of])
        raise NlregError(f"{name!r} is not a predictor of this map.{hint}")

    def plot_map(self, variables: Any = None, ax: Any = None) -> "Figure":
        from nlreg.plots.som import plot_map

        units = self.fit.units
        own = [name for name in ("fit", "count", "distance") if name in units]
        if variables is None:
            panels = self._default_panels(units, own)
        else:
            names = [variables] if isinstance(variables, str) else variables
            panels = [panel for name in names for panel in self._named_panels(name, units, own)]
            own = [name for name in own if name not in self.fit.design.names]
        return plot_map(
            units, panels, own, self.fit.design.response_label or "", self.fit.labels, ax=ax
        )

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
            "The effective df takes the map as given. The response also "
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
    """The same for a map with no response, whose fit is measured by distances to the codes."""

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
