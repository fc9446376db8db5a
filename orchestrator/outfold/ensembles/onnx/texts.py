"""From a column of prose to hashed terms, as `columns/texts.py` makes them.

A model holds its terms' hashes and not its words, so the graph computes the same CRC-32.
"""

import zlib
from dataclasses import dataclass
from functools import cache

import numpy as np

from outfold.columns.texts import MOST_LETTERS, PAIR_MULTIPLIER, STEM
from outfold.ensembles.onnx import alphabet
from outfold.ensembles.onnx import operations as ops
from outfold.ensembles.onnx.strings import Characters, characters_of, encoded
from outfold.ensembles.onnx.tensor import Tensor
from outfold_tasks.values import Array

MAX_WORD_BYTES = 256  # a longer word gets another hash, and so is unknown
MAX_MARKS = 8  # on one letter
LOW_BITS = 2**32 - 1
# A row that is added to each block, so that no tensor is empty, which some operators refuse.
EXTRA_ROW = "extra words"


@dataclass(frozen=True)
class Terms:
    """Each row's distinct terms in order, and then those of `EXTRA_ROW`."""

    hashes: Tensor
    counts: Tensor
    rows: Tensor
    row_count: Tensor  # with the extra one

    def totals(self, values: Tensor) -> Tensor:
        """From [term] to [row], with the extra one."""
        return ops.totals(values, self.rows, self.row_count)


def terms_of(cells: Tensor, clusters: bool) -> tuple[Terms, Tensor]:
    """Also each row's number of words."""
    cells = ops.concatenate([cells, [EXTRA_ROW]])
    count = cells.length()
    text = _composed(_composed(_folded(characters_of(cells))))  # a letter may have two accents
    words, rows = _words(text.take(text.places(count) < MOST_LETTERS), clusters)
    lengths = ops.totals(ops.full_like(words.owners, 1), words.owners, rows.length())
    whole = _crc32(words, rows.length())

    long = lengths >= STEM
    letters = words.codes[ops.starts_of(lengths)[long][:, None] + np.arange(STEM)]
    stems = letters.op("Pad", [0, 0, 0, 1], ord("-")).reshape(-1)
    owners = ops.quotient(ops.arange(stems.length()), STEM + 1)
    stem_hashes = _crc32(Characters(stems, owners), letters.length())

    follows = rows[1:].equals(rows[:-1])
    pairs = (whole[:-1] * PAIR_MULTIPLIER + whole[1:]).masked(LOW_BITS)
    hashes = ops.concatenate([whole, stem_hashes, pairs[follows]])
    owners = ops.concatenate([rows, rows[long], rows[1:][follows]])
    keys, _, counts = ops.unique(owners * 2**32 + hashes)
    terms = Terms(keys.masked(LOW_BITS), counts.clip(None, 255), ops.shifted_right(keys, 32), count)
    return terms, ops.totals(ops.full_like(rows, 1), rows, count)[:-1]


def _folded(text: Characters) -> Characters:
    """Normalised a character at a time, and in lower case."""
    table = alphabet.replacements()
    entries = ops.find(table.codes, text.codes)
    character, place = ops.runs(ops.take(np.append(np.diff(table.starts), 1), entries))
    entries, text = entries[character], text.take(character)
    replaced = ops.take(np.append(table.replacements, 0), ops.take(table.starts, entries) + place)
    return Characters(ops.where(entries < len(table.codes), replaced, text.codes), text.owners)


def _composed(text: Characters) -> Characters:
    """No pair spans two rows, as each row ends with a space."""
    keys, joined = alphabet.compositions()
    entries = ops.find(keys, text.codes * 2**32 + ops.concatenate([text.codes[1:], [0]]))
    is_pair = entries < len(keys)
    codes = ops.where(is_pair, ops.take(np.append(joined, 0), entries), text.codes)
    return Characters(codes, text.owners).take(ops.concatenate([[True], ~is_pair[:-1]]))


def _words(text: Characters, clusters: bool) -> tuple[Characters, Tensor]:
    """The words, and the row that each is from."""
    table = alphabet.kinds(clusters)
    found = ops.take(table.kinds, ops.searchsorted(table.firsts, text.codes, right=True) - 1)
    is_mark, kinds = found >= alphabet.MARK, found.masked(alphabet.MARK - 1)
    same_row = ops.concatenate([[False], text.owners[1:].equals(text.owners[:-1])])

    def follows(marks: Tensor) -> Tensor:
        return ops.concatenate([[False], marks[:-1]]) & same_row

    is_base = kinds.equals(alphabet.BASE)
    attached = is_mark & follows(is_base)
    for _ in range(MAX_MARKS - 1):
        attached = is_mark & follows(is_base | attached)
    is_letter = kinds.equals(alphabet.LETTER) & ~attached
    kept = kinds > alphabet.SEPARATOR
    begins = kept & ~attached & ~(is_letter & follows(is_letter))
    numbers = begins.astype(np.int64).op("CumSum", 0) - 1
    return Characters(text.codes, numbers).take(kept), text.owners[begins]


def _crc32(words: Characters, count: Tensor) -> Tensor:
    """[word]. A CRC is the XOR of a part for its length, and one for each byte at its place."""
    by_length, by_byte = _crc_tables()
    text = encoded(words)
    lengths = ops.totals(ops.full_like(text.owners, 1), text.owners, count)
    ends, positions = ops.starts_of(lengths) + lengths, ops.arange(text.codes.length())
    distances = (ends[text.owners] - positions - 1).clip(None, MAX_WORD_BYTES - 1)
    parts = ops.take(by_byte.ravel(), distances * 256 + text.codes).astype(np.int64)
    places = text.places(count)
    # No operator accumulates an XOR, so each byte gathers twice as many before it at each step.
    for step in (2**power for power in range(MAX_WORD_BYTES.bit_length() - 1)):
        parts = parts ^ ops.where(places >= step, parts[(positions - step).clip(0)], 0)
    return parts[ends - 1] ^ ops.take(by_length, lengths.clip(None, MAX_WORD_BYTES))


@cache
def _crc_tables() -> tuple[Array, Array]:
    """[length] the CRC of so many zeros, and [distance from the end, byte] what that byte changes."""
    zeros = np.array([zlib.crc32(bytes(length)) for length in range(MAX_WORD_BYTES + 1)])
    distances = range(MAX_WORD_BYTES)
    whole = [[zlib.crc32(bytes([byte]) + bytes(d)) for byte in range(256)] for d in distances]
    return zeros, (np.array(whole) ^ zeros[1:, None]).astype(np.uint32)
