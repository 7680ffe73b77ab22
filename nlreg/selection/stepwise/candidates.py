"""The models that stepwise selection can visit: subsets of a formula's terms, on the same rows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nlreg.errors import NlregError, collected_warnings, first_few, suggest
from nlreg.formula.design.survival import is_call
from nlreg.formula.language.algebra import Expansion, expand
from nlreg.formula.language.bars import is_random_term, slopes_and_groups
from nlreg.formula.language.lists import as_text, formulas_in
from nlreg.formula.language.parser import parse_formula
from nlreg.formula.language.syntax import deparse
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call
from nlreg.models.base.fitted import Fitted

# A model, as the positions of its terms among all the formula's, in the order that they entered.
Terms = tuple[int, ...]


class Move(NamedTuple):
    """Adding or dropping a `term`, which gives the model of these `terms`."""

    action: str
    term: int
    terms: Terms


class Candidates:
    """The terms of a call's formula, or of the first of its list.

    `call` has every term, and only the rows that are complete for them all; `sample` is its own.
    """

    def __init__(self, kind: type[Fitted], call: Call) -> None:
        self.kind = kind
        call, sample = kind.prepare(call)
        self.counts = {"n_missing": sample.n_missing, "n_excluded": sample.n_excluded}
        self.call = replace(call, formula=sample.design.expanded)
        if sample.n_missing:
            self.call = _on_rows(self.call, sample)
            with collected_warnings():
                sample = kind.prepare(self.call)[1]
        self.sample = sample
        first, *self.others = formulas_in(self.call.formula)
        self.left, right = parse_formula(first)
        self.expansion = found = expand(first, self.left, right, None)
        self.labels = [found.label(term) for term in found.terms]
        parts = [self._parts(term) for term in found.terms]
        # The terms that are marginal to each, as a and b are to a:b.
        self.margins = [
            {at for at, other in enumerate(parts) if other < own} if len(own) > 1 else set()
            for own in parts
        ]

    def _parts(self, term: tuple[int, ...]) -> frozenset[str]:
        """The expressions that a term multiplies, or that it is a smooth of."""
        node, label = self.expansion.nodes[term[0]], self.expansion.label(term)
        if is_random_term(node):
            slopes, groups = slopes_and_groups(node)
            return frozenset([*map(deparse, slopes), *(f"|{deparse(each)}" for each in groups)])
        for smooth in self.sample.plan.blueprint.smooths:
            if smooth.label == label:
                return frozenset(each.label for each in smooth.arguments if each.variables)
        return frozenset(self.expansion.labels[at] for at in term)

    @property
    def strata(self) -> list[int]:
        """Terms that define a survival model's likelihood, and so are never dropped."""
        nodes = [[self.expansion.nodes[at] for at in term] for term in self.expansion.terms]
        return [at for at, own in enumerate(nodes) if len(own) == 1 and is_call(own[0], "strata")]

    def named(self, argument: str, texts: Iterable[str]) -> list[int]:
        """The terms that an argument lists, each by its label or in a formula."""
        known = {_factors(self.expansion, term): at for at, term in enumerate(self.expansion.terms)}
        found: list[int] = []
        for text in texts:
            formula = text if "~" in text else f"~ {text}"
            right = parse_formula(f"~ `{text}`" if f"`{text}`" in self.labels else formula)[1]
            own = expand(formula, None, right, None)
            for term in own.terms:
                if (label := own.label(term)) == ".":
                    found += known.values()
                elif _factors(own, term) in known:
                    found.append(known[_factors(own, term)])
                else:
                    hint = suggest(label, self.labels) or f" It has {first_few(self.labels, 8)}."
                    raise NlregError(
                        f"{argument} names {label}, which is not a term of the formula.{hint}"
                    )
        return found

    def with_margins(self, terms: Iterable[int]) -> Terms:
        """These terms and all that are marginal to them, in the formula's order."""
        return tuple(sorted({each for term in terms for each in (term, *self.margins[term])}))

    def drops(self, terms: Terms, kept: Terms) -> list[Move]:
        needed = set(kept).union(*(self.margins[term] for term in terms))
        return [
            Move("drop", term, tuple(other for other in terms if other != term))
            for term in terms
            if term not in needed
        ]

    def additions(self, terms: Terms) -> list[Move]:
        """As in R, a term joins after those that are no higher in order of interaction."""
        present, all_terms = set(terms), self.expansion.terms
        return [
            Move("add", term, tuple(sorted((*terms, term), key=lambda at: len(all_terms[at]))))
            for term, margins in enumerate(self.margins)
            if term not in present and margins <= present
        ]

    def formula(self, terms: Terms) -> str:
        chosen = replace(self.expansion, terms=[self.expansion.terms[at] for at in terms])
        text = chosen.written_out(self.left)
        return as_text([text, *self.others]) if self.others else text

    def prepare(self, terms: Terms) -> tuple[Call, Sample]:
        """A model's call and rows. Any warning on them was given for the whole formula."""
        with collected_warnings():
            call, sample = self.kind.prepare(replace(self.call, formula=self.formula(terms)))
        return call, replace(sample, **self.counts)  # type: ignore[arg-type]

    def fit(self, terms: Terms) -> Fitted:
        return self.kind.learn(*self.prepare(terms))


def _factors(expansion: Expansion, term: tuple[int, ...]) -> frozenset[str]:
    return frozenset(expansion.labels[at] for at in term)


def _on_rows(call: Call, sample: Sample) -> Call:
    """The call on the sample's rows alone. With other data, it has the user's own `subset` back."""
    source = call.source
    assert source is not None
    given = source.first_given.get("subset", "TRUE" if source.subset is None else source.subset)
    first_given = source.first_given | {"subset": given if isinstance(given, str) else None}
    rows = np.array(sample.rows)
    return replace(call, source=replace(source, subset=rows, first_given=first_given))
