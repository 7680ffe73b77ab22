"""F and chi-squared tests of a fall in deviance."""

import math

import numpy as np
from scipy.special import chdtrc, fdtrc

from nlreg.records import Floats
from nlreg.report import document as doc


def test_columns(drop: Floats, df: Floats, dispersion: float, error_df: float) -> list[doc.Column]:
    """The statistic and the p-value: by F, or by chi-squared if `error_df` is infinite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where((np.abs(df) > 1e-6) & (drop * df >= 0), drop / df / dispersion, np.nan)
    df = np.abs(df)
    if math.isinf(error_df):
        label, statistic, p_value = "Chi-sq", ratio * df, chdtrc(df, ratio * df)
    else:
        label, statistic, p_value = "F", ratio, fdtrc(df, error_df, ratio)
    return [
        doc.Column("statistic", label, statistic, "statistic"),
        doc.Column("p_value", f"Pr(>{label})", p_value, "p_value"),
    ]
