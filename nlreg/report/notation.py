"""nlreg's mathematical notation in ASCII, for the text format.

Output on Windows is often in a code page such as cp1252 or cp932, where printing a minus sign or a
Greek letter raises an error. Other formats keep the symbols, and so does the user's own text.
"""

import re
import unicodedata

_OPERATORS = {
    "−": "-",
    "–": "-",
    "—": "--",
    "×": "x",
    "·": "*",
    "±": "+/-",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "≈": "~",
    "√": "sqrt ",
    "∞": "Inf",
    "→": "->",
    "′": "'",
    "“": '"',
    "”": '"',
    "…": "...",
}
_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_RAISED, _LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "₀₁₂₃₄₅₆₇₈₉"
_SPELLINGS = str.maketrans(
    _OPERATORS | _GREEK | dict(zip(_RAISED + _LOWERED, "0123456789-0123456789", strict=True))
)
# An operator, or a letter that stands alone, with any subscript or power. Longer words are names.
_SYMBOL = re.compile(
    rf"[{''.join(_OPERATORS)}]|(?<=\))[{_RAISED}]+"
    rf"|(?<!\w)[A-Za-z{''.join(_GREEK)}][{_LOWERED}]*[{_RAISED}]*(?!\w)"
)
_POWER = re.compile(f"[{_RAISED}]+")


def in_ascii(text: str, users_text: str = "") -> str:
    """`text` with its symbols spelt in ASCII, except those that occur in `users_text`.

    >>> in_ascii("R² = 1 − λ, for area_m² and Age ≥ 65", users_text="Age ≥ 65")
    'R^2 = 1 - lambda, for area_m² and Age ≥ 65'
    """

    def spelt(found: re.Match[str]) -> str:
        if found[0] in users_text:
            return found[0]
        return _POWER.sub(r"^\g<0>", found[0]).translate(_SPELLINGS)

    return text if text.isascii() else _SYMBOL.sub(spelt, text).replace("Säfken", "Saefken")
