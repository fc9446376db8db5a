"""The inner loop of a tree's growth, in explicit vectors: numba's own would keep its sums in memory."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

LANES = 32
BINS, SUMS = ir.VectorType(ir.IntType(8), LANES), ir.VectorType(ir.FloatType(), LANES)


@intrinsic  # type: ignore[untyped-decorator]
def sum_right(
    _context: Any, block: Any, thresholds: Any, rows: Any, derivatives: Any, sums: Any
) -> Any:
    """For contiguous arrays, it is: sums[:] = derivatives[:, rows] @ (block[rows] >= thresholds)."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        block, thresholds, rows, derivatives, sums = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, values, strict=True)
        )

        def vector_at(array: Any, kind: Any, index: Any) -> Any:
            return builder.gep(builder.bitcast(array.data, kind.as_pointer()), [index])

        zero, one = (context.get_constant(types.intp, number) for number in (0, 1))
        least = builder.load(vector_at(thresholds, BINS, zero), align=1)
        totals = [cgutils.alloca_once_value(builder, SUMS(None)) for _ in range(2)]
        starts = zero, builder.extract_value(derivatives.shape, 1)
        with cgutils.for_range(builder, rows.nitems) as loop:
            row = builder.zext(builder.load(builder.gep(rows.data, [loop.index])), zero.type)
            bins = builder.load(vector_at(block, BINS, row), align=1)
            goes_right = builder.icmp_unsigned(">=", bins, least)
            for total, start in zip(totals, starts, strict=True):
                value = builder.load(builder.gep(derivatives.data, [builder.add(start, row)]))
                first = builder.insert_element(SUMS(None), value, zero)
                every = builder.shuffle_vector(
                    first, first, ir.VectorType(ir.IntType(32), LANES)(None)
                )
                before = builder.load(total)
                builder.store(
                    builder.select(goes_right, builder.fadd(before, every), before), total
                )
        for total, index in zip(totals, (zero, one), strict=True):
            builder.store(builder.load(total), vector_at(sums, SUMS, index), align=4)

    return types.void(block, thresholds, rows, derivatives, sums), lower
