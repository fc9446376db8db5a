"""Explicit vectors for compiled code. numba's own keep sums in memory, and use half of AVX-512.

A vector is LANES floats or integers of 32 bits, or LANES truths. It takes Python's operators, with
another vector or with a number. Arrays must be contiguous; `at` counts their items from the first,
whatever their shape, and is not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.core.types.containers import StarArgTuple
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
HAS_AVX_512 = "+avx512f" in _FEATURES.split(",")
LANES = 16 if HAS_AVX_512 else 8
INT = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, element: Any) -> None:
        self.dtype, self.llvm = dtype, ir.VectorType(element, LANES)
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, kind.llvm)


FLOATS, INTS = Vector(types.float32, ir.FloatType()), Vector(types.int32, INT)
TRUTHS = Vector(types.boolean, ir.IntType(1))
VECTOR_OF = {types.float32: FLOATS, types.int32: INTS}


def _operation(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Makes a function for compiled code of one that emits LLVM's instructions.

    `result` gives its type from the arguments' types. The emitter takes a `Code` and the arguments.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            arguments = zip(
                signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True
            )
            return emit(Code(context, builder, signature.return_type), *arguments)

        def typer(_context: Any, *kinds: Any) -> Any:
            return result(*kinds)(StarArgTuple.from_types(kinds)), lower

        typer.__name__, typer.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(typer)

    return decorate


Typed = tuple[Any, Any]  # numba's type, and LLVM's value


class Code:
    """Where an operation's instructions go."""

    def __init__(self, context: Any, builder: Any, result: Any) -> None:
        self.context, self.builder, self.result = context, builder, result

    def vector(self, argument: Typed, kind: Vector) -> Any:
        """A number is put in every lane."""
        if isinstance(argument[0], Vector):
            return argument[1]
        number = self.context.cast(self.builder, argument[1], argument[0], kind.dtype)
        first = self.builder.insert_element(kind.llvm(None), number, INT(0))
        return self.builder.shuffle_vector(first, first, INTS.llvm(None))

    def address(self, array: Typed, at: Typed) -> Any:
        data = self.context.make_array(array[0])(self.context, self.builder, array[1]).data
        offset = self.context.cast(self.builder, at[1], at[0], types.intp)
        return self.builder.gep(data, [offset], inbounds=True)

    def vector_address(self, array: Typed, at: Typed) -> Any:
        kind = VECTOR_OF[array[0].dtype].llvm
        return self.builder.bitcast(self.address(array, at), kind.as_pointer())

    def call(self, name: str, *values: Any) -> Any:
        kind = ir.FunctionType(self.result.llvm, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, values)


@_operation(lambda array, at: array.dtype)
def item(code: Code, array: Typed, at: Typed) -> Any:
    """One number. numba's own indexing would first test for a negative index."""
    return code.builder.load(code.address(array, at))


@_operation(lambda array, at: VECTOR_OF[array.dtype])
def load(code: Code, array: Typed, at: Typed) -> Any:
    return code.builder.load(code.vector_address(array, at), align=4)


@_operation(lambda array, at, count: FLOATS)
def load_first(code: Code, array: Typed, at: Typed, count: Typed) -> Any:
    """Lanes past the first `count` are 0, and their memory is not read."""
    wanted = code.builder.icmp_signed("<", INTS.llvm(list(range(LANES))), code.vector(count, INTS))
    name = f"llvm.masked.load.v{LANES}f32.p0"
    return code.call(name, code.vector_address(array, at), INT(4), wanted, FLOATS.llvm(None))


@_operation(lambda array, at, vector: types.void)
def store(code: Code, array: Typed, at: Typed, vector: Typed) -> Any:
    value = code.vector(vector, VECTOR_OF[array[0].dtype])
    code.builder.store(value, code.vector_address(array, at), align=4)
    return code.context.get_dummy_value()


@_operation(lambda number: FLOATS if isinstance(number, types.Float) else INTS)
def spread(code: Code, number: Typed) -> Any:
    """That number in every lane."""
    return code.vector(number, code.result)


@_operation(lambda array, at, places: FLOATS)
def gather(code: Code, array: Typed, at: Typed, places: Typed) -> Any:
    """array[at + places]."""
    builder, first, values = code.builder, code.address(array, at), FLOATS.llvm(None)
    if HAS_AVX_512:
        first = builder.bitcast(first, cgutils.voidptr_t)
        every = TRUTHS.llvm([1] * LANES)
        name = "llvm.x86.avx512.mask.gather.dps.512"
        return code.call(name, values, first, places[1], every, INT(4))
    for lane in map(INT, range(LANES)):
        address = builder.gep(first, [builder.extract_element(places[1], lane)])
        values = builder.insert_element(values, builder.load(address), lane)
    return values


@_operation(lambda first, second, places: FLOATS)
def permute(code: Code, first: Typed, second: Typed, places: Typed) -> Any:
    """From the 32 lanes of both, by the places' lowest five bits. It needs AVX-512."""
    if not HAS_AVX_512:
        return FLOATS.llvm(None)  # it stands in branches that are never taken
    return code.call("llvm.x86.avx512.vpermi2var.ps.512", first[1], places[1], second[1])


@_operation(lambda truths, yes, no: yes if isinstance(yes, Vector) else no)
def where(code: Code, truths: Typed, yes: Typed, no: Typed) -> Any:
    return code.builder.select(truths[1], *(code.vector(side, code.result) for side in (yes, no)))


@_operation(lambda first, second, third: FLOATS)
def multiply_add(code: Code, *terms: Typed) -> Any:
    return code.call(f"llvm.fmuladd.v{LANES}f32", *(code.vector(term, FLOATS) for term in terms))


@_operation(lambda floats: FLOATS)
def rounded(code: Code, floats: Typed) -> Any:
    return code.call(f"llvm.rint.v{LANES}f32", floats[1])


@_operation(lambda floats: INTS)
def as_integers(code: Code, floats: Typed) -> Any:
    return code.builder.fptosi(floats[1], INTS.llvm)


@_operation(lambda integers: FLOATS)
def from_bits(code: Code, integers: Typed) -> Any:
    return code.builder.bitcast(integers[1], FLOATS.llvm)


def _define(function: Callable[..., Any], of_floats: str | None, of_integers: str | None) -> None:
    """An operator, by its instructions' names, or by the sign of a comparison."""
    compares = not (of_floats or of_integers or "").rstrip("_").isalpha()

    def typer(first: Any, second: Any) -> Any:
        if isinstance(first, Vector) and (second == first or isinstance(second, types.Number)):
            return TRUTHS if compares else first
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code, kind = Code(context, builder, signature.return_type), signature.args[0]
        sides = [code.vector(side, kind) for side in zip(signature.args, values, strict=True)]
        name = of_floats if kind == FLOATS else of_integers
        if compares:
            return (builder.fcmp_ordered if kind == FLOATS else builder.icmp_signed)(name, *sides)
        return getattr(builder, str(name))(*sides)

    type_callable(function)(lambda context: typer)
    lower_builtin(function, Vector, Vector)(lower)
    lower_builtin(function, Vector, types.Number)(lower)


_define(operator.add, "fadd", "add")
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul", "mul")
_define(operator.truediv, "fdiv", None)
_define(operator.and_, None, "and_")
_define(operator.or_, None, "or_")
_define(operator.xor, None, "xor")
_define(operator.lshift, None, "shl")
_define(operator.rshift, None, "lshr")
_define(operator.ge, ">=", ">=")  # every comparison with NaN is false
_define(operator.lt, "<", "<")
_define(operator.eq, "==", "==")
