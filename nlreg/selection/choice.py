"""What a tuned result and a stepwise result share: they stand for the model that they chose."""

from dataclasses import fields, replace
from os import PathLike
from typing import Any, Self
from weakref import WeakKeyDictionary

from nlreg.models.base.conformal import GivenFolds
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.methods import methods_section
from nlreg.models.base.model import Model, Result, summary_of
from nlreg.records import record
from nlreg.report.labels import Given
from nlreg.report.report import Report
from nlreg.selection.resampling import Folds

# The class and the other fields of the search that chose each model, for as long as it lives.
_SEARCHES: WeakKeyDictionary[Model, tuple[type["Choice"], dict[str, Any]]] = WeakKeyDictionary()


@record("choice")
class Choice(Result):
    """A finished search. What it lacks of a model's attributes and methods are those of `best`."""

    best: Model

    def __post_init__(self) -> None:
        search = {each.name: getattr(self, each.name) for each in fields(self)}
        _SEARCHES.setdefault(search.pop("best"), (type(self), search))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def __getattr__(self, name: str) -> Any:
        # Copying and unpickling look for special methods before there is a `best`.
        if name.startswith("__") or name == "best":
            raise AttributeError(name)
        return getattr(self.best, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self.best)})

    def in_words(self) -> str:
        """How `best` was chosen, in a sentence or two for a paper.

        >>> nl.stepwise(nl.lm, "mpg ~ weight + year", nl.datasets.load("auto")).in_words()[:50]
        'The terms were chosen by forward selection, by BIC'
        """
        raise NotImplementedError

    def methods(self, *, labels: Given = None) -> Report:
        """The paragraphs of a paper's Methods, for the search and the chosen model.

        >>> "held-out" in str(nl.tune(nl.lm, "mpg ~ weight", nl.datasets.load("auto")).methods())
        True
        """
        fit = self.fit.labelled(labels)
        paragraphs = methods_section(summary_of(fit), self.in_words())
        return Report("", tuple(paragraphs)).styled(labels=fit.labels)

    def with_labels(self, labels: Given) -> Self:
        """The same search, with labels as for a model's `with_labels`.

        >>> tuned = nl.tune(nl.lm, "mpg ~ weight", nl.datasets.load("auto"))
        >>> "Weight (lb)" in str(tuned.with_labels({"weight": "Weight (lb)"}).summary())
        True
        """
        return replace(self, best=self.best.with_labels(labels))

    def save(self, path: str | PathLike[str], *, data: bool = True) -> None:
        """Write the search and the chosen model to a file, as a model's `save` does.

        A stepwise result with its `data` keeps the columns of the terms that it left out too.

        >>> nl.tune(nl.lm, "mpg ~ poly(year, d)", nl.datasets.load("auto"), {"d": 2}).save("fit")
        >>> nl.load("fit").best_params
        {'d': 2}
        """
        from nlreg.storage import save

        save(self, path, data=data)


def with_search(model: Model | Choice) -> Model | Choice:
    """The search whose `best` this model is, if there was one; otherwise the model."""
    if isinstance(model, Model) and model in _SEARCHES:
        kind, search = _SEARCHES[model]
        return kind(model, **search)
    return model


def with_folds(fit: Fitted, folds: Folds) -> Fitted:
    """Folds by group or time, or the user's own, say that intervals cannot assume independence."""
    if folds.order is not None or folds.method in ("rolling", "given"):
        return fit.tuned_on(GivenFolds(folds.n, folds.held, folds.training))
    return fit
