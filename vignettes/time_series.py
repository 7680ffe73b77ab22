# %% [markdown]
# # A trend in a time series
#
# The Pacific off Peru and Ecuador is where El Niño was named. Its surface temperature has been
# recorded for every month from 1950 to 2010. Has it warmed, and how well can we tell next month's
# temperature?

# %%
import matplotlib.pyplot as plt
import pandas as pd

import nlreg as nl

sea = nl.datasets.load("elnino")
sea["date"] = pd.to_datetime(sea[["year", "month"]].assign(day=1))
sea["time"] = sea["year"] + (sea["month"] - 0.5) / 12
sea.plot("date", "temperature", figsize=(9, 3), legend=False, ylabel="°C", linewidth=0.8)

# %% [markdown]
# ## Trend and season
#
# One smooth follows the years, and a cyclic one follows the months. The knots put December as near
# to January as any other two months are.

# %%
formula = 'temperature ~ s(time) + s(month, bs="cc")'
naive = nl.gam(formula, sea, knots={"month": [0.5, 12.5]})
print(naive.smooths[["term", "edf", "p_value"]])
print(naive.checks().table.query("not passed"))

# %% [markdown]
# The trend seems beyond doubt, and it seems to bend. But the checks fail. Above all, neighbouring
# residuals have a correlation of 0.9. An El Niño lasts a year or more, so the 732 months hold far
# less than 732 independent readings would.
#
# ## Correlated errors
#
# `rho="REML"` lets each month's error carry over to the next, and estimates how much of it does.

# %%
fit = naive.update(rho="REML", time="date")
print(fit.summary())

# %%
figure, axes = plt.subplots(1, 2, figsize=(9, 3.2), sharey=True, layout="constrained")
for model, ax, title in zip((naive, fit), axes, ("Independent", "AR(1)"), strict=True):
    model.plot("time", ax=ax, rug=False)
    ax.set_title(f"{title} errors")

# %% [markdown]
# The bends were runs of warm and cold years. What is left is a straight line that could well be
# flat. The seasons, which repeat 61 times, are as clear as before. AIC leaves no doubt about which
# model describes the data.

# %%
print(f"AIC: {naive.aic:.0f} with independent errors, {fit.aic:.0f} with AR(1) errors")
change, columns = {"time": (1950, 2010)}, ["estimate", "lower", "upper"]
print(fit.avg_comparisons(change).table[columns].round(2))

# %% [markdown]
# The best estimate is a rise of 0.8 °C in 60 years, and the interval runs from a fall of about as
# much to a rise of over 2 °C. That is no evidence against warming, and before we settle for it we
# should check the errors' form.
#
# ## Is AR(1) enough?
#
# `acf` gives the residuals' autocorrelations, before and after the AR(1) errors are taken out.

# %%
correlations = fit.acf(24).set_index("lag")
correlations[["pearson", "normalized"]].plot.bar(figsize=(9, 3), rot=0, xlabel="Lag in months")

# %% [markdown]
# Nearly all of the correlation is gone. The 0.18 that is left at one month is what the summary
# reported: a warming month tends to be followed by another. And after a year the raw correlation
# turns negative, as La Niña follows El Niño, which AR(1) errors cannot describe. They overstate
# how long the sea remembers, so the interval above may be too wide. Standard errors from clusters
# of five years do not rely on the AR(1) form.

# %%
sea["period"] = sea["year"] // 5
robust = fit.update(data=sea, cluster="period")
print(robust.avg_comparisons(change).table[columns].round(2))

# %% [markdown]
# That interval is half as wide, and only just excludes zero. It rests on 13 clusters, and takes the
# trend to be a line.
#
# ## Forecasting
#
# The correlation that hides the trend helps a forecast. We fit the years to 2000, and go on from
# there. `predict` knows only the season and the trend, while `forecast` also carries the last
# residual forward.

# %%
past, future = sea[sea["year"] <= 2000], sea[sea["year"] == 2001]
early = fit.update(data=past)
bands = {
    "predict": early.predict(future, interval="prediction"),
    "forecast": early.forecast(future),
}
widths = pd.DataFrame({name: band["upper"] - band["lower"] for name, band in bands.items()})
print(widths.set_axis(future["month"]).iloc[[0, 2, 5, 11]].round(1))

# %% [markdown]
# One month ahead, the 95% interval of the forecast is less than half as wide. A year ahead, little
# of that advantage remains.
#
# ## Conclusion
#
# With independent errors, these data show a winding trend with a p-value below one in a billion.
# With correlated errors they show a straight rise of about 0.8 °C, for which the evidence is at
# best modest. [Time series](../docs/time-series.md) describes the arguments, including those for
# several series and uneven times.
