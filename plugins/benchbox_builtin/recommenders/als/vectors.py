"""A row of factors as one value in Numba, so that it is held in vector registers.

Numba's loops over arrays store every partial result to memory and recheck lengths. With the
width in the type, each operation is a fixed instruction sequence for the local vector unit.
A matrix of uint16 holds half-precision numbers, which loads and stores convert.
Numba's cache does not track this file: after an edit, delete the `__pycache__` beside it.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

intrinsic: Callable[[Any], Any] = extending.intrinsic  # callers do not pass `typing`

CACHE_LINE_BYTES = 64
LANES = CACHE_LINE_BYTES // 4
FAST_MATH = ("reassoc", "contract")
INT32, FLOAT = ir.IntType(32), ir.FloatType()
LINE, HALF_LINE = ir.VectorType(FLOAT, LANES), ir.VectorType(ir.HalfType(), LANES)


def allocate_aligned(row_count: int, width: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no vector load spans two."""
    buffer = np.zeros(row_count * width + CACHE_LINE_BYTES, dtype)
    offset = -buffer.ctypes.data % CACHE_LINE_BYTES // buffer.itemsize
    return buffer[offset : offset + row_count * width].reshape(row_count, width)


def has_half_precision() -> bool:
    """Without an instruction to convert it, LLVM calls a function that Numba does not link."""
    triple, _, features = cpu_target.target_context.codegen().magic_tuple()
    return "+f16c" in features or triple.startswith(("aarch64", "arm64"))


class Vector(types.Type):
    def __init__(self, lines: int) -> None:
        self.lines = lines
        super().__init__(name=f"Vector{lines}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    # An array of lines: LLVM generates poor code for one long vector, unless its length is 2ⁿ.
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.ArrayType(LINE, vector.lines))  # type: ignore[no-untyped-call]


def _get_addresses(
    context: Any, builder: Any, signature: Any, arguments: Any, lines: int
) -> list[Any]:
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    start = builder.gep(matrix.data, [builder.mul(row, row.type(lines * LANES))])
    first = builder.bitcast(start, _get_stored_type(signature).as_pointer())
    return [builder.gep(first, [INT32(line)]) for line in range(lines)]


def _get_line_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    start = builder.gep(matrix.data, [builder.mul(row, builder.extract_value(matrix.shape, 1))])
    first = builder.bitcast(start, _get_stored_type(signature).as_pointer())
    return builder.gep(first, [arguments[2]])


def _get_stored_type(signature: Any) -> Any:
    return HALF_LINE if signature.args[0].dtype == types.uint16 else LINE


def _emit_load(builder: Any, address: Any) -> Any:
    return builder.fpext(builder.load(address, align=4), LINE)  # no operation for equal types


@intrinsic
def load(typing: Any, matrix: Any, row: Any, lines: Any) -> Any:
    """`matrix[row]`. The length of the tuple `lines` is the matrix's width in cache lines."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _get_addresses(context, builder, signature, arguments, len(lines))
        return cgutils.pack_array(builder, [_emit_load(builder, each) for each in addresses])

    return Vector(len(lines))(matrix, row, lines), generate_code


@intrinsic
def store(typing: Any, matrix: Any, row: Any, vector: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _get_addresses(context, builder, signature, arguments, vector.lines)
        for line, address in zip(
            cgutils.unpack_tuple(builder, arguments[2]), addresses, strict=True
        ):
            builder.store(line, address, align=4)

    return types.void(matrix, row, vector), generate_code


@intrinsic
def load_line(typing: Any, matrix: Any, row: Any, line: Any) -> Any:
    """One cache line of `matrix[row]`, for rows that are too wide for the registers."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _get_line_address(context, builder, signature, arguments)
        return cgutils.pack_array(builder, [_emit_load(builder, address)])

    return Vector(1)(matrix, row, types.intp), generate_code


@intrinsic
def store_line(typing: Any, matrix: Any, row: Any, line: Any, vector: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _get_line_address(context, builder, signature, arguments)
        line = builder.extract_value(arguments[3], 0)
        builder.store(builder.fptrunc(line, _get_stored_type(signature)), address, align=4)

    return types.void(matrix, row, types.intp, vector), generate_code


@intrinsic
def prefetch(typing: Any, matrix: Any, row: Any, lines: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _get_addresses(context, builder, signature, arguments, len(lines))
        for address in addresses[:: 32 // matrix.dtype.bitwidth]:  # one per cache line
            _emit_prefetch(builder, address)

    return types.void(matrix, row, lines), generate_code


@intrinsic
def prefetch_line(typing: Any, matrix: Any, row: Any, line: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _emit_prefetch(builder, _get_line_address(context, builder, signature, arguments))

    return types.void(matrix, row, types.intp), generate_code


def _emit_prefetch(builder: Any, address: Any) -> None:
    function_type = ir.FunctionType(ir.VoidType(), [LINE.as_pointer(), INT32, INT32, INT32])
    hint = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    builder.call(hint, [builder.bitcast(address, LINE.as_pointer()), INT32(0), INT32(3), INT32(1)])


@intrinsic
def sum_lanes(typing: Any, vector: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = cgutils.unpack_tuple(builder, arguments[0])
        while len(sums) > 1:
            sums = [*sums[2:], builder.fadd(sums[0], sums[1], flags=FAST_MATH)]
        function_type = ir.FunctionType(FLOAT, [FLOAT, LINE])
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        total = cgutils.get_or_insert_function(builder.module, function_type, name)
        return builder.call(total, [FLOAT(-0.0), sums[0]], fastmath=FAST_MATH)

    return types.float32(vector), generate_code


def _define_elementwise(operation: Any, instruction: str) -> None:
    """Unlike `overload`, this compiles no function for each pair of operand types."""

    def infer_type(left: Any, right: Any) -> Vector | None:
        return right if isinstance(right, Vector) else None

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, second = arguments[0], cgutils.unpack_tuple(builder, arguments[1])
        if isinstance(signature.args[0], Vector):
            first = cgutils.unpack_tuple(builder, first)
        else:
            scalar = context.cast(builder, first, signature.args[0], types.float32)
            lane = builder.insert_element(LINE(ir.Undefined), scalar, INT32(0))
            mask = ir.VectorType(INT32, LANES)([0] * LANES)
            first = [builder.shuffle_vector(lane, lane, mask)] * len(second)
        emit = partial(getattr(builder, instruction), flags=FAST_MATH)
        return cgutils.pack_array(builder, list(map(emit, first, second, strict=True)))

    type_callable(operation)(lambda _: infer_type)
    for left_type in Vector, types.Number:
        lower_builtin(operation, left_type, Vector)(generate_code)


_define_elementwise(operator.add, "fadd")
_define_elementwise(operator.mul, "fmul")
