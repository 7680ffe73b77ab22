"""Well-known R spellings that a formula cannot hold, and what to write in their place."""

SEVERAL_FORMULAS = "A formula cannot stand inside another. Give several as list(y ~ x, ~ z)."
INDEXING = "Only a constant from env= can be indexed, as in r[2]. Choose rows with subset=."
RANDOM_EFFECTS = (
    "Give gam() the term (1 | {group}) for a random intercept, and (0 + x | {group}) for a random "
    "slope."
)

_SMOOTH = "Use s(x) in gam()."
_GAMLSS_DF = "Its df counts the line, so gamlss's df=3 is s(x, df=4)."
_COLUMN = "Add its result to the data as a column."

FUNCTIONS: dict[str, str] = {
    **dict.fromkeys(("Error", "frailty", "random", "re"), RANDOM_EFFECTS.format(group="g")),
    "cluster": f"For robust standard errors, pass cluster='g'. {RANDOM_EFFECTS.format(group='g')}",
    "tt": "Effects cannot change with time. Use strata() for a factor whose effect does.",
    **dict.fromkeys(("pspline", "cr", "sx", "rqss", "qss", "fp", "pp"), _SMOOTH),
    **dict.fromkeys(("pb", "pbo", "ps"), f'{_SMOOTH} For a P-spline, add bs="ps". {_GAMLSS_DF}'),
    **dict.fromkeys(("cs", "scs"), f"{_SMOOTH} {_GAMLSS_DF}"),
    "pbm": 'Use s(x, shape="increasing") or "decreasing" in gam().',
    **dict.fromkeys(("pbc", "cy"), 'Use s(x, bs="cp") in gam(), a cyclic P-spline.'),
    "pbz": 'Use s(x, bs="ts") in gam(), which can shrink to zero.',
    "pvc": "Use s(x, by=z) in gam().",
    "pcat": "To shrink the levels of a factor g together, give gam() the term (1 | g).",
    "bfp": "Write the powers themselves, as in x + I(x^0.5).",
    **dict.fromkeys(("rcs", "nsk", "Ns"), "Use ns(x, df=4), a natural cubic spline."),
    **dict.fromkeys(("lsp", "lspline"), "Use bs(x, knots=c(...), degree=1), a linear spline."),
    **dict.fromkeys(("ave", "reorder", "paste", "paste0", "substr", "grepl", "format"), _COLUMN),
    "list": "Write c(...) for a vector. A model has one formula.",
    "t2": "Use te(x, z), or ti(x, z) for the interaction alone.",
    "pol": "Use poly(x, 2, raw=TRUE).",
    "cut2": "Use step(x, 4), which cuts at quantiles.",
    "logit": "Use qlogis(x).",
    "addNA": 'Write ifelse(is.na(g), "missing", as.character(g)).',
    "Offset": "Write offset(...), in lower case.",
}
# gamlss's terms that hold a formula of their own.
WITH_FORMULAS: dict[str, str] = {
    "re": f"re() is not offered. {FUNCTIONS['re']}",
    "lo": "lo() takes its variables with no ~, as in lo(x, span=0.4, degree=2).",
    **dict.fromkeys(("ga", "ba"), "Put mgcv's smooths straight into the formula: y ~ s(x)."),
}
