"""An array whose operations are recorded in a graph, under NumPy's rules for types.

So a formula that is written for NumPy can be run on one, and rounds in ONNX where it does in Python.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from outfold.ensembles.onnx.graph import Graph, UnsupportedError, element_type

OPERATORS: dict[np.ufunc, str] = {
    **{np.add: "Add", np.subtract: "Sub", np.multiply: "Mul", np.divide: "Div", np.power: "Pow"},
    **{np.negative: "Neg", np.absolute: "Abs", np.sign: "Sign", np.sqrt: "Sqrt"},
    **{np.exp: "Exp", np.log: "Log", np.sin: "Sin", np.cos: "Cos", np.isnan: "IsNaN"},
    **{np.floor: "Floor", np.rint: "Round", np.maximum: "Max", np.minimum: "Min"},
    **{np.less: "Less", np.less_equal: "LessOrEqual", np.equal: "Equal"},
    **{np.greater: "Greater", np.greater_equal: "GreaterOrEqual"},
    **{np.logical_and: "And", np.logical_or: "Or", np.logical_not: "Not"},
    **{np.bitwise_and: "BitwiseAnd", np.bitwise_xor: "BitwiseXor"},
}
END = np.iinfo(np.int64).max  # of a slice
# What stands in for NumPy's other functions. `operations.py` adds to it.
FUNCTIONS: dict[Any, Callable[..., "Tensor"]] = {}


def _method(ufunc: np.ufunc, reflected: bool = False) -> Callable[["Tensor", Any], "Tensor"]:
    return lambda own, other: apply(ufunc, *((other, own) if reflected else (own, other)))


@dataclass(frozen=True, eq=False)
class Tensor:
    graph: Graph
    name: str
    dtype: np.dtype[Any]
    ndim: int

    __add__, __radd__ = _method(np.add), _method(np.add, reflected=True)
    __sub__, __rsub__ = _method(np.subtract), _method(np.subtract, reflected=True)
    __mul__, __rmul__ = _method(np.multiply), _method(np.multiply, reflected=True)
    __truediv__, __rtruediv__ = _method(np.divide), _method(np.divide, reflected=True)
    __lt__, __le__ = _method(np.less), _method(np.less_equal)
    __gt__, __ge__ = _method(np.greater), _method(np.greater_equal)
    __and__, __or__ = _method(np.logical_and), _method(np.logical_or)
    __pow__, __xor__ = _method(np.power), _method(np.bitwise_xor)
    equals, masked = _method(np.equal), _method(np.bitwise_and)

    def __neg__(self) -> "Tensor":
        return apply(np.negative, self)

    def __invert__(self) -> "Tensor":
        return apply(np.logical_not, self)

    def __matmul__(self, other: Any) -> "Tensor":
        other = self.lift(other, self.dtype)
        return self.op("MatMul", other, ndim=max(self.ndim, other.ndim))

    def __bool__(self) -> bool:
        raise UnsupportedError("a step that branches on its values")

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise UnsupportedError("a step that needs a NumPy array")

    def __array_ufunc__(self, ufunc: np.ufunc, _: str, *operands: Any, **__: Any) -> "Tensor":
        """`out` is ignored. That is right for `+=`, which binds its name to the result."""
        return apply(ufunc, *operands)

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> "Tensor":
        if function not in FUNCTIONS:
            raise UnsupportedError(f"NumPy's {function.__name__}")
        return FUNCTIONS[function](*args, **kwargs)

    def __getitem__(self, key: Any) -> "Tensor":
        """Takes None, slices, masks and indices. Each of several applies to its own axis alone."""
        result, axis = self, 0
        for part in key if isinstance(key, tuple) else (key,):
            if part is None:
                result, axis = result.op("Unsqueeze", [axis], ndim=result.ndim + 1), axis + 1
            elif isinstance(part, slice):
                result, axis = result._sliced(part, axis), axis + 1
            elif (index := self.lift(part)).dtype == bool:
                result, axis = result.op("Compress", index, axis=axis), axis + 1
            else:
                ndim = result.ndim + index.ndim - 1
                result = result.op("Gather", index.astype(np.int64), ndim=ndim, axis=axis)
                axis += index.ndim
        return result

    def op(
        self, operator: str, *others: Any, dtype: Any = None, ndim: int | None = None, **given: Any
    ) -> "Tensor":
        """The operator on this and the others. Its result is by default of this type and rank."""
        inputs = [self.name, *(self.lift(other).name for other in others)]
        (name,) = self.graph.node(operator, inputs, **given)
        ndim = self.ndim if ndim is None else ndim
        return Tensor(self.graph, name, self.dtype if dtype is None else np.dtype(dtype), ndim)

    def lift(self, values: Any, dtype: Any = None) -> "Tensor":
        """A constant in this tensor's graph, unless it is a tensor already."""
        if isinstance(values, Tensor):
            return values if dtype is None else values.astype(dtype)
        array = np.asarray(values, dtype)
        kind = np.dtype(object) if array.dtype.kind == "U" else array.dtype
        return Tensor(self.graph, self.graph.constant(array), kind, array.ndim)

    def within(self, inner: Graph) -> "Tensor":
        """As the body of a loop or a branch sees it."""
        return Tensor(inner, self.name, self.dtype, self.ndim)

    def astype(self, dtype: Any) -> "Tensor":
        if self.dtype == dtype:
            return self
        return self.op("Cast", dtype=dtype, to=element_type(dtype))

    @property
    def T(self) -> "Tensor":
        return self.op("Transpose") if self.ndim > 1 else self

    def length(self, axis: int = 0) -> "Tensor":
        return self.op("Shape", dtype=np.int64, ndim=1)[axis]

    def reshape(self, *shape: int) -> "Tensor":
        """0 keeps an axis as it is."""
        return self.op("Reshape", shape, ndim=len(shape))

    def clip(self, low: Any, high: Any = None) -> "Tensor":
        """Not by the operator Clip, which may lose a NaN."""
        raised = self if low is None else apply(np.maximum, self, low)
        return raised if high is None else apply(np.minimum, raised, high)

    def sum(self, axis: int, keepdims: bool = False) -> "Tensor":
        return self._reduced("ReduceSum", axis, keepdims)

    def mean(self, axis: int, keepdims: bool = False) -> "Tensor":
        return self._reduced("ReduceMean", axis, keepdims)

    def max(self, axis: int, keepdims: bool = False) -> "Tensor":
        return self._reduced("ReduceMax", axis, keepdims)

    def argmax(self, axis: int) -> "Tensor":
        return self.op("ArgMax", dtype=np.int64, ndim=self.ndim - 1, axis=axis, keepdims=0)

    def _reduced(self, operator: str, axis: int, keepdims: bool) -> "Tensor":
        return self.op(operator, [axis], ndim=self.ndim - 1 + keepdims, keepdims=int(keepdims))

    def _sliced(self, part: slice, axis: int) -> "Tensor":
        if part == slice(None):
            return self
        ends = 0 if part.start is None else part.start, END if part.stop is None else part.stop
        start, stop = (end[None] if isinstance(end, Tensor) else [end] for end in ends)
        return self.op("Slice", start, stop, [axis])


def apply(ufunc: np.ufunc, *operands: Any) -> Tensor:
    """The function of each element. At least one operand is a tensor."""
    if ufunc in FUNCTIONS:
        return FUNCTIONS[ufunc](*operands)
    if ufunc not in OPERATORS:
        raise UnsupportedError(f"NumPy's {ufunc.__name__}")
    *dtypes, result = ufunc.resolve_dtypes((*map(_type_of, operands), None))
    lift = tensor_among(operands).lift
    first, *others = map(lift, operands, dtypes)
    ndim = reduce(max, (other.ndim for other in others), first.ndim)
    return first.op(OPERATORS[ufunc], *others, dtype=result, ndim=ndim)


def traced(function: Callable[..., Any], *arguments: Any) -> Tensor:
    """Runs a function that is written for NumPy arrays on tensors."""
    result: Tensor = function(*arguments)
    return result


def tensor_among(values: Sequence[Any]) -> Tensor:
    return next(value for value in values if isinstance(value, Tensor))


def _type_of(operand: Any) -> Any:
    """A Python number takes the precision of what it meets."""
    if type(operand) in (int, float):
        return type(operand)
    return operand.dtype if isinstance(operand, Tensor) else np.asarray(operand).dtype
