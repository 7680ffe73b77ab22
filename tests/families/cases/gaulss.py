from nlreg.families import GaussianLocationScale
from tests.families.cases import Case

CASES = [Case("gaulss", GaussianLocationScale(), (1.0, -0.3), (1.0, 0.6), has_units=True)]
