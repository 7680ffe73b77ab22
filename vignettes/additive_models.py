# %% [markdown]
# # Additive models
#
# Older men differ from younger ones in more than age. What is left of the age curve when education
# and the year are held fixed, and is it the same curve for everyone?
#
# A generalised additive model (GAM) gives each predictor a function of its own and adds them up:
#
# > wage = β₀ + *f*₁(year) + *f*₂(age) + *f*₃(education) + error.
#
# Because the effects add, each can be drawn and tested alone, as in a linear model.

# %%
import matplotlib.pyplot as plt
import pandas as pd

import nlreg as nl

wage = nl.datasets.load("wage")

# %% [markdown]
# ## Backfitting
#
# If the other functions were known, we could subtract them from the wage and smooth what remains
# against age. They are not known, so *backfitting* starts them at zero and goes round: each term is
# refitted to the residuals of the others, until nothing changes. Here it is by hand, for two terms.

# %%
of_education = 0.0
for sweep in range(1, 5):
    rest = wage.assign(rest=wage["wage"] - of_education)
    of_age = nl.smooth_spline("rest ~ age", rest, df=6).fitted
    rest = wage.assign(rest=wage["wage"] - of_age)
    of_education = nl.lm("rest ~ education", rest).fitted
    print(f"Sweep {sweep}: RSS = {((wage['wage'] - of_age - of_education) ** 2).sum():.0f}")

print(f"gam():   RSS = {nl.gam('wage ~ s(age, df=5) + education', wage).deviance:.0f}")

# %% [markdown]
# A few sweeps reach the answer of `gam`. (`df=6` counts the intercept, and `s(age, df=5)` does
# not.) Plain sweeps crawl when predictors are closely related, so `gam` accelerates them.
#
# ## Reading and testing terms
#
# With no `df`, the data choose each curve's smoothness, by restricted maximum likelihood (REML).

# %%
fit = nl.gam("wage ~ s(year) + s(age) + education", wage)
print(fit.summary())
fit.plot()

# %% [markdown]
# An edf of 1 is a straight line. Year gets 1.16, and its test of nonlinearity finds nothing
# (p = 0.34), while its test of no effect rejects (p = 0.0002). We can let year enter as a line. Age
# gets 5.07, and clearly bends. Each test is made given all the other terms, so their order does not
# matter. `anova` of one fit also tests a factor as a whole.

# %%
fit = fit.update("wage ~ year + s(age) + education")
print(nl.anova(fit))

# %% [markdown]
# The plot suggests a rise and then a decline. To see which parts of that shape the data support,
# look at the curve's slope, with a band that covers all ages at once.

# %%
slope = fit.derivatives("age", simultaneous=True)
print(f"Rising up to age {slope.loc[slope['lower'] > 0, 'age'].max():.1f}")
print(f"Falling at any age: {(slope['upper'] < 0).any()}")

_, ax = plt.subplots(figsize=(5, 3), layout="constrained")
ax.fill_between(slope["age"], slope["lower"], slope["upper"], alpha=0.2)
ax.plot(slope["age"], slope["fit"])
ax.axhline(0, color="grey", linewidth=0.8)
_ = ax.set(xlabel="age", ylabel="Change in wage per year of age")

# %% [markdown]
# The band lies above zero up to 39.5, and at no age does it lie below.
#
# ## Interactions
#
# Adding the effects assumes that education lifts the age curve without changing its shape. `by=`
# fits a curve for each level instead. Those curves are centred, so `education` stays in the formula
# to carry the levels' means.

# %%
by_level = nl.gam("wage ~ year + s(age, by=education) + education", wage)
print(nl.anova(fit, by_level))
by_level.plot([("age", "education")])

# %% [markdown]
# The shapes differ (F = 2.90, p < 0.001): the more education, the steeper the early climb. The test
# allows for the data having chosen the smoothness. GCV agrees, though the gain is small.

# %%
print(f"GCV: {fit.gcv:.0f} with one curve, {by_level.gcv:.0f} with five")

# %% [markdown]
# For two numeric predictors, `te(x, z)` fits a whole surface, and `ti(x, z)` only the part of it
# that the two main effects cannot express. Has the age curve changed over the years?

# %%
surface = nl.gam("wage ~ s(year) + s(age) + ti(year, age) + education", wage)
print(surface.summary()["smooths"])

# %% [markdown]
# There is no sign that it has (p = 0.39).
#
# ## Classification
#
# For a yes-or-no response, the terms add up on the scale of the log odds. Who earns more than 250
# thousand? Count first.

# %%
print(pd.crosstab(wage["education"], wage["wage"] > 250))

# %% [markdown]
# None of the 268 men without a high-school diploma does. Their log odds would be minus infinity,
# and `gam` would warn of *separation* and name that level. We leave them out.

# %%
high = nl.gam(
    "I(wage > 250) ~ year + s(age) + education",
    wage,
    family="binomial",
    subset="education != '1. < HS Grad'",
)
print(nl.anova(high))

men = pd.DataFrame({"year": 2009, "age": 45, "education": ["2. HS Grad", "5. Advanced Degree"]})
print(high.predict(men.set_index("education", drop=False), interval="confidence").round(3))
high.plot(["age", "education"])

# %% [markdown]
# Education dominates. At 45, the chance is 0.007 with a high-school diploma and 0.129 with an
# advanced degree. The intervals are formed on the log odds, so they are lopsided and stay above
# zero. With only 79 high earners, the age curve is far less sure than it was for the mean wage.
#
# ## Diagnostics
#
# The tests and intervals of the first model assume errors of one variance, and its prediction
# intervals assume normal ones.

# %%
fit.plot_diagnostics()

# %% [markdown]
# The residuals have no trend, so the mean is well described. But their spread grows with the mean,
# as the summary warned, and the Q-Q plot shows a long upper tail: the band of high earners.
# `vcov="HC3"` would correct the standard errors. A gamma model with a log link lets the spread
# grow, and turns the effects into percentages.

# %%
gamma = fit.update(family="gamma", link="log")
print(f"AIC: {fit.aic:.0f} Gaussian, {gamma.aic:.0f} gamma")

# %% [markdown]
# One more check is for *concurvity*, the curved form of collinearity: the share of a smooth that
# the other terms could reproduce. In `wage` it is slight. Among cars, weight and engine size can
# nearly stand in for each other, so their separate curves should be read with caution.

# %%
cars = nl.gam("mpg ~ s(weight) + s(displacement) + s(year)", nl.datasets.load("auto"))
print(pd.concat([fit.concurvity(), cars.concurvity()], ignore_index=True).round(2))

# %% [markdown]
# ## Conclusion
#
# With education and year held fixed, wages rise with age until about 40. A later decline is
# suggested but not established. The climb is steeper for the better educated, and has not visibly
# changed over the years. The errors are skewed and of unequal spread, so take the Gaussian model's
# prediction intervals as rough; the gamma model's AIC is far lower.
#
# Here we chose the terms. [MARS](mars.py) searches for them.

# %% tags=["remove-cell"]
plt.show()
