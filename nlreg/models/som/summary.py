"""What a map's summary and plot show, of its many units and predictors."""

import math
from typing import TYPE_CHECKING, Any

import pandas as pd

from nlreg.errors import NlregError, suggest
from nlreg.formula.design.design import Term
from nlreg.report import document as doc

if TYPE_CHECKING:
    from nlreg.models.som.model import Som

_UNITS_SHOWN, _TERMS_SHOWN, _PANELS_SHOWN = 12, 5, 9


def _leading_terms(fit: "Som", count: int) -> list[Term]:
    """The first terms, when the variables are taken by importance."""
    ranked = (term for name in fit.importance()["variable"] for term in fit._terms_of[name])
    return list({term.label: term for term in ranked if term.names}.values())[:count]


def panels(fit: "Som", units: pd.DataFrame, variables: Any) -> tuple[list[pd.Series], list[str]]:
    """The values to draw, and which of their names mean columns of `units` rather than codes."""
    codes = fit.codes
    own = [name for name in ("fit", "count", "distance") if name in units]
    if variables is None:
        chosen = [units[name] for name in own]
        terms = sorted(
            _leading_terms(fit, _PANELS_SHOWN - len(own)), key=lambda term: len(term.names) > 1
        )
        chosen = [*chosen, *(codes[name] for term in terms for name in term.names)][:_PANELS_SHOWN]
    else:
        chosen = []
        for name in [variables] if isinstance(variables, str) else variables:
            terms = fit._terms_of.get(name, [])
            if found := [name] if name in codes else [c for t in terms for c in t.names]:
                chosen += [codes[column] for column in found]
            elif name in own:
                chosen.append(units[name])
            else:
                hint = suggest(name, [*own, *codes, *fit._terms_of])
                raise NlregError(f"{name!r} is not a predictor of this map.{hint}")
        own = [name for name in own if name not in codes]
    return chosen, own


def unit_table(fit: "Som") -> doc.Table:
    """The units, with their codes for the most important terms."""
    units = fit.units.sort_values("count", ascending=False, kind="stable")
    codes = fit.codes.loc[units.index].to_numpy()
    columns = [
        doc.Column("term", "", [f"unit {k}" for k in units.index], "text"),
        doc.Column("count", "Rows", units["count"].to_numpy(), "count"),
    ]
    if "fit" in units:
        columns.append(doc.Column("estimate", "Prediction", units["fit"].to_numpy()))
    shown = _leading_terms(fit, _TERMS_SHOWN)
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
