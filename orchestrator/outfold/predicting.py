"""What anything that predicts offers, whether it is a finished run or an exported model."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypedDict, Unpack

import numpy as np

from outfold.notes import WARNING, warn
from outfold.runs.progress import Display
from outfold.tables.options import FileOptions, Order
from outfold_tasks.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from outfold.columns.oddities import Oddities
    from outfold.runs.audit import Audit
    from outfold.tables.table import Table
    from outfold_tasks.records import Json, Packed
    from outfold_tasks.training.records import FoldModel
    from outfold_tasks.values import Array

BASE, FROM = "base", "from_"  # the columns of an explanation


class Reading(TypedDict, total=False):
    """For a file that is not written as the training file was."""

    decimal: Literal["point", "comma"] | None
    dates: Order | None
    sheet: str | None


class Parts(Protocol):
    """Where a model is read from."""

    def json(self, name: str) -> Json: ...

    def artifact(self, key: str) -> Packed: ...

    def fold(self, key: str, rounds: int) -> FoldModel: ...


class Engine(ABC):
    """A model in memory. It never changes, so threads may share it."""

    @property
    @abstractmethod
    def answer(self) -> str:
        """The column that `predict` gives."""

    @property
    @abstractmethod
    def id_name(self) -> str | None: ...

    @property
    def labels(self) -> Sequence[object]:
        """Of the classes, if it gives probabilities."""
        return []

    @property
    def quantiles(self) -> list[str]:
        """The columns that stand in place of `answer`, if it gives several quantiles."""
        return []

    @abstractmethod
    def table(self, table: Table, oddities: Oddities, explain: bool = False) -> pa.Table:
        """What `outfold predict` writes."""

    def one_row(self, cells: dict[Any, Any]) -> pa.Table | None:
        """The same by a short cut, if the cells allow."""
        return None

    @abstractmethod
    def contents(self) -> tuple[Json, dict[str, object]]:
        """model.json, and the records that it names, by their keys."""

    def memories(self) -> list[str]:
        """What it holds of single training rows, in words."""
        return []

    def whole(
        self, source: Any, options: FileOptions, notes: list[str], explain: bool = False
    ) -> pa.Table:
        from outfold.columns.oddities import Oddities  # these import pandas, which is slow
        from outfold.tables.reading import read_new_rows

        table, oddities = read_new_rows(source, options, self.id_name, notes), Oddities()
        answers = self.table(table, oddities, explain)
        notes += oddities.conclude()
        return answers

    def pieces(
        self, path: Path, options: FileOptions, notes: list[str], explain: bool
    ) -> Iterator[pa.Table]:
        """A file of any length, in bounded memory."""
        from outfold.columns.oddities import Oddities
        from outfold.tables.reading import new_rows_in_pieces

        oddities = Oddities()
        for table in new_rows_in_pieces(path, options, self.id_name, notes):
            yield self.table(table, oddities, explain)
        notes[:] = dict.fromkeys(notes + oddities.conclude())


class Predicts(ABC):
    """Each method takes a file, a DataFrame, an array, or one row as a dict or a Series."""

    @property
    @abstractmethod
    def engine(self) -> Engine: ...

    @property
    @abstractmethod
    def audit(self) -> Audit | None:
        """When it was trained, by what and on what, and the score that it claimed."""

    def predict(self, rows: Any, **options: Unpack[Reading]) -> Array:
        """Amounts, labels or arms. Several quantiles are [row, level], the lowest first."""
        table = self._table(rows, options)
        if names := self.engine.quantiles:
            return np.column_stack(table.select(names).columns)
        return np.array(table[self.engine.answer])

    def predict_proba(self, rows: Any, **options: Unpack[Reading]) -> Array:
        """[row, class], in the order of `classes`."""
        if not self.classes:
            raise InputError("This model predicts no classes. Use predict.")
        return np.column_stack(self._table(rows, options).columns[-len(self.classes) :])

    def predict_table(self, rows: Any, **options: Unpack[Reading]) -> pd.DataFrame:
        """With all the columns that `outfold predict` writes."""
        return self._table(rows, options).to_pandas()  # type: ignore[no-any-return]

    def explain(self, rows: Any, **options: Unpack[Reading]) -> pd.DataFrame:
        """`base`, and each column's contribution. A row's values add up to its prediction."""
        table = self._table(rows, options, explain=True)
        names = table.column_names
        first = len(names) - 1 - names[::-1].index(BASE)
        found = table.select(range(first, len(names)))
        own = [name.removeprefix(FROM) for name in found.column_names]
        return found.rename_columns(own).to_pandas()  # type: ignore[no-any-return]

    @property
    def classes(self) -> list[object]:
        return list(self.engine.labels)

    def _table(self, rows: Any, options: Reading, explain: bool = False) -> pa.Table:
        cells = _one_row(rows)
        if cells and not (explain or options) and (answers := self.engine.one_row(cells)):
            return answers
        if cells and not hasattr(rows, "columns"):
            rows = [cells]
        notes: list[str] = []
        source = Path(rows) if isinstance(rows, os.PathLike) else rows
        answers = self.engine.whole(source, FileOptions(**options), notes, explain)
        for note in notes:
            if not note.startswith(WARNING):
                Display(quiet=False).say(note)
        warn(notes, stacklevel=3)
        return answers


def _one_row(rows: Any) -> dict[Any, Any] | None:
    """A Series is a row if it is labelled with names, and otherwise a column."""
    import pandas as pd

    if isinstance(rows, pd.DataFrame):
        plain = len(rows) == 1 and not any(rows.index.names) and rows.columns.is_unique
        return dict(zip(rows.columns.tolist(), _cells(rows), strict=True)) if plain else None
    if isinstance(rows, pd.Series):
        names = rows.index.tolist()
        return (
            dict(zip(names, rows.tolist(), strict=True))
            if all(type(n) is str for n in names)
            else None
        )
    if isinstance(rows, Mapping) and not any(map(pd.api.types.is_list_like, rows.values())):
        return dict(rows)
    return None


def _cells(frame: pd.DataFrame) -> list[Any]:
    """Of its only row. `iloc` is the quicker on text, but makes numbers of several types into one."""
    if (row := frame.iloc[0]).dtype.kind != "O":
        return list(frame.to_numpy(object)[0])
    return [
        cell.item() if isinstance(cell, np.number | np.bool_) else cell for cell in row.tolist()
    ]
