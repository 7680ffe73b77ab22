"""P-values adjusted for their number, by R's names for the methods."""

import numpy as np

from nlreg.records import Floats

ADJUSTMENTS = {
    "none": "",
    "holm": "Holm's method",
    "hochberg": "Hochberg's method",
    "hommel": "Hommel's method",
    "bonferroni": "Bonferroni's method",
    "BH": "Benjamini and Hochberg's method",
    "fdr": "Benjamini and Hochberg's method",
    "BY": "Benjamini and Yekutieli's method",
}
_IN_STATSMODELS = {"hochberg": "simes-hochberg", "BH": "fdr_bh", "fdr": "fdr_bh", "BY": "fdr_by"}


def adjusted(p_values: Floats, method: str | None) -> Floats:
    """Missing values stay missing, and do not count."""
    known = ~np.isnan(p_values)
    if method in (None, "none") or not known.any():
        return p_values
    from statsmodels.stats.multitest import multipletests

    result = p_values.copy()
    result[known] = multipletests(p_values[known], method=_IN_STATSMODELS.get(method, method))[1]
    return result
