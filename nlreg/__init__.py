"""Nonlinear regression with R's formulas and R-style reports.

>>> import nlreg as nl
>>> fit = nl.gam("wage ~ s(year, df=4) + s(age, df=5) + education", nl.datasets.load("wage"))
>>> round(fit.edf, 1)
14.0
"""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in __init__.pyi, and each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
