"""Rounding, for every format: raw numbers in, ASCII such as ``-1.25`` or ``<2e-16`` out."""

import math
import re
from collections.abc import Sequence

from nlreg.report.document import Kind
from nlreg.report.style import Codes, Style

# Outside this range a number has more zeros or digits than the eye can count.
_SMALL, _LARGE = 1e-4, 1e10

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
        case "df":
            whole = not any(1e-8 < value % 1 < 1 - 1e-8 for value in values)
            return _fixed(values, 0 if whole else max(digits - 2, 1))
        case "statistic":
            return _fixed(values, max(digits - 2, 1))
        case "percent":
            texts = _fixed([100 * value for value in values], max(digits - 3, 0))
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


def significance_code(p_value: float, codes: Codes) -> str:
    """The code of the strictest level that the p-value is below."""
    for code, level in codes:
        if p_value < level:
            return code
    return ""


def split_power(text: str) -> tuple[str, str, str]:
    """A rounded number cut at its power of ten: ``(1.2e-05)`` gives ``(1.2``, ``-5``, ``)``."""
    found = _POWER.search(text)
    if not found:
        return text, "", ""
    return text[: found.start()], found[1].strip("+") + found[2], text[found.end() :]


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

    Once the largest value has gained four digits by this, the smallest gives up one. A value that
    would cost it more than five is written with a power of ten, and leaves the column alone.
    """
    sizes = [abs(value) for value in values if _SMALL <= abs(value) < _LARGE]
    decimals, least = 0, math.inf
    if sizes:
        most = max(digits + 3 - max(_exponent(max(sizes), digits), -1), 0)
        least = max(10.0 ** (max(digits - 2, 0) - most - 1), _SMALL)
        smallest = min(size for size in sizes if size >= least)
        wanted = max(digits - 1 - _exponent(smallest, digits), 0)
        decimals = wanted
        if wanted > most and digits > 1:
            decimals = wanted - 1
    return [
        f"{value:z.{decimals}f}"
        if least <= abs(value) < _LARGE or value == 0
        else _scientific(value, digits)
        for value in values
    ]


def _p_value(value: float, style: Style) -> str:
    if value < style.smallest_p:
        return f"<{style.smallest_p:g}"
    decimals = min(max(style.digits, 3), 6)
    if value == 0 or value >= 10.0**-decimals:
        return f"{value:.{decimals}f}"
    return _scientific(value, max(style.digits - 2, 1))
