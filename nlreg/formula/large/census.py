"""The pass that tries a design on all the rows, after it was learned on a sample.

It counts the rows that are used, summarises the smooths' variables, and finds a row for each level
or combination of levels that the sample lacks, such as one of factor(round(x)).
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nlreg.data.columns import Factor
from nlreg.data.frames import Frame
from nlreg.data.large.distribution import Distribution, Tallier, Tally
from nlreg.data.large.sieve import Keys, row_keys
from nlreg.data.large.source import LargeData
from nlreg.data.large.survey import Kept, first_of_each
from nlreg.data.levels import Levels
from nlreg.data.reading import check_finite
from nlreg.data.table import Table, missing_rows
from nlreg.errors import DataError
from nlreg.formula.design.design import Design
from nlreg.formula.design.inputs import Input, numeric_columns
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.language.values import Value, as_factor
from nlreg.formula.large.reader import Reader, inputs_of
from nlreg.formula.sample import Sample
from nlreg.records import Bools


class _Watching(Scope):
    """It keeps every factor as it was before it was put into the design's levels."""

    def __init__(self, design: Design, table: Table) -> None:
        plain = design.scope(table)
        super().__init__(table, plain.variables, plain.functions)
        self.design, self.factors = design, list[Factor]()

    def recode(self, levels: Levels, value: Value, label: str) -> Factor:
        self.factors.append(as_factor(value))
        return super().recode(levels, value, label)

    def cells(self) -> list[Keys]:
        """For each factor, and each term of several factors, a key for each row's levels."""
        for each in inputs_of(self.design):
            each.value(self)
        groups = [term.inputs for term in self.design.terms]
        groups += [
            (*call.arguments, *filter(None, [call.by_argument])) for call in self.design.smooths
        ]
        crossed = [[each.value(self) for each in group if each.levels] for group in groups]
        together = [[factor] for factor in self.factors] + [own for own in crossed if len(own) > 1]
        return [row_keys([np.full(self.n, at), *own], self.n) for at, own in enumerate(together)]


class _Counted(NamedTuple):
    """`novel` has a row for each of the `cells` that the sample lacks."""

    used: int
    undefined: Counter[str]
    tallies: list[Tally]
    novel: Kept
    cells: Keys


class Census(NamedTuple):
    """`undefined` counts, by an input's label, the rows where it is NaN and its columns are not."""

    used: int
    undefined: dict[str, int]
    distributions: dict[str, Distribution]
    novel: Table


@dataclass(frozen=True)
class _Counter:
    reader: Reader
    names: Sequence[str]
    omit: bool
    smoothed: list[Input]
    talliers: list[Tallier]
    known: Keys

    def of_batch(self, batch: Any) -> _Counted | None:
        table, _, weights = self.reader.columns.read(Frame(batch), self.names)
        if not table.n:
            return None
        scope = _Watching(self.reader.design, table)
        cells, missing = scope.cells(), self.reader.missing(scope, weights)
        undefined = self._undefined(scope, missing)
        if missing and not self.omit:
            raise DataError(
                f"Values are missing in {', '.join(list(missing)[:6])}. To leave those rows out, "
                "pass na_action='omit'."
            )
        complete = ~reduce(np.logical_or, missing.values(), np.zeros(table.n, bool))
        used: Any = complete if missing else slice(None)
        pairs = zip(self.talliers, self.smoothed, strict=True)
        tallies = [tallier.of(np.asarray(each.value(scope))[used]) for tallier, each in pairs]
        rows, new = [np.zeros(0, np.intp)], [self.known[:0]]
        for keys in cells:
            is_new = self.known.take(self.known.searchsorted(keys), mode="clip") != keys
            rows.append(np.flatnonzero(is_new & complete))
            new.append(keys[rows[-1]])
        novel = Kept.of(table.take(np.concatenate(rows)))
        return _Counted(int(complete.sum()), undefined, tallies, *_firsts(novel, np.hstack(new)))

    def _undefined(self, scope: Scope, missing: dict[str, Bools]) -> Counter[str]:
        """An infinite value is refused, unless its row is left out for another reason."""
        counts: Counter[str] = Counter()
        for each in inputs_of(self.reader.design):
            if each.levels or (rows := missing.get(each.label)) is None:
                continue
            for name in each.variables:
                if (explained := missing_rows(scope.table.columns[name])) is not None:
                    rows = rows & ~explained
            if rows.any():
                with np.errstate(all="ignore"):
                    values = numeric_columns(scope.replay(each.expression))
                alone = rows & (sum(missing.values()) == 1)
                check_finite(
                    each.label, values[alone], "Change the expression or remove such rows."
                )
                counts[each.label] = (
                    np.isnan(values[rows]).reshape(rows.sum(), -1).any(axis=1).sum()
                )
        return counts

    def merge(self, parts: Sequence[_Counted]) -> _Counted:
        used, undefined, tallies, novel, cells = zip(*parts, strict=True)
        return _Counted(
            sum(used),
            sum(undefined, Counter()),
            list(map(Tallier.merge, self.talliers, zip(*tallies, strict=True))),
            *_firsts(Kept.joined(novel), np.concatenate(cells)),
        )


def _firsts(rows: Kept, cells: Keys) -> tuple[Kept, Keys]:
    first = first_of_each(pd.factorize(cells, sort=True)[0], rows.keys)
    return rows.take(first), cells[first]


def take_census(
    source: LargeData,
    reader: Reader,
    names: Sequence[str],
    sample: Sample,
    table: Table,
    omit: bool,
) -> Census:
    """`table` has all the columns `names`, in the rows of the `sample`."""
    design = reader.design
    by_label = {each.label: each for call in design.smooths for each in call.arguments}
    smoothed = [each for each in by_label.values() if not each.levels]
    talliers = [Tallier(np.asarray(each.value(sample.scope))) for each in smoothed]
    known = np.unique(np.concatenate([np.zeros(1, np.uint64), *_Watching(design, table).cells()]))
    counter = _Counter(reader, names, omit, smoothed, talliers, known)
    counted = source.reduce(counter.of_batch, names, counter.merge)
    assert counted is not None
    distributions = {
        each.label: tallier.distribution(tally)
        for each, tallier, tally in zip(smoothed, talliers, counted.tallies, strict=True)
    }
    once = np.unique(counted.novel.keys, return_index=True)[1]
    return Census(
        counted.used, dict(counted.undefined), distributions, counted.novel.table.take(once)
    )
