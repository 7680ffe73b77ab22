# %% [markdown]
# # Quick start

# %%
import nlreg as nl

wage = nl.datasets.load("wage")
fit = nl.gam("wage ~ s(year, df=4) + s(age, df=5) + education", wage)
print(fit.summary())
