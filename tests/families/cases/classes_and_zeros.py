from nlreg.families.multinomial import Multinomial
from nlreg.families.ordered import OrderedCategorical
from nlreg.families.zero_inflated import ZeroInflatedPoisson
from tests.families.cases import Case

CASES = [
    Case("ocat", OrderedCategorical(gaps=(1.8, 1.7), classes=tuple("abcd")), (0.7,), (1.5,)),
    Case("ziP", ZeroInflatedPoisson(theta=(-1.5, 0.4)), (1.0,), (0.8,)),
    Case("multinom(K=2)", Multinomial(classes=tuple("abc")), (0.2, -0.2), (1.2, 1.0)),
]
