"""Families: what is assumed of the response. Importing a family's file makes its name known."""

from nlreg.families import beta as beta
from nlreg.families import box_cox as box_cox
from nlreg.families import cox as cox
from nlreg.families import gammals as gammals
from nlreg.families import gevlss as gevlss
from nlreg.families import ordered as ordered
from nlreg.families import scaled_t as scaled_t
from nlreg.families import shash as shash
from nlreg.families import tweedie as tweedie
from nlreg.families import zero_inflated as zero_inflated
from nlreg.families import ziplss as ziplss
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
