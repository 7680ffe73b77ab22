"""Plain text and rounded numbers as pdflatex takes them, with no package loaded."""

import re
import unicodedata

from nlreg.report.rounding import split_powers

# The default font encoding has other glyphs at the places of < > | " _ and the like.
_SYMBOLS = {
    **{char: "\\" + char for char in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "~": r"\ensuremath{\sim}",
    "^": r"\textasciicircum{}",
    '"': r"\texttt{\char34}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    # After the \\ that ends a row, these two would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
    "]": "{]}",
    "\xa0": "~",
    "–": "--",
    "—": "---",
    "‘": "{`}",
    "’": "{'}",
    "“": "{``}",
    "”": "{''}",
    "…": r"\ldots{}",
}
_TEXT_COMMANDS = (
    "ß ss æ ae Æ AE œ oe Œ OE ø o Ø O ł l Ł L ı i £ pounds € texteuro ¥ textyen ¢ textcent § S ¶ P "
    "° textdegree © textcopyright ® textregistered ™ texttrademark † dag ‡ ddag • textbullet "
    "½ textonehalf ¼ textonequarter ¾ textthreequarters ‰ textperthousand ¡ textexclamdown "
    "¿ textquestiondown"
)
_MATH_COMMANDS = (
    "α alpha β beta γ gamma δ delta ε varepsilon ϵ epsilon ζ zeta η eta θ theta ι iota κ kappa "
    "λ lambda μ mu µ mu ν nu ξ xi π pi ρ rho σ sigma ς varsigma τ tau υ upsilon φ varphi ϕ phi "
    "χ chi ψ psi ω omega Γ Gamma Δ Delta Θ Theta Λ Lambda Ξ Xi Π Pi Σ Sigma Υ Upsilon Φ Phi Ψ Psi "
    "Ω Omega ≤ leq ≥ geq ≠ neq ≈ approx ± pm × times ÷ div · cdot ⋅ cdot √ surd ∞ infty ∑ Sigma "
    "∂ partial ‖ Vert → rightarrow ← leftarrow ↑ uparrow ↓ downarrow ∈ in ∝ propto ℓ ell ∫ int"
)
for _listing, _template in ((_TEXT_COMMANDS, "\\{}{{}}"), (_MATH_COMMANDS, "\\ensuremath{{\\{}}}")):
    _words = _listing.split()
    _SYMBOLS.update(zip(_words[::2], map(_template.format, _words[1::2]), strict=True))
_SYMBOLS.update(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
_SYMBOLS.update({"−": r"\ensuremath{-}", "′": r"\ensuremath{'}"})

_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0331",
        "`'^~=u.\"rHvdcb",
        strict=True,
    )
)

# A character with its accents, a special character, or the first of a pair that makes a ligature.
_SPECIAL = re.compile(r""".[\u0300-\u036f]+|[^ -~]|[#$%&_{}\\<>|~^"'`\[\]*]|-(?=-)|,(?=,)""")


def escape(text: str) -> str:
    """LaTeX that prints `text` as typed.

    A letter that the standard fonts lack goes in ``\\nlregchar``, which `FALLBACK` defines.
    """
    return _SPECIAL.sub(lambda found: _character(found[0]), text)


# XeLaTeX and LuaLaTeX take any letter, and pdflatex those that the document's packages declare.
# Otherwise its code point is printed, where pdflatex would stop.
LACKS_LETTER = "nlreg: no such letter"  # in the log
FALLBACK = (
    r"\providecommand{\nlregchar}[2]{\ifdefined\Umathcode #1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname\def\nlregOT{OT1}"
    r"\expandafter\ifx\csname f@encoding\endcsname\nlregOT{\fontencoding{T1}\selectfont #1}"
    r"\else #1\fi\else{[U+#2]}\typeout{" + LACKS_LETTER + r"}\allowbreak\fi\fi}"
)


def number(text: str) -> str:
    """A rounded number in math mode, with a true minus and power of ten."""
    spaced = re.sub(r" ?\b(?!Inf)[A-Za-z]{2,} ?", r"\\mbox{\g<0>}", text)
    body = "".join(
        before + (rf"{{\times}}10^{{{power}}}" if power else "")
        for before, power in split_powers(spaced)
    )
    # In braces, a sign takes none of the space that it would as an operator or a relation.
    body = re.sub(r"[<>,]|(?<=\})-", r"{\g<0>}", body)
    return body.replace(" (", r"\ (").replace("%", r"\%").replace("Inf", r"\infty")


def _character(char: str) -> str:
    if char in "-,":
        return char + r"\kern0pt{}"
    if char in _SYMBOLS:
        return _SYMBOLS[char]
    base, *marks = list(unicodedata.normalize("NFD", char))
    if marks and all(mark in _ACCENTS for mark in marks) and (base.isascii() or base in _SYMBOLS):
        written = _SYMBOLS.get(base, base)
        for mark in marks:
            written = f"\\{_ACCENTS[mark]}{{{written}}}"
        return written
    if len(char) > 1:
        letters = unicodedata.normalize("NFC", char)
        return "".join(
            each if each.isalnum() and each.isascii() else _character(each) for each in letters
        )
    tag = unicodedata.decomposition(char).partition(" ")[0]
    if tag in ("<super>", "<sub>"):
        return f"\\text{tag[1:-1]}script{{{escape(unicodedata.normalize('NFKC', char))}}}"
    if char.isascii():
        return char
    return f"\\nlregchar{{{char}}}{{{ord(char):04X}}}"


def with_definitions(source: str) -> str:
    """LaTeX with the definition of the one command of ours that it may use."""
    return f"{FALLBACK}\n{source}" if "\\nlregchar" in source else source
