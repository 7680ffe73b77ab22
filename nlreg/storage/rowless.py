"""A model without its training rows, for `save(data=False)`."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from nlreg.errors import NlregError
from nlreg.models.additive.model import AdditiveModel
from nlreg.models.base.digest import Digest
from nlreg.models.base.model import Model
from nlreg.models.svm.model import Svr
from nlreg.report import document as doc


def without_rows(model: Model) -> Model:
    """The model with a digest in place of its rows. It predicts and reports as before."""
    additive = isinstance(model, AdditiveModel)
    if not additive:
        # One interval makes the model compute its conformal scores, if it uses any.
        with suppress(NlregError):
            first = model._sample.scope.take(slice(0, 1))
            model._prediction_band(first, model._link(first), None, 0.5, 1.0)
    bare = replace(model, training=None)
    digest = Digest(
        model.nobs,
        model.edf,
        model.deviance,
        model.null_deviance,
        model.loglik if additive else None,  # type: ignore[attr-defined]
        model._column_means if additive else None,  # type: ignore[attr-defined]
        model._conformal_scores if additive else vars(model).get("_conformal_scores"),  # type: ignore[attr-defined]
        model._permutation_importance,
        model._rows_used(),
        tuple(model._settings()),
        tuple(_anonymous(part, bare) for part in model._body()),
        model._statistics(),
        model._null_space if additive else None,  # type: ignore[attr-defined]
        fold_scores=model._fold_scores,
    )
    if isinstance(bare, Svr) and bare.kernel.name == "linear":
        # A plane needs only the weighted sum of its support vectors.
        plane = (bare.dual @ bare.support_vectors)[None]
        bare = replace(bare, support_vectors=plane, dual=np.ones(1), support_rows=np.zeros(1, int))
    return replace(bare, digest=digest)


def _anonymous(part: Any, bare: Model) -> Any:
    """A part of the summary, with nothing in it that names or describes one row."""
    if not isinstance(part, doc.Table):
        return part
    if part.columns[0].name == "row":
        return doc.Note(f"{part.title}: {part.note}")
    if isinstance(bare, Svr) and part.name == "coefficients":
        part = bare._coefficients()  # which numbers the support vectors, for want of their labels
    columns = (replace(each, values=tuple(each.values)) for each in part.columns)
    return replace(part, columns=tuple(columns))
