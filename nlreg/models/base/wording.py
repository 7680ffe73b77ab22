"""A fit's response in words, for titles, axes, footnotes and Methods."""

from nlreg.models.base.fitted import Fitted
from nlreg.report.labels import named, named_level
from nlreg.report.prose import capitalised, listed


def response(fit: Fitted) -> str:
    return named(fit.design.response_label or "")


def response_class(fit: Fitted, name: str) -> str:
    return named_level(fit.design.response_label or "", name)


def is_binary(fit: Fitted) -> bool:
    return fit.family.is_categorical and not fit.family.has_class_columns


def event(fit: Fitted) -> str:
    """What a binomial fit gives the probability of."""
    if classes := fit.family.classes:
        return f"{response(fit)} = {response_class(fit, classes[-1])}"
    is_logical = fit.event == fit.labels.name(fit.design.response_label or "")
    return response(fit) if is_logical else fit.event


def outcome(fit: Fitted) -> str:
    """The event of a binary response, and else the response."""
    return event(fit) if is_binary(fit) else response(fit)


def response_sentence(fit: Fitted) -> str:
    family = fit.family
    if fit.design.response_label is None:
        return ""
    classes = [f"“{response_class(fit, name)}”" for name in family.classes]
    if family.has_class_columns:
        return f"The response was {response(fit)}, with the classes {listed(classes)}."
    if classes:
        return (
            f"The response was {response(fit)}, with {classes[1]} as the event and {classes[0]} as "
            "the reference."
        )
    if is_binary(fit) and fit.has_trials:
        return f"The response was the proportion of successes, given by {response(fit)}."
    if is_binary(fit):
        return f"The response was binary, and the event was {event(fit)}."
    return f"The response was {response(fit)}."


def effect_label(fit: Fitted, centred: bool, on_response: bool, averaged: bool) -> str:
    """The title of an effect's axis."""
    family, label = fit.family, fit.labels.name(fit.design.response_label or "")
    if on_response and family.has_class_columns:
        return "Mean probability" if averaged else "Probability"
    if on_response and family.is_categorical:
        label = f"probability of {fit.event}"
        return f"Mean {label}" if averaged else capitalised(label)
    if not on_response:
        label = family.predictor_label(0, label)
        if is_binary(fit) and family.link == "logit":
            label += f" of {fit.event}"
    if centred:
        return f"Effect on {label}"
    return f"Mean predicted {label}" if averaged else label
