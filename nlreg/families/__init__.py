"""Families: what is assumed of the response. Importing a family's file makes its name known."""

from nlreg.families.base import Family as Family
from nlreg.families.base import Response as Response
from nlreg.families.base import family as family
from nlreg.families.binomial import Binomial as Binomial
from nlreg.families.gamma import Gamma as Gamma
from nlreg.families.gaulss import GaussianLocationScale as GaussianLocationScale
from nlreg.families.gaussian import GAUSSIAN as GAUSSIAN
from nlreg.families.huber import Huber as Huber
from nlreg.families.inverse_gaussian import InverseGaussian as InverseGaussian
from nlreg.families.multinomial import Multinomial as Multinomial
from nlreg.families.negative_binomial import NegativeBinomial as NegativeBinomial
from nlreg.families.poisson import Poisson as Poisson
from nlreg.families.quasi import quasi as quasi
from nlreg.families.spelling import resolve_family as resolve_family
