"""Variable importance from the pruning pass, as earth's `evimp` defines it."""

import numpy as np

from nlreg.formula.design.design import Design
from nlreg.models.mars.basis import HingeBasis
from nlreg.models.mars.from_design import column_terms
from nlreg.models.mars.pruning import Pruning
from nlreg.records import Bools, Floats


def variables_used(design: Design, basis: HingeBasis) -> Bools:
    """Which of the source predictors (columns) each term (row) depends on."""
    names = [each.name for each in design.variables if each.name not in design.offset_only]
    position, terms = {name: at for at, name in enumerate(names)}, column_terms(design)
    uses = np.zeros((len(basis), len(position)), bool)
    for row, k in np.argwhere(basis.columns >= 0):
        uses[row, [position[name] for name in terms[basis.columns[row, k]].variables]] = True
    return uses


def gcv_importance(pruning: Pruning, size: int, uses: Bools) -> Floats:
    """Each variable's fall in GCV.

    From each subset to the next larger, up to `size` terms, the fall is credited to every variable
    in the larger. uses[term, variable] says which variables each forward term has.
    """
    present = pruning.subsets[1:size].astype(float) @ uses > 0
    falls = -np.diff(pruning.gcv[:size])
    return np.maximum(falls @ present, 0.0)
