"""What `columns/texts.py` does to each character, as tables. They come from its own patterns."""

import unicodedata
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.columns import texts
from outfold.ensembles.onnx.strings import code_of
from outfold.tables.numbers import matches
from outfold_tasks.values import Array

# A character parts words, goes on with one, stands alone, or stands alone with the marks after it.
SEPARATOR, LETTER, ALONE, BASE = range(4)
MARK = 4  # is added to the kind of a combining mark
UNASSIGNED = range(0x40000, 0xE0000)  # planes that hold no character


@dataclass(frozen=True)
class Replacements:
    """The characters that normalising and lowering the case change."""

    codes: Array  # sorted
    starts: Array  # [code + 1] in `replacements`
    replacements: Array


@dataclass(frozen=True)
class Kinds:
    firsts: Array  # [run] the code with which a run of characters of one kind begins
    kinds: Array  # [run]


@cache
def replacements() -> Replacements:
    before = _every_character()
    after = texts.folded(pa.array([unicodedata.normalize("NFKC", c) for c in before])).to_pylist()
    changed = {old: new for old, new in zip(before, after, strict=True) if old != new}
    return Replacements(
        np.array(list(map(code_of, changed))),
        np.cumsum([0, *map(len, changed.values())]),
        np.array(list(map(code_of, "".join(changed.values())))),
    )


@cache
def compositions() -> tuple[Array, Array]:
    """Sorted keys of pairs that normalising joins, such as e and an accent, and what each becomes."""
    pairs = {}
    for character in _every_character():
        parts = unicodedata.normalize("NFD", character)
        if len(parts) > 1 and unicodedata.normalize("NFC", parts) == character:
            first = unicodedata.normalize("NFC", parts[:-1])
            if len(first) == 1 and len(first.encode()) < 4:  # so that its key is positive
                pairs[code_of(first) * 2**32 + code_of(parts[-1])] = code_of(character)
    keys, joined = np.array(sorted(pairs.items())).T
    return keys, joined


@cache
def kinds(clusters: bool) -> Kinds:
    characters = _every_character()
    cells, pattern = pa.array(characters), f"^{texts.CLUSTER if clusters else texts.SINGLE}$"
    marked = pc.binary_join_element_wise(cells, "\N{COMBINING ACUTE ACCENT}", "")
    tests = matches(cells, texts.BETWEEN_WORDS), matches(marked, pattern), matches(cells, pattern)
    found = np.select(tests, [SEPARATOR, BASE, ALONE], LETTER) + MARK * matches(cells, r"\p{M}")
    firsts = np.flatnonzero(np.diff(found, prepend=-1))
    return Kinds(np.array([code_of(characters[at]) for at in firsts]), found[firsts])


def _every_character() -> list[str]:
    """UTF-8 has no surrogates. The first of an empty or private plane stands for the rest."""
    ranges = range(0xD800), range(0xE000, UNASSIGNED.start + 1), range(UNASSIGNED.stop, 0xF0001)
    return [chr(point) for points in ranges for point in points]
