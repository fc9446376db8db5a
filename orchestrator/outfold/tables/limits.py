"""How large a table may be. Every reader asks before it spends the memory."""

from outfold_tasks.errors import InputError
from outfold_workers.process import usable_memory

MOST_COLUMNS = 20_000
MOST_CELLS = 2_000_000_000
MOST_TEXT_BYTES = 8 << 30
BYTES_A_CELL, BYTES_A_PACKED_CELL = 8, 4  # as a number, beside its text; and as a feature


def fits(cells: float, text_bytes: float = 0) -> bool:
    needed = BYTES_A_CELL * cells + text_bytes
    return cells <= MOST_CELLS and text_bytes <= MOST_TEXT_BYTES and needed <= usable_memory()


def check_size(
    name: str, rows: int, columns: int, text_bytes: int = 0, packed: bool = False
) -> None:
    """A `packed` table is only ever held as features."""
    needed = (BYTES_A_PACKED_CELL if packed else BYTES_A_CELL) * rows * columns + text_bytes
    size = f"{name} is too large: it has {columns:,} columns and {rows:,} rows or more"
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS or text_bytes > MOST_TEXT_BYTES:
        raise InputError(
            f"{size}, which need at least {needed / 2**30:.1f} GB of memory. The limits are "
            f"{MOST_COLUMNS:,} columns, {MOST_CELLS:,} cells and {MOST_TEXT_BYTES >> 30} GB of text. "
            "Use a part of it."
        )
    check_memory(f"{size}, which need at least", needed, "Use a part of it, or a larger machine.")


def check_memory(what_needs: str, needed: float, remedy: str) -> None:
    if needed > usable_memory():
        raise InputError(
            f"{what_needs} {needed / 2**30:.1f} GB of memory, and there is "
            f"{usable_memory() / 2**30:.1f} GB here. {remedy}"
        )
