"""Folds: the rows that each resample trains on, and those that it holds out."""

import numbers
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from nlreg.data.frames import Frame, snapshot
from nlreg.errors import DataError, NlregError, check_choice, check_count
from nlreg.records import Ints, record, require
from nlreg.selection.assignment import assign_folds, bootstrap_counts, commonest_strata, members_of
from nlreg.selection.fold_columns import codes_of, read_column, read_times, strata_of
from nlreg.selection.row_order import RowOrder, row_order

DEFAULT_FOLDS = 10
_MOST_REPEATS = 1000


@record("folds")
class Folds(Sequence[Ints]):
    """A sequence of arrays: the positions, among `n` rows, that each fold holds out.

    A fold trains on all the other rows, unless `training` lists its own, which may repeat.
    Grouped and rolling folds keep the `order` of their rows, and refuse data in another.

    >>> folds = nl.folds({"x": range(9)}, k=3)
    >>> [len(held) for held in folds], [len(train) for train, _ in folds.split()]
    ([3, 3, 3], [6, 6, 6])
    """

    n: int
    held: tuple[Ints, ...]
    training: tuple[Ints, ...] | None
    method: str
    description: str
    order: RowOrder | None = None

    def validate(self) -> None:
        count = len(self.held)
        require(
            count and (self.training is None or len(self.training) == count), "a fold is missing"
        )
        for rows in (*self.held, *(self.training or ())):
            require(
                rows.ndim == 1 and np.all((rows >= 0) & (rows < self.n)), "a row is out of range"
            )

    def __len__(self) -> int:
        return len(self.held)

    def __getitem__(self, index: Any) -> Any:
        return self.take(range(len(self))[index]) if isinstance(index, slice) else self.held[index]

    def __repr__(self) -> str:
        return f"<folds of {self.n:,} rows: {self.description}>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Folds):
            return NotImplemented
        ours, theirs = ((*each.held, *(each.training or ())) for each in (self, other))
        sizes = (self.n, len(self), len(ours)) == (other.n, len(other), len(theirs))
        return sizes and all(map(np.array_equal, ours, theirs))

    def split(
        self, X: Any = None, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[Ints, Ints]]:
        """Each fold's training and held-out positions. This makes folds a scikit-learn `cv`.

        >>> next(nl.folds({"x": range(4)}, k=3, method="rolling").split())
        (array([0]), array([1]))
        """
        if X is not None:
            table = _as_table(X)
            self.check_rows(np.shape(X)[0] if table is None else len(table), table)
        return ((self.train(fold), held) for fold, held in enumerate(self.held))

    def check_rows(self, n: int, data: pd.DataFrame | None) -> None:
        """Refuse data of `n` rows that these folds were not made for."""
        if n != self.n:
            raise DataError(f"The folds were made for {self.n:,} rows, but the data have {n:,}.")
        order = self.order
        if order and data is not None and order.n == len(data) and order.differs_in(data):
            harm = "train on the future" if order.key_is_time else "split the groups"
            raise DataError(
                f"The folds were made for other rows, or for these in another order, so they would "
                f"{harm}. Make them again with nl.folds() from these data."
            )

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds, by scikit-learn's name.

        >>> nl.folds({"x": range(20)}, k=5, repeats=2).get_n_splits()
        10
        """
        return len(self)

    def train(self, fold: int) -> Ints:
        """The positions that a fold trains on."""
        if self.training is None:
            return np.delete(np.arange(self.n), self.held[fold])
        return self.training[fold]

    def take(self, chosen: Iterable[int]) -> "Folds":
        """Only the folds with these numbers."""
        chosen = list(chosen)
        if chosen == list(range(len(self))):
            return self
        return replace(
            self,
            held=tuple(self.held[fold] for fold in chosen),
            training=None if self.training is None else tuple(self.training[at] for at in chosen),
            description=f"{len(chosen):,} of the folds of {self.description}",
        )

    def among(self, rows: Ints) -> "Folds":
        """The same folds for the data's `rows` alone, as positions in `rows`, which may repeat."""
        if np.array_equal(rows, np.arange(self.n)):
            return self
        order, copies = np.argsort(rows, kind="stable"), np.bincount(rows, minlength=self.n)
        ends = np.cumsum(copies)

        def find(positions: Ints) -> Ints:
            counts = copies[positions]
            starts = np.repeat(ends[positions] - np.cumsum(counts), counts)
            return order[starts + np.arange(len(starts))]

        return self._mapped(find, len(rows))

    def onto(self, rows: Ints, n: int) -> "Folds":
        """The reverse of `among`: folds of `rows` alone, as positions in all `n`."""
        return self._mapped(rows.take, n)

    def _mapped(self, move: Callable[[Ints], Ints], n: int) -> "Folds":
        training = None if self.training is None else tuple(map(move, self.training))
        return replace(self, n=n, held=tuple(map(move, self.held)), training=training)

    def usable(self) -> list[int]:
        """The numbers of the folds that both hold rows out and have rows to train on."""
        if self.training is None:
            trained = [self.n - len(each) for each in self.held]
        else:
            trained = list(map(len, self.training))
        return [fold for fold, held in enumerate(self.held) if len(held) and trained[fold]]


def _as_table(X: Any) -> pd.DataFrame | None:
    """scikit-learn's X as a frame; None for a sparse matrix or an array of images, say."""
    if isinstance(X, np.ndarray | list):
        return pd.DataFrame(X).infer_objects() if np.ndim(X) <= 2 else None
    if isinstance(X, pd.Series):
        return X.to_frame()
    return None if issparse(X) else snapshot(X)


def folds(
    data: Any,
    k: int = DEFAULT_FOLDS,
    repeats: int = 1,
    strata: Any = None,
    groups: Any = None,
    seed: int = 0,
    *,
    method: str = "kfold",
    time: Any = None,
    horizon: int | None = None,
    window: int | None = None,
    gap: int = 0,
) -> Folds:
    """Split the rows of `data` (or that many rows) for `tune` and `compare`.

    `strata`, `groups` and `time` are column names or arrays. Each fold gets its share of every
    stratum, and the rows of a group stay together. `method` is one of

    - "kfold": `k` random parts, drawn `repeats` times.
    - "loo": leave out one row, or one group, at a time.
    - "bootstrap": `k` × `repeats` samples with replacement, each tested on the rows it misses.
    - "rolling": the last `k` runs of `horizon` times (rows, without `time`), each predicted from
      all that is over `gap` times earlier, or from the latest `window` times of that.

    >>> wage = nl.datasets.load("wage")
    >>> nl.folds(wage, k=5, repeats=2, strata="education")
    <folds of 3,000 rows: 5-fold cross-validation, repeated 2 times, stratified by education>
    >>> rolling = nl.folds(wage, k=2, method="rolling", time="year")
    >>> [sorted(set(wage["year"][held])) for held in rolling]
    [[2006, 2007], [2008, 2009]]
    """
    check_choice("method", method, ("kfold", "loo", "bootstrap", "rolling"))
    frame = Frame({"": np.arange(data)} if isinstance(data, numbers.Integral) else data)  # type: ignore[call-overload]
    if method == "rolling":
        _refuse_unused(method, groups=groups)
    else:
        _refuse_unused(method, time=time, horizon=horizon, window=window, gap=gap or None)
    if method in ("rolling", "loo"):
        _refuse_unused(method, strata=strata, repeats=None if repeats == 1 else repeats)
    k = check_count("k", k, least=2 if method == "kfold" else 1)
    if method == "rolling":
        times = pd.Series(np.arange(frame.n)) if time is None else read_times(frame, time)
        periods = codes_of(times, "time", time, sort=True)
        rolling = _rolling(
            periods, k=k, horizon=horizon, window=window, gap=check_count("gap", gap, least=0)
        )
        return replace(rolling, order=row_order(_rows_of(data), times, time, is_time=True))
    repeats = check_count("repeats", repeats, most=_MOST_REPEATS)
    rng = np.random.default_rng(check_count("seed", seed, least=0))

    units: Ints = np.arange(frame.n)
    order = None
    if groups is not None:
        labels = read_column(frame, "groups", groups)
        units = codes_of(labels, "groups", groups)
        order = row_order(_rows_of(data), labels, groups, is_time=False)
    count, unit = int(units.max(initial=-1)) + 1, "row" if groups is None else "group"
    if count < (needed := k if method == "kfold" else 2):
        cure = " Lower k." if count > 1 else ""
        raise DataError(
            f"These folds need at least {needed:,} {unit}s, but the data have {count:,}.{cure}"
        )
    unit_strata: Ints = np.zeros(count, np.intp)
    if strata is not None:
        unit_strata = commonest_strata(strata_of(read_column(frame, "strata", strata), k), units)
    manner = _described("stratified", strata) + _described("grouped", groups)

    held: tuple[Ints, ...]
    training = None
    if method == "loo":
        held, description = members_of(units), f"leave-one-{unit}-out cross-validation"
    elif method == "bootstrap":
        total = check_count("k * repeats", k * repeats, most=10 * _MOST_REPEATS)
        draws = [bootstrap_counts(unit_strata, rng)[units] for _ in range(total)]
        held = tuple(np.flatnonzero(each == 0) for each in draws)
        training = tuple(np.repeat(np.arange(frame.n), each) for each in draws)
        description = f"{total:,} bootstrap samples{manner}"
    else:
        sizes = np.bincount(units)
        draws = [assign_folds(unit_strata, sizes, k, rng)[units] for _ in range(repeats)]
        held = tuple(part for each in draws for part in members_of(each))
        repeated = f", repeated {repeats} times" if repeats > 1 else ""
        description = f"{k:,}-fold cross-validation{repeated}{manner}"
    return Folds(
        n=frame.n, held=held, training=training, method=method, description=description, order=order
    )


def _refuse_unused(method: str, **arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise NlregError(f"{name} has no meaning with method={method!r}.")


def _rows_of(data: Any) -> pd.DataFrame | None:
    return None if isinstance(data, numbers.Integral) else snapshot(data)


def _described(word: str, column: Any) -> str:
    """Such as ", stratified by sex". A column that was given as an array has no name."""
    if column is None:
        return ""
    return f", {word} by {column}" if isinstance(column, str) else f", {word}"


def _rolling(periods: Ints, *, k: int, horizon: Any, window: Any, gap: int) -> Folds:
    """Rolling origins (Tashman 2000). Training rows are listed from the earliest."""
    order, starts = np.argsort(periods, kind="stable"), np.cumsum([0, *np.bincount(periods)])
    count = len(starts) - 1
    horizon = max(count // (k + 1), 1) if horizon is None else check_count("horizon", horizon)
    window = count if window is None else check_count("window", window)
    if count <= k * horizon + gap:
        raise DataError(
            f"{k:,} origins with horizon={horizon:,} and gap={gap:,} need more than "
            f"{k * horizon + gap:,} times, but the data have {count:,}. Lower k or horizon."
        )
    origins = range(count - k * horizon, count, horizon)
    held = tuple(order[starts[at] : starts[at + horizon]] for at in origins)
    training = tuple(order[starts[max(at - gap - window, 0)] : starts[at - gap]] for at in origins)
    description = f"{k:,} rolling {'origins' if k > 1 else 'origin'} with a horizon of {horizon:,}"
    return Folds(
        n=len(periods), held=held, training=training, method="rolling", description=description
    )
