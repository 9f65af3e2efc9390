"""The processor's vector registers, as values in numba code that add, subtract, multiply and divide.

numba vectorises long loops by itself. On loops of a few registers, its checks for overlap and its scalar
remainders cost more than the arithmetic. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

# numba's annotations list the `typing` parameter, which callers do not pass.
intrinsic: Any = extending.intrinsic

_LINE_BYTES = 64
_REGISTER_BITS = 512 if "+avx512f" in get_host_cpu_features() else 256


def aligned_rows(n_rows: int, length: int, dtype: type) -> np.ndarray:
    """Unfilled rows that start on a cache line, if `length` is whole lines: no load then straddles two."""
    size = n_rows * length * np.dtype(dtype).itemsize
    memory = np.empty(size + _LINE_BYTES, np.uint8)
    return np.ndarray((n_rows, length), dtype, memory, -memory.ctypes.data % _LINE_BYTES)


class Vector(types.Type):
    """numba's type for one register of floats."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.lanes = dtype, _REGISTER_BITS // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


@intrinsic
def lanes(typing: Any, array: Any) -> Any:
    """How many of the array's numbers a vector holds."""
    count = Vector(array.dtype).lanes
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def repeat(typing: Any, array: Any, number: Any) -> Any:
    """A vector in the precision of `array`, with `number` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(signature.return_type)(None)
        vector = builder.insert_element(vector, arguments[1], cgutils.int32_t(0))
        return _pick(builder, vector, [0] * vector.type.count)

    return Vector(array.dtype)(array, array.dtype), generate


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """The vector that starts at `array[row, column]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments), align=1)

    return Vector(array.dtype)(array, types.intp, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write a vector from `array[row, column]` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, array, arguments), align=1)

    return types.void(array, types.intp, types.intp, Vector(array.dtype)), generate


@intrinsic
def sum_lanes(typing: Any, vector: Any) -> Any:
    """The sum of a vector's numbers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        while half := sums.type.count // 2:
            low, high = list(range(half)), list(range(half, 2 * half))
            sums = builder.fadd(_pick(builder, sums, low), _pick(builder, sums, high))
        return builder.extract_element(sums, cgutils.int32_t(0))

    return vector.dtype(vector), generate


def _pick(builder: Any, vector: Any, positions: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(cgutils.int32_t, len(positions))(positions))


def _address(context: Any, builder: Any, array_type: Any, arguments: Any) -> Any:
    if (array_type.ndim, array_type.layout) != (2, "C"):
        raise TypeError(f"Vectors lie along the rows of a contiguous matrix, not of {array_type}.")
    array = context.make_array(array_type)(context, builder, arguments[0])
    first = cgutils.get_item_pointer(context, builder, array_type, array, arguments[1:3])
    return builder.bitcast(first, context.get_value_type(Vector(array_type.dtype)).as_pointer())


def _define(operation: Callable, instruction: str) -> None:
    @type_callable(operation)
    def result_type(typing: Any) -> Callable:
        return lambda left, right: left if isinstance(left, Vector) and left == right else None

    @lower_builtin(operation, Vector, Vector)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # "contract" lets a product and a sum become one instruction.
        return getattr(builder, instruction)(*arguments, flags=["contract"])


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
