"""What may stand in a formula, one term a file. Importing a term's file registers it."""

from nlreg.terms import bs as bs
from nlreg.terms import cut as cut
from nlreg.terms import fourier as fourier
from nlreg.terms import ns as ns
from nlreg.terms import poly as poly
from nlreg.terms import pw as pw
from nlreg.terms import scale as scale
from nlreg.terms import step as step
from nlreg.terms import tp as tp
