"""Functions of tensors that take several operators, or that NumPy has no method for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from outfold.ensembles.onnx.graph import ML, Graph, declared
from outfold.ensembles.onnx.tensor import FUNCTIONS, Tensor, apply, tensor_among
from outfold_tasks.values import Array


def where(condition: Tensor, chosen: Any, other: Any) -> Tensor:
    """It may turn -0 into 0."""
    dtype = np.result_type(*(getattr(side, "dtype", side) for side in (chosen, other)))
    sides = [condition.lift(side, dtype) for side in (chosen, other)]
    ndim = max(part.ndim for part in (condition, *sides))
    return condition.op("Where", *sides, dtype=dtype, ndim=ndim)


def is_nan(values: Tensor) -> Tensor:
    return apply(np.isnan, values)


def fill_nan(values: Tensor, filler: Any) -> Tensor:
    return where(is_nan(values), filler, values)


def floor(values: Tensor) -> Tensor:
    return apply(np.floor, values)


def quotient(values: Tensor, divisor: Any) -> Tensor:
    """Of whole numbers that are not negative."""
    return values.op("Div", divisor)


def shifted_right(values: Tensor, bits: Any) -> Tensor:
    """Of 64 bits, with zeros coming in."""
    bits = values.lift(bits, np.uint64)
    return values.astype(np.uint64).op("BitShift", bits, direction="RIGHT").astype(np.int64)


def concatenate(parts: Sequence[Any], axis: int = 0) -> Tensor:
    """In the type of the first tensor."""
    model = tensor_among(parts)
    first, *others = (model.lift(part, model.dtype) for part in parts)
    return first.op("Concat", *others, axis=axis) if others else first


def column_stack(parts: Sequence[Tensor], dtype: Any = None) -> Tensor:
    columns = [part[:, None] if part.ndim == 1 else part for part in parts]
    return concatenate([column.astype(dtype or parts[0].dtype) for column in columns], 1)


def placed(blocks: Sequence[Tensor], places: Sequence[Any], axis: int) -> Tensor:
    """The blocks joined, with each one's rows or columns at its `places` in the result."""
    joined, order = concatenate(blocks, axis), np.argsort(np.concatenate(places))
    if (np.diff(order) > 0).all():
        return joined
    return joined[:, order] if axis else joined[order]


def full_like(values: Tensor, filler: Any) -> Tensor:
    shape = values.op("Shape", dtype=np.int64, ndim=1)
    return values.lift(filler).op("Expand", shape, ndim=values.ndim)


def arange(count: Tensor) -> Tensor:
    return count.lift(0).op("Range", count, 1, ndim=1)


def take(table: Any, index: Tensor) -> Tensor:
    return index.lift(table)[index]


def sort(values: Tensor) -> Tensor:
    """Along the last axis."""
    name, _ = values.graph.node("TopK", [values.name, values.length(-1)[None].name], 2, largest=0)
    return Tensor(values.graph, name, values.dtype, values.ndim)


def unique(values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct values in order, each value's place among them, and their counts."""
    distinct, _, inverse, counts = values.graph.node("Unique", [values.name], 4)
    whole = np.dtype(np.int64)
    return (
        Tensor(values.graph, distinct, values.dtype, 1),
        Tensor(values.graph, inverse, whole, 1),
        Tensor(values.graph, counts, whole, 1),
    )


def searchsorted(table: Array, values: Tensor, right: bool = False) -> Tensor:
    """By bisection. Unlike in NumPy, a NaN comes first."""
    places = full_like(values, 0)
    if not (left := len(table)):
        return places
    entries, comparison = values.lift(table), np.less_equal if right else np.less
    while left > 1:
        middle = places + left // 2
        places = where(apply(comparison, entries[middle], values), middle, places)
        left -= left // 2
    return places + apply(comparison, entries[places], values)


def find(keys: Array, values: Tensor) -> Tensor:
    """Each value's place among sorted keys; one past the last if it is not there."""
    if not len(keys):
        return full_like(values, 0)
    places = searchsorted(keys, values).clip(None, len(keys) - 1)
    return where(take(keys, places).equals(values), places, len(keys))


def looked_up(cells: Tensor, values: dict[str, int], default: float = np.nan) -> Tensor:
    """From strings to numbers in single precision."""
    return cells.op(
        "LabelEncoder",
        dtype=np.float32,
        domain=ML,
        keys_tensor=np.array(list(values), object),
        values_tensor=np.array(list(values.values()), np.float32),
        default_tensor=np.array([default], np.float32),
    )


def starts_of(lengths: Tensor) -> Tensor:
    """Where each of some runs begins, when they are laid end to end."""
    return lengths.op("CumSum", 0, exclusive=1)


def totals(values: Tensor, owners: Tensor, count: Tensor) -> Tensor:
    """[owner] the sum of its values, which are added in their order."""
    zeros = values.lift(0, values.dtype).op("Expand", count[None], ndim=1)
    return zeros.op("ScatterElements", owners, values, reduction="add")


def runs(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """For runs of these lengths, laid end to end: each element's run, and its place in that."""
    starts, size = starts_of(lengths), lengths.sum(0)
    begun = totals(full_like(starts, 1), starts, size + 1)[:-1]
    owners = begun.op("CumSum", 0) - 1
    return owners, arange(size) - starts[owners]


def only_if(
    condition: Tensor, change: Callable[..., Sequence[Tensor]], *values: Tensor
) -> list[Tensor]:
    """The values as `change` leaves them. If the condition is false it is not run, and they stay."""
    outer = condition.graph

    def branch(compute: Callable[..., Sequence[Tensor]]) -> Any:
        inner = Graph(f"{outer.new_name()}.")
        results = compute(*(value.within(inner) for value in values))
        return inner.finished([], [(r.name, declared(inner.new_name(), r.dtype)) for r in results])

    branches = {"then_branch": branch(change), "else_branch": branch(lambda *same: same)}
    names = outer.node("If", [condition.name], len(values), **branches)
    return [replace(value, name=name) for value, name in zip(values, names, strict=True)]


def _range(values: Tensor, axis: int, keepdims: bool = False) -> Tensor:
    return values.max(axis, keepdims) + (-values).max(axis, keepdims)


FUNCTIONS |= {
    np.where: where,
    np.sort: sort,
    np.ptp: _range,
    np.column_stack: column_stack,
    np.clip: Tensor.clip,
    np.ones_like: lambda values: full_like(values, np.ones((), values.dtype)),
    np.expm1: lambda values: apply(np.exp, values.astype(float)) - 1,
    np.log1p: lambda values: apply(np.log, values.astype(float) + 1),
}
