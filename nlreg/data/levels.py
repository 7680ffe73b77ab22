"""The levels of factors: their labels, their order, and matching them by label."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from nlreg.data.columns import Factor
from nlreg.errors import DataError, first_few, suggest
from nlreg.records import Floats, Ints, record, require, shapes, within

MAX_LEVELS = 200_000
MISSING, UNSEEN = -1, -2

_NUMBER = re.compile(r"\s*[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?\s*").fullmatch


class Text(Factor):
    """Text, whose levels have no order of their own. as.numeric() reads its labels."""


def label_of(value: object) -> str:
    """The label of a level. 3, 3.0 and "3" have the same one."""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating):
        number = float(value)
        return str(int(number)) if number.is_integer() and abs(number) < 1e18 else f"{number:.15g}"
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value)


def alphabetical(label: str) -> tuple[str, str]:
    """A sort key that ignores case and accents, and on a tie puts lower case first."""
    folded = label.casefold()
    if not folded.isascii():
        letters = unicodedata.normalize("NFKD", folded)
        folded = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return folded, label.swapcase()


def check_level_count(count: int, what: str) -> None:
    """Refuse a factor past the limit, before its levels are labelled and sorted."""
    if count > MAX_LEVELS:
        raise DataError(
            f"{what} has {count:,} levels, and the limit is {MAX_LEVELS:,}. "
            "If it identifies rows, leave it out; otherwise group its levels."
        )


def translate(codes: Ints, targets: Sequence[int] | Ints) -> Ints:
    """targets[codes], with missing codes left missing."""
    return np.array([*targets, MISSING], dtype=np.int32).take(codes)


def codes_in(factor: Factor, levels: Sequence[str], absent: int = UNSEEN) -> Ints:
    """The position in `levels` of each row's label, or `absent`."""
    if factor.levels == levels:
        return factor.codes
    position = {level: code for code, level in enumerate(levels)}
    return translate(factor.codes, [position.get(level, absent) for level in factor.levels])


def text_from(codes: Ints, labels: Sequence[str | None]) -> Text:
    """Text from positions in `labels`, which may repeat, be in any order, and be None for NA."""
    levels = tuple(sorted({label for label in labels if label is not None}, key=alphabetical))
    position: dict[str | None, int] = {level: code for code, level in enumerate(levels)}
    return Text(translate(codes, [position.get(label, MISSING) for label in labels]), levels)


def factor_from_numbers(x: Floats) -> Factor:
    """A level for each distinct number, in increasing order."""
    values = np.unique(x[~np.isnan(x)])
    check_level_count(len(values), "The factor")
    codes = np.where(np.isnan(x), MISSING, np.searchsorted(values, x))
    labels = [label_of(value) for value in values.tolist()]
    levels = tuple(dict.fromkeys(labels))
    return Factor(codes_in(Factor(codes.astype(np.int32), tuple(labels)), levels), levels)


def level_counts(factor: Factor) -> Ints:
    """The number of rows at each level."""
    return np.bincount(factor.codes.ravel() + 1, minlength=len(factor.levels) + 1)[1:]


def drop_unused(factor: Factor) -> Factor:
    """The same values, with only the levels that occur."""
    used = level_counts(factor) > 0
    if used.all():
        return Factor(factor.codes, factor.levels, factor.ordered)
    levels = tuple(level for level, keep in zip(factor.levels, used, strict=True) if keep)
    return Factor(translate(factor.codes, np.cumsum(used) - 1), levels, factor.ordered)


def labels_of(factor: Factor) -> np.ndarray:
    """Each row's label, with None where it is missing."""
    return np.array([*factor.levels, None], dtype=object)[np.atleast_1d(factor.codes)]


def listed(labels: Iterable[str], most: int = 5) -> str:
    """The first few labels, for a message."""
    return first_few([repr(label[:60]) for label in labels], most)


def unseen_error(what: str, unseen: Sequence[str], known: Sequence[str]) -> DataError:
    """The error for levels that the model has no coefficient for."""
    noun = "levels" if len(unseen) > 1 else "level"
    return DataError(
        f"{what} has the {noun} {listed(unseen)}, not seen in training, "
        f"where it had {listed(known, 8)}.{suggest(unseen[0], known[:1000])} "
        "Recode or remove those rows."
    )


def number_in(label: str) -> float:
    """The number that a label spells, or NaN."""
    return float(label) if _NUMBER(label) else np.nan


def _in_float32(label: str) -> float:
    """The number that a label spells, rounded to float32; NaN if float32 holds it exactly."""
    number = number_in(label)
    if not abs(number) < 2**23:  # beyond, float32 holds no fractions
        return np.nan
    single = np.float32(number)
    return np.nan if float(str(single)) == float(single) else float(single)


def respelt(labels: Sequence[str], known: Collection[str]) -> Sequence[str]:
    """`labels`, with each unknown number respelt as the known label of the same float32.

    So 0.1 and 0.100000001490116, which is 0.1 in float32, name one level.
    """
    known = set(known)
    unknown = {label: _in_float32(label) for label in labels if label not in known}
    widened = {label: label_of(value) for label, value in unknown.items() if not np.isnan(value)}
    if not widened:
        return labels
    by_widened = {label_of(_in_float32(level)): level for level in sorted(known)}
    spelling = {
        label: wide if wide in known else by_widened.get(label, label)
        for label, wide in widened.items()
    }
    return [spelling.get(label, label) for label in labels]


@record("levels")
class Levels:
    """A factor as it was in training: the label `sources[i]` has the level `targets[i]`.

    Any other label is unseen. `commonest` is the level that stands in for it in a held-out fold;
    MISSING there says that the user listed the levels, so that any other label is a missing value.
    `contrasts` and `how_many` are those of C().
    """

    levels: tuple[str, ...]
    ordered: bool
    sources: tuple[str, ...]
    targets: Ints
    commonest: int
    contrasts: str = ""
    how_many: int | None = None

    def validate(self) -> None:
        shapes(self, {"n": len(self.sources)}, targets="n")
        require(self.levels, "there are no levels")
        within(self, "targets", 0, len(self.levels) - 1)
        within(self, "commonest", MISSING, len(self.levels) - 1)
        require(self.how_many is None or self.how_many > 0, "there are no contrasts")

    @cached_property
    def _target(self) -> dict[str, int]:
        return dict(zip(self.sources, self.targets.tolist(), strict=True))

    @cached_property
    def _unchanged(self) -> bool:
        return self._target == {level: code for code, level in enumerate(self.levels)}

    def __call__(self, factor: Factor) -> Factor:
        """`factor` in these levels, with the code UNSEEN for a label that has none."""
        if factor.levels == self.levels and self._unchanged:
            return Factor(factor.codes, self.levels, self.ordered)
        absent = MISSING if self.commonest == MISSING else UNSEEN
        targets = [
            self._target.get(level, absent) for level in respelt(factor.levels, self.sources)
        ]
        return Factor(translate(factor.codes, targets), self.levels, self.ordered)


def named_as_typed(levels: Levels) -> Levels:
    """The levels of float32 numbers as 0.1, and not as 0.100000001490116."""
    if levels.levels != levels.sources:
        return levels
    names = tuple(map(_as_typed, levels.levels))
    return replace(levels, levels=names) if len(set(names)) == len(names) else levels


def _as_typed(label: str) -> str:
    if len(label) < 12 or np.isnan(value := _in_float32(label)) or label_of(value) != label:
        return label
    return label_of(float(str(np.float32(value))))


def learn_levels(factor: Factor, *, intervals: bool = False) -> Levels:
    """The levels that occur. Of `intervals`, an empty one joins the nearest below, or above."""
    counts = level_counts(factor)
    used = counts > 0
    if not used.any():
        raise DataError(
            "Every value is missing, so there is nothing to learn from. Leave the variable out."
        )
    levels = tuple(level for level, keep in zip(factor.levels, used.tolist(), strict=True) if keep)
    sources = factor.levels if intervals else levels
    targets = np.maximum(np.cumsum(used) - 1, 0) if intervals else np.arange(len(levels))
    return Levels(
        levels=levels,
        ordered=factor.ordered,
        sources=sources,
        targets=targets,
        commonest=int(counts[used].argmax()),
    )
