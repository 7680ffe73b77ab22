"""Small real data sets. Those that R has keep its names for their columns and levels."""

from dataclasses import dataclass
from importlib.resources import files

import pandas as pd

from nlreg.errors import check_choice

__all__ = ["describe", "load"]

_ISLR = (
    "James, Witten, Hastie and Tibshirani (2013), An Introduction to Statistical Learning, as\n"
    "distributed in the Python package ISLP (BSD licence)."
)


@dataclass(frozen=True)
class _Dataset:
    title: str
    columns: dict[str, str]
    source: str


_DATASETS = {
    "auto": _Dataset(
        "Fuel consumption of 392 cars of 1970 to 1982.",
        {
            "mpg": "miles per gallon",
            "cylinders": "number of cylinders",
            "displacement": "engine displacement, cubic inches",
            "horsepower": "engine horsepower",
            "weight": "weight, pounds",
            "acceleration": "seconds from 0 to 60 mph",
            "year": "model year, less 1900",
            "origin": "1 American, 2 European, 3 Japanese",
            "name": "make and model",
        },
        "the StatLib library of Carnegie Mellon University; used in the American Statistical\n"
        f"Association's 1983 Exposition. From\n{_ISLR}",
    ),
    "children": _Dataset(
        "Heights and weights of 2,830 children in the United States, aged 2 to 19.",
        {
            "sex": "female or male",
            "age": "completed years",
            "height": "standing height, cm",
            "weight": "kg",
            "bmi": "body mass index, kg per square metre",
        },
        "the National Health and Nutrition Examination Survey of 2017-2018, by the National\n"
        "Center for Health Statistics (public domain), as distributed in the Python package\n"
        "nhanes. The survey's weights are left out, so the rows do not represent the population.",
    ),
    "concrete": _Dataset(
        "Compressive strength of 1,030 concrete mixtures.",
        {
            "cement": "kg per cubic metre, as are the next six",
            "blast_furnace_slag": "slag",
            "fly_ash": "fly ash",
            "water": "water",
            "superplasticizer": "superplasticizer",
            "coarse_aggregate": "coarse aggregate",
            "fine_aggregate": "fine aggregate",
            "age": "days from pouring to test",
            "compressive_strength": "MPa",
        },
        "Yeh (2006), Analysis of strength of concrete using design of experiments and neural\n"
        "networks, Journal of Materials in Civil Engineering 18:597, as distributed in the R\n"
        "package modeldata.",
    ),
    "credit": _Dataset(
        "4,454 loans, and whether each turned out well. 415 rows have missing values.",
        {
            "Status": "bad or good",
            "Seniority": "years in the present job",
            "Home": "type of home ownership",
            "Time": "term of the loan, months",
            "Age": "age, years",
            "Marital": "marital status",
            "Records": "whether the applicant has adverse records",
            "Job": "type of job",
            "Expenses": "amount of expenses",
            "Income": "amount of income",
            "Assets": "amount of assets",
            "Debt": "amount of debt",
            "Amount": "amount of the loan requested",
            "Price": "price of the goods to be bought",
        },
        "Lluís A. Belanche Muñoz, by way of Gaston Sanchez's CreditScoring repository, as\n"
        "distributed in the R package modeldata (credit_data; MIT licence, copyright 2025 the\n"
        "modeldata authors).",
    ),
    "elnino": _Dataset(
        "Temperature of the Pacific off Peru and Ecuador in 732 months, from 1950 to 2010.",
        {
            "year": "year",
            "month": "1 to 12",
            "temperature": "mean at the sea surface in the Nino 1+2 region, degrees Celsius",
        },
        "the ERSST.v3b data of the National Oceanic and Atmospheric Administration (public\n"
        "domain), as distributed in the Python package statsmodels.",
    ),
    "gapminder": _Dataset(
        "Life expectancy in 142 countries, every five years from 1952 to 2007.",
        {
            "country": "country",
            "continent": "Africa, Americas, Asia, Europe or Oceania",
            "year": "year",
            "lifeExp": "life expectancy at birth, years",
            "pop": "population",
            "gdpPercap": "gross domestic product per head, in US dollars adjusted for inflation",
        },
        "Gapminder (www.gapminder.org/data), as excerpted by Jennifer Bryan for the R package\n"
        "gapminder, and distributed in the Python package causaldata (MIT licence).",
    ),
    "mcycle": _Dataset(
        "133 measurements of head acceleration in a simulated motorcycle accident.",
        {"times": "milliseconds after impact", "accel": "acceleration, g"},
        "Silverman (1985), Some aspects of the spline smoothing approach to non-parametric curve\n"
        "fitting, Journal of the Royal Statistical Society B 47:1, as distributed in the R\n"
        "package MASS (Venables and Ripley 2002).",
    ),
    "nhefs": _Dataset(
        "1,566 American smokers, examined in 1971 to 1975 and again in 1982.",
        {
            "quit": "whether the person had quit smoking by 1982",
            "gain": "change in weight between the examinations, kg",
            "died": "1 if dead by 1992, 0 if not",
            "age": "age, years; this and the rest are from the first examination",
            "sex": "female or male",
            "race": "white, or black or other",
            "school": "years of schooling",
            "bmi": "body mass index, kg per square metre",
            "cigarettes": "cigarettes a day",
            "years_smoked": "years of smoking",
            "exercise": "exercise in recreation: little, moderate or much",
        },
        "the NHANES I Epidemiologic Follow-up Study of the US National Center for Health\n"
        "Statistics, as prepared for Hernán and Robins (2020), Causal Inference: What If, and\n"
        "distributed in the R package causaldata (MIT licence). These are the people who were\n"
        "weighed in 1982, with some of the columns, renamed.",
    ),
    "rossi": _Dataset(
        "Weeks to arrest of 432 men released from Maryland prisons, followed for a year.",
        {
            "week": "week of the first arrest, or 52 if there was none",
            "arrest": "1 if arrested, 0 if not",
            "fin": "whether he was given financial aid, which was assigned at random",
            "age": "age at release, years",
            "race": "black or other",
            "wexp": "whether he had worked full time before prison",
            "mar": "marital status at release",
            "paro": "whether he was released on parole",
            "prio": "number of prior convictions",
        },
        "Rossi, Berk and Lenihan (1980), Money, Work, and Crime: Some Experimental Results, as\n"
        "distributed in the Python package lifelines (MIT licence).",
    ),
    "wage": _Dataset(
        "Wages of 3,000 male workers in the Mid-Atlantic region of the United States.",
        {
            "year": "year of the record",
            "age": "age, years",
            "maritl": "marital status",
            "race": "race",
            "education": "highest level of education",
            "region": "region (Middle Atlantic only)",
            "jobclass": "industrial or information job",
            "health": "state of health",
            "health_ins": "whether the worker has health insurance",
            "logwage": "logarithm of wage",
            "wage": "wage, thousands of dollars a year",
        },
        "assembled by Steve Miller from the March 2011 Supplement to the Current Population\n"
        f"Survey. From\n{_ISLR}",
    ),
}


def load(name: str) -> pd.DataFrame:
    """A fresh frame of a data set.

    The names are "auto", "children", "concrete", "credit", "elnino", "gapminder", "mcycle",
    "nhefs", "rossi" and "wage".

    >>> nl.datasets.load("wage").shape
    (3000, 11)
    """
    name = check_choice("name", name, _DATASETS)
    with files(__name__).joinpath(f"{name}.csv.gz").open("rb") as file:
        frame = pd.read_csv(file, compression="gzip")
    # In these sets R's order of levels is the alphabetical one.
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))


def describe(name: str) -> str:
    """What a data set holds, column by column, and who collected it.

    >>> print(nl.datasets.describe("mcycle").splitlines()[2])
    times  milliseconds after impact
    """
    dataset = _DATASETS[check_choice("name", name, _DATASETS)]
    width = max(map(len, dataset.columns))
    columns = [f"{column:<{width}}  {meaning}" for column, meaning in dataset.columns.items()]
    return "\n".join([dataset.title, "", *columns, "", f"Source: {dataset.source}"])
