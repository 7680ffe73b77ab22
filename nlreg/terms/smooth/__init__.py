"""Smooth terms. Each `bs_` file is one value of bs=, and importing it enters it in the registry."""

from nlreg.terms.smooth import bs_ad as bs_ad
from nlreg.terms.smooth import bs_bs as bs_bs
from nlreg.terms.smooth import bs_cc as bs_cc
from nlreg.terms.smooth import bs_cp as bs_cp
from nlreg.terms.smooth import bs_cr as bs_cr
from nlreg.terms.smooth import bs_cs as bs_cs
from nlreg.terms.smooth import bs_ds as bs_ds
from nlreg.terms.smooth import bs_fs as bs_fs
from nlreg.terms.smooth import bs_gp as bs_gp
from nlreg.terms.smooth import bs_mrf as bs_mrf
from nlreg.terms.smooth import bs_ps as bs_ps
from nlreg.terms.smooth import bs_re as bs_re
from nlreg.terms.smooth import bs_sos as bs_sos
from nlreg.terms.smooth import bs_sz as bs_sz
from nlreg.terms.smooth import bs_tp as bs_tp
from nlreg.terms.smooth import bs_ts as bs_ts
from nlreg.terms.smooth.lo import lo
from nlreg.terms.smooth.random_margins import with_random_margins
from nlreg.terms.smooth.s import s
from nlreg.terms.smooth.tensor import te, ti

# Each takes a Request and returns a Space.
BUILDERS = {"s": s, "te": with_random_margins(te), "ti": with_random_margins(ti), "lo": lo}
