"""The columns of a long table, which become Arrow arrays only while someone needs them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from outfold.tables.labels import Labels, as_written
from outfold.tables.numbers import Mark, Numbers, plain_numbers
from outfold_tasks.values import Array


class Stored(ABC):
    """`type`, `filter`, `take` and `slice` are as a ChunkedArray's, so that most code serves both."""

    type: pa.DataType

    @abstractmethod
    def whole(self) -> pa.ChunkedArray: ...

    @abstractmethod
    def filter(self, keep: Array) -> "Stored": ...

    @abstractmethod
    def numbers(self, mark: Mark | None) -> Numbers | None:
        """None if it takes a look at the column's distinct texts."""

    @abstractmethod
    def has_only_numbers(self) -> bool:
        """Or blanks. It may be False where finding out would take long."""

    def take(self, rows: Array) -> pa.ChunkedArray:
        return self.whole().take(rows)

    def slice(self, start: int, length: int) -> pa.ChunkedArray:
        return self.whole().slice(start, length)

    def written(self) -> Labels:
        return as_written(self.whole())

    def irregular(self) -> pa.ChunkedArray:
        return self.whole()

    def marks(self, test: Callable[[pa.ChunkedArray], Array]) -> Array:
        """Marks the rows that pass a test of their text, which no decimal may pass."""
        return test(self.whole())


Cells: TypeAlias = pa.ChunkedArray | Stored


@dataclass(frozen=True)
class InFile(Stored):
    """A column of a Parquet table, which is read again each time."""

    type: pa.DataType
    read: Callable[[], pa.ChunkedArray]

    def whole(self) -> pa.ChunkedArray:
        return self.read()

    def filter(self, keep: Array) -> "InFile":
        return replace(self, read=lambda: self.read().filter(keep))

    def numbers(self, mark: Mark | None) -> Numbers | None:
        return None if pa.types.is_string(self.type) else plain_numbers(self.read(), mark)

    def has_only_numbers(self) -> bool:
        return bool(pa.types.is_floating(self.type) or pa.types.is_integer(self.type))


@dataclass(frozen=True, eq=False)
class Columns(Mapping[str, pa.ChunkedArray]):
    """By name, each as an Arrow array however it is held."""

    held: dict[str, Cells]

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        return whole(self.held[name])

    def __contains__(self, name: object) -> bool:
        return name in self.held

    def __iter__(self) -> Iterator[str]:
        return iter(self.held)

    def __len__(self) -> int:
        return len(self.held)


def whole(cells: Cells) -> pa.ChunkedArray:
    return cells.whole() if isinstance(cells, Stored) else cells


def row_numbers(first: int, count: int) -> Array:
    return np.arange(first, first + count, dtype=np.int32 if first + count < 2**31 else np.int64)
