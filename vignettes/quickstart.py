# %% [markdown]
# # Quick start
#
# How does a worker's pay change with age, once education and the calendar year are allowed for?
# The `wage` data hold 3,000 men from the Mid-Atlantic states, with wages in thousands of dollars.
#
# ## Fit
#
# There is no reason to expect a straight line, so we let the data choose the shape. In the
# formula, `s(age, df=5)` is a smooth curve that may bend as much as five parameters would allow.
# `education` is a factor of five levels.

# %%
import matplotlib.pyplot as plt
import pandas as pd

import nlreg as nl

wage = nl.datasets.load("wage")
fit = nl.gam("wage ~ s(year, df=4) + s(age, df=5) + education", wage)
print(fit.summary())

# %% [markdown]
# ## Read the summary
#
# - **Parametric coefficients** compare each level of education with the lowest. At the same age
#   and in the same year, a college graduate earns 38.2 thousand more than a man who did not finish
#   high school.
# - **Smooth terms** have no single coefficient. Each has its effective degrees of freedom (edf)
#   and two tests: whether it matters at all, and whether it bends. Age does both. Year matters
#   (p = 0.0019), but a line would describe it as well (p = 0.50).
# - **Variable importance** is how much worse the predictions get when a variable is shuffled.
#   Education comes first by far.
# - **Fit** describes the whole model. It explains 29.3% of the variation in wages. GCV estimates
#   the mean squared error for new workers, so lower is better.
# - **Unequal variance** is a failed check of the assumptions: high wages vary more than low ones.
#   Adding `vcov="HC3"` to the call gives standard errors that allow for it.
#
# ## Plot
#
# Each panel is one term, centred at zero, with its 95% interval.

# %%
fit.plot()

# %% [markdown]
# ## Predict
#
# A confidence interval is for the mean wage of such workers. A prediction interval is for one of
# them, and is far wider.

# %%
graduates = pd.DataFrame({"year": 2009, "age": [25, 45, 65], "education": "4. College Grad"})
for interval in ("confidence", "prediction"):
    print(f"\nCollege graduates in 2009, with 95% {interval} intervals:")
    print(graduates[["age"]].join(fit.predict(graduates, interval=interval)).round(1))

# %% [markdown]
# ## Try another model
#
# Every model takes a formula and a frame, and has the same `summary`, `predict` and `plot`.
# `compare` cross-validates them on the same folds.

# %%
line = nl.lm("wage ~ year + age + education", wage)
hinges = nl.mars("wage ~ year + age + education", wage)
print()
print(nl.compare({"linear": line, "GAM": fit, "MARS": hinges})["comparison"])

# %% [markdown]
# ## Conclusion
#
# A graduate's mean wage climbs from 107 thousand at 25 to 134 at 45, and then eases off. The
# straight line misses this and predicts worse: its root mean squared error (RMSE) is 35.9 against
# 35.2, and the interval for its gap to the best model excludes zero. The two flexible models
# cannot be told apart.
#
# Next, [Beyond linearity](beyond_linearity.py) explains where such curves come from.

# %% tags=["remove-cell"]
plt.show()
