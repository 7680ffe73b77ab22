"""Records, their types, and the checks made on them when they are read from a file."""

from nlreg.records.base import KINDS as KINDS
from nlreg.records.base import Bools as Bools
from nlreg.records.base import Floats as Floats
from nlreg.records.base import Ints as Ints
from nlreg.records.base import record as record
from nlreg.records.checks import finite as finite
from nlreg.records.checks import positive as positive
from nlreg.records.checks import require as require
from nlreg.records.checks import shapes as shapes
from nlreg.records.checks import squarable as squarable
from nlreg.records.checks import within as within
