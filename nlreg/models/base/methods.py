"""A fit's Methods: the model, its response and terms, how it was estimated, and on which rows."""

import nlreg
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.summary import Summary
from nlreg.report import document as doc
from nlreg.report.prose import listed, sentences


def methods_section(summary: Summary, selection: str = "") -> list[doc.Note]:
    """Its paragraphs. `selection` says how the model was chosen, if it was."""
    fit = summary.fit
    model = sentences(summary.methods(), summary.response_in_words(), summary.terms_in_words())
    estimation = sentences(summary.estimation_in_words(), selection)
    is_one_sentence = ". " not in estimation
    paragraphs = [
        *([sentences(model, estimation)] if is_one_sentence else [model, estimation]),
        sentences(rows_in_words(fit), _preprocessing(fit), software()),
    ]
    return [doc.Note(text, cites=True) for text in paragraphs if text]


def rows_in_words(fit: Fitted) -> str:
    counts = fit.row_counts
    kind = "weighted observations" if counts.weighted else "observations"
    text = f"The formula {fit.design.formula} was fitted to {fit.nobs:,} {kind}"
    reasons = {
        "with missing values": counts.incomplete,
        "outside the subset or of zero weight": counts.left_out,
    }
    if dropped := [f"{count:,} {reason}" for reason, count in reasons.items() if count]:
        text += f", after leaving out {listed(dropped)}"
    return f"{text}."


def software() -> str:
    return f"Computations used the Python package nlreg {nlreg.__version__}."


def _preprocessing(fit: Fitted) -> str:
    steps = "; ".join(step.rstrip(".") for step in fit.design.preprocessing)
    return f"The predictors were preprocessed as follows: {steps}." if steps else ""
