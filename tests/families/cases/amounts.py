from nlreg.families.beta import Beta
from nlreg.families.scaled_t import ScaledT
from nlreg.families.tweedie import Tweedie, TweedieOfGivenPower
from tests.families.cases import Case

CASES = [
    Case("tw", Tweedie(p=1.6, phi=2.0), (0.5,), (0.8,), has_units=True),
    Case(
        "Tweedie(p=1.3)",
        TweedieOfGivenPower(p=1.3, phi=1.5),
        (0.5,),
        (0.8,),
        has_units=True,
        dispersion=1.5,
    ),
    Case("betar", Beta(phi=5.0), (-0.5,), (0.8,)),
    Case("scat", ScaledT(nu=4.0, scale=0.7), (1.0,), (1.0,), has_units=True),
]
