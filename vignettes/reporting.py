# %% [markdown]
# # From a fit to a paper
#
# Which applicants default on a loan? We will answer with a table and a figure, and put them in a
# document for a client without retyping a number. The `credit` data hold 4,454 loans, of which
# 4,040 are complete for our model.
#
# ## Name the variables once
#
# Labels in the frame's `attrs` go to every table, plot and document of any model that is fitted to
# it. The order of a factor's categories sets its reference level, and the response's event.

# %%
import tempfile
from importlib.util import find_spec
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import nlreg as nl

credit = nl.datasets.load("credit")
credit["Status"] = pd.Categorical(credit["Status"], ["good", "bad"])
jobs = {"fixed": "Permanent", "freelance": "Freelance", "partime": "Part-time", "others": "Other"}
credit["Job"] = pd.Categorical(credit["Job"], list(jobs))
credit.attrs["labels"] = {
    "Status": ("Outcome", {"good": "repaid", "bad": "default"}),
    "Seniority": "Years in job",
    "Age": "Age (years)",
    "Time": "Term (months)",
    "Amount": "Loan amount",
    "Price": "Price of goods",
    "Records": ("Adverse records", {"no": "No", "yes": "Yes"}),
    "Job": ("Employment", jobs),
}

fit = nl.gam(
    "Status ~ s(Seniority) + s(Income) + s(Expenses) + s(Assets) + s(Amount) + s(Price)"
    " + Age + Time + Records + Job",
    credit,
    family="binomial",
)

# %% [markdown]
# ## The table
#
# `journal_table` gives odds ratios, since the link is the logit. A year of age or a month of the
# term is too small a step to read, so `per` asks for larger ones.

# %%
table = fit.journal_table(per={"Age": 10, "Time": 12})
print(table)

# %% [markdown]
# Each variable has one p-value. A factor's levels are compared with its reference. A smooth has no
# single odds ratio, so a low and a high value are compared with the median.
#
# ## The figure
#
# The curves say more than two comparisons can.

# %%
figure = fit.plot(["Seniority", "Income", "Amount"])

# %% [markdown]
# Odds ratios are hard to explain to a client. The mean predicted risk is easier:

# %%
risks = fit.avg_predictions(at={"Records": ["no", "yes"]})
print(risks)

# %% [markdown]
# ## The document
#
# `nl.document` takes text, tables and figures in order. An item in a tuple has a caption and a key,
# and `@key` in the text becomes its number. `fit.methods()` writes the Methods, and the works that
# it cites are listed at the end.

# %%
without, with_records = risks.table["estimate"]
paper = nl.document(
    [
        "# Methods",
        fit.methods(),
        f"""
        # Results
        Adverse records and part-time work went with the highest odds of default (@odds). Other
        things being equal, the risk was {with_records:.0%} with adverse records and {without:.0%}
        without (@risks). It fell over the first 20 years in a job, and rose steadily with the
        amount of the loan (@curves).
        """,
        (table, "Adjusted odds ratios of default", "odds"),
        (risks, "The mean predicted risk of default", "risks"),
        (figure, "Effects on the log odds of default, with 95% confidence intervals.", "curves"),
    ],
    title="Who defaults on a loan?",
)
paper.styled(digits=3)

# %% [markdown]
# The name of the file chooses its format. Word needs the `word` extra, `pip install ".[word]"` in
# the clone, and `.pdf` needs the program pdflatex. The files go to a temporary folder here; set
# `folder` to your own to keep them.
#
# With no text of your own to add, `fit.report` writes Methods and Results by itself, with all the
# plots.

# %%
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)

for name in ("paper.html", "paper.md", "paper.tex"):
    paper.save(folder / name)
if find_spec("docx"):
    paper.save(folder / "paper.docx")
fit.report(folder / "model.html")
print(sorted(path.name for path in folder.iterdir()))

# %% [markdown]
# ## One table in your own manuscript
#
# For LaTeX, write a numbered float to `\input`. It needs only the package booktabs.

# %%
latex = table.to_latex(caption="Adjusted odds ratios of default", label="tab:odds")
(folder / "odds.tex").write_text(latex, encoding="utf-8")

# When a referee asks for another number, load the model instead of refitting it.
fit.save(folder / "credit.nlreg")
print(nl.load(folder / "credit.nlreg").avg_comparisons("Job"))
scratch.cleanup()

# %% [markdown]
# For Quarto, print Markdown from a cell whose output is taken as it is. A label that starts with
# `tbl-` can be cited:
#
# ````markdown
# @tbl-odds has the odds ratios.
#
# ```{python}
# #| output: asis
# print(table.to_markdown(label="tbl-odds"))
# ```
# ````
#
# ## Conclusion
#
# Applicants with adverse records had six times the odds of default (6.10, 95% interval 4.92 to
# 7.56), and part-time workers nearly four times those of permanent staff. Few years in the job, a
# low income and a large loan also went with default. Age and the loan's term added little.
#
# [Tables and documents](../docs/reports.md) and [Plots](../docs/plots.md) list every setting.

# %% tags=["remove-cell"]
plt.show()
