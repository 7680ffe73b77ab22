"""Rounding, for every format: raw numbers in, ASCII such as ``-1.25`` or ``<2e-16`` out."""

import math
import re
from collections.abc import Sequence

from nlreg.report.document import Estimate, Kind
from nlreg.report.style import Codes, Style

# Outside this range a number has more zeros or digits than the eye can count.
_SMALL, _LARGE = 1e-4, 1e10
_MOST_DECIMALS, _LEAST_RATIO = 6, 0.001

_POWER = re.compile(r"e([+-])0*(\d+)")


def format_number(value: float, digits: int = 4) -> str:
    """One number to `digits` significant digits, with its whole part kept and no padding zeros.

    >>> [format_number(value) for value in (3689770.4, 0.5, 2.0, -0.000012345678)]
    ['3689770', '0.5', '2', '-1.235e-05']
    """
    if not math.isfinite(value):
        return _special(value) or "NA"
    if 10.0 ** (digits - 1) <= abs(value) < _LARGE and digits < 10:
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"


def format_distinct(values: Sequence[float], digits: int = 4) -> list[str]:
    """Numbers such as knots, with more digits where `digits` would make different ones alike."""
    wanted = len(set(map(repr, map(float, values))))
    while len(set(texts := [format_number(value, digits) for value in values])) < wanted:
        if digits >= 17:
            break
        digits += 1
    return texts


def format_column(values: Sequence[float], kind: Kind, style: Style) -> list[str]:
    """Numbers of one kind that stand one above another. NaN gives a blank."""
    digits = style.digits
    match kind:
        case "p_value":
            return [_p_value(value, style) for value in values]
        case "count":
            return _fixed(values, 0)
        case "total":
            return [f"{value:,.0f}" if math.isfinite(value) else "" for value in values]
        case "df":
            whole = not any(1e-8 < value % 1 < 1 - 1e-8 for value in values)
            return _fixed(values, 0 if whole else max(digits - 2, 1))
        case "statistic":
            return _fixed(values, max(digits - 2, 1))
        case "percent":
            texts = _fixed([100 * value for value in values], max(digits - 3, int(style.journal)))
            return [f"{text}%" if text else "" for text in texts]
        case "bar":
            return _fixed(values, max(digits - 3, 0))
    return _significant(values, digits)


def format_estimates(
    estimates: Sequence[float], std_errors: Sequence[float], style: Style
) -> list[str]:
    """The estimates of one term, then their standard errors, all to the same decimals.

    The smallest standard error sets the decimals, since digits beyond its own are noise.
    """
    values = [*estimates, *std_errors]
    pairs = zip(estimates, std_errors, strict=True)
    sizes = [error if error > 0 else abs(estimate) for estimate, error in pairs]
    smallest = min((size for size in sizes if size > 0), default=0.0)
    digits = max(style.digits - 1, 1)
    if not _SMALL <= smallest < _LARGE:
        return _significant(values, digits)
    return _fixed(values, max(digits - 1 - _exponent(smallest, digits), 0))


def format_intervals(estimates: Sequence[Estimate], style: Style) -> list[tuple[str, str]]:
    """The estimates of one variable, each with its limits, as journals round them.

    Differences share the decimals that give the narrowest interval's half two digits, or one less
    than `style.digits`. Ratios have two decimals, fewer from 10 up, and more where the width of
    the interval or a limit near zero needs them.

    >>> format_intervals([Estimate(10.924, 6.159, 15.689)], Style(digits=3))
    [('10.9', '(6.2 to 15.7)')]
    >>> format_intervals([Estimate(1.00214, 1.00171, 1.00257, is_ratio=True)], Style(digits=3))
    [('1.0021', '(1.0017 to 1.0026)')]
    """
    digits = max(style.digits - 1, 1)
    differences = [each for each in estimates if not each.is_ratio]
    shared = _decimals([(each.upper - each.lower) / 2 for each in differences], digits)
    if shared is None:  # with no limits, the largest estimate has the digits
        sizes = [abs(each.value) for each in differences if math.isfinite(each.value)]
        shared = _decimals([max(sizes, default=0)], digits + 1) or 0
    texts = []
    for each in estimates:
        numbers = [each.value, each.lower, each.upper]
        if each.is_ratio:
            value, lower, upper = (_ratio(x, each.upper - each.lower, digits) for x in numbers)
        elif shared > _MOST_DECIMALS:
            value, lower, upper = (_scientific(x, digits + 1) for x in numbers)
        else:
            value, lower, upper = _fixed(numbers, shared)
        limits = f"({lower} to {upper})" if lower and upper and not each.words else ""
        texts.append((each.words or value, limits))
    return texts


def _decimals(sizes: Sequence[float], digits: int) -> int | None:
    """Those that give the least positive size so many digits; None if there is no such size."""
    least = min((size for size in sizes if 0 < size < math.inf), default=None)
    return None if least is None else max(digits - 1 - _exponent(least, digits), 0)


def _ratio(value: float, width: float, digits: int) -> str:
    if not math.isfinite(value):
        return _special(value)
    if value < _LEAST_RATIO:
        return f"<{_LEAST_RATIO:g}"
    if value > 1 / _LEAST_RATIO and not width < value:
        return f">{1 / _LEAST_RATIO:.0f}"
    usual = _decimals([max(value, 1)], digits + 1) or 0
    if value < 0.1:
        usual = _decimals([value], digits) or 0
    # A width of 0.03 needs no third decimal, but one of 0.02 does.
    for_width = _decimals([width * 4], digits) or 0
    return f"{value:.{min(max(usual, for_width), _MOST_DECIMALS + 3)}f}"


def significance_code(p_value: float, codes: Codes) -> str:
    """The code of the strictest level that the p-value is below."""
    for code, level in codes:
        if p_value < level:
            return code
    return ""


def split_powers(text: str) -> list[tuple[str, str]]:
    """Rounded numbers, cut into pieces that each end with a power of ten or with none.

    >>> split_powers("(1.2e-05)")
    [('(1.2', '-5'), (')', '')]
    """
    pieces = [*_POWER.split(text), "", ""]
    return [
        (before, sign.strip("+") + power)
        for before, sign, power in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True)
    ]


def _special(value: float) -> str:
    if math.isnan(value):
        return ""
    return "Inf" if value > 0 else "-Inf"


def _fixed(values: Sequence[float], decimals: int) -> list[str]:
    return [
        f"{value:z.{decimals}f}" if abs(value) < _LARGE else _scientific(value, decimals + 2)
        for value in values
    ]


def _scientific(value: float, digits: int) -> str:
    return f"{value:.{digits - 1}e}" if math.isfinite(value) else _special(value)


def _exponent(size: float, digits: int) -> int:
    """The power of ten after rounding, so that 9.99996 counts as 10."""
    return int(f"{size:.{digits - 1}e}".partition("e")[2])


def _significant(values: Sequence[float], digits: int) -> list[str]:
    """Common decimals that give the smallest value its digits, as R's format() does.

    If the largest value would gain more than two digits by this, each has its own decimals.
    """
    sizes = [abs(value) for value in values if _SMALL <= abs(value) < _LARGE]
    shared = _decimals(sizes, digits) or 0
    is_shared = not sizes or shared <= max(digits + 1 - _exponent(max(sizes), digits), 0)
    return [
        f"{value:z.{shared if is_shared else _decimals([abs(value)], digits) or 0}f}"
        if _SMALL <= abs(value) < _LARGE or value == 0
        else _scientific(value, digits)
        for value in values
    ]


def _p_value(value: float, style: Style) -> str:
    if value < style.smallest_p:
        return f"<{style.smallest_p:g}"
    decimals = min(max(style.digits, 3), 6)
    if style.journal and value > 0.99:
        return ">0.99"
    if style.journal and value >= 0.1:
        decimals -= 1
    if value == 0 or value >= 10.0**-decimals:
        return f"{value:.{decimals}f}"
    return _scientific(value, max(style.digits - 2, 1))
