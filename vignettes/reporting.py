# %% [markdown]
# # From a fit to a report
#
# Does the wage gap between graduates and other men survive an allowance for age? We will answer
# with a table and a figure, and put them in LaTeX, Word and Quarto without retyping a number.
#
# The files go to a temporary folder. Set `folder` to your own to keep them. The Word files need
# the `word` extra: `pip install ".[word]"` in the clone.

# %%
import tempfile
from importlib.util import find_spec
from pathlib import Path

import matplotlib.pyplot as plt

import nlreg as nl

scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)

wage = nl.datasets.load("wage")
fit = nl.gam("wage ~ education + year + s(age)", wage)

# %% [markdown]
# ## The table
#
# `nl.table` sets models side by side. `terms` picks the rows and gives them readers' names, and
# `statistics` picks the rows under the rule.

# %%
models = {
    "(1)": nl.lm("wage ~ education", wage),
    "(2)": nl.lm("wage ~ education + year + age", wage),
    "(3)": fit,
}
names = {
    "education2. HS Grad": "High school",
    "education3. Some College": "Some college",
    "education4. College Grad": "College",
    "education5. Advanced Degree": "Advanced degree",
    "year": "Year",
    "age": "Age",
    "s(age)": "Age",
}
table = nl.table(models, terms=names, statistics=["nobs", "r_squared", "aic"])
table = table.styled(caption="Wages, in thousands of dollars", label="tbl-wages")
print(table)

# %% [markdown]
# Each estimate stands over its standard error. The college gap is 40.32 with no other terms, 39.74
# with a line in age, and 38.20 with a curve. The curve earns its place: it lowers the AIC from
# 30005 to 29885.
#
# `print` gave text. As the last line of a notebook cell, any report shows as a real table. A report
# holds unrounded numbers, so a journal's style is a matter of settings. Square brackets take one
# table from a summary.

# %%
fit.summary()["coefficients"].styled(digits=3, stars=False, smallest_p=0.001)

# %% [markdown]
# ## The figure
#
# Plots are matplotlib figures, to be changed and saved in the usual way.

# %%
figure = fit.plot(["age", "education"])
figure.axes[0].set_xlabel("Age (years)")
figure.savefig(folder / "effects.pdf")

# %% [markdown]
# ## LaTeX
#
# `to_latex` returns a numbered float, with every name escaped. The equation can be written too.

# %%
(folder / "wages.tex").write_text(table.to_latex(), encoding="utf-8")
print(fit.equation().to_latex())

# %% [markdown]
# The paper then needs only this:
#
# ```latex
# \usepackage{amsmath, booktabs, graphicx}
# ...
# Table~\ref{tbl-wages} shows the gap.
# \input{wages}
# \includegraphics[width=\linewidth]{effects}
# ```
#
# ## Word
#
# `to_docx` writes tables that can be edited in Word. For a colleague who wants everything,
# `fit.report` puts a methods paragraph, the summary and the plots in one Word or HTML file.

# %%
fit.report(folder / "wages.html")
if find_spec("docx"):
    table.to_docx(folder / "table.docx")
    fit.report(folder / "wages.docx")
print(sorted(path.name for path in folder.iterdir()))

# %% [markdown]
# ## Quarto
#
# Markdown serves every format that Quarto writes. A label that starts with `tbl-` can be cited.

# %%
print(table.to_markdown())

# %% [markdown]
# In a `.qmd` file, print that from a cell whose output is taken as it is:
#
# ````markdown
# @tbl-wages shows the gap.
#
# ```{python}
# #| output: asis
# print(table.to_markdown())
# ```
# ````
#
# ## Keep the fit
#
# When a referee asks for another number, load the model instead of refitting it.

# %%
fit.save(folder / "wages.nlreg")
print(nl.load(folder / "wages.nlreg").confint().loc["education4. College Grad"].round(1))
scratch.cleanup()

# %% [markdown]
# ## Conclusion
#
# The gap survives. Allowing for age and year, college graduates earn 38.2 thousand dollars more
# than men who did not finish high school (95% interval 33.2 to 43.2), little less than the raw gap.
#
# [Reports](../docs/reports.md) and [Plots](../docs/plots.md) list every setting.

# %% tags=["remove-cell"]
plt.show()
