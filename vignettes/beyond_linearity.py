# %% [markdown]
# # Beyond linearity
#
# What shape does the mean wage take over a working life? We will answer with one predictor and six
# kinds of curve. The first four build new columns from age and hand them to least squares. The
# last two start from a flexible fit and smooth it. The subject is that of chapter 7 of
# *An Introduction to Statistical Learning*.

# %%
import matplotlib.pyplot as plt
import pandas as pd

import nlreg as nl

wage = nl.datasets.load("wage")


def draw(fits):
    """Each fit's curve and 95% band over the data, side by side."""
    _, axes = plt.subplots(1, len(fits), figsize=(8, 3.2), sharey=True, layout="constrained")
    for ax, (title, fit) in zip(axes, fits.items(), strict=True):
        fit.plot(ax=ax)
        ax.set_title(title)
        ax.label_outer()


# %% [markdown]
# ## Polynomials
#
# Adding age², age³ and so on lets the fit bend while the model stays linear in its coefficients.
# `poly` makes the powers orthogonal, so each row of the table tests what one more degree adds.

# %%
quartic = nl.lm("wage ~ poly(age, 4)", wage)
print(quartic.summary()["coefficients"])

# %% [markdown]
# The same question can be put to a sequence of nested models, which works for any terms.

# %%
print(nl.anova(*[nl.lm(f"wage ~ poly(age, {degree})", wage) for degree in range(1, 6)]))

# %% [markdown]
# The square is needed (F = 143.59) and so is the cube (p = 0.0017). The fourth power is borderline
# (p = 0.051), and the fifth adds nothing.
#
# A polynomial is one formula for all ages, so a row at 25 has a say in the curve at 75. At a high
# degree that makes the ends swing, where the rows are fewest.

# %%
wiggly = nl.lm("wage ~ poly(age, 15)", wage)
draw({"Degree 4": quartic, "Degree 15": wiggly})

# %% [markdown]
# ## Steps
#
# The opposite choice is wholly local: cut age into intervals and fit a mean in each.

# %%
steps = nl.lm("wage ~ step(age, breaks=c(25, 35, 50, 65))", wage)
print(steps.summary()["coefficients"])

# %% [markdown]
# This is the easiest fit to quote. Men under 25 average 73.3 thousand, and those from 35 to 49 earn
# 45.3 more. But it claims that pay stands still for years and then jumps on a birthday.
#
# ## Regression splines
#
# A spline takes the good half of each idea. Cut the range at *knots* and fit a cubic between them,
# but make the pieces meet, with equal slopes and equal curvature. With three knots, four free
# cubics would have 16 coefficients. Three conditions at each knot leave 7.

# %%
pieces = nl.lm("wage ~ pw(age, knots=c(25, 40, 60))", wage)
spline = nl.lm("wage ~ bs(age, knots=c(25, 40, 60))", wage)
print(f"Coefficients: {pieces.edf:.0f} for separate cubics, {spline.edf:.0f} for the spline")
draw({"Steps": steps, "Separate cubics": pieces, "Cubic spline": spline})

# %% [markdown]
# `bs` writes the spline in B-splines, which are accurate to compute with. `tp` writes it as a cubic
# plus one term (age − knot)₊³ for each knot, which is easier to read. The curve is the same.

# %%
powers = nl.lm("wage ~ tp(age, knots=c(25, 40, 60))", wage)
print(f"Residual sums of squares: {spline.deviance:.0f} and {powers.deviance:.0f}")

# %% [markdown]
# `knots=c(25, 40, 60)` gives positions. A bare `knots=3` asks for three knots at quantiles.
#
# ## Natural splines
#
# A spline's outer pieces are still cubics held at only one end. A natural spline, `ns`, must also
# straighten out at the youngest and oldest ages, and go on as a line beyond them. The gain shows at
# 80, the oldest age in the data, and more so past it.

# %%
natural = nl.lm("wage ~ ns(age, knots=c(25, 40, 60))", wage)
ages = pd.DataFrame({"age": [45, 80, 90]}, index=["age 45", "age 80", "age 90"])
ends = {"polynomial": quartic, "spline": spline, "natural": natural}
table = {name: fit.predict(ages, se=True)[["fit", "se"]] for name, fit in ends.items()}
print(pd.concat(table, axis=1).round(1))

# %% [markdown]
# In the middle the three agree. At 80 the natural spline has the smallest standard error. At 90 it
# is the only one whose answer is plausible, though that comes from its assumption, not from data.
#
# ## How many degrees of freedom?
#
# More knots follow the training rows more closely, so the choice needs rows that the fit has not
# seen. `tune` cross-validates any name in the formula, and places the knots anew in each fold.

# %%
search = nl.tune(nl.lm, "wage ~ ns(age, df=d)", wage, grid={"d": range(1, 11)})
print(search.summary()["tuning"])
search.plot()

# %% [markdown]
# Leaving the straight line lowers the RMSE from 40.88 to 39.98. From three degrees of freedom on,
# the error stays between 39.87 and 39.90, so the exact winner means little. With `rule="one_se"`,
# `tune` takes the simplest model within a standard error of the best.
#
# ## Smoothing splines
#
# Instead of choosing knots, put one at every distinct age and charge for bending. The fit minimises
#
# > Σ (*yᵢ* − *f*(*xᵢ*))² + λ ∫ *f*″(*x*)² d*x*.
#
# A large λ leaves a straight line, and λ = 0 passes through the mean at every age. In between, the
# fitted values are a matrix times the responses. That matrix's trace is the *effective degrees of
# freedom*, which measures flexibility as a count of coefficients does. Its diagonal also gives the
# leave-one-out error without refitting, and that can choose λ.

# %%
smooth = nl.smooth_spline("wage ~ age", wage, criterion="LOOCV")
print(smooth.summary())

# %% [markdown]
# There are 61 knots, but the penalty leaves 6.82 effective degrees of freedom: one for the
# intercept and 5.82 for the curve.
#
# ## Local regression
#
# `loess` has no basis at all. To estimate the curve at one age, it fits a quadratic to the nearest
# rows, weighting the closest most, and keeps the value at that age. The *span*, the share of the
# rows that count as near, does the job of λ.

# %%
narrow = nl.loess("wage ~ age", wage, span=0.15)
local = nl.loess("wage ~ age", wage, span="GCV")
draw({"Smoothing spline": smooth, "Span 0.15": narrow, f"Span {local.span:.2f}, by GCV": local})

# %% [markdown]
# ## Conclusion

# %%
fits = {
    "line": nl.lm("wage ~ age", wage),
    "degree 4": quartic,
    "steps": steps,
    "cubic spline": spline,
    "natural spline": natural,
    "smoothing spline": smooth,
    "loess": local,
}
print(nl.compare(fits)["comparison"])

# %% [markdown]
# The mean wage rises steeply until about 40, holds until about 60, and then falls, though few men
# that old are in the data. The line is the only fit that is clearly worse than the best. Among the
# smooth curves the RMSE differs by less than 0.1, so choose by what else you need: a natural spline
# for calm ends, or a smoothing spline to have the flexibility chosen for you. Steps cost little
# more, and are easier to quote.
#
# Age explains only 8.8% of the variation. [Additive models](additive_models.py) bring in the other
# predictors.

# %% tags=["remove-cell"]
plt.show()
