"""A smooth's known shape, as inequalities on its coefficients."""

import numpy as np

from nlreg.records import Bools, Floats, Ints, finite, record, require, shapes

# The derivative whose sign each shape gives, and that sign.
SHAPES = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}
SCAM_BASES: dict[str, tuple[str, ...]] = {
    "mpi": ("increasing",),
    "mpd": ("decreasing",),
    "cx": ("convex",),
    "cv": ("concave",),
    "micx": ("increasing", "convex"),
    "micv": ("increasing", "concave"),
    "mdcx": ("decreasing", "convex"),
    "mdcv": ("decreasing", "concave"),
}
# scam centres those even with a numeric by=, and these it does not.
SCAM_BASES |= {f"{name}By": shapes for name, shapes in SCAM_BASES.items()}


@record("shape")
class Shape:
    """A `term` has these shapes if no element of `rows` times its last coefficients is negative.

    For a curve that is both monotone and bent one way, the first row is that of the slope. For
    any monotone curve, `slopes` times the same coefficients is its slope where each of the last of
    them acts.
    """

    term: str
    names: tuple[str, ...]
    rows: Floats
    slopes: Floats | None = None

    def validate(self) -> None:
        require(self.names and set(self.names) <= set(SHAPES), "it is no known shape")
        require(shapes(self, rows="mm", slopes="sm")["m"] > 1, "it has too few constraints")
        finite(self, "rows", "slopes")
        require(np.linalg.slogdet(self.rows).sign, "its constraints are not independent")

    def validate_against(self, nonlinear: Bools, has_transform: bool) -> None:
        """Check it against the coefficients of its smooth."""
        size = np.count_nonzero(nonlinear) + self.is_monotone
        require(has_transform and len(self.rows) == size <= len(nonlinear), "its shape is amiss")

    @property
    def words(self) -> str:
        return " and ".join(self.names)

    @property
    def is_monotone(self) -> bool:
        return any(SHAPES[name][0] == 1 for name in self.names)

    @property
    def bends_one_way(self) -> bool:
        return any(SHAPES[name][0] == 2 for name in self.names)

    def on(self, positions: Ints) -> tuple[Ints, Floats]:
        """The block of a `Cone`, for a curve whose coefficients are at these `positions`."""
        return positions[-len(self.rows) :], self.rows
