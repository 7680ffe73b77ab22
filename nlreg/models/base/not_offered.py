"""Arguments of R's fitting functions that are not taken here, and what to write in their place."""

_THREADS = "Leave it out; the environment variable NLREG_THREADS sets the number of threads."
_SOLVER = "Leave it out; the solver needs no settings."
_LARGE = "Leave it out; gam() fits large data exactly, a chunk of rows at a time."
_SMOOTHNESS = (
    "The penalties are not on mgcv's scale. Fix a term's smoothness with s(x, df=4), or make all "
    "terms smoother with gamma=1.4."
)
_PENALTY = 'To shrink the coefficients of a factor g, use the term s(g, bs="re") in gam().'
_RESAMPLING = "To cross-validate a fit, use nl.compare([fit], nl.folds(data, k=10, repeats=3))."
_SETUP = "To change a fit, use fit.update(); for its model matrix, fit.predict(type='lpmatrix')."

ARGUMENTS: dict[str, str] = {
    **dict.fromkeys(("nthreads", "n.threads"), _THREADS),
    **dict.fromkeys(
        ("optimizer", "control", "start", "etastart", "mustart", "in.out", "coef", "niterPQL"),
        _SOLVER,
    ),
    **dict.fromkeys(("discrete", "chunk.size", "samfrac", "gc.level", "use.chol"), _LARGE),
    **dict.fromkeys(("sp", "min.sp"), _SMOOTHNESS),
    **dict.fromkeys(("paraPen", "H"), _PENALTY),
    **dict.fromkeys(("fit", "G"), _SETUP),
    "AR1.rho": "Write rho=, as for bam().",
    "scale": (
        "The family says whether the dispersion is estimated. For scale=-1 with counts or "
        "proportions, use family='quasipoisson' or 'quasibinomial'."
    ),
    "random": "Put random effects in the formula of gam(): y ~ s(x) + (1 | g).",
    "correlation": (
        "For corAR1 or corCAR1(form = ~ t | g), give gam() rho='REML', time='t' and series='g'. "
        "For corCompSymm, add (1 | g) to the formula. For any other, cluster= gives robust "
        "standard errors."
    ),
    "cost": "In svr() and svm(), write C=.",
    "gamma": "It is an argument of gam(). In svr() and svm(), the radial kernel's gamma is sigma=.",
    **dict.fromkeys(("probability", "prob.model"), "Leave it out; svm() always gives them."),
    **dict.fromkeys(
        ("linout", "entropy", "softmax"), "In nnet(), the response or family= sets the output."
    ),
    "AR.start": "Write AR_start=, in gam().",
    "na.action": "Write na_action='omit' or 'fail'.",
    "drop.unused.levels": "Leave it out; unused levels are always dropped.",
    "drop.intercept": "Write - 1 in the formula.",
    "nei": "For errors that are correlated in time, give gam() rho='REML' and time=.",
    "glm": "Give the family itself: family='binomial' for earth's glm=list(family=binomial).",
    **dict.fromkeys(("nfold", "ncross", "stratify"), _RESAMPLING),
    "varmod.method": "Leave it out; predict(interval='prediction') uses held-out residuals.",
    "pmethod": (
        "mars() prunes backward, by GCV. For pmethod='none', give penalty=-1; for 'cv', use "
        "nl.tune(nl.mars, formula, data)."
    ),
    "trace": "Leave it out. MARS's forward and pruning, and a search's path, list the steps.",
    "keepxy": "Leave it out; a model always keeps its rows.",
    "B": "For caret's bagEarth(B=50), give mars() bag=50.",
    "offset": "Put it in the formula: y ~ x + offset(z).",
}


def advice_on(argument: str) -> str | None:
    """What to write for R's `argument`, whose dots may be spelt as underscores."""
    return ARGUMENTS.get(argument.replace("_", "."))
