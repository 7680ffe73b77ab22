"""The linear continuation of a polynomial fit beyond the range of the training data."""

from dataclasses import replace

import numpy as np

from nlreg.numerics.changes import Changes
from nlreg.records import Floats, finite, record, require, shapes


@record("svr_extension")
class LinearExtension:
    """Each column is held between `low` and `high`, and its excess adds at its rate in `slopes`.

    The slopes are those of the linear kernel, since a polynomial's own slope at the edge of a long
    tail rests on a row or two. All are on the scale of the standardised data.
    """

    low: Floats
    high: Floats
    slopes: Floats

    def validate(self) -> None:
        shapes(self, low="p", high="p", slopes="p")
        finite(self, "low", "high", "slopes")
        require((self.low <= self.high).all(), "a column's range is reversed")

    def split(self, x: Floats) -> tuple[Floats, Floats]:
        """The nearest rows within the range, and what the excess adds to each prediction."""
        inside = x.clip(self.low, self.high)
        return inside, (x - inside) @ self.slopes

    def split_changed(self, x: Floats, changes: Changes) -> tuple[Floats, Changes, Floats]:
        """`split` for x after each of the `changes`. The additions have a row for each change."""
        inside, added = self.split(x)
        columns = changes.columns
        values = changes.values.clip(self.low[columns, None], self.high[columns, None])
        more_excess = (changes.values - values) - (x - inside).T[columns]
        added = added + changes.totals(self.slopes[columns, None] * more_excess)
        return inside, replace(changes, values=np.ascontiguousarray(values)), added
