"""Numbering millions of ids quickly."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold_tasks.values import Array

ROWS_AT_ONCE = 1 << 15  # so that a piece stays in the processor's cache
MAX_SPARSENESS = 8  # the range of whole-number ids over their count, for a table of them all
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def id_codes(ids: pa.ChunkedArray) -> Array:
    """[row] from 0, with none skipped. A row with no id gets a code of its own."""
    if pa.types.is_string(ids.type):
        with suppress(pa.ArrowInvalid):
            ids[:100].cast(pa.int64())  # text fails here, at once
            ids = ids.cast(pa.int64())
    if pa.types.is_string(ids.type):
        return _numbered(_hashed(ids))
    if pa.types.is_signed_integer(ids.type) and not ids.null_count:
        numbers = ids.to_numpy().astype(np.int64, copy=False)
        least = int(numbers.min())
        if (size := int(numbers.max()) - least + 1) <= MAX_SPARSENESS * len(numbers):
            offsets, seen = numbers - least, np.zeros(size, bool)
            seen[offsets] = True
            return np.asarray((seen.cumsum(dtype=np.int32) - 1)[offsets])
    encoded = pc.dictionary_encode(ids).combine_chunks()
    codes = np.array(encoded.indices.fill_null(-1))
    codes[codes < 0] = len(encoded.dictionary) + np.arange(ids.null_count)
    return codes


def _numbered(hashes: Array) -> Array:
    """By sorting, which is faster than a hash table too large for the cache."""
    # Each row's number rides in the low bits, because `sort` is much faster than `argsort`.
    low_bits = np.uint64(2 ** len(hashes).bit_length() - 1)
    keys = hashes & ~low_bits
    keys |= np.arange(len(keys), dtype=np.uint64)
    keys.sort()
    keys &= low_bits
    rows = keys.view(np.int64)
    ordered = hashes[rows]
    mended = ordered.argsort(kind="stable")  # fast, as only hashes with equal high bits move
    rows, ordered = rows[mended], ordered[mended]
    codes = np.zeros(len(rows), np.int32)
    codes[rows[1:]] = np.cumsum(ordered[1:] != ordered[:-1], dtype=np.int32)
    return codes


def _hashed(texts: pa.ChunkedArray) -> Array:
    """64 bits for each text, and other bits for each missing one."""
    pieces = (
        chunk[start : start + ROWS_AT_ONCE]
        for chunk in texts.chunks
        for start in range(0, len(chunk), ROWS_AT_ONCE)
    )
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        hashes = np.concatenate(list(pool.map(_hashes, pieces)))
    if texts.null_count:
        missing = np.flatnonzero(texts.is_null())
        hashes[missing] = ~(missing.astype(np.uint64) * MULTIPLIER)
    return hashes


def _hashes(texts: pa.StringArray) -> Array:
    _, offset_buffer, text_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(texts) + 1, 4 * texts.offset)
    starts, lengths = offsets[:-1] - offsets[0], np.diff(offsets)
    padded = bytes(memoryview(text_buffer or b"")[offsets[0] : offsets[-1]]) + bytes(8)
    words: Array = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))  # one from each byte on
    hashes, shortest = lengths.astype(np.uint64) * MULTIPLIER, lengths.min()
    for done in range(0, lengths.max(), 8):
        rows = slice(None) if done < shortest else np.flatnonzero(lengths > done)
        word = words[starts[rows] + done]
        if done + 8 > shortest:
            word &= FIRST_BYTES[np.minimum(lengths[rows] - done, 8)]
        for _ in range(2):
            word *= MULTIPLIER
            word ^= word >> np.uint64(32)
        hashes[rows] = (hashes[rows] * MULTIPLIER) ^ word
    return hashes
