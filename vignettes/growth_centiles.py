# %% [markdown]
# # Growth centiles
#
# A ten-year-old girl weighs 55 kg. Is that unusual? The mean weight at ten cannot say. A growth
# chart can, because it gives the whole distribution at each age. These are 2,830 children who were
# measured for the US National Health and Nutrition Examination Survey of 2017–2018.

# %%
import matplotlib.pyplot as plt
import pandas as pd
from scipy.stats import norm

import nlreg as nl

children = nl.datasets.load("children")
girls = children[children["sex"] == "female"]

# %% [markdown]
# ## A curve for the mean is not enough
#
# An ordinary additive model lets the mean change with age, and puts the same normal noise around it
# at every age.

# %%
normal = nl.gam("weight ~ s(age)", girls)
normal.plot_centiles()

# %% [markdown]
# The lowest centile of two-year-olds is below zero, and the highest is far too low for teenagers.
# The spread of weight grows with age, and its upper tail is long.
#
# ## The LMS method
#
# Cole and Green's method, which gamlss calls BCCG, has three curves: the median `mu`, the
# coefficient of variation `sigma`, and the power `nu` that makes the weights normal. Each has its
# own formula, and the data choose how smooth each is.

# %%
formulas = ["weight ~ s(age)", "~ s(age)", "~ s(age)"]
lms = nl.gam(formulas, girls, family="BCCG")
print(lms.summary()["smooths"])
lms.plot_centiles()

# %%
ages = pd.DataFrame({"age": [2, 6, 10, 14, 18]})
print(ages.join(lms.predict(ages, type="parameters")).round(2).to_string(index=False))

# %% [markdown]
# The median rises fivefold, from 13 kg to 64. The spread relative to it doubles by the age of ten,
# and then stays near a quarter. The power is negative throughout, so even the logarithm of weight
# would be skewed to the right.
#
# ## Is the chart right?
#
# About 3% of the girls should lie below the lowest curve and 3% above the highest, and that should
# hold in every age group.

# %%
groups = pd.cut(girls["age"], [1, 7, 13, 19])
for name, fit in {"normal": normal, "LMS": lms}.items():
    centile = fit.predict(type="cdf")
    outside = pd.DataFrame({"below 3%": centile < 0.03, "above 97%": centile > 0.97})
    print(name, (100 * outside.groupby(groups).mean()).round(1), sep="\n")

# %% [markdown]
# The normal chart flags none of the young girls, and calls 11% of the teenagers heavy. The LMS
# chart flags 2 to 3% on each side in every group. Its quantile residuals, which are the girls'
# z-scores, lie on the normal line but for the few highest: there the fitted tail is a little too
# long.

# %%
lms.plot_diagnostics()

# %% [markdown]
# ## Would another family do better?
#
# BCT adds a parameter for heavy tails. `gaulss` lets the spread vary, but has no skewness. The log
# score judges each whole distribution by girls whom the fit did not see, and lower is better.

# %%
models = {
    "normal": normal,
    "gaulss": nl.gam(formulas[:2], girls, family="gaulss"),
    "BCCG": lms,
    "BCT": lms.update(family="BCT"),
}
print(nl.compare(models)["comparison"])

# %% [markdown]
# Letting the spread vary gains most, and skewness gains a further 0.13, well beyond its margin of
# error. BCT's fourth parameter gains nothing, so the simpler chart stands.
#
# ## One child

# %%
child = {"age": [10], "weight": [55]}
centile = lms.predict(child, type="cdf").item()
print(f"centile {100 * centile:.0f}, z-score {norm.ppf(centile):.2f}")
print(lms.predict(child, type="quantile", q=[0.03, 0.5, 0.97]).round(1).to_string(index=False))

# %% [markdown]
# ## Conclusion
#
# At 55 kg a ten-year-old girl is on the 86th centile: 14 kg above the median, but well within the
# usual range of 26 to 72 kg. It took curves for the spread and the skewness, as well as for the
# median, to get that range right.
#
# This chart describes the sample, and is no clinical standard: the survey's weights are left out,
# and age is in completed years.

# %% tags=["remove-cell"]
plt.show()
