"""All the rows of a fit whose data are larger than memory."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from nlreg.data.frames import Frame, no_such_column
from nlreg.data.large.distinct import DistinctCounter
from nlreg.data.large.distribution import Distribution
from nlreg.data.large.grid_points import GridPoints
from nlreg.data.large.source import LargeData, Merge, summed
from nlreg.data.large.survey import survey
from nlreg.data.reading import read_like
from nlreg.data.row_labels import row_labels
from nlreg.errors import DataError
from nlreg.formula.large.reader import Reader
from nlreg.formula.sample import Sample
from nlreg.numerics.rows import transposed_times
from nlreg.records import Floats
from nlreg.terms.smooth.space import SmoothBasis

T = TypeVar("T")


class Batch(NamedTuple):
    """The rows of a batch that the fit uses. `sample.rows` are their positions in the `frame`."""

    sample: Sample
    frame: Frame


@dataclass(frozen=True)
class AllRows:
    """`n` rows of the `source` are used, `n_missing` are incomplete and `n_excluded` not chosen.

    `data` is what the user passed. `distributions` are those of the smooths' variables, by label.
    `respond` gives a batch's response, where that is not the formula's as the family reads it.
    """

    data: Any
    source: LargeData
    reader: Reader
    n: int
    n_missing: int
    n_excluded: int
    distributions: dict[str, Distribution]
    respond: Callable[..., Any] | None = None
    _moments: dict[str, tuple[float, float]] = field(default_factory=dict)

    def reduce(
        self,
        function: Callable[[Batch], T],
        *,
        predictors: Sequence[str] | None = None,
        also: Sequence[str] = (),
        merge: Merge[T] = summed,
    ) -> T:
        """The sum of `function` over the batches, whose frames have the columns `also` too.

        Given `predictors`, a batch need have only those, the response, weights and offsets.
        """
        names = self.reader.columns.names([*self.reader.wanted(predictors), *also])
        of_batch = partial(_of_batch, self.reader, predictors, function)
        found = self.source.reduce(of_batch, names, merge)
        assert found is not None
        return found

    def by_row(self, function: Callable[[Batch], Any], some: pd.DataFrame) -> Any:
        """The Series or frames that `function` gives the batches, not yet computed.

        It is first tried on `some` rows, which are among those used.
        """
        names, example = self.reader.wanted(), _of_frame(self.reader, function, None, some)
        of_frame = partial(_of_frame, self.reader, function, example.iloc[:0])
        return self.source.by_row(of_frame, self.reader.columns.names(names), example)

    def sample_with(self, names: Sequence[str]) -> tuple[pd.DataFrame, Sample]:
        """A new sample, whose frame has these columns beside the formula's."""
        for name in names:
            if name not in self.source.names:
                raise DataError(no_such_column(name, self.source.names))
        columns, wanted = self.reader.columns, [*self.reader.wanted(), *names]
        found = survey(self.source, columns.names(wanted), wanted, names, columns.choice.rows)
        sample = self.reader.sample(Frame(frame := found.frame()))
        assert sample is not None
        table = read_like(
            Frame(frame.iloc[sample.rows]), sample.design.variables, sample.design.open_text
        )
        drawn = int(np.count_nonzero(sample.rows < found.drawn))
        return frame, replace(sample, table=table, drawn=drawn, all_rows=self)

    def distinct(self, label: str) -> Floats:
        """Sorted values with the quantiles of the distinct values of a smooth's variable."""
        if self.distributions[label].is_rough:
            counter = DistinctCounter(self.distributions[label])
            words = self._of_inputs([label], lambda x: counter.of(x[0]), counter.merge)
            self.distributions[label] = counter.distribution(words)
        return self.distributions[label].distinct()

    def means(self, basis: SmoothBasis, labels: Sequence[str]) -> Floats:
        """The mean of each of the basis's functions of these variables."""
        if len(labels) == 1 and labels[0] in self.distributions:
            found = self.distributions[labels[0]]
            sums = transposed_times([basis.evaluate([found.points])], found.counts[:, None].copy())
            return sums[:, 0] / self.n
        return np.asarray(self._of_inputs(labels, lambda x: len(x[0]) * basis.means(x)) / self.n)

    def moments(self, label: str) -> tuple[float, float]:
        """The mean and the standard deviation of a smooth's variable."""
        if label not in self._moments:
            found = self.distributions[label]
            near = float(np.average(found.points, weights=found.counts))
            total, squares = self._of_inputs([label], lambda x: ((d := x[0] - near).sum(), d @ d))
            variance = max(squares / self.n - (total / self.n) ** 2, 0)
            self._moments[label] = float(near + total / self.n), math.sqrt(variance)
        return self._moments[label]

    def points(self, labels: Sequence[str], shift: Floats, scale: Floats, count: int) -> Floats:
        """So many points that stand for the rows of these variables, once they are standardised."""
        grid = GridPoints(count)
        return self._of_inputs(
            labels, lambda x: grid.of((np.array(x).T - shift) / scale), grid.merge
        )

    def _of_inputs(
        self, labels: Sequence[str], function: Callable[[list[Any]], T], merge: Merge[T] = summed
    ) -> T:
        """A pass over the values of some of the smooths' variables."""
        smooths = self.reader.design.smooths
        by_label = {each.label: each for call in smooths for each in call.arguments}
        inputs = [by_label[label] for label in labels]

        def of_batch(batch: Batch) -> T:
            return function([each.value(batch.sample.scope) for each in inputs])

        names = [name for each in inputs for name in each.variables]
        return self.reduce(of_batch, predictors=names, merge=merge)


def _of_batch(
    reader: Reader, predictors: Sequence[str] | None, function: Callable[[Batch], T], batch: Any
) -> T | None:
    sample = reader.sample(frame := Frame(batch), predictors)
    return None if sample is None else function(Batch(sample, frame))


def _of_frame(
    reader: Reader, function: Callable[[Batch], Any], empty: Any, data: pd.DataFrame
) -> Any:
    if (sample := reader.sample(frame := Frame(data))) is None:
        return empty
    return function(Batch(replace(sample, labels=row_labels(data.index)), frame))
