"""From a column of prose to hashed terms: words, their first letters, and pairs of words."""

import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.tables.labels import Labels
from outfold_tasks.features.rows import Bag
from outfold_tasks.values import Array

# Prose has this many words a cell on average, and this share of its cells differ.
FEWEST_WORDS, LEAST_DISTINCT = 3, 0.3
FEWEST_TEXTS = 30
MOST_LETTERS = 10_000  # that are read of a cell
STEM = 5
PAIR_MULTIPLIER = 0x9E3779B1  # of the first word's hash
# Scripts with no spaces are read a character at a time, and their pairs make the words.
SINGLE = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{So}!?])"
# In these scripts with no spaces, a letter's marks are its vowel and tone, and stay with it.
CLUSTER = (
    r"([\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tai_Tham}\p{Tai_Le}\p{New_Tai_Lue}\p{Javanese}"
    r"\p{Balinese}\p{Yi}]\p{M}*|[\p{Han}\p{Hiragana}\p{Katakana}\p{So}!?])"
)
WORD = r"^\p{L}[\p{L}\p{M}]*$"
BETWEEN_WORDS = r"[^\p{L}\p{N}\p{M}\p{So}!?']+"


def is_prose(labels: Labels) -> bool:
    """Whether its cells are several words each, which recur from cell to cell."""
    if len(labels.levels) < max(FEWEST_TEXTS, LEAST_DISTINCT * (labels.codes >= 0).sum()):
        return False
    sample = labels.levels[:: 1 + len(labels.levels) // 1000]
    words, _ = _words(sample, clusters=True)
    words = words.filter(pc.match_substring_regex(words, WORD))
    return len(words) >= FEWEST_WORDS * len(sample) and len(pc.unique(words)) < 0.8 * len(words)


def bag_of(labels: Labels, feature: int, clusters: bool = True) -> tuple[Bag, Array]:
    """Also each row's number of words. A model of format 2 has no `clusters`."""
    words, cells = _words(labels.levels, clusters)
    encoded = words.dictionary_encode()
    spellings, index = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    whole = _hashes(spellings)[index]
    stems = _hashes([f"{word[:STEM]}-" for word in spellings])[index]
    long = np.array([len(word) >= STEM for word in spellings], bool)[index]
    follows = cells[1:] == cells[:-1]
    pairs = whole[:-1] * np.uint32(PAIR_MULTIPLIER) + whole[1:]
    terms = np.concatenate([whole, stems[long], pairs[follows]])
    owners = np.concatenate([cells, cells[long], cells[1:][follows]])
    keys, counts = np.unique(owners << 32 | terms, return_counts=True)
    # One more, with no terms, for the cells that are empty.
    starts = np.searchsorted(keys >> 32, np.arange(len(labels.levels) + 2))
    distinct = Bag(feature, starts, keys.astype(np.uint32), counts.clip(max=255).astype(np.uint8))
    rows = np.where(labels.codes < 0, len(labels.levels), labels.codes)
    return distinct.take(rows), np.bincount(cells, minlength=len(labels.levels) + 1)[rows]


def folded(texts: pa.Array) -> pa.Array:
    """In lower case, with one kind of apostrophe."""
    return pc.replace_substring(pc.utf8_lower(texts), "\N{RIGHT SINGLE QUOTATION MARK}", "'")


def _words(texts: pa.Array, clusters: bool) -> tuple[pa.Array, Array]:
    """All their words in order, and the text that each is from."""
    texts = folded(pc.utf8_slice_codeunits(texts.cast(pa.large_string()), 0, MOST_LETTERS))
    lists = pc.split_pattern_regex(
        pc.replace_substring_regex(texts, CLUSTER if clusters else SINGLE, r" \1 "), BETWEEN_WORDS
    )
    words = pc.list_flatten(lists)
    filled = pc.not_equal(words, "")
    return words.filter(filled), pc.list_parent_indices(lists).filter(filled).to_numpy()


def _hashes(words: list[str]) -> Array:
    return np.array([zlib.crc32(word.encode()) for word in words], np.uint32)
