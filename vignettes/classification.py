# %% [markdown]
# # Predicting a yes-or-no outcome
#
# Which loans go bad? A lender wants a probability for each new applicant, and has to be able to say
# where it came from. The data are 4,454 past loans, with missing values and some very long tails.
# We compare five models, check the chosen one on loans that it has not seen, and explain it.

# %%
import matplotlib.pyplot as plt

import nlreg as nl

credit = nl.datasets.load("credit")
print(credit["Status"].value_counts().to_dict())
print(credit.isna().sum().loc[lambda count: count > 0].to_dict())

# %% [markdown]
# ## Name the event, and put a test set aside
#
# As in R, a model gives the probability of the second level. We want that of a bad loan, so "bad"
# goes second. A quarter of the loans are put aside before we look any further, with the same share
# of bad ones as the rest.

# %%
credit["Status"] = credit["Status"].cat.reorder_categories(["good", "bad"])
credit["NoIncome"] = credit["Income"].isna()
held = nl.folds(credit, k=4, strata="Status")[0]
train, test = credit.drop(index=held), credit.iloc[held]

# %% [markdown]
# ## Do not just drop the missing values
#
# By default a model leaves out incomplete rows. Here that would lose the riskiest applicants:

# %%
print((train["Status"] == "bad").groupby(train["NoIncome"]).agg(["size", "mean"]).round(2))

# %% [markdown]
# Where income is missing, 57% of the loans went bad, against 25% of the others. So the fact that it
# is missing is a predictor, `NoIncome`. The values themselves are filled with the median, or with
# the commonest level. Given as `preprocess`, the filling is part of the model: it is learned again
# in each fold, and applied to new applicants.
#
# ## Fit five models
#
# The first is a logistic regression whose terms are selected by BIC. The GAM has a curve for each
# amount, on a log scale where the tail is long. The other three find their own shapes, and see that
# the response is a class without being told.

# %%
fill = {"impute_mean": {"statistic": "median"}}
curves = (
    "Status ~ s(Seniority) + s(log(Income)) + s(log1p(Assets)) + s(Amount) + s(log(Price))"
    " + log1p(Debt) + Expenses + Time + Age + NoIncome + Records + Job + Home + Marital"
)
models = {
    "stepwise": nl.stepwise(nl.glm, "Status ~ .", train, family="binomial", preprocess=fill),
    "GAM": nl.gam(curves, train, family="binomial", preprocess=fill),
    "MARS": nl.mars("Status ~ .", train, preprocess=fill),
    "network": nl.nnet("Status ~ .", train, preprocess=fill),
    "neighbours": nl.knn("Status ~ .", train, preprocess=fill),
}
print(models["stepwise"].summary()["path"])

# %% [markdown]
# ## Compare them on the same folds
#
# The lender needs good probabilities, so we rank the models by log loss, which punishes a confident
# mistake. The stepwise model selects its terms again in each fold, or it would look too good.

# %%
comparison = nl.compare(models, folds=5, metric="log_loss")
print(comparison)
figure, (left, right) = plt.subplots(1, 2, figsize=(8.5, 4.6), layout="constrained")
comparison.plot_roc(ax=left)
comparison.plot_calibration(ax=right)

# %% [markdown]
# The GAM has the least log loss. MARS and the network are within chance of it, since their
# intervals include zero. Straight lines do clearly worse, and so do nearest neighbours. Accuracy
# would hardly have told them apart: it is between 77% and 80% for all five, and calling every loan
# good gives 72%.
#
# Of three models that predict equally well, we take the one that is easiest to explain.
#
# ## Score it on the test set
#
# A threshold turns probabilities into decisions, and should come from the costs. If a bad loan
# loses three times what a good one earns, an application is worth refusing
# above 1 / (1 + 3) = 0.25.

# %%
gam = models["GAM"]
score = gam.score(test, threshold=0.25)
print(score)
score.plot()

# %% [markdown]
# The test set agrees with the cross-validation, with an AUC of 0.85. At this threshold the lender
# refuses 79% of the loans that would go bad, and 26% of those that would not. The calibration curve
# follows the diagonal, so the probabilities can be taken at face value.
#
# ## Explain it
#
# Permutation importance on the test set shows what the predictions of new loans depend on. A
# variable that only fitted noise scores about zero there.

# %%
gam.plot_importance(data=test)
gam.plot(["Amount", "Income", "Seniority"], scale="response")

# %% [markdown]
# The size of the loan matters most. Read its curve with care: the price is held fixed, so a larger
# loan is also a smaller deposit. The same effects can be put in points of probability, averaged
# over the applicants:

# %%
changes = {"Records": ("no", "yes"), "Income": (100, 150), "Seniority": (0, 5)}
print(gam.avg_comparisons(changes).table[["variable", "contrast", "estimate", "lower", "upper"]])

# %% [markdown]
# ## Conclusion
#
# A logistic GAM predicts these loans as well as MARS or a neural network, and better than a linear
# model. Adverse records add 27 points to the chance of a bad loan. An income of 150 in place of 100
# takes off 8, and five years in a job take off 11. These are associations among loans that were
# granted, so they need not hold for the kind of applicant who was always refused.
#
# `comparison.report("models.docx")` and `gam.report("gam.docx")` [write it up](reporting.py).

# %% tags=["remove-cell"]
plt.show()
