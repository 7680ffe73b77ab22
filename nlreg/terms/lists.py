"""R's list(), in which a smooth is given settings such as xt=list(nb=nb)."""

import numpy as np

from nlreg.records import record, require


@record("setting_list")
class SettingList:
    """Constants and other lists. A key is "" if its item has no name, and a number if it was one
    in the user's dict."""

    keys: tuple[str | float, ...]
    items: tuple[object, ...]

    def validate(self) -> None:
        require(len(self.keys) == len(self.items), "a list's items and names are uneven")

    def __repr__(self) -> str:
        return "a list"

    def by_name(self) -> dict[str | float, object]:
        """The items as a smooth takes its arguments."""
        return dict(zip(self.keys, map(as_option, self.items), strict=True))


def as_option(value: object) -> object:
    """A smooth's constant argument: a vector as a tuple, or as its only element."""
    if isinstance(value, np.ndarray) and value.ndim == 1:
        value = tuple(value.tolist())
    return value[0] if isinstance(value, tuple) and len(value) == 1 else value
