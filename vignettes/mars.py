# %% [markdown]
# # MARS
#
# Which features of a car set its fuel economy, and do they act alone or together? With seven
# predictors there are too many curves and interactions to try by hand. Multivariate adaptive
# regression splines (MARS) search for them, and return an equation short enough to read.

# %%
import matplotlib.pyplot as plt

import nlreg as nl

# %% [markdown]
# ## Hinges
#
# The only building block is the *hinge*, h(u) = max(0, u). The term `h(x-20)` is zero until x
# reaches the knot 20, and then rises with x. Its mirror image `h(20-x)` is zero from 20 on. A sum
# of hinges is a broken line.
#
# One predictor shows this best. These data are the acceleration of a head in the milliseconds after
# a simulated motorcycle crash.

# %%
mcycle = nl.datasets.load("mcycle")
crash = nl.mars("accel ~ times", mcycle)
print(crash.equation().styled(digits=3))
crash.plot()

# %% [markdown]
# Each coefficient is a *change* of slope. The line is nearly flat until 14.6 ms, where its slope
# drops by 25 g a millisecond. The next hinge slows the fall, and the third reverses it. The last
# three trace the rebound, and from 35.2 ms on every hinge is zero.
#
# ## The forward pass
#
# MARS starts from a constant. At each step it tries every predictor and every permitted knot, and
# adds the pair of mirrored hinges that lowers the residual sum of squares (RSS) most. If earlier
# terms make one of the pair redundant, only the other is added. If the bend is too slight to pay
# for its knot, the predictor enters as a straight line.

# %%
print(crash.forward[["step", "added", "terms", "rss", "gcv"]].round(1).to_string(index=False))

# %% [markdown]
# The RSS can only fall, and the last steps are fitting noise. That is intended: a greedy search
# cannot know which of its early choices later ones will make useless.
#
# ## The backward pass
#
# Pruning removes terms one at a time, always the one that is missed least, and so finds a model of
# each size. The sizes are judged by generalised cross-validation,
#
# > GCV = *n* · RSS / (*n* − edf)².
#
# The effective df is more than the number of terms, because each knot was picked from many.

# %%
print(crash.pruning[["terms", "edf", "rss", "gcv"]].round(1).to_string(index=False))
crash.plot_pruning()

# %% [markdown]
# Seven terms, charged as 13 degrees of freedom, have the least GCV, 575.3. Eight terms come close,
# at 583.6. The forward pass's first two knots, 19.4 and 31.2, are both gone.
#
# ## Many predictors

# %%
auto = nl.datasets.load("auto")
formula = "mpg ~ . - name - origin + factor(origin)"
additive = nl.mars(formula, auto)
print(additive.summary())
additive.plot(["weight", "year", "horsepower"])

# %% [markdown]
# Read the hinges of one variable together. Below 3158 pounds, each pound saved is worth 0.0077 mpg.
# Above that, a pound costs only 0.0023. `cylinders` is in no term: MARS selects variables too. The
# panels show *partial dependence*: the mean prediction when one variable is set to each value, and
# the others are left as they are.
#
# The table has no p-values, because the terms were chosen for fitting these very rows. Be wary of
# near neighbours with opposite signs, such as the hinges of `displacement` at 85 and 89. They
# describe a few cars, and another sample would put them elsewhere.
#
# ## Importance
#
# The summary credits each variable with the decrease in GCV of the pruning subsets that use it.
# Permutation importance, which every model has, shuffles the variable instead. The scales differ,
# but both put weight first, year second and horsepower third.

# %%
print(additive.importance("permutation").round(1).to_string(index=False))

# %% [markdown]
# Both describe this fit, not cars. The number of cylinders scores zero because weight and
# horsepower carry the same information, not because it is unrelated to fuel economy.
#
# ## Interactions
#
# With `degree=2`, the forward pass may also multiply a new hinge by a term that is already in the
# model. The product is zero unless both are active, so an interaction is confined to the region
# that needs it.

# %%
products = additive.update(degree=2)
print(products.summary()["coefficients"])
products.plot([("year", "horsepower")])

# %% [markdown]
# `h(year-73)*h(horsepower-65)` has a negative coefficient: the gains after 1973 were smaller for
# powerful cars. Trust the surface only where there are dots. No late car had 200 horsepower, and
# there the product just runs on, as far as its limit in `products.limits`.
#
# GCV only approximates the cost of the search. Cross-validation repeats both passes in every fold,
# so it pays that cost in full.

# %%
models = {"linear": nl.lm(formula, auto), "degree 1": additive, "degree 2": products}
print(nl.compare(models)["comparison"])

# %% [markdown]
# ## Conclusion
#
# Weight and model year set most of a car's fuel economy, and neither acts as a straight line.
# Hinges lower the held-out RMSE from 3.3 to 2.9 mpg, and their products lower it to 2.6. The
# interval for that last gain only just excludes zero, so the case for interactions is fair rather
# than strong.
#
# [The next three models](black_boxes.py) give up the readable equation for more freedom of shape.

# %% tags=["remove-cell"]
plt.show()
