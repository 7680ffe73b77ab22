# %% [markdown]
# # Asking a model questions
#
# How much weight do smokers gain by quitting? Is it the same at every age, and do those who quit
# live longer? A table of coefficients answers none of these. Here we put each question to a fitted
# model, and get a number with an interval.
#
# The data are 1,566 American smokers who were examined in the early 1970s and again in 1982. They
# are the running example of Hernán and Robins's *Causal Inference: What If*.

# %%
import matplotlib.pyplot as plt

import nlreg as nl

smokers = nl.datasets.load("nhefs")
print(smokers.groupby("quit")[["gain", "died", "age", "cigarettes"]].mean().round(2))

# %% [markdown]
# Those who quit gained 2.5 kg more than the others. But they were also three years older, and older
# people gain less. To compare like with like, we need a model.
#
# ## A model to ask
#
# Each group gets its own curve in age, and we adjust for what else was recorded at the start.

# %%
others = "sex + race + exercise + s(school) + s(bmi) + s(cigarettes) + s(years_smoked)"
fit = nl.gam(f"gain ~ quit + s(age, by=quit) + {others}", smokers)
print(fit.checks().table.query("not passed"))

# %% [markdown]
# One check fails: the gains of heavier people vary more. That leaves the estimates sound, but not
# their standard errors. A sandwich covariance allows for it, in every answer that follows.

# %%
fit = fit.update(vcov="HC3")

# %% [markdown]
# ## How much weight does quitting add?
#
# Predict every person's gain as if no one had quit, and take the mean. Then do the same as if all
# had. Epidemiologists call this *standardisation*.

# %%
print(fit.avg_predictions(at={"quit": ["no", "yes"]}))

# %% [markdown]
# `at` sets the variable in every row, so both means are over the same people. (`by="quit"` would
# split the rows as they are, and give back the crude means.) The difference has its own interval.

# %%
print(fit.avg_comparisons("quit"))

# %% [markdown]
# Quitting goes with a gain of 3.4 kg (95% interval 2.5 to 4.3). The crude figure was too small.
#
# ## Is it the same at every age?
#
# First look at the two curves.

# %%
ages = range(25, 75)
fit.avg_predictions(at={"quit": ["no", "yes"], "age": ages}).plot()

# %% [markdown]
# Whether two bands overlap is no test of their difference, so ask for the difference itself. We
# mean to search the whole curve for the ages at which it is not zero. That needs a *simultaneous*
# band, which holds at all ages at once.

# %%
gap = fit.avg_comparisons("quit", at={"age": ages}, simultaneous=True)
gap.plot()

clear = gap.table.query("lower > 0")["age"]
print(f"The band is above zero from age {clear.min():.0f} to {clear.max():.0f}")
print(
    f"It holds any constant from {gap.table['lower'].max():.1f} to {gap.table['upper'].min():.1f}"
)

# %% [markdown]
# The gain is clear from 29 to 61, and its estimate is greatest in the forties. But a level line
# fits inside the band, so the data do not show that the gain depends on age.
#
# Both curves fall with age. Their mean slope sums that up in kilograms a year.

# %%
print(fit.avg_slopes("age", at={"quit": ["no", "yes"]}))

# %% [markdown]
# ## Does exercise matter?
#
# Three levels make three pairs. Holm's method adjusts the p-values for trying them all.

# %%
print(fit.avg_comparisons("exercise", pairwise=True, adjust="holm"))

# %% [markdown]
# No two levels differ detectably, and the intervals rule out differences much above a kilogram.
#
# ## Did those who quit live longer?
#
# By 1992, 23% of those who quit had died, and 17% of the others. Again they were older. A logistic
# model works with log odds, but its answers can be risks.

# %%
deaths = nl.gam(f"died ~ quit + s(age) + {others}", smokers, family="binomial")
print(deaths.avg_comparisons("quit"))
print(deaths.avg_comparisons("quit", ratio=True))

# %% [markdown]
# The excess vanishes. The risk difference is 0.2 points (−3.6 to 3.9), and the risk ratio 1.01
# (0.83 to 1.23). That is no proof that quitting does nothing: some people quit because they are
# already ill, which this model does not know.
#
# A smooth term has no one odds ratio. It has a curve of them, against a reference that we choose.

# %%
odds = deaths.avg_comparisons({"bmi": (22, range(17, 41))}, scale="link", exponentiate=True)
odds.plot()
print(odds.table.query("value == 30")[["contrast", "estimate", "lower", "upper"]].round(2))

# %% [markdown]
# At a body mass index of 30, the odds of death are 1.04 times those at 22 (0.78 to 1.39). The band
# closes at 22, where the ratio is 1 by definition.
#
# ## Does the answer depend on the model?
#
# We chose the terms of the first model. [MARS](mars.py) searches for its own, interactions too, and
# takes the same questions. It has no covariance, so the standard error comes from repeating the
# whole search on random halves of the rows.

# %%
searched = nl.mars("gain ~ . - died", smokers, degree=2)
print(searched.avg_comparisons("quit", bootstrap=200))

# %% [markdown]
# ## Conclusion
#
# Among smokers who were alike at the first examination, those who quit gained about 3.4 kg more
# over ten years (2.5 to 4.3). A model of another kind gives 3.1 kg. The data show no dependence of
# that gain on age, and no difference in deaths over the next ten years. These are effects of
# quitting only if nothing unrecorded drove both the quitting and the outcome.
#
# [The manual](../docs/questions.md) has every argument of the three questions.

# %% tags=["remove-cell"]
plt.show()
