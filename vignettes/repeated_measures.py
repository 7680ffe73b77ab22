# %% [markdown]
# # Repeated measures
#
# Life expectancy was recorded in 140 countries, every five years from 1952 to 2007. How did it
# change on each continent, and how far do single countries stray from their continent's course?
#
# There are 1,680 rows, but not 1,680 independent facts: a country that is above the others in one
# year is above them in the next. The same is true of patients at their visits, and of pupils in
# their schools. We leave out Oceania, which has only two countries here.

# %%
import nlreg as nl

world = nl.datasets.load("gapminder").query("continent != 'Oceania'")
independent = nl.gam("lifeExp ~ continent + s(year)", world)
print(independent.tidy()[1:4].round(2))

# %% [markdown]
# ## An intercept for each country
#
# That model puts the Americas 15.8 years above Africa, with a standard error of 0.5. It counts each
# country twelve times. The term `(1 | country)` gives each country an intercept of its own, drawn
# from a normal distribution whose spread is estimated: a *random intercept*.

# %%
levels = independent.update(". ~ . + (1 | country)")
print(levels.tidy()[1:4].round(2))
print(levels.variance_components.round(2))

# %% [markdown]
# The estimates are the same, and their standard errors are three times as large. Within a
# continent, countries differ with a standard deviation of 6.5 years. A further 3.5 years are left
# as noise, but is it noise? The model makes all the countries rise in parallel.
#
# ## A curve for each country
#
# A *random slope* lets each rise at its own rate, and `bs="fs"` gives each its own curve. All the
# curves share one smoothness, so 140 of them need only three variances.

# %%
world = world.assign(decades=(world["year"] - 1980) / 10)
slopes = nl.gam("lifeExp ~ continent + s(year) + (decades || country)", world)
curves = nl.gam('lifeExp ~ continent + s(year) + s(year, country, bs="fs", k=6)', world)
for name, fit in {"levels": levels, "slopes": slopes, "curves": curves}.items():
    print(f"{name}: AIC {fit.aic:.0f}, residual standard deviation {fit.sigma:.2f}")

# %% [markdown]
# Most of the "noise" was the countries' own histories: it falls from 3.5 years to 0.9. We centred
# the slope's variable because `||` makes a country's intercept and slope independent, and that is
# plausible only for an intercept in the middle of the data.
#
# ## A curve for each continent
#
# The four continents are not a sample from many, so their curves are fixed effects. With
# `bs="sz"`, each is a departure from the common curve, and the departures sum to zero.

# %%
fit = nl.gam(
    'lifeExp ~ s(year) + s(year, continent, bs="sz", k=6) + s(year, country, bs="fs", k=6)', world
)
print(fit.variance_components.round(2))
fit.plot()

# %% [markdown]
# Countries differ from their continent mostly in level (6.6 years), and less in trend (2.4) and in
# bends (1.9). Africa's curve is flat from the late 1980s. How sure is that? `exclude="random"` asks
# about a typical country of each continent.

# %%
print(fit.avg_comparisons({"year": (1987, 2002)}, by="continent", exclude="random"))

# %% [markdown]
# In those 15 years the typical Asian country gained 4.9 years of life. The typical African one
# gained 0.7, with an interval that includes no gain at all.
#
# ## One country, and a new one
#
# A country in the data is predicted by its own curve. One that the model never saw gets its
# continent's, and a prediction interval that allows for how much countries differ.

# %%
rows = {"year": [2002] * 3, "continent": ["Africa"] * 3, "country": ["Zimbabwe", "Tunisia", "new"]}
print(fit.predict(rows, interval="prediction").round(1))

# %% [markdown]
# Knowing the country pins life expectancy down to within about 2 years, and knowing only the
# continent to within about 15.
#
# ## Judging the model fairly
#
# Cross-validation must hold out what you mean to predict. Random rows test how well the model fills
# a gap in a known country's record. Whole countries test how well it does on a new one.

# %%
models = {"independent": independent, "curves": fit}
print(nl.compare(models, folds=nl.folds(world, k=5)).table[["model", "rmse"]].round(2))
by_country = nl.folds(world, k=5, groups="country")
print(nl.compare(models, folds=by_country).table[["model", "rmse"]].round(2))

# %% [markdown]
# For known countries the curves cut the error to a sixth. For new ones they gain almost nothing,
# since a new country has a random effect of zero, as the warning says. What the curves give there
# is an honest interval.
