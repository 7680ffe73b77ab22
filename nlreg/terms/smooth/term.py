"""A smooth as it stands in a model: centred, and perhaps multiplied by a `by=` variable."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.errors import counted
from nlreg.numerics.rows import Part, Sparse
from nlreg.numerics.ties import with_exact_ties
from nlreg.records import Bools, Floats, finite, record, require, shapes, within
from nlreg.terms.smooth import summed
from nlreg.terms.smooth.bs_re import LevelBasis
from nlreg.terms.smooth.constraints import constrained
from nlreg.terms.smooth.curve import Curve
from nlreg.terms.smooth.shape import Shape
from nlreg.terms.smooth.space import Request, SmoothBasis, Space


@record("smooth")
class Smooth:
    """One function for each of `labels`: `transform` maps its coefficients to the `basis`.

    `position` is its place among the formula's smooths. `nonlinear` marks the coefficients that
    the test of nonlinearity is about. With a factor `by`, the functions are those of its levels
    from `first_level` on. Functions with one `id` share their smoothing parameters. `components`
    name the variances of a random effect that has several.
    """

    position: int
    labels: tuple[str, ...]
    description: str
    basis: SmoothBasis
    transform: Floats | None
    penalties: Floats
    fixed: bool
    nonlinear: Bools
    first_level: int = 0
    id: str | None = None
    components: tuple[str, ...] = ()
    shape: Shape | None = None

    def validate(self) -> None:
        size = self.basis.size
        require(0 < self.raw_size < 2**31, "it has too few or too many functions")
        sizes = {"b": size} | ({"k": size} if self.transform is None else {})
        shapes(self, sizes, transform="bk", penalties="mk", nonlinear="k")
        within(self, "first_level", 0, 1)
        within(self, "penalties", 0, math.inf)
        finite(self, "transform")
        require(len(self.components) in (0, len(self.penalties)), "a variance has no name")
        if self.shape is not None:
            self.shape.validate_against(self.nonlinear, has_transform=self.transform is not None)

    @property
    def raw_size(self) -> int:
        return self.basis.size * len(self.labels)

    def evaluate(self, inputs: Sequence[Column], by: Column | None) -> Part:
        return self._times_by(*summed.evaluate(self.basis, inputs, by))

    def new_group_variance(
        self, inputs: Sequence[Column], by: Column | None, variances: Floats
    ) -> Floats:
        """A random effect's variance in rows of new groups, given that of each coefficient."""
        assert isinstance(self.basis, LevelBasis)
        part = self._times_by(self.basis.of_new_groups(inputs), by)
        assert isinstance(part, Sparse)
        return (part.values[:, :, 0] ** 2 * variances[part.start]).sum(axis=0)

    def _times_by(self, part: Part, by: Column | None) -> Part:
        if by is None:
            return part
        # Each row belongs to one of the functions, and is multiplied by a number.
        if isinstance(by, Factor):
            function = np.maximum(by.codes - self.first_level, 0, dtype=np.int32)
            multiplier = np.where(by.codes < 0, np.nan, by.codes >= self.first_level)[:, None]
        else:
            function, multiplier = np.zeros(len(by), np.int32), by[:, None]
        if isinstance(part, Sparse):
            start = part.start + function * part.size
            return Sparse(start, part.values * multiplier, self.raw_size)
        wide = np.zeros((len(part), len(self.labels), part.shape[1]))
        wide[np.arange(len(part)), function] = part * multiplier
        return wide.reshape(len(part), -1)

    def curves(self, start: int, space: Space | None = None) -> list[Curve]:
        """Its functions, on raw columns from `start`. Fitting them needs the `space` too."""
        curve = Curve(slice(0), self.transform, self.penalties, id=self.id)
        if space is not None and space.transform is not None:
            curve = replace(
                curve,
                constant=space.transform[:, 0],
                df=space.df,
                lam=space.lam,
                smoother=space.smoother,
                constraints=space.constraints,
                shape=self.shape,
            )
        edges = range(start, start + self.raw_size + 1, self.basis.size)
        return [replace(curve, raw=raw) for raw in map(slice, edges, edges[1:])]


def _check_levels(request: Request, df: float, *, by: Factor, name: str | None, first: int) -> None:
    """Each level's curve has the whole df, so its own rows must be able to give it."""
    inputs = map(with_exact_ties, request.numbers(1, 4))
    cells = np.unique(np.column_stack([by.codes, *inputs]), axis=0)[:, 0]
    counts = np.bincount(cells.astype(int), minlength=len(by.levels))[first:]
    if df > (fewest := counts.min()) - 1:
        request.fail(
            f"{', '.join(request.names)} has {counted(fewest, 'distinct value')} where "
            f"{name} = {by.levels[first + counts.argmin()]!r}, so df can be at most {fewest - 1}. "
            "Merge or leave out that level, or omit df to have the smoothness chosen."
        )


def as_term(
    request: Request,
    space: Space,
    position: int,
    name: str,
    by: Column | None,
    by_name: str | None,
    select: bool,
) -> Smooth:
    """The space as a term called `name`. With `select`, its null space is penalised too."""
    (transform, penalties, nonlinear), first = constrained(request, space, by), 0
    labels: tuple[str, ...] = (name,)
    if by is not None and space.smoother:
        request.fail("lo() takes no by=. Use s(), or make the variable a second input.")
    if isinstance(by, Factor):
        first = 1 if by.ordered else 0  # as in mgcv, differences from the first level
        labels = tuple(f"{name}:{by_name}{level}" for level in by.levels[first:])
        if not labels:
            request.fail(f"{by_name} has one level, so no other can differ from it. Drop by=.")
        if space.df is not None:
            _check_levels(request, space.df, by=by, name=by_name, first=first)
    elif by is not None:
        labels = (f"{name}:{by_name}",)
    free = np.count_nonzero(penalties, axis=0) == 0
    if select and not space.is_fixed and free.any():
        penalties = np.vstack([penalties, free])
    penalties = penalties[:0] if space.unpenalised else penalties[penalties.any(axis=1)]
    return Smooth(
        position=position,
        labels=labels,
        description=space.description,
        basis=space.basis,
        transform=transform,
        penalties=penalties,
        fixed=space.is_fixed,
        nonlinear=nonlinear,
        first_level=first,
        id=request.id,
        components=space.components,
        shape=space.shape,
    )
