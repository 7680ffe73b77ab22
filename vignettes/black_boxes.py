# %% [markdown]
# # Networks, support vectors and neighbours
#
# These three models can take almost any shape, and none has coefficients that you would quote. What
# keeps each from fitting the noise, and what kind of data defeats it? We start on the motorcycle
# crash data, where one predictor lets us see the whole fit. The subject is that of chapter 7 of
# *Applied Predictive Modeling*.

# %%
import matplotlib.pyplot as plt
import numpy as np

import nlreg as nl

mcycle = nl.datasets.load("mcycle")


def draw(fits):
    """Each fit's curve over the data, side by side."""
    _, axes = plt.subplots(1, len(fits), figsize=(8, 3), sharey=True, layout="constrained")
    for ax, (title, fit) in zip(axes, fits.items(), strict=True):
        fit.plot(ax=ax)
        ax.set_title(title)
        ax.label_outer()


# %% [markdown]
# ## Neural networks
#
# A *hidden unit* is a soft step: the logistic function of a weighted sum of the predictors. A
# network adds up several such steps, and training moves, stretches and scales them.
#
# ### Weight decay
#
# A sharp step needs large weights. *Weight decay* adds the sum of the squared weights to the loss,
# as ridge regression does, and so favours gentle curves. These networks all have ten units and 31
# weights. Only the decay differs.

# %%
decays = [0.00001, 0.01, 1]
networks = {d: nl.nnet("accel ~ times", mcycle, size=10, decay=d, repeats=1) for d in decays}
draw({f"decay = {d:g}, edf = {fit.edf:.0f}": fit for d, fit in networks.items()})

# %% [markdown]
# The first chases single points and the last cannot reach the trough. The effective degrees of
# freedom (edf) show that the decay, more than the size, sets the flexibility. By default `nnet`
# chooses the decay by its Bayesian evidence, which needs no held-out rows.

# %%
print(nl.nnet("accel ~ times", mcycle, size=3).summary())

# %% [markdown]
# The weights are there for the record. Read instead the edf and GCV, which compare with those of
# any other model.
#
# ### Averaging
#
# The loss has many local minima, so networks from different random starts make different errors,
# which partly cancel in their mean. That matters more with more predictors. Here are five single
# networks for the strength of concrete, and then an average of five, scored on rows that they have
# not seen.

# %%
concrete = nl.datasets.load("concrete")
held = nl.folds(concrete, k=4)[0]
train, test = concrete.drop(index=held), concrete.iloc[held]

five = nl.nnet("compressive_strength ~ .", train, size=10, decay=0.03, repeats=5)
for seed in range(5):
    one = five.update(repeats=1, seed=seed)
    print(f"One network, seed {seed}: RMSE {one.score(test).values['rmse']:.2f}")
print(f"An average of five:  RMSE {five.score(test).values['rmse']:.2f}")

# %% [markdown]
# The squared error of an average is never above the mean squared error of its networks, and it is
# usually well below. That is why `nnet` averages five unless told otherwise.
#
# ## Support vector regression
#
# ### The tube
#
# `svr` builds its curve from a bump centred on each row. Its loss ignores any residual smaller than
# `epsilon`, so the curve has a tube around it. Rows inside the tube get a bump of height zero. The
# others, in black, are the *support vectors*, and they alone determine the fit.

# %%
_, axes = plt.subplots(1, 2, figsize=(8, 3), sharey=True, layout="constrained")
for ax, epsilon in zip(axes, [0.1, 0.6], strict=True):
    fit = nl.svr("accel ~ times", mcycle, C=4, sigma=4, epsilon=epsilon)
    fit.plot(ax=ax)
    curve, half = fit.effects("times"), epsilon * mcycle["accel"].std()
    ax.fill_between(curve["times"], curve["fit"] - half, curve["fit"] + half, alpha=0.15)
    ax.scatter("times", "accel", data=mcycle.loc[fit.support], s=12, color="black")
    ax.set_title(f"epsilon = {epsilon}: {len(fit.support)} support vectors")

# %% [markdown]
# `epsilon` is in standard deviations of the response. Two more settings govern the shape: `sigma`
# narrows the bumps, and the cost `C` caps their height. Raising either allows more bends.
#
# ### Outliers
#
# Outside the tube the loss grows in proportion to the residual, not to its square. An outlier
# therefore pulls no harder than one just outside the tube. Suppose that the sensor had failed six
# times on the way into the trough.

# %%
faulty = mcycle.copy()
faulty.loc[[40, 46, 52, 58, 64, 70], "accel"] += 400

fits = {
    "Least squares GAM": nl.gam("accel ~ s(times)", faulty),
    "Huber GAM": nl.gam("accel ~ s(times)", faulty, family="huber"),
    "SVR": nl.svr("accel ~ times", faulty, C=4, sigma=4),
}
draw(fits)
for name, fit in fits.items():
    shift = fit.fitted - fit.update(data=mcycle).fitted
    print(f"{name:<18} moved by up to {shift.abs().max():.0f} g")

# %% [markdown]
# Least squares loses the trough altogether. The support vector fit keeps it, and so does a GAM with
# Huber's loss, which is linear in large residuals too.
#
# ## Nearest neighbours
#
# `knn` fits nothing: it predicts the mean response of the `k` closest rows. It has about n/k
# effective degrees of freedom, and by default leave-one-out chooses `k`.

# %%
neighbours = [nl.knn("accel ~ times", mcycle, k=k) for k in (2, None, 40)]
draw({f"k = {fit.k}, edf = {fit.edf:.0f}": fit for fit in neighbours})

# %% [markdown]
# ### Scaling
#
# With several predictors, everything depends on what "closest" means. A car's weight varies by
# hundreds of pounds and its model year by a few years, so in raw units the year hardly counts.

# %%
cars = nl.datasets.load("auto")[["mpg", "weight", "horsepower", "year"]]
scaled = nl.knn("mpg ~ .", cars)
print(nl.compare({"raw": scaled.update(standardize=False), "standardised": scaled})["comparison"])

# %% [markdown]
# Standardising lowers the RMSE from 4.07 to 2.87, so all three models do it by default. The summary
# says what the fit has learned, by its average slopes and its importance.

# %%
print(scaled.summary())

# %% [markdown]
# ### Noisy predictors
#
# Standardising gives every column an equal say in the distance, whether it deserves one or not. Add
# twenty columns of pure noise, and the nearest cars are near mostly by accident.

# %%
noise = np.random.default_rng(1).normal(size=(20, len(cars)))
noisy = cars.assign(**{f"noise{j}": column for j, column in enumerate(noise)})

models = {}
for fitter in (nl.knn, nl.svr, nl.mars):
    models[fitter.__name__] = fitter("mpg ~ weight + horsepower + year", noisy)
    models[f"{fitter.__name__} + noise"] = fitter("mpg ~ .", noisy)
models["knn + noise, screened"] = nl.knn("mpg ~ .", noisy, preprocess={"screen": {"alpha": 0.001}})
comparison = nl.compare(models)
print(comparison["comparison"])
comparison.plot()

# %% [markdown]
# The noise raises the error of `knn` from 2.87 to 4.58, and that of `svr`, whose bumps also rest on
# distances, from 2.79 to 3.45. MARS selects its variables and suffers least. Screening out the
# columns that show no relation to the response repairs `knn`. As a `preprocess` step it is redone
# in every fold, so its score is honest.
#
# ## Conclusion
#
# Each model has a setting that trades bias for variance: the decay, the cost and `k`. Averaging
# steadies a network, and the tube's loss resists outliers. Models that rest on distances need
# scaled predictors, and few irrelevant ones.
#
# [Tuning and comparing](tuning.py) chooses the settings, and then chooses among the models. `nnet`,
# `knn` and `svm` also predict classes: see [Predicting a yes-or-no outcome](classification.py).

# %% tags=["remove-cell"]
plt.show()
