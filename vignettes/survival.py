# %% [markdown]
# # Times to an event
#
# In the 1970s, 432 men leaving Maryland's prisons were followed for a year. Half of them, chosen at
# random, were given financial aid. Did the aid keep them from being arrested again, and who was
# most at risk?
#
# The response is the week of the first arrest, but most of the men had none by the end of the year.
# Their times are *censored*: we know only that they exceed 52 weeks. Leaving those men out, or
# treating 52 as their time, would give wrong answers.

# %%
import nlreg as nl

rossi = nl.datasets.load("rossi")
print(rossi["arrest"].value_counts())

# %% [markdown]
# ## Survival curves
#
# `Surv(week, arrest)` pairs each time with whether it ended in an event. With only `strata()` on
# the right, each group gets its own curve, and nothing is assumed about its shape.

# %%
groups = nl.glm("Surv(week, arrest) ~ strata(fin)", rossi, family="cox.ph")
groups.plot_survival()
print(groups.survival_curves(times=52).round(3))

# %% [markdown]
# After a year, 78% of the men with aid were still free, and 70% of those without. The two
# intervals overlap, so the difference needs a test.
#
# ## Hazard ratios
#
# The *hazard* is the rate of arrest among the men who are still free. Cox's model lets it follow
# any course over time, and has the predictors multiply it:
#
# > hazard(*t*) = baseline(*t*) × exp(β₁ aid + *f*₁(age) + *f*₂(prior convictions)).

# %%
fit = nl.gam("Surv(week, arrest) ~ fin + s(age) + s(prio)", rossi, family="cox.ph")
print(fit.summary())
fit.plot()

# %% [markdown]
# Aid multiplies the hazard by 0.71, but its interval, 0.49 to 1.03, just includes no effect
# (p = 0.07). Youth and prior convictions both raise the hazard. The effect of convictions is a
# line (edf 1.00), and that of age bends a little, though not beyond doubt (p = 0.12). The
# concordance is 0.63: of two men, the model names the one who is arrested first 63% of the time.
#
# A curve has no single hazard ratio, so we ask for the ratios that we want.

# %%
print(fit.avg_comparisons({"age": (20, [25, 30, 40])}, scale="link", exponentiate=True))

# %% [markdown]
# A man of 30 has about half the hazard of a man of 20.
#
# ## From ratios to risks
#
# A ratio does not say how many arrests are at stake. For that, set the week as you would a
# predictor, and compare the mean chance of being free if every man were given aid and if none were.

# %%
print(fit.avg_comparisons("fin", at={"week": [26, 52]}))

# %% [markdown]
# Aid keeps an estimated 7 more men in 100 free for the year, with an interval from −1 to 15.
# `predict` and `plot_survival` give the outlook for particular men.

# %%
men = {"age": [20, 35], "prio": [6, 1], "fin": ["no", "no"]}
print(fit.predict(men, type="survival", times=52, interval="confidence").round(2))
fit.plot_survival(men)

# %% [markdown]
# Without aid, a man of 20 with six convictions has a 54% chance of staying free for the year, and
# a man of 35 with one has 86%.
#
# ## Are the hazards proportional?
#
# The model assumes that each ratio is the same all year. `checks()` tests that for every term. Here
# we add work experience, and take age as a line.

# %%
wider = nl.glm("Surv(week, arrest) ~ fin + age + prio + wexp", rossi, family="cox.ph")
print(wider.checks())
wider.plot_diagnostics()

# %% [markdown]
# No check fails, and the residuals' means stay near their dashed lines. Age comes nearest to
# failing (p = 0.06): it matters more late in the year than early. If that worries us, we can give
# each group of age and experience a baseline of its own, which assumes nothing about their ratios.

# %%
stratified = wider.update(". ~ fin + prio + strata(wexp, age > 22)")
print(stratified.tidy(conf_int=True, exponentiate=True).round(3))

# %% [markdown]
# The ratio for aid is now 0.65, with an interval from 0.45 to 0.95. Both models suggest that aid
# cut the rate of arrest by about a third. With 114 arrests, whether the interval excludes 1 turns
# on the choice of model, so the evidence is suggestive and no more.
