# %% [markdown]
# # Tuning and comparing
#
# How well can the strength of a *new* concrete mixture be predicted from its recipe and its age,
# and which model does it best? The data are 1,030 crushing tests. Strength is in megapascals (MPa).

# %%
import matplotlib.pyplot as plt

import nlreg as nl

concrete = nl.datasets.load("concrete").rename(columns={"compressive_strength": "strength"})
ingredients = list(concrete.columns[:7])
concrete["mixture"] = concrete.groupby(ingredients).ngroup()
print(ingredients)
print(f"{len(concrete)} tests of {concrete['mixture'].nunique()} mixtures")

# %% [markdown]
# ## Split the data as the question does
#
# There are only 427 mixtures, because many were tested at several ages. If the tests of one mixture
# fell on both sides of a split, a model could score well by remembering it. `groups` keeps them
# together. We put a fifth of the mixtures aside as a test set, and cut the rest into ten folds that
# every model will share.

# %%
held = nl.folds(concrete, k=5, groups="mixture")[0]
train, test = concrete.drop(index=held), concrete.iloc[held]
folds = nl.folds(train, k=10, groups="mixture")
print(folds)

# %% [markdown]
# ## Tune one model
#
# Concrete gains strength quickly at first and slowly later, so every model gets log(age). `tune`
# fits each candidate of a grid to nine folds and scores it on the tenth, ten times over. It then
# refits the best to all the training rows.

# %%
formula = "strength ~ . - mixture - age + log(age)"
grid = {"C": [1, 4, 16, 64, 256], "sigma": [0.01, 0.03, 0.1]}
svr = nl.tune(nl.svr, formula, train, grid, folds)
print(svr.summary()["tuning"])
svr.plot()

# %% [markdown]
# With narrow bumps (`sigma` = 0.1), a high cost overfits badly. With wide ones the cost hardly
# matters. The winner lies inside the grid, so the grid was wide enough. Its RMSE of 6.04 has a
# standard error of 0.56, and many candidates are within that.
#
# ## Tune the others
#
# Given no grid, a model supplies its own, and widens it while the winner is at an edge. The GAM
# chooses its smoothness as it fits, so it needs no search; `s(.)` is a smooth of each other
# numeric column. A self-organising map, `som`, predicts from a grid of typical recipes. `loess`
# takes at most four predictors.

# %%
few = "strength ~ log(age) + cement + water + blast_furnace_slag"
models = {
    "lm": nl.lm(formula, train),
    "rlm": nl.rlm(formula, train),
    "gam": nl.gam("strength ~ s(log(age)) + s(.) - mixture", train),
    "loess": nl.loess(few, train),
    "mars": nl.tune(nl.mars, formula, train, folds=folds),
    "nnet": nl.tune(nl.nnet, formula, train, {"size": [3, 6]}, folds, decay=1),
    "svr": svr,
    "knn": nl.tune(nl.knn, formula, train, folds=folds),
    "som": nl.tune(nl.som, formula, train, folds=folds),
}
for name in ("mars", "nnet", "knn", "som"):
    print(name, models[name].best_params)

# %% [markdown]
# ## Compare

# %%
comparison = nl.compare(models, folds, test=test)
print(comparison)
comparison.plot()

# %% [markdown]
# - **RMSE** and **SE** come from the ten folds.
# - **Vs. best** is the mean difference from the best model, fold by fold. Where its limits include
#   zero, the folds do not separate the two. That is true of most rows here.
# - **Test** is the error on the mixtures put aside, which played no part in any choice.
# - A tuned model is marked **optimistic**, since the folds that score it also chose its settings.
#
# `nested=True` removes that optimism by repeating the search inside each fold.

# %%
print(nl.compare({"svr": svr, "lm": models["lm"]}, folds, nested=True)["comparison"])

# %% [markdown]
# The honest figure is 6.39, not 6.04. That bias is larger than the lead of `svr` over the network.
#
# ## What ungrouped folds would have said

# %%
careless = nl.compare({name: models[name] for name in ("lm", "svr", "knn")}, nl.folds(train))
print(careless["comparison"])

# %% [markdown]
# The linear model, which cannot remember a mixture, barely changes. The support vector fit seems to
# improve from 6.04 to 4.93. That is the error for a known mixture at a new age, which is another
# question. GCV treats the rows as independent, and is too hopeful for the same reason.
#
# ## Look inside the chosen model
#
# A tuned result predicts and reports as its best model does.

# %%
print(svr.summary()["importance"])
svr.plot(["age", "cement", "water"])

# %% [markdown]
# Cement matters most, and age does nearly all its work in the first hundred days. Read the ends of
# these curves with care: a cubic metre holds only so much, so changing one ingredient alone soon
# makes a recipe that nobody has poured.
#
# ## Conclusion
#
# A new mixture's strength can be predicted with an RMSE of about 6 MPa. The support vector fit, the
# network, the GAM and `loess` all come near that on the test set, where the linear model has 7.8.
# These data cannot rank those four, so if the model must be explained, take the GAM.
# How the data were split changed the apparent error more than the choice among them did.
#
# The last step is to [write it up](reporting.py).

# %% tags=["remove-cell"]
plt.show()
