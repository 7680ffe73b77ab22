"""The two kinds of column that terms are built from."""

from nlreg.records import Floats, Ints, record, require, shapes, within


@record("factor")
class Factor:
    """Categories: int32 positions in `levels`, with -1 where the value is missing."""

    codes: Ints
    levels: tuple[str, ...]
    ordered: bool = False

    def validate(self) -> None:
        shapes(self, codes="n")
        within(self, "codes", -1, len(self.levels) - 1)
        require(len(set(self.levels)) == len(self.levels), "two levels have one name")

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: object) -> "Factor":
        return Factor(self.codes[rows], self.levels, self.ordered)  # type: ignore[call-overload]


# Numbers are writable, contiguous float64, with NaN where the value is missing.
Column = Floats | Factor
