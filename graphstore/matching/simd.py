"""The two inner loops of path matching, as Numba intrinsics.

Numba does not vectorise loops this short, so each row is an explicit LLVM vector, which compiles for any
processor. Offsets are flat element indices, and there are no bounds checks.
"""

from functools import partial, reduce
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

WINDOW_SIZE = 16
# Widening costs more than adding, so this many int8 windows are added first. Their sum must fit in int8.
INT8_GROUP_SIZE = 4
INT16_VECTOR = ir.VectorType(ir.IntType(16), WINDOW_SIZE)
INT32_VECTOR = ir.VectorType(ir.IntType(32), WINDOW_SIZE)
FLOAT32_VECTOR = ir.VectorType(ir.FloatType(), WINDOW_SIZE)


def _sum_windows(_: Any, source: Any, stride: Any, offsets: Any, output: Any, output_stride: Any) -> Any:
    """Sum the square windows of `source` that start at `offsets` into `output`, as saturating int16.

    Returns the peak: the largest sum times 256, plus its index in the window (row times 16, plus column).
    """

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source_array, offset_array, output_array = (
            context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 2, 3)
        )
        source_vector = ir.VectorType(context.get_data_type(source.dtype), WINDOW_SIZE)
        totals = [cgutils.alloca_once_value(builder, INT16_VECTOR(None)) for _ in range(WINDOW_SIZE)]

        def add_windows(start: Any, stop: Any, group_size: int) -> None:
            with cgutils.for_range_slice(builder, start, stop, stop.type(group_size)) as (index, _):
                indices = [builder.add(index, stop.type(i)) for i in range(group_size)]
                offset_pointers = [builder.gep(offset_array.data, [i]) for i in indices]
                windows = [builder.gep(source_array.data, [builder.load(item)]) for item in offset_pointers]
                for y, total in enumerate(totals):
                    row_offset = builder.mul(args[1], args[1].type(y))
                    rows = [
                        builder.load(_get_vector_pointer(builder, window, row_offset, source_vector), align=1)
                        for window in windows
                    ]
                    terms = builder.load(total), builder.sext(reduce(builder.add, rows), INT16_VECTOR)
                    builder.store(
                        _call_intrinsic(builder, "llvm.sadd.sat.v16i16", INT16_VECTOR, *terms), total
                    )

        window_count = offset_array.nitems
        grouped_count = window_count.type(0)
        if source.dtype == numba.int8:
            remainder = builder.urem(window_count, window_count.type(INT8_GROUP_SIZE))
            grouped_count = builder.sub(window_count, remainder)
            add_windows(window_count.type(0), grouped_count, INT8_GROUP_SIZE)
        add_windows(grouped_count, window_count, 1)
        rows = [builder.load(total) for total in totals]
        for y, row in enumerate(rows):
            row_offset = builder.mul(args[4], args[4].type(y))
            builder.store(
                row, _get_vector_pointer(builder, output_array.data, row_offset, INT16_VECTOR), align=1
            )
        return _find_peak(builder, rows)

    return numba.int32(source, numba.intp, offsets, output, numba.intp), generate_code


def _find_peak(builder: Any, rows: list[Any]) -> Any:
    """Emit code for the peak of `rows`. Of equal maxima, the last one wins."""

    def reduce_max(vectors: list[Any]) -> Any:
        lane_maxima = reduce(partial(_call_intrinsic, builder, "llvm.smax.v16i16", INT16_VECTOR), vectors)
        return _call_intrinsic(builder, "llvm.vector.reduce.smax.v16i16", INT16_VECTOR.element, lane_maxima)

    maximum = reduce_max(rows)
    maximum_vector = _broadcast_scalar(builder, maximum, INT16_VECTOR)
    peak_indices = []
    for y, row in enumerate(rows):
        indices = INT16_VECTOR(list(range(y * WINDOW_SIZE, (y + 1) * WINDOW_SIZE)))
        is_maximum = builder.icmp_signed("==", row, maximum_vector)
        peak_indices.append(builder.select(is_maximum, indices, INT16_VECTOR(None)))
    int32 = INT32_VECTOR.element
    peak_index = reduce_max(peak_indices)
    return builder.or_(builder.shl(builder.sext(maximum, int32), int32(8)), builder.sext(peak_index, int32))


def _add_row(_: Any, target: Any, target_offset: Any, source: Any, source_offset: Any, weight: Any) -> Any:
    """Add `weight` times one row of `WINDOW_SIZE` float32 elements of `source` to `target`."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def get_row_pointer(argument_index: int) -> Any:
            array = context.make_array(signature.args[argument_index])(context, builder, args[argument_index])
            return _get_vector_pointer(builder, array.data, args[argument_index + 1], FLOAT32_VECTOR)

        target_row, source_row = get_row_pointer(0), get_row_pointer(2)
        values = builder.load(source_row, align=1)
        scaled = builder.fmul(values, _broadcast_scalar(builder, args[4], FLOAT32_VECTOR))
        builder.store(builder.fadd(builder.load(target_row, align=1), scaled), target_row, align=1)

    return numba.void(target, numba.intp, source, numba.intp, numba.float32), generate_code


def _get_vector_pointer(builder: Any, data: Any, offset: Any, vector_type: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), vector_type.as_pointer())


def _broadcast_scalar(builder: Any, value: Any, vector_type: Any) -> Any:
    vector = builder.insert_element(vector_type(None), value, INT32_VECTOR.element(0))
    return builder.shuffle_vector(vector, vector, INT32_VECTOR(None))


def _call_intrinsic(builder: Any, name: str, return_type: Any, *args: Any) -> Any:
    signature = ir.FunctionType(return_type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


sum_windows = intrinsic(_sum_windows)
add_row = intrinsic(_add_row)
