"""Folds: the rows that each resample trains on, and those that it holds out."""

import heapq
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from nlreg.data.frames import Frame, align, as_array, is_scalar, snapshot
from nlreg.errors import DataError, NlregError, check_choice, check_count
from nlreg.records import Bools, Floats, Ints, record, require
from nlreg.selection.row_order import RowOrder, row_order

DEFAULT_FOLDS = 10
_MOST_REPEATS = 1000
# A number with more values than this is stratified by its quintiles.
_MOST_CLASSES, _QUANTILES = 10, 5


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
    given = {"time": time, "horizon": horizon, "window": window, "gap": gap or None}
    if method == "rolling":
        given = {"groups": groups}
    if method in ("rolling", "loo"):
        given |= {"strata": strata, "repeats": None if repeats == 1 else repeats}
    for name, value in given.items():
        if value is not None:
            raise NlregError(f"{name} has no meaning with method={method!r}.")
    k = check_count("k", k, least=2 if method == "kfold" else 1)
    if method == "rolling":
        times = pd.Series(np.arange(frame.n)) if time is None else _times(frame, time)
        periods = _codes(times, "time", time, sort=True)
        rolling = _rolling(
            periods, k=k, horizon=horizon, window=window, gap=check_count("gap", gap, least=0)
        )
        return replace(rolling, order=row_order(_rows_of(data), times, time, is_time=True))
    repeats = check_count("repeats", repeats, most=_MOST_REPEATS)
    rng = np.random.default_rng(check_count("seed", seed, least=0))

    units: Ints = np.arange(frame.n)
    order = None
    if groups is not None:
        labels = _column(frame, "groups", groups)
        units = _codes(labels, "groups", groups)
        order = row_order(_rows_of(data), labels, groups, is_time=False)
    count, unit = int(units.max(initial=-1)) + 1, "row" if groups is None else "group"
    if count < (needed := k if method == "kfold" else 2):
        cure = " Lower k." if count > 1 else ""
        raise DataError(
            f"These folds need at least {needed:,} {unit}s, but the data have {count:,}.{cure}"
        )
    unit_strata: Ints = np.zeros(count, np.intp)
    if strata is not None:
        unit_strata = _commonest(_strata(_column(frame, "strata", strata), k), units)
    manner = _described("stratified", strata) + _described("grouped", groups)

    if method == "loo":
        description = f"leave-one-{unit}-out cross-validation"
        return Folds(
            n=frame.n,
            held=_members(units),
            training=None,
            method=method,
            description=description,
            order=order,
        )
    if method == "bootstrap":
        total = check_count("k * repeats", k * repeats, most=10 * _MOST_REPEATS)
        draws = [_bootstrap_counts(unit_strata, rng)[units] for _ in range(total)]
        held: tuple[Ints, ...] = tuple(np.flatnonzero(each == 0) for each in draws)
        training = tuple(np.repeat(np.arange(frame.n), each) for each in draws)
        description = f"{total:,} bootstrap samples{manner}"
        return Folds(
            n=frame.n,
            held=held,
            training=training,
            method=method,
            description=description,
            order=order,
        )
    sizes = np.bincount(units)
    held = tuple(
        part
        for _ in range(repeats)
        for part in _members(_assign_folds(unit_strata, sizes, k, rng)[units])
    )
    repeated = f", repeated {repeats} times" if repeats > 1 else ""
    description = f"{k:,}-fold cross-validation{repeated}{manner}"
    return Folds(
        n=frame.n, held=held, training=None, method=method, description=description, order=order
    )


def _rows_of(data: Any) -> pd.DataFrame | None:
    return None if isinstance(data, numbers.Integral) else snapshot(data)


def _described(word: str, column: Any) -> str:
    """Such as ", stratified by sex". A column that was given as an array has no name."""
    if column is None:
        return ""
    return f", {word} by {column}" if isinstance(column, str) else f", {word}"


def _column(frame: Frame, argument: str, given: Any) -> pd.Series:
    if isinstance(given, str):
        return pd.Series(frame.column(given))
    if isinstance(given, pd.Series) and isinstance(frame.data, pd.DataFrame):
        given = align(given, frame.index, argument)
    if (values := as_array(given)).shape != (frame.n,):
        raise DataError(
            f"{argument} must be a column's name, or a value for each of the {frame.n:,} rows."
        )
    return pd.Series(values).infer_objects()


def _times(frame: Frame, time: Any) -> pd.Series:
    """The argument `time`, as values that sort from the earliest."""
    values = _column(frame, "time", time)
    if isinstance(values.dtype, pd.CategoricalDtype):
        if values.dtype.ordered:
            return values
        values = values.astype(object).infer_objects()
    if values.dtype.kind in "OSU" and any(isinstance(v, str | bytes) for v in values.unique()):
        raise DataError(
            "time holds text, which has no order in time. Use pd.to_datetime on it, or make it "
            "an ordered categorical whose categories run from the earliest."
        )
    return values


def _codes(values: pd.Series, argument: str, given: Any, sort: bool = False) -> Ints:
    codes = pd.factorize(values, sort=sort)[0]
    if missing := np.count_nonzero(codes < 0):
        name = f"{argument}={given!r}" if isinstance(given, str) else argument
        raise DataError(f"{name} is missing in {missing:,} of the rows. Fill or remove them.")
    return codes


def _strata(values: pd.Series, k: int) -> Ints:
    """Classes as they are, and measurements by quintile. Missing values are one more stratum."""
    if values.dtype.kind in "fiumM" and values.nunique() > max(_MOST_CLASSES, len(values) // k):
        values = (values.rank(method="min") - 1) * _QUANTILES // values.count()
    return pd.factorize(values, use_na_sentinel=False)[0]


def _commonest(strata: Ints, units: Ints) -> Ints:
    """The stratum of most of each unit's rows."""
    width = strata.max() + 1
    pairs, counts = np.unique(units * width + strata, return_counts=True)
    pairs = pairs[np.argsort(-counts, kind="stable")]
    return pd.factorize(pairs[np.unique(pairs // width, return_index=True)[1]] % width)[0]


def _members(labels: Ints) -> tuple[Ints, ...]:
    """The positions of each of the labels 0, 1, ..."""
    return tuple(np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1]))


def _assign_folds(unit_strata: Ints, sizes: Ints, k: int, rng: np.random.Generator) -> Ints:
    """Each unit's fold. In random order, it joins the fold that has least of its stratum."""
    shuffled, fold = rng.permutation(len(unit_strata)), np.empty(len(unit_strata), np.intp)
    if sizes.max() == 1:  # for single rows, that is taking the folds in turn
        fold[shuffled[np.argsort(unit_strata[shuffled], kind="stable")]] = np.arange(len(fold)) % k
        return fold
    # A group that would swamp a fold goes first, while the other folds can still catch up.
    swamps = sizes[shuffled] > sizes.sum() / (2 * k)
    shuffled, totals = shuffled[np.argsort(~swamps, kind="stable")], [0] * k
    for members in _members(unit_strata[shuffled]):
        queue = sorted((0, total, number) for number, total in enumerate(totals))
        for unit in shuffled[members].tolist():
            own, _, number = queue[0]
            fold[unit], size = number, int(sizes[unit])
            totals[number] += size
            heapq.heapreplace(queue, (own + size, totals[number], number))
    return fold


def _bootstrap_counts(unit_strata: Ints, rng: np.random.Generator) -> Ints:
    """How often each unit is in a bootstrap sample within strata that misses at least one."""
    strata = _members(unit_strata)
    if len(strata) == len(unit_strata):
        raise DataError(
            "Every stratum has one member, so a bootstrap sample would leave no row to test on. "
            "Use fewer strata."
        )
    while True:
        drawn = np.concatenate([rng.choice(members, len(members)) for members in strata])
        if not (times := np.bincount(drawn, minlength=len(unit_strata))).all():
            return times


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


def default_folds(
    k: Any, n: int, rows: Ints, *, classes: Floats | None, sets: Ints, what: str
) -> Folds:
    """`k` folds, or ten, of these `rows` of `n`, stratified by any `classes`.

    Rows with the same number in `sets` stay together, or a model would be tested on rows like
    those that it had trained on. `what` says what the sets are.
    """
    distinct, first = np.unique(rows, return_index=True)
    strata = None if classes is None else classes[first]
    count = len(np.unique(sets[first]))
    k = max(min(DEFAULT_FOLDS, count), 2) if k is None else check_count("folds", k, least=2)
    drawn = folds(len(distinct), k, strata=strata)
    if k <= count < len(distinct):
        together = folds(len(distinct), k, strata=strata, groups=sets[first])
        description = f"{drawn.description}, with {what} held out together"
        drawn = replace(together, description=description, order=None)
    return drawn.onto(distinct, n)


def read_folds(given: Any, *, index: pd.Index, data: Any, rows: Ints, counted: Bools) -> Folds:
    """The argument `folds`, of `data` with this `index`, as positions among the `rows` used.

    A fold is kept if it holds out, and trains on, rows that are `counted`.
    """
    if isinstance(given, pd.Series) and len(given) == len(index) and is_scalar(given.iloc[0]):
        given = align(given, index, "folds")
    if not isinstance(given, Folds):
        given = _from_list(given, len(index))
    given.check_rows(len(index), data)
    if not (usable := given.among(rows[counted]).usable()):
        raise DataError(
            "No fold both holds out some of the rows used and leaves some to train on. A fold "
            "lists the positions that it holds out."
        )
    return given.take(usable).among(rows)


def _from_list(given: Any, n: int) -> Folds:
    """Held-out positions, (training, held-out) pairs, or each row's fold."""
    if isinstance(given, str | pd.DataFrame) or not isinstance(given, Iterable):
        raise NlregError(
            "folds must come from nl.folds(), or be a number, a list of arrays of held-out row "
            f"positions, or a list of (training, held-out) pairs; not {given!r:.60}."
        )
    items, training = list(given.values() if isinstance(given, Mapping) else given), None
    if items and all(map(is_scalar, items)):
        argument = "folds, as fold labels,"
        labels = _column(Frame({"": np.arange(n)}), argument, items)
        held = _members(_codes(labels, argument, items, sort=True))
    elif items and all(map(_is_pair, items)):
        training, held = (
            tuple(_positions(each, n) for each in side) for side in zip(*items, strict=True)
        )
        if any(np.isin(*pair).any() for pair in zip(held, training, strict=True)):
            raise DataError(
                "A fold holds out rows that it also trains on. Its two sets of rows must not "
                "overlap."
            )
    else:
        held = tuple(_positions(each, n) for each in items)
    held = tuple(map(np.unique, held))
    description = f"{len(held):,} given {'fold' if len(held) == 1 else 'folds'}"
    return Folds(n=n, held=held, training=training, method="given", description=description)


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2 and not any(map(is_scalar, item))


def _positions(given: Any, n: int) -> Ints:
    values = np.asarray(pd.Series(as_array(given).ravel()).infer_objects())
    if values.dtype == bool and len(values) == n:
        return np.flatnonzero(values)
    if len(values) and (
        values.dtype.kind not in "fiu"
        or not ((values >= 0) & (values < n) & (values == np.floor(values))).all()
    ):
        raise DataError(
            f"A fold must list row positions from 0 to {n - 1:,}. Positions from R start at 1: "
            "subtract 1. For index labels, use data.index.get_indexer(labels)."
        )
    return values.astype(np.intp)
