"""Arguments of R's functions that are not taken here, and what to write in their place."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

from nlreg.errors import NlregError, suggest

P = ParamSpec("P")
R = TypeVar("R")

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
    **dict.fromkeys(("i.control", "n.cyc", "start.from", "mu.start", "sigma.start"), _SOLVER),
    **dict.fromkeys(
        ("sigma.formula", "sigma.fo", "nu.formula", "nu.fo", "tau.formula", "tau.fo"),
        'Give a list of formulas, one for each parameter in order: ["y ~ s(x)", "~ s(x)"].',
    ),
    **dict.fromkeys(("discrete", "chunk.size", "samfrac", "gc.level", "use.chol"), _LARGE),
    **dict.fromkeys(("sp", "min.sp"), _SMOOTHNESS),
    **dict.fromkeys(("paraPen", "H"), _PENALTY),
    **dict.fromkeys(("fit", "G"), _SETUP),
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
    "AR1.rho": "Write rho=, in gam().",
    "AR.start": "Write AR_start=, in gam().",
    "na.action": (
        "Write na_action='omit' or 'fail'. For na.gam.replace, write preprocess=['impute_mean']."
    ),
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
# Those of marginaleffects.
OF_QUESTIONS: dict[str, str] = {
    "newdata": (
        "Write data= for the rows to average over. For datagrid(x = c(1, 2)), write "
        "at={'x': [1, 2]}, which averages over the other variables unless it sets them too."
    ),
    "variables": "To set a variable in every row, write at={'x': [1, 2]}.",
    "type": "Write scale='response' or scale='link'.",
    "conf.level": "Write level=.",
    "vcov": "Choose the covariance in the fit: fit.update(vcov='HC3') or fit.update(cluster='g').",
    "wts": "The training rows count by the fit's weights, and the rows of data= count equally.",
    "comparison": (
        "The default is a difference. For 'ratio' or 'lnratioavg', write ratio=True; for an odds "
        "ratio, scale='link' and exponentiate=True."
    ),
    "transform": "For exp, write ratio=True, or scale='link' and exponentiate=True.",
    "hypothesis": (
        "To test a difference between predictions, use avg_comparisons(), with pairwise=True for "
        "every pair. To test whether an effect differs between groups, compare the fits with and "
        "without the interaction by nl.anova()."
    ),
    "cross": "Compare one at each value of the other: avg_comparisons('a', at={'b': [1, 2]}).",
    "slope": "For an elasticity, take the slope of a model that has the logarithms.",
    **dict.fromkeys(("p.adjust", "multcomp"), "Write adjust='holm' in avg_comparisons()."),
    "re.form": "For re.form=NA, write exclude='random'.",
    "df": "Leave it out; tests use the same t or normal distribution as the fit's summary.",
    "eps": "Leave it out; the step is chosen from the variable's spread.",
}
# Those of R's predict methods.
OF_PREDICT: dict[str, str] = {
    "se.fit": "Write se=True.",
    "data": "Write newdata=.",
    "conf.level": OF_QUESTIONS["conf.level"],
    "re.form": OF_QUESTIONS["re.form"],
    "terms": "Take those columns of predict(type='terms'), or leave the others out with exclude=.",
    "unconditional": "Choose the covariance in the fit: fit.update(vcov='unconditional').",
    "what": "Write type='parameters', which has a column for each.",
    "na.action": "Leave it out; a row with missing values is predicted as NaN.",
    "allow.new.levels": "Leave it out; a group that the fit never saw has an effect of zero.",
    **dict.fromkeys(("newdata.guaranteed", "block.size", "discrete"), "Leave it out."),
}


def check_names(
    given: Mapping[str, Any], known: list[str], advice: Mapping[str, str] = ARGUMENTS
) -> None:
    """Refuse an unknown argument, with the `advice` on it or else the nearest name.

    The dots in R's names may be spelt as underscores.
    """
    for name in given:
        if name in known:
            continue
        if instead := advice.get(name.replace("_", ".")):
            raise NlregError(f"{name}= is not offered. {instead}")
        hint = suggest(name, known) or f" The arguments are {', '.join(known)}."
        raise NlregError(f"There is no argument {name!r}.{hint}")


def advising(advice: Mapping[str, str]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Have a method check the names of its arguments, where Python would raise a TypeError."""

    def decorate(method: Callable[P, R]) -> Callable[P, R]:
        known = list(inspect.signature(method).parameters)[1:]

        @functools.wraps(method)
        def checked(*args: P.args, **kwargs: P.kwargs) -> R:
            check_names(kwargs, known, advice)
            return method(*args, **kwargs)

        return checked

    return decorate
