"""The basis of one variable, from the arguments k= and knots= of s(), te() or ti()."""

from typing import Any

from nlreg.records import Floats
from nlreg.terms.smooth.arguments import as_knots, knots_for
from nlreg.terms.smooth.registry import BasisType, Margin
from nlreg.terms.smooth.space import Request


def build_margin(
    request: Request,
    kind: BasisType,
    *,
    name: str,
    distinct: Floats,
    k: Any,
    default_k: int,
    knots: Any = None,
) -> Margin:
    """The basis `kind` for the variable `name`. Its `knots` are by default the request's."""

    def size(count: int) -> int:
        if count < kind.least_distinct:
            request.fail(
                f"{name} has {count} distinct values, and bs={kind.name!r} needs "
                f"{kind.least_distinct}. Drop bs=."
            )
        default = max(default_k, kind.least_k)
        return request.size(k, default=default, least=kind.least_k, distinct=count, of=name)

    knots = knots_for(request, name) if knots is None else as_knots(request, knots)
    if knots is None:
        return kind.margin(distinct, size(len(distinct)))
    margin = kind.margin_given(request, distinct, knots, size)
    if k is not None and not kind.is_truncated and k != kind.k_of(margin):
        request.fail(f"there are {len(knots)} knots, so k must be {kind.k_of(margin)}. Drop k=.")
    return margin
