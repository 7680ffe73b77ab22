"""R's functions of numbers: those that work row by row, summaries, and vectors of constants.

Summaries ignore missing values, with or without na.rm.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from nlreg.data.columns import Factor
from nlreg.data.levels import (
    Text,
    codes_in,
    drop_unused,
    labels_of,
    listed,
    number_in,
    text_from,
)
from nlreg.errors import FormulaError
from nlreg.formula.language.operators import MAX_SEQUENCE, binary, days_in, per_level, sequence
from nlreg.formula.language.registry import function
from nlreg.formula.language.syntax import ELEMENT
from nlreg.formula.language.values import (
    Logical,
    Matrix,
    Value,
    as_factor,
    is_missing,
    logical,
    numbers,
)
from nlreg.records import Floats
from nlreg.terms.base import Basis, check_size
from nlreg.terms.knots import observed, quantiles
from nlreg.terms.settings import count, number


def _special(name: str) -> Callable[[Floats], Floats]:
    """A function of scipy.special, which is imported when it is first called."""

    def evaluate(x: Floats) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(x)

    return evaluate


def _variance(x: Floats) -> float:
    return float(np.var(x, ddof=1)) if len(x) > 1 else np.nan


_ELEMENTWISE: dict[str, Callable[[Floats], Any]] = {
    **{name: getattr(np, name) for name in ("abs", "sqrt", "exp", "expm1", "sign", "square")},
    **{name: getattr(np, name) for name in ("log2", "log10", "log1p", "floor", "ceil", "trunc")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "cbrt")},
    **{
        prefix + name: getattr(np, "arc" + name)
        for prefix in ("a", "arc")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    "ceiling": np.ceil,
    "-": np.negative,
    "+": np.positive,
    "offset": np.asarray,
    "plogis": _special("expit"),
    "qlogis": _special("logit"),
    "pnorm": _special("ndtr"),
    "qnorm": _special("ndtri"),
    "gamma": _special("gamma"),
    "lgamma": _special("gammaln"),
}
_SUMMARIES: dict[str, Callable[[Floats], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "sd": lambda x: np.sqrt(_variance(x)),
    "var": _variance,
    "np.std": np.std,
    "np.var": np.var,
    "IQR": lambda x: np.diff(quantiles(x, np.array([0.25, 0.75]))),
    "mad": lambda x: 1.4826 * np.median(np.abs(x - np.median(x))),
}
_POOLED_SUMMARIES: dict[str, Callable[[Floats], Any]] = {
    "min": np.min,
    "max": np.max,
    "sum": np.sum,
    "range": lambda x: [x.min(), x.max()],
}


def _register_tables() -> None:
    def elementwise(of: Callable[[Floats], Any]) -> Callable[..., Value]:
        return lambda x: of(numbers(x))

    def summary(of: Callable[[Floats], Any]) -> Callable[..., Value]:
        return lambda x, *, na_rm=True: np.atleast_1d(of(_pooled(x)))

    def pooled(of: Callable[[Floats], Any]) -> Callable[..., Value]:
        return lambda x, *more, na_rm=True: np.atleast_1d(of(_pooled(x, *more)))

    for name, of in _ELEMENTWISE.items():
        function("rowwise", name)(elementwise(of))
    for name, of in _SUMMARIES.items():
        function("summary", name)(summary(of))
    for name, of in _POOLED_SUMMARIES.items():
        function("summary", name)(pooled(of))


def _pooled(*values: Value) -> Floats:
    each = (x.values if isinstance(x, Matrix) else numbers(x) for x in values)
    return observed(np.concatenate(list(map(np.ravel, each))))


_register_tables()


@function("rowwise", "I", "(", "identity", "as.vector")
def _identity(x: Value) -> Value:
    return x


@function("rowwise", "!")
def _not(x: Value) -> Value:
    return logical(numbers(x) == 0, is_missing(x))


@function("rowwise", "log")
def _log(x: Value, base: Value = None) -> Value:
    return np.log(numbers(x)) if base is None else np.log(numbers(x)) / np.log(numbers(base))


@function("rowwise", "np.power", "np.pow")
def _power(x: Value, power: Value) -> Value:
    return binary("^", x, power)


@function("rowwise", "atan2", "arctan2")
def _atan2(y: Value, x: Value) -> Value:
    return np.arctan2(numbers(y), numbers(x))


@function("rowwise", "round")
def _round(x: Value, digits: Value = None) -> Value:
    """To the nearer of the two neighbouring decimals as doubles, and on a tie the even one."""
    values, scale = numbers(x), 1.0 if digits is None else 10.0 ** np.rint(numbers(digits))
    low, high = np.floor(values * scale), np.ceil(values * scale)
    down, up = values - low / scale, high / scale - values
    rounded = np.where((down < up) | ((down == up) & (low % 2 == 0)), low, high) / scale
    return np.where(np.isfinite(rounded), rounded, values)


@function("rowwise", "signif")
def _signif(x: Value, digits: Value = None) -> Value:
    magnitude = np.floor(np.log10(np.abs(np.where(numbers(x) == 0, 1, numbers(x)))))
    return _round(x, (6 if digits is None else numbers(digits)) - 1 - magnitude)


@function("rowwise", "xor")
def _xor(x: Value, y: Value) -> Value:
    return binary("!=", _not(x), _not(y))


@function("rowwise", "pmax", "np.maximum")
def _pmax(x: Value, *more: Value, na_rm: Value = None) -> Value:
    return reduce(np.fmax if _is_true(na_rm) else np.maximum, map(numbers, (x, *more)))


@function("rowwise", "pmin", "np.minimum")
def _pmin(x: Value, *more: Value, na_rm: Value = None) -> Value:
    return reduce(np.fmin if _is_true(na_rm) else np.minimum, map(numbers, (x, *more)))


def _is_true(flag: Value) -> bool:
    return flag is not None and bool(np.all(numbers(flag) == 1))


@function("rowwise", "np.clip")
def _clip(x: Value, low: Value, high: Value) -> Value:
    x = x if low is None else _pmax(x, low)
    return x if high is None else _pmin(x, high)


@function("rowwise", "ifelse", "if_else", "np.where")
def _ifelse(test: Value, yes: Value, no: Value) -> Value:
    chosen, unknown = numbers(test) != 0, is_missing(test)
    if isinstance(yes, Factor) or isinstance(no, Factor):
        first, second = as_factor(yes), as_factor(no)
        labels = tuple(dict.fromkeys(first.levels + second.levels))
        codes = np.where(chosen, codes_in(first, labels), codes_in(second, labels))
        return text_from(np.where(unknown, -1, codes), labels)
    values = np.where(unknown, np.nan, np.where(chosen, numbers(yes), numbers(no)))
    return Logical(values) if _is_logical(yes) and _is_logical(no) else values


def _is_logical(value: Value) -> bool:
    """Whether R holds a value as a logical, as it does a plain NA."""
    return isinstance(value, Logical) or bool(np.ndim(numbers(value)) == 0 and is_missing(value))


@function("rowwise", "is.na", "np.isnan")
def _is_na(x: Value) -> Value:
    return logical(is_missing(x))


@function("rowwise", "is.finite", "np.isfinite")
def _is_finite(x: Value) -> Value:
    return logical(np.isfinite(numbers(x)))


@function("rowwise", "as.numeric", "as.double")
def _as_numeric(x: Value) -> Floats:
    """As in R, text gives the numbers that it spells, and a factor the ranks of its levels."""
    if isinstance(x, Text):
        return per_level(x, [number_in(level) for level in x.levels])
    return np.where(x.codes < 0, np.nan, x.codes + 1.0) if isinstance(x, Factor) else numbers(x)


@function("rowwise", "as.integer")
def _as_integer(x: Value) -> Value:
    return np.trunc(_as_numeric(x))


@function("rowwise", "as.logical")
def _as_logical(x: Value) -> Value:
    return logical(numbers(x) != 0, is_missing(x))


@function("rowwise", "as.character")
def _as_character(x: Value) -> Value:
    factor = as_factor(x)
    return text_from(factor.codes, factor.levels)


@function("rowwise", "as.Date")
def _as_date(x: Value) -> Value:
    if not isinstance(x, Factor):
        return np.floor(numbers(x))
    text = drop_unused(x)
    days = [days_in(level) for level in text.levels]
    if odd := [level for level, day in zip(text.levels, days, strict=True) if np.isnan(day)]:
        raise FormulaError(f"{listed(odd)} is not a date such as '2020-01-31'.")
    # With an axis, so that a date given as knots= is a position and never a count.
    return np.atleast_1d(np.floor(per_level(text, days)))


@function("rowwise", "cbind")
def _cbind(**columns: Value) -> Value:
    names: list[str] = []
    blocks = []
    for name, value in columns.items():
        if isinstance(value, Basis) and len(value.names) > 1:
            names += [name + suffix for suffix in value.names]
            blocks += list(value.values.T)
        else:
            names.append(name)
            blocks.append(np.atleast_1d(numbers(value)))
    if not blocks:
        raise FormulaError("It needs at least one column.")
    check_size(max(map(len, blocks)), len(blocks))
    return Basis(np.stack(np.broadcast_arrays(*blocks), axis=1), tuple(names))


@function("rowwise", "Surv")
def _surv(time: Value, time2: Value = None, event: Value = None, type: Value = None) -> Value:
    """A survival model's formula is rewritten without this and strata(), so both only refuse."""
    raise FormulaError("It must be the response of gam() or glm(), with family='cox.ph'.")


@function("rowwise", "strata")
def _strata(*columns: Value) -> Value:
    raise FormulaError("It must be a term of gam() or glm(), with family='cox.ph'.")


@function("rowwise", "Surv.columns")
def _survival_columns(time: Value, status: Value, stratum: Value = None) -> Value:
    number = np.zeros(1) if stratum is None else _as_numeric(stratum) - 1
    return _cbind(time=time, status=status, stratum=number)


@function("summary", "Surv.censored")
def _censored_code(x: Value) -> Value:
    """The status that means censored: 0, or as in R, 1 if the only values are 1 and 2."""
    if isinstance(x, Factor):
        raise FormulaError(
            f"The status holds classes ({listed(x.levels, 3)}). Say which is the event, as in "
            f'Surv(time, status == "{x.levels[-1]}").'
        )
    codes = set(np.unique(_pooled(x)).tolist())
    return np.array(1.0 if codes in ({2}, {1, 2}) else 0.0)


@function("summary", "quantile")
def _quantile(x: Value, probs: object = None, na_rm: object = True, names: object = True) -> Value:
    shares = np.linspace(0, 1, 5) if probs is None else np.atleast_1d(np.asarray(probs))
    if shares.dtype != np.float64 or not np.all(np.abs(shares - 0.5) <= 0.5 + 1e-12):
        raise FormulaError("probs must be numbers from 0 to 1.")
    return quantiles(_pooled(x), np.clip(shares, 0, 1))


@function("summary", "length")
def _length(x: Value) -> Value:
    return np.array(float(0 if x is None else np.size(is_missing(x))))


@function("constant", "rep")
def _rep(x: Value, times: object) -> Value:
    return _combine(*[x] * count("times", times, least=0, most=1000))


@function("constant", "c", "[", "np.array")
def _combine(*values: Value) -> Value:
    given = [value for value in values if value is not None]
    if sum(np.size(is_missing(value)) for value in given) > MAX_SEQUENCE:
        raise FormulaError(f"A vector may have at most {MAX_SEQUENCE:,} elements.")
    if any(isinstance(value, Factor) for value in given):
        labels = [label for value in given for label in labels_of(as_factor(value))]
        return text_from(np.arange(len(labels), dtype=np.int32), labels)
    joined = np.concatenate([np.empty(0), *(np.atleast_1d(numbers(value)) for value in given)])
    all_logical = given and all(isinstance(value, Logical) for value in given)
    return Logical(joined) if all_logical else joined


@function("constant", ELEMENT)
def _element(*given: Value) -> Value:
    vector, positions = given
    values, at = _combine(vector), np.asarray(numbers(positions))
    assert values is not None
    size = np.size(is_missing(values))
    if isinstance(positions, Logical) or not np.isin(at, np.arange(1, size + 1)).all():
        raise FormulaError(f"The positions must be whole numbers from 1 to {size:,}, as in R.")
    at = at.astype(int) - 1
    if isinstance(values, Factor):
        return replace(values, codes=np.asarray(values.codes[at]))
    chosen = np.asarray(numbers(values)[at])
    return Logical(chosen) if isinstance(values, Logical) else chosen


@function("constant", "seq")
def _seq(from_: object, to: object, by: object = None, length_out: object = None) -> Value:
    start, stop = number("from", from_), number("to", to)
    if length_out is not None:
        if by is not None:
            raise FormulaError("Give by or length.out, not both.")
        return np.linspace(start, stop, count("length.out", length_out, most=MAX_SEQUENCE))
    step = np.copysign(1, stop - start) if by is None else number("by", by)
    return sequence(np.array(start), np.array(stop), np.array(step))


@function("constant", "np.linspace")
def _linspace(start: object, stop: object, num: object = 50.0) -> Value:
    return _seq(start, stop, length_out=num)
