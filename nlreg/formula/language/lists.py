"""Lists of formulas, one for each linear predictor. A list is kept as text: list(y ~ x, ~ z)."""

from typing import Any, cast

from nlreg.errors import FormulaError
from nlreg.formula.language.algebra import update_formula
from nlreg.formula.language.parser import MAX_LENGTH, TOKEN, parse_formula

MOST_FORMULAS = 100


def as_text(formula: Any) -> str:
    """One formula, or a Python list of them, as text."""
    if not (isinstance(formula, list | tuple) and len(formula)):
        return cast(str, formula)  # the parser refuses what is not text
    for each in formula:
        parse_formula(each)
    # A comment would swallow the formulas after it.
    texts = ["".join(t[0] for t in TOKEN.finditer(each) if t[0][0] != "#") for each in formula]
    return texts[0] if len(texts) == 1 else f"list({', '.join(each.strip() for each in texts)})"


def formulas_in(text: Any) -> list[str]:
    """The formulas of a list, or else the one formula."""
    if not isinstance(text, str) or len(text) > MAX_LENGTH or not text.lstrip().startswith("list"):
        return [text]
    tokens = [token for token in TOKEN.finditer(text) if token.lastgroup != "space"]
    if [token[0] for token in tokens[:2]] != ["list", "("] or tokens[-1][0] != ")":
        return [text]
    formulas, depth, start = [], 0, tokens[1].end()
    for token in tokens[2:-1]:
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth < 0:  # the list ends before the text does
            return [text]
        if token[0] == "," and not depth:
            formulas.append(text[start : token.start()].strip())
            start = token.end()
    formulas.append(text[start : tokens[-1].start()].strip())
    if not all(formulas):
        raise FormulaError(f"{text} has an empty formula. Write ~ 1 for a constant.")
    if len(formulas) > MOST_FORMULAS:
        raise FormulaError(
            f"The list has {len(formulas):,} formulas; the limit is {MOST_FORMULAS}."
        )
    return formulas


def updated(old: str, new: Any) -> str:
    """Each formula of `old` updated by its own in `new`. One formula updates only the first."""
    before, changes = formulas_in(old), formulas_in(as_text(new))
    if len(changes) == 1:
        return as_text([update_formula(before[0], changes[0]), *before[1:]])
    before += ["~ 1"] * (len(changes) - len(before))
    return as_text(list(map(update_formula, before, changes)))
