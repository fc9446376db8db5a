"""From strings to their characters. A character is the number that its UTF-8 bytes spell.

No operator reads a string's bytes. But splitting it at one byte shows where that byte stood, and after
splitting at each in turn, nothing is left unknown.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from outfold.ensembles.onnx import operations as ops
from outfold.ensembles.onnx.tensor import Tensor

SPACE = ord(" ")
COMMON = b"zqxj'kv,.bpygfwmucldrhsnioate"
# In the order of splitting: the commonest come last, so that most splits are of few pieces.
WIDE_BYTES = [*range(0xF4, 0xC1, -1), *range(0xBF, 0x7F, -1)]  # all that UTF-8 has beyond ASCII
ASCII_BYTES = [byte for byte in range(0x80) if byte not in (*COMMON, SPACE)] + list(COMMON)
GROUP = 8  # bytes, which are skipped together if no word has one


@dataclass(frozen=True)
class Characters:
    """Some strings, end to end."""

    codes: Tensor
    owners: Tensor  # [character] its string

    def take(self, index: Tensor) -> "Characters":
        return Characters(self.codes[index], self.owners[index])

    def places(self, count: Tensor) -> Tensor:
        """[character] its place in its own one of `count` strings."""
        lengths = ops.totals(ops.full_like(self.owners, 1), self.owners, count)
        return ops.arange(self.owners.length()) - ops.starts_of(lengths)[self.owners]


def code_of(character: str) -> int:
    return int.from_bytes(character.encode())


def split(cells: Tensor, **how: Any) -> tuple[Tensor, Tensor]:
    """[cell, piece] padded with empty strings, and each cell's number of pieces."""
    pieces, counts = cells.graph.node("StringSplit", [cells.name], 2, **how)
    return Tensor(cells.graph, pieces, cells.dtype, 2), Tensor(
        cells.graph, counts, np.dtype(np.int64), 1
    )


def characters_of(cells: Tensor) -> Characters:
    """Each cell's, with a space after it. At least one cell must be filled."""
    # Words recur, so each distinct one is taken apart once.
    words, owners, _ = _split_at(cells, SPACE)
    distinct, word_numbers, _ = ops.unique(words)
    codes = _decoded(_bytes_of(distinct))
    ends = ops.arange(codes.length())[codes.equals(SPACE)] + 1
    starts = ops.concatenate([[0], ends[:-1]])
    word, place = ops.runs((ends - starts)[word_numbers])
    return Characters(codes[starts[word_numbers][word] + place], owners[word])


def encoded(characters: Characters) -> Characters:
    """Their bytes."""
    codes = characters.codes
    sizes = ops.searchsorted(256 ** np.arange(1, 4), codes, right=True) + 1
    character, place = ops.runs(sizes)
    moved = ops.shifted_right(codes[character], (sizes[character] - place - 1) * 8)
    return Characters(moved.masked(255), characters.owners[character])


def _split_at(cells: Tensor, byte: int) -> tuple[Tensor, Tensor, Tensor]:
    """All the pieces in order, each one's cell, and whether it is the last of that cell."""
    pieces, counts = split(cells, delimiter=bytes([byte]))
    lasts, width = (counts - 1).clip(0), pieces.length(1)  # an empty cell is one empty piece
    filled = (ops.arange(width) <= lasts[:, None]).op("NonZero", dtype=np.int64)
    owners, places = filled[0], filled[1]
    return pieces.reshape(-1)[owners * width + places], owners, places.equals(lasts[owners])


def _bytes_of(words: Tensor) -> Tensor:
    """With a space after each word."""
    # Splitting only empty strings would give no pieces at all. This word is never split.
    pieces = ops.concatenate([words, [" "]])
    following = ops.full_like(pieces, SPACE)  # [piece] the byte after it
    for every in (WIDE_BYTES, ASCII_BYTES):
        for group in (every[at : at + GROUP] for at in range(0, len(every), GROUP)):
            split_up = partial(_split_at_each, group)
            pieces, following = ops.only_if(_may_have(words, group), split_up, pieces, following)
    return following[:-1]


def _may_have(words: Tensor, group: list[int]) -> Tensor:
    """Whether any word may hold one of these bytes. A pattern sees only whole characters."""
    listed = "".join(f"\\x{byte:02x}" for byte in group) if group[0] < 0x80 else "[:^ascii:]"
    marks = words.op("RegexFullMatch", dtype=bool, pattern=f"(?s).*[{listed}].*")
    return marks.astype(np.int64).sum(0) > 0


def _split_at_each(group: list[int], pieces: Tensor, following: Tensor) -> tuple[Tensor, Tensor]:
    for byte in group:
        pieces, owners, is_last = _split_at(pieces, byte)
        following = ops.where(is_last, following[owners], byte)
    return pieces, following


def _decoded(text: Tensor) -> Tensor:
    """From bytes to characters."""
    starts = ops.arange(text.length())[~text.masked(0xC0).equals(0x80)]
    padded = ops.concatenate([text, [0, 0, 0]])
    codes = first = text[starts]
    for step, least in enumerate((0xC0, 0xE0, 0xF0), 1):
        codes = ops.where(first >= least, codes * 256 + padded[starts + step], codes)
    return codes
