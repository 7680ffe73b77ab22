from nlreg.families import GAUSSIAN, Binomial, Gamma, InverseGaussian, NegativeBinomial, Poisson
from tests.families.cases import Case

CASES = [
    Case("gaussian", GAUSSIAN, (1.0,), (1.0,), has_units=True, dispersion=0.5),
    Case("binomial", Binomial(), (0.0,), (1.5,)),
    Case("poisson", Poisson(), (1.0,), (0.7,)),
    Case("nb", NegativeBinomial(theta=2.0), (1.5,), (0.7,)),
    Case("Gamma(link=log)", Gamma("log"), (1.0,), (0.7,), has_units=True, dispersion=0.3),
    Case(
        "inverse.gaussian(link=log)",
        InverseGaussian("log"),
        (0.0,),
        (0.5,),
        has_units=True,
        dispersion=0.2,
    ),
]
