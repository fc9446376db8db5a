"""Frozen, typed records, and the one way that they become JSON and arrays, and come back."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, ClassVar, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import numpy as np

from outfold_tasks.registry import Registry
from outfold_tasks.values import Array

R = TypeVar("R")

Json = dict[str, Any]


@dataclass(frozen=True)
class Packed:
    """A record whose type only its owner knows. In `values`, a name stands for each array."""

    values: Json
    arrays: dict[str, Array]


class Streamed:
    """In a record that is only written: an array that is made a block of rows at a time."""

    def __init__(self, shape: tuple[int, ...], blocks: Callable[[], Iterator[Array]]) -> None:
        self.shape, self.blocks, self.dtype = shape, blocks, np.dtype(np.float64)
        self.nbytes = math.prod(shape) * self.dtype.itemsize


class OneOfSeveral:
    """The base of a family of records. Each is saved with its name among `kinds`, and read by it."""

    kinds: ClassVar[Registry[Any]]


def fields_of(record: Any) -> dict[str, Any]:
    """Its state without what it has cached, which is what a copy needs."""
    return {field.name: getattr(record, field.name) for field in fields(record)}


def pack(record: object) -> Packed:
    """A field that is None by default is left out while it is None."""
    arrays: dict[str, Array] = {}
    return Packed(_plain(record, arrays), arrays)


def _plain(value: Any, arrays: dict[str, Array]) -> Any:
    """Not a closure: a recursive one is a cycle, and would keep the arrays alive."""
    if isinstance(value, np.ndarray | Streamed):
        arrays[name := str(len(arrays))] = cast(Array, value)
        return name
    if is_dataclass(value):
        items = ((field, getattr(value, field.name)) for field in fields(value))
        kept = (
            (field, item) for field, item in items if item is not None or field.default is not None
        )
        values = {field.name: _plain(item, arrays) for field, item in kept}
        if isinstance(value, OneOfSeveral):
            return {"kind": value.kinds.name_of(type(value)), "fields": values}
        return values
    if isinstance(value, dict):
        return {key: _plain(item, arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def unpack(kind: Callable[..., R], packed: Packed) -> R:
    """`kind` is a record's class, or the base of its family."""
    record: R = _reader(kind)(packed.values, packed.arrays)
    return record


def to_json(record: object) -> Json:
    """For a record with no arrays."""
    return pack(record).values


def from_json(kind: type[R], values: Json) -> R:
    return unpack(kind, Packed(values, {}))


Reader = Callable[[Any, dict[str, Array]], Any]


def _reader(hint: Any) -> Reader:
    origin, arguments = get_origin(hint), get_args(hint)
    if hint == Array:
        return lambda name, arrays: arrays[name]
    if origin in (Union, UnionType) and len(kinds := set(arguments) - {NoneType}) == 1:
        read = _reader(kinds.pop())
        return lambda value, arrays: None if value is None else read(value, arrays)
    if origin in (list, tuple):  # a tuple's items are all of one type
        read = _reader(arguments[0])
        return lambda items, arrays: origin(read(item, arrays) for item in items)
    if origin is dict:
        read = _reader(arguments[1])
        return lambda items, arrays: {key: read(item, arrays) for key, item in items.items()}
    if isinstance(hint, type) and issubclass(hint, OneOfSeveral):
        family = hint.kinds
        return lambda saved, arrays: _record_reader(family[saved["kind"]])(saved["fields"], arrays)
    if isinstance(hint, type) and is_dataclass(hint):
        return _record_reader(hint)
    return lambda value, _: value


@cache
def _record_reader(kind: type) -> Reader:
    hints = get_type_hints(kind)
    readers = {field.name: _reader(hints[field.name]) for field in fields(kind)}
    return lambda values, arrays: kind(
        **{name: readers[name](value, arrays) for name, value in values.items()}
    )
