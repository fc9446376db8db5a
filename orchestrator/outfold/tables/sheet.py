"""Cells as a parser found them, before names are settled and stray rows removed."""

from collections.abc import Callable
from dataclasses import dataclass, field

from outfold.tables.stored import Cells
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Sheet:
    names: list[str]
    columns: list[Cells]
    lines: Array  # where a person would find each row
    by_hand: bool = False  # of a kind that people edit, so it may have blank rows or totals
    separator: str | None = None  # of a text file
    # For a column of text, by its place: the cells that were stored as numbers, and NaN elsewhere.
    typed: dict[int, Array] = field(default_factory=dict)
    # Of a text file: the lines that hold nothing, not even a separator. It reads the file again.
    find_empty_lines: Callable[[], list[int]] | None = None
