"""Vectors of `LANES` numbers, for kernels whose work must stay in the processor's registers.

numba vectorises long loops over arrays, but not short ones that carry values from step to step.
These are LLVM's own vectors, which it fits to whatever instructions the processor has. They exist
only inside kernels, and take + − * (floats) or & | (integers), with a vector or a number on the
right. `lesser`, `greater` and `recast` take numbers too, and spare numba compiling its own `min`,
`max` and `view`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16

# What a vector is to a type checker, which knows nothing of numba's types.
Vector = Any
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


class _Lanes(types.Type):
    def __init__(self, dtype: Any):
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes):
        number = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, LANES))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, lanes: _Lanes) -> Any:
    if isinstance(given, _Lanes):
        return value
    empty = context.get_value_type(lanes)(ir.Undefined)
    number = context.cast(builder, value, given, lanes.dtype)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)(None))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A pointer to the vector that starts at matrix[row, column]."""
    matrix = signature.args[0]
    array = context.make_array(matrix)(context, builder, values[0])
    index = [context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, matrix, array, index)
    return builder.bitcast(pointer, context.get_value_type(_Lanes(matrix.dtype)).as_pointer())


@_intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + LANES], of a C-ordered matrix."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _Lanes(matrix.dtype)(matrix, row, column), emit


@_intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write a vector where `load` would read it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values), align=4)

    return types.void(matrix, row, column, _Lanes(matrix.dtype)), emit


@_intrinsic
def filled(_: Any, number: Any) -> Any:
    """The number in every lane."""
    lanes = _Lanes(number)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_vector(context, builder, values[0], number, lanes)

    return lanes(number), emit


@_intrinsic
def recast(_: Any, given: Any) -> Any:
    """The same bits of a vector or a number, read as integers if they were floats, and as floats
    if they were integers."""
    number = given.dtype if isinstance(given, _Lanes) else given
    other = getattr(
        types, f"{'int' if isinstance(number, types.Float) else 'float'}{number.bitwidth}"
    )
    result = _Lanes(other) if isinstance(given, _Lanes) else other

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(result))

    return result(given), emit


def _less(builder: Any, a: Any, b: Any) -> Any:
    integers = isinstance(getattr(a.type, "element", a.type), ir.IntType)
    return (builder.icmp_signed if integers else builder.fcmp_ordered)("<", a, b)


@_intrinsic
def below(_: Any, a: Any, b: Any) -> Any:
    """An integer with a bit for each lane, set where a < b."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(_less(builder, *values), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, a), emit


@_intrinsic
def lesser(_: Any, a: Any, b: Any) -> Any:
    """Lane by lane, a if a < b and else b."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(_less(builder, values[0], values[1]), *values)

    return a(a, a), emit


@_intrinsic
def greater(_: Any, a: Any, b: Any) -> Any:
    """Lane by lane, a if a > b and else b."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(_less(builder, values[1], values[0]), *values)

    return a(a, a), emit


@_intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes of floats, by halves."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (sums,), half, index = values, LANES // 2, ir.IntType(32)
        while half:
            turned = ir.VectorType(index, LANES)([lane ^ half for lane in range(LANES)])
            sums, half = builder.fadd(sums, builder.shuffle_vector(sums, sums, turned)), half // 2
        return builder.extract_element(sums, index(0))

    return vector.dtype(vector), emit


@_intrinsic
def keep_rolled(_: Any) -> Any:
    """Keep LLVM from unrolling or vectorising the loops that hold this, by an opaque call.

    In a short loop, or one of vectors, that gains no speed and makes ten times the code to compile.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    return types.void(), emit


@_intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), emit


def _define(function: Callable[..., Any], instruction: str) -> None:
    """Make an operator work on vectors, as this LLVM instruction."""

    @type_callable(function)
    def typed(_: Any) -> Callable[..., Any]:
        return lambda a, b: a if isinstance(a, _Lanes) else None

    @lower_builtin(function, _Lanes, types.Any)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        other = _as_vector(context, builder, values[1], signature.args[1], signature.args[0])
        return getattr(builder, instruction)(values[0], other)


for _function, _instruction in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.and_, "and_"),
    (operator.or_, "or_"),
):
    _define(_function, _instruction)
