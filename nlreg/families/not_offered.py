"""Families of R's packages that are not offered by those names, with the nearest that is."""

from collections.abc import Iterable

from nlreg.errors import suggest

_CENSORED = "For censored times, use family='cox.ph' with Surv(time, status)."
_MGCV = {
    **dict.fromkeys(("mvn", "gfam"), "Fit a model for each response."),
    **dict.fromkeys(("cnorm", "clog", "cpois"), _CENSORED),
    "twlss": "Use family='tw', whose power and scale are constants.",
    "gumbls": "Use family='gevlss', which is the Gumbel where its shape is zero.",
    "bcg": f"For a Box-Cox normal response, use family='BCCG'. {_CENSORED}",
}
# Their case matters: gamlss's ZIP and SHASH are not mgcv's ziP and shash.
GAMLSS = {
    "NO": "Use family='gaussian', or 'gaulss' with a formula for the standard deviation.",
    "PO": "Use family='poisson'.",
    "BI": "Use family='binomial'.",
    "BB": "For proportions that vary too much, use family='quasibinomial'.",
    "BE": "Use family='betar'.",
    "IG": "Use family='inverse.gaussian(link=log)'.",
    "LOGNO": "Fit log(y) with family='gaussian' or 'gaulss'.",
    **dict.fromkeys(("NBI", "NBII", "PIG"), "Use family='nb'."),
    **dict.fromkeys(("GA", "EXP"), "Use family='Gamma(link=log)', or 'gammals' with two formulas."),
    **dict.fromkeys(("TF", "LO"), "For heavy tails, use family='scat'."),
    **dict.fromkeys(("WEI", "WEI2", "WEI3"), f"Use family='gammals'. {_CENSORED}"),
    **dict.fromkeys(
        ("ZIP", "ZAP"), "Use mgcv's family='ziplss' or 'ziP', which are hurdle models."
    ),
    **dict.fromkeys(("SHASH", "SHASHo", "JSU", "PE"), "Use mgcv's family='shash', in lower case."),
    **dict.fromkeys(("BCPE", "BCPEo"), "Use family='BCT', or 'shash' for light tails too."),
}
_COMMON = (
    "gaussian, binomial, poisson, nb, Gamma, inverse.gaussian, quasibinomial, quasipoisson, tw, "
    "betar, scat, huber, ocat, multinomial, ziP, ziplss, cox.ph, gaulss, gammals, gevlss, shash, "
    "BCCG and BCT"
)


def refusal(written: str, name: str, known: Iterable[str]) -> str:
    """The message for a family as it was `written`. `name` is that in lower case."""
    if advice := GAMLSS.get(written) or _MGCV.get(name):
        return f"The family {written} is not offered. {advice}"
    return (
        f"There is no family {written!r}.{suggest(name, known) or f' The main ones are {_COMMON}.'}"
    )
