"""R's functions that make factors. Their levels are learned in training and replayed by label."""

import math
from dataclasses import replace

import numpy as np

from nlreg.data.columns import Factor
from nlreg.data.levels import (
    MISSING,
    Levels,
    Text,
    check_level_count,
    drop_unused,
    label_of,
    learn_levels,
    listed,
    respelt,
)
from nlreg.errors import FormulaError, check_choice, suggest
from nlreg.formula.language.registry import function
from nlreg.formula.language.values import Value, as_factor
from nlreg.terms.parametric.contrasts import CONTRASTS
from nlreg.terms.settings import count, flag, single


def _labels(plain: object) -> tuple[str, ...]:
    values = np.atleast_1d(np.asarray(plain)).tolist()
    return tuple(label_of(value) for value in values if not _is_na(value))


def _is_na(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


@function("factor", "factor")
def _factor(
    x: Factor,
    levels: object = None,
    labels: object = None,
    exclude: object = np.nan,
    ordered: object = None,
) -> Levels:
    learned = learn_levels(x)
    if exclude is None or (_labels(exclude) and not _has_na(exclude) and (x.codes < 0).any()):
        raise FormulaError(
            "A level for missing values, which R makes unless exclude holds NA, is not offered. "
            'Add NA to exclude, or write ifelse(is.na(g), "missing", as.character(g)).'
        )
    if levels is not None or _labels(exclude):
        chosen = learned.levels if levels is None else _labels(levels)
        if len(set(chosen)) < len(chosen):
            raise FormulaError(f"The levels {listed(chosen)} must all differ.")
        excluded = respelt(_labels(exclude), chosen)
        chosen = tuple(level for level in chosen if level not in excluded)
        if not set(chosen) & set(respelt(learned.levels, chosen)):
            raise FormulaError(f"None of its levels occurs. The values are {listed(x.levels)}.")
        learned = Levels(
            levels=chosen,
            ordered=x.ordered,
            sources=chosen,
            targets=np.arange(len(chosen)),
            commonest=MISSING,
        )
    if labels is not None:
        learned = _relabelled(learned, _labels(labels))
    return learned if ordered is None else replace(learned, ordered=flag("ordered", ordered))


def _has_na(plain: object) -> bool:
    return len(_labels(plain)) < np.size(np.asarray(plain))


def _relabelled(old: Levels, names: tuple[str, ...]) -> Levels:
    """As in R, levels of one name are merged, and a single name is numbered."""
    if len(names) == 1 and len(old.levels) > 1:
        names = tuple(f"{names[0]}{rank + 1}" for rank in range(len(old.levels)))
    if len(names) != len(old.levels):
        raise FormulaError(
            f"labels must name each of the levels {listed(old.levels)}. "
            "If the rows used lack a level, list them all in levels=."
        )
    position = {name: code for code, name in enumerate(dict.fromkeys(names))}
    targets = np.array([position[name] for name in names])
    commonest = MISSING if old.commonest == MISSING else int(targets[old.commonest])
    return Levels(
        levels=tuple(position),
        ordered=old.ordered,
        sources=old.sources,
        targets=targets,
        commonest=commonest,
    )


@function("factor", "as.factor")
def _as_factor(x: Factor) -> Levels:
    """Unlike factor(), it keeps a factor's unused levels, which count in as.numeric()."""
    used = learn_levels(x)
    if isinstance(x, Text):
        return used
    commonest = x.levels.index(used.levels[used.commonest])
    return Levels(
        levels=x.levels,
        ordered=x.ordered,
        sources=x.levels,
        targets=np.arange(len(x.levels)),
        commonest=commonest,
    )


@function("factor", "droplevels")
def _droplevels(x: Factor, exclude: object = np.nan) -> Levels:
    return _factor(x, exclude=exclude)


@function("factor", "ordered", "as.ordered")
def _ordered(
    x: Factor, levels: object = None, labels: object = None, exclude: object = np.nan
) -> Levels:
    return _factor(x, levels=levels, labels=labels, exclude=exclude, ordered=True)


@function("factor", "relevel")
def _relevel(x: Factor, ref: object) -> Levels:
    """The level `ref` first. As in R, a number is its rank, from 1."""
    learned, ref = _as_factor(x), single(ref)
    if not isinstance(ref, str):
        ref = x.levels[count("ref", ref, most=len(x.levels)) - 1]
    if ref not in x.levels:
        advice = suggest(ref, x.levels[:1000]) or f" The levels are {listed(x.levels, 8)}."
        raise FormulaError(f"There is no level {ref!r}.{advice}")
    levels = tuple(sorted(learned.levels, key=lambda level: level != ref))
    commonest = levels.index(learned.levels[learned.commonest])
    return Levels(
        levels=levels,
        ordered=False,
        sources=levels,
        targets=np.arange(len(levels)),
        commonest=commonest,
    )


@function("factor", "C")
def _contrasts(
    x: Factor, contr: object = None, how_many: object = None, base: object = None
) -> Levels:
    """A factor with the first `how_many` of the named contrasts, and the baseline `base`."""
    levels = _as_factor(x) if base is None else _relevel(x, base)
    if isinstance(single(how_many), str):
        raise FormulaError(f"how.many must be a number. For a baseline, write base={how_many!r}.")
    if how_many is not None:
        levels = replace(levels, how_many=count("how.many", how_many))
    if contr is None:
        return levels
    return replace(levels, contrasts=check_choice("contr", contrast_named(str(contr)), CONTRASTS))


def contrast_named(name: str) -> str:
    """R's contr.sum and sum, and patsy's Sum, as "sum"."""
    return name.removeprefix("contr.").lower()


@function("rowwise", "interaction")
def _interaction(x: Value, *more: Value, drop: Value = None) -> Value:
    """A level for each combination that occurs, the first factor varying fastest."""
    joint = drop_unused(as_factor(x))
    for other in map(as_factor, more):
        missing = (joint.codes < 0) | (other.codes < 0)
        pairs = other.codes.astype(np.int64) * len(joint.levels) + joint.codes
        seen = np.unique(pairs[~missing])
        check_level_count(len(seen), "The factor")
        places = (divmod(pair, len(joint.levels)) for pair in seen.tolist())
        levels = tuple(f"{joint.levels[low]}.{other.levels[high]}" for high, low in places)
        if len(set(levels)) < len(levels):
            raise FormulaError(
                "Two combinations would have the same name, because their levels contain dots. "
                "Write a:b."
            )
        joint = Factor(np.where(missing, -1, np.searchsorted(seen, pairs)).astype(np.int32), levels)
    return joint
