"""What the coefficients in a summary mean, which depends on the kinds of term."""

from collections import Counter

from nlreg.formula.design.design import Design, Term
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.report.labels import named
from nlreg.report.prose import capitalised, listed
from nlreg.terms.parametric.contrasts import FIRST_INDICATED


def coefficient_meanings(fit: FittedAdditive) -> list[str]:
    """A sentence for each kind of parametric term that the fit has, and none that is untrue."""
    designs = [each.design for each in fit.predictors]
    kinds = [kind for design in designs for kind in _kinds(design)]
    labels = [named(term.label) for design in designs for term in design.terms]

    def of_kind(wanted: str) -> str:
        found = (label for label, kind in zip(labels, kinds, strict=True) if kind == wanted)
        return listed(dict.fromkeys(found), 3)

    notes, plain = [], []
    if "slope" in kinds:
        is_all = {"curve", "interaction"}.isdisjoint(kinds)
        subject = "a slope" if is_all else f"the slope of {of_kind('slope')}"
        plain.append(f"{subject} is for an increase of one unit")
    if "treatment" in kinds:
        plain.append("each level is compared with the first")
    if plain:
        others = ", with the other predictors held fixed" if len(fit.variables) > 1 else ""
        notes.append(f"{capitalised(' and '.join(plain))}{others}.")
    if curves := of_kind("curve"):
        notes.append(
            f"The coefficients of {curves} describe a curve, and cannot be read one by one."
        )
    if coded := of_kind("contrasts"):
        notes.append(f"The coefficients of {coded} are contrasts among all the levels.")
    if "interaction" in kinds:
        notes.append("The effect of a predictor in an interaction depends on the others in it.")
    return notes


def _kinds(design: Design) -> list[str]:
    uses = Counter(term.variables for term in design.terms)
    uses.update(call.variables for call in design.smooths if not call.is_random)
    companies = Counter(name for variables in uses for name in variables)
    crossed = set() if design.preprocessing else {name for name, n in companies.items() if n > 1}
    return [_kind(term, uses[term.variables], crossed) for term in design.terms]


def _kind(term: Term, alike: int, crossed: set[str]) -> str:
    """So many terms are `alike` in their variables. The `crossed` are also used with others."""
    coding = term.codings[0]
    if len(term.inputs) > 1:
        return "interaction"
    if coding and coding not in FIRST_INDICATED:
        return "contrasts"
    if not coding and (len(term.names) > 1 or alike > 1):
        # Principal components share their variables, but each has its own slope.
        return "curve" if len(term.names) > 1 or len(term.variables) == 1 else "slope"
    if not crossed.isdisjoint(term.variables):
        return "interaction"
    return coding or "slope"
