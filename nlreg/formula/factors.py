"""R's functions that make factors. Their levels are learned in training and replayed by label."""

from dataclasses import replace

import numpy as np

from nlreg.errors import FormulaError, check_choice, suggest
from nlreg.formula.levels import (
    MISSING,
    Levels,
    check_level_count,
    drop_unused,
    label_of,
    learn_levels,
    listed,
)
from nlreg.formula.registry import function
from nlreg.formula.values import Value, as_factor
from nlreg.terms.columns import Factor
from nlreg.terms.contrasts import CONTRASTS
from nlreg.terms.settings import count, flag, single


def _labels(plain: object) -> tuple[str, ...]:
    values = np.atleast_1d(np.asarray(plain)).tolist()
    return tuple(label_of(value) for value in values if value is not None and value == value)


@function("factor", "factor", "as.factor", "droplevels")
def _factor(
    x: Factor, levels: object = None, labels: object = None, *, ordered: object = None
) -> Levels:
    learned = learn_levels(x)
    if levels is not None:
        chosen = _labels(levels)
        if len(set(chosen)) < len(chosen):
            raise FormulaError(f"The levels {listed(chosen)} must all differ.")
        if not set(chosen) & set(x.levels):
            raise FormulaError(f"None of these levels occurs. The values are {listed(x.levels)}.")
        learned = Levels(chosen, x.ordered, chosen, np.arange(len(chosen)), MISSING)
    if labels is not None:
        names = _labels(labels)
        if len(names) != len(learned.sources):
            raise FormulaError(f"labels must name each of the levels {listed(learned.sources)}.")
        position = {name: code for code, name in enumerate(dict.fromkeys(names))}
        targets = np.array([position[name] for name in names])
        commonest = MISSING if levels is not None else int(targets[learned.commonest])
        learned = Levels(tuple(position), x.ordered, learned.sources, targets, commonest)
    return learned if ordered is None else replace(learned, ordered=flag("ordered", ordered))


@function("factor", "ordered", "as.ordered")
def _ordered(x: Factor, levels: object = None, labels: object = None) -> Levels:
    return _factor(x, levels, labels, ordered=True)


@function("factor", "relevel")
def _relevel(x: Factor, ref: object) -> Levels:
    """The level `ref` first. As in R, a number is its rank, from 1."""
    learned, ref = learn_levels(x), single(ref)
    if not isinstance(ref, str):
        ref = x.levels[count("ref", ref, most=len(x.levels)) - 1]
    if ref not in x.levels:
        advice = suggest(ref, x.levels[:1000]) or f" The levels are {listed(x.levels, 8)}."
        raise FormulaError(f"There is no level {ref!r}.{advice}")
    levels = tuple(sorted(learned.levels, key=lambda level: level != ref))
    commonest = levels.index(learned.levels[learned.commonest])
    return Levels(levels, False, levels, np.arange(len(levels)), commonest)


@function("factor", "C")
def _contrasts(x: Factor, contr: object = None, base: object = None) -> Levels:
    """A factor with the named contrasts, and for treatment contrasts, this baseline."""
    if contr is None and base is None:
        return learn_levels(x)
    named = "treatment" if contr is None else contrast_named(str(contr))
    coding = check_choice("contr", named, CONTRASTS)
    return replace(learn_levels(x) if base is None else _relevel(x, base), contrasts=coding)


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
            raise FormulaError("Two combinations have one name, as levels hold dots. Write a:b.")
        joint = Factor(np.where(missing, -1, np.searchsorted(seen, pairs)).astype(np.int32), levels)
    return joint
