"""Nonlinear regression with R's formulas and R-style reports.

>>> import nlreg as nl
>>> fit = nl.gam("wage ~ s(year, df=4) + s(age, df=5) + education", nl.datasets.load("wage"))
>>> round(fit.edf, 1)
14.0
"""

import gc

import lazy_loader

__version__ = "0.2.0"

# The public names are listed in __init__.pyi, and each is imported when it is first used.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# R's functions that users may look for, and what to write in their place.
_NOT_OFFERED = {
    "bam": "Use nl.gam(), which is as quick on large data, and takes rho=, AR_start= and 'fREML'.",
    **dict.fromkeys(
        ("gamm", "gamm4"),
        "Use nl.gam(). For random=list(g=~1), add (1 | g) to the formula. For "
        "correlation=corAR1(form=~t|g), give rho='REML', time='t' and series='g'.",
    ),
    "gls": "For AR(1) errors, use nl.gam() with rho='REML' and time=. It needs no smooth.",
}


def __getattr__(name: str) -> object:
    if name in _NOT_OFFERED:
        from nlreg.errors import NoSuchFunction

        raise NoSuchFunction(f"nlreg has no {name}(). {_NOT_OFFERED[name]}")
    if name not in globals():
        globals()[name] = _load_without_collecting(name)
    return globals()[name]


def _load_without_collecting(name: str) -> object:
    """Searching the newly imported modules for garbage took a quarter of a first fit's time."""
    if not gc.isenabled() or name not in __all__:
        return _load(name)
    gc.disable()
    try:
        return _load(name)
    finally:
        if not gc.get_freeze_count():  # or the user's own frozen objects would thaw
            # This counts all objects as old, and so the next collection does not search them.
            gc.freeze()
            gc.unfreeze()
        gc.enable()
