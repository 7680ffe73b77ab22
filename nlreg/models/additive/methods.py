"""The terms of an additive model, and its inference, in the words of a paper's Methods."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from nlreg.formula.design.design import Term
from nlreg.formula.design.inputs import Input
from nlreg.models.additive.engine.sandwich import AVERAGED
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.additive.linear_predictor import Addend, LinearPredictor
from nlreg.report.labels import named
from nlreg.report.prose import capitalised, listed, one, sentences
from nlreg.report.rounding import format_number
from nlreg.terms.smooth.bs_re import LevelBasis
from nlreg.terms.smooth.level_curves import LevelCurves

_SHAPED, _LOCAL = "Meyer 2012; Pya and Wood 2015", "Cleveland 1979"
# A basis is cited by the first of these phrases that is in its description.
_SOURCES = {
    "tensor": "Wood 2006",
    **dict.fromkeys(("increasing", "decreasing", "convex", "concave"), _SHAPED),
    "thin plate": "Wood 2003",
    "P-spline": "Eilers and Marx 1996",
    "Duchon": "Duchon 1977",
    "Gaussian process": "Kammann and Wand 2003",
    "smoothing spline": "Green and Silverman 1994",
    "local": _LOCAL,
    "": "Wood 2017",
}
_RECODED = re.compile(r"(factor|as\.factor|ordered|relevel|droplevels|C)\((`[^`]+`|[\w.]+)[,)]")
_EXPANSIONS = {
    "poly": "a polynomial of degree {count} in {name}",
    "bs": "a B-spline in {name} with {count} degrees of freedom",
    "ns": "a natural cubic spline in {name} with {count} degrees of freedom",
}


def input_name(given: Input) -> str:
    """An expression's name. One that only makes a factor, or recodes it, has its variable's."""
    recodes = _RECODED.match(given.label)
    return named(recodes[2] if recodes else given.label)


def terms_in_words(fit: FittedAdditive) -> str:
    """Terms of one kind share a sentence, and formulas that are alike are described once."""
    names: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for first, *_ in fit.predictors_by_formula:
        names[_formula_in_words(first)].append(first.name or "")
    texts = []
    for clauses, own in names.items():
        if len(names) > 1:
            opening, *others = clauses or ["the model had only a constant"]
            clauses = (f"for {listed(own)}, {opening}", *others)
        texts += [f"{capitalised(clause)}." for clause in clauses]
    if len(names) > 1 and fit.family.legend:
        texts.insert(0, f"In this family, {fit.family.legend}.")
    return sentences(*texts)


def _formula_in_words(predictor: LinearPredictor) -> tuple[str, ...]:
    """Sentences, without their capitals and full stops."""
    clauses = _smooths([term for term in predictor.terms if term.smooth and not term.is_random])
    if any("id" in each.options for each in predictor.design.smooths):
        clauses.append("smooths with the same id in the formula shared a smoothing parameter")
    if parametric := _parametric(predictor.design.terms):
        clauses.append(f"the model {'also ' if clauses else ''}had {parametric}")
    if random := [term for term in predictor.terms if term.is_random]:
        how = "independent and normally" if len(random) > 1 else "normally"
        verb = "further included" if clauses else "included"
        clauses.append(f"the model {verb} {_random(random)}, assumed to be {how} distributed")
    if offsets := [named(each.label) for each in predictor.design.offsets]:
        clauses.append(f"the offset was {' + '.join(offsets)}")
    return tuple(clauses)


def _smooths(terms: Sequence[Addend]) -> list[str]:
    """A clause for each basis, with the sizes that it had."""
    by_basis: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for term in terms:
        assert term.smooth is not None
        basis, _, size = term.smooth.description.rpartition("; ")[2].partition(", ")
        if df := re.search(r"\bdf = ([\d.]+)", term.label):
            size = f"{df[1]} degrees of freedom"
        by_basis[basis][size].append(_smoothed(term))
    clauses = []
    for basis, sizes in by_basis.items():
        names = [name for own in sizes.values() for name in own]
        source = _source(f"{basis} {list(sizes)}")
        usual, *others = sorted(sizes, key=lambda size: -len(sizes[size]))
        size = f" with {_size(usual)}" if usual else ""
        if others:
            size += f" ({'; '.join(f'{each} for {listed(sizes[each])}' for each in others)})"
        subject = f"the smooth effect of {names[0]} was"
        if len(names) > 1:
            subject = f"the smooth effects of {listed(names)} were each"
        clauses.append(f"{subject} represented by {one(basis)} ({source}){size}")
    return clauses


def _source(description: str) -> str:
    return next(key for phrase, key in _SOURCES.items() if phrase in description)


def _size(size: str) -> str:
    return listed(re.sub(r"\bk = ", "basis dimension k = ", size).split(", "))


def _smoothed(term: Addend) -> str:
    assert term.call is not None
    names, by = [named(each) for each in term.call.input_labels], term.call.by_argument
    text = names[0]
    if term.smooth and isinstance(term.smooth.basis, LevelCurves):
        factors = [named(each.label) for each in term.call.arguments if each.levels]
        along = listed(name for name in names if name not in factors)
        return f"{along} by {listed(factors)} as deviations that sum to zero"
    if len(names) > 1:
        text = " × ".join(names) if term.call.function == "ti" else f"{listed(names)} jointly"
    if term.call.is_summed:
        times = f", times {named(by.label)}," if by and not by.levels else ""
        text += f"{times} summed over the columns of each row"
    if by is None or (term.call.is_summed and not by.levels):
        return text
    return (
        f"{text} at each level of {named(by.label)}"
        if by.levels
        else f"{named(by.label)} as it varies with {text}"
    )


class RandomTerm(NamedTuple):
    """The `effect`, such as "slope in x", varies between the `size` levels of `groups`."""

    groups: str
    size: int
    effect: str


def random_term(term: Addend) -> RandomTerm:
    assert term.call is not None and term.smooth is not None
    inputs = [*term.call.arguments, *filter(None, [term.call.by_argument])]
    groups = " × ".join(named(each.label) for each in inputs if each.levels)
    along = " × ".join(named(each.label) for each in inputs if not each.levels)
    assert isinstance(term.smooth.basis, LevelBasis)
    count = term.smooth.basis.groups * len(term.smooth.labels)
    if not isinstance(term.smooth.basis, LevelCurves):
        return RandomTerm(groups, count, f"slope in {along}" if along else "intercept")
    return RandomTerm(groups, count, f"curve in {along}")


def _random(terms: Sequence[Addend]) -> str:
    """Those of the same groups are named together."""
    by_groups: dict[str, list[str]] = defaultdict(list)
    for term in terms:
        assert term.smooth is not None
        groups, count, effect = random_term(term)
        if basis := term.smooth.description.partition("; ")[2]:
            effect += f" ({basis})"
        where = f" for each of the {count:,} levels of {groups}" if groups else ""
        by_groups[where].append(f"a random {effect}")
    return ", and ".join(listed(kinds) + where for where, kinds in by_groups.items())


def _parametric(terms: Sequence[Term]) -> str:
    lines, bases, factors, products = [], [], [], []
    for term in terms:
        if len(term.inputs) > 1:
            products.append(" × ".join(map(input_name, term.inputs)))
        elif term.inputs[0].levels:
            factors.append(input_name(term.inputs[0]))
        elif len(term.names) > 1:
            bases.append(_expansion(term))
        else:
            lines.append(named(term.label))
    pieces = [
        *_some(lines, "a linear term in", "linear terms in"),
        *bases,
        *_some(factors, "the categorical predictor", "the categorical predictors"),
        *_some(products, "the interaction", "the interactions"),
    ]
    if len(pieces) > 2 and any(" and " in piece for piece in pieces):
        return f"{'; '.join(pieces[:-1])}; and {pieces[-1]}"
    return ", and ".join(pieces) if len(pieces) == 2 and " and " in pieces[0] else listed(pieces)


def _some(names: list[str], singular: str, plural: str) -> list[str]:
    return [f"{plural if len(names) > 1 else singular} {listed(names)}"] if names else []


def _expansion(term: Term) -> str:
    function, count = term.label.partition("(")[0], len(term.names)
    is_plain = len(term.variables) == 1 and term.label.startswith(
        f"{function}({term.variables[0]},"
    )
    if function in _EXPANSIONS and is_plain:
        return _EXPANSIONS[function].format(name=named(term.variables[0]), count=count)
    return f"the {count} columns of {named(term.label)}"


def parameters_in_words(fit: FittedAdditive) -> str:
    """The family's own, such as the negative binomial's theta."""
    family = fit.family
    values = [f"{name} = {format_number(at, 3)}" for name, at in family.parameters.items()]
    if not values or family.is_robust or family.classes:
        return ""
    how = "estimated as" if family.estimated else "fixed at"
    subject = "parameters were" if len(values) > 1 else "parameter was"
    return f"The family's own {subject} {how} {listed(values)}."


def covariance_in_words(fit: FittedAdditive) -> str:
    adjusted = fit.solution.adjusted
    if adjusted is not None and adjusted.clusters:
        return (
            f"Standard errors allow for {adjusted.clusters:,} clusters of observations, by the "
            f"{adjusted.kind} sandwich estimator (Liang and Zeger 1986)."
        )
    if adjusted is not None and fit.has_sandwich:
        return (
            f"Standard errors are robust to unequal variance, by the {adjusted.kind} sandwich "
            "estimator (MacKinnon and White 1985)."
        )
    if adjusted is not None and adjusted.kind == AVERAGED:
        return "Standard errors and p-values allow for the uncertainty of the errors' correlation."
    if fit.covariance_name:
        return (
            "Confidence intervals come from the Bayesian covariance of the coefficients, with a "
            "correction for the uncertainty of the smoothing parameters "
            "(Wood, Pya and Säfken 2016)."
        )
    terms = [term for each in fit.predictors for term in each.terms if not term.is_random]
    sources = {_source(term.smooth.description) for term in terms if term.smooth}
    if sources & {_SHAPED, _LOCAL}:
        return "Confidence intervals are approximate, from the covariance of the coefficients."
    if sources:
        return (
            "Confidence intervals come from the Bayesian covariance of the coefficients (Marra and "
            "Wood 2012)."
        )
    return "" if fit.family.is_linear else "Confidence intervals are Wald intervals."
