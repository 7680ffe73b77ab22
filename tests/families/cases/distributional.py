"""The families with a linear predictor for each parameter."""

from nlreg.families import GaussianLocationScale
from nlreg.families.box_cox import BoxCoxNormal, BoxCoxT
from nlreg.families.gammals import GammaLocationScale
from nlreg.families.gevlss import ExtremeValue
from nlreg.families.shash import Shash
from nlreg.families.ziplss import HurdlePoisson
from tests.families.cases import Case

CASES = [
    Case("gaulss", GaussianLocationScale(), (1.0, -0.3), (1.0, 0.6), has_units=True),
    Case("gammals", GammaLocationScale(), (1.0, -1.0), (0.8, 0.7), has_units=True),
    Case("ziplss", HurdlePoisson(), (1.0, -0.1), (0.7, 0.7)),
    Case("gevlss", ExtremeValue(), (1.0, -0.3, 1.0), (1.0, 0.5), has_units=True),
    Case("shash", Shash(phi_penalty=0), (1.0, -0.5, 0.4, -0.2), (1.0, 0.5), has_units=True),
    Case("BCCG", BoxCoxNormal(), (10.0, -2.0, -0.7), (2.0, 0.4), has_units=True),
    Case("BCT", BoxCoxT(), (10.0, -2.2, 0.5, 1.8), (2.0, 0.4), has_units=True),
]
