"""What may stand in a formula, one term a file. Importing a term's file registers it."""

from nlreg.terms.parametric import bs as bs
from nlreg.terms.parametric import cut as cut
from nlreg.terms.parametric import fourier as fourier
from nlreg.terms.parametric import ns as ns
from nlreg.terms.parametric import poly as poly
from nlreg.terms.parametric import pw as pw
from nlreg.terms.parametric import scale as scale
from nlreg.terms.parametric import step as step
from nlreg.terms.parametric import tp as tp
