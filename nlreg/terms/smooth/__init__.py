"""Smooth terms: a basis with few non-zeros a row, and diagonal penalties."""

from nlreg.terms.smooth.lo import lo
from nlreg.terms.smooth.s import s
from nlreg.terms.smooth.tensor import te, ti

# Each takes a Request and returns a Space.
BUILDERS = {"s": s, "te": te, "ti": ti, "lo": lo}
