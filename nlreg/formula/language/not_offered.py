"""Well-known R spellings that a formula cannot hold, and what to write in their place."""

SEVERAL_FORMULAS = "A formula cannot stand inside another. Give several as list(y ~ x, ~ z)."
RANDOM_EFFECTS = (
    "Give gam() the term (1 | {group}) for a random intercept, and (0 + x | {group}) for a random "
    "slope."
)

_SMOOTH = "Use s(x) in gam()."
_COLUMN = "Add its result to the data as a column."

FUNCTIONS: dict[str, str] = {
    **dict.fromkeys(("Error", "frailty", "random", "re"), RANDOM_EFFECTS.format(group="g")),
    "cluster": f"For robust standard errors, pass cluster='g'. {RANDOM_EFFECTS.format(group='g')}",
    "tt": "Effects cannot change with time. Use strata() for a factor whose effect does.",
    **dict.fromkeys(("pspline", "pb", "ps", "cs", "cr", "sx", "rqss", "qss"), _SMOOTH),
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
