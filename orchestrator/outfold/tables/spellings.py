"""Classes and arms: which spellings are one label, and which only look alike."""

from collections import defaultdict

import numpy as np

from outfold.notes import WARNING
from outfold.tables.labels import Labels
from outfold.tables.numbers import SLIPS
from outfold.tables.table import Table
from outfold_tasks.errors import some
from outfold_tasks.values import Array

# A stray has at most this share of the usual spelling's rows. Case seldom matters in a word, and
# often does in a code such as Aa or mW, as does the last digit of 1.10.
MAX_STRAY_SHARE_OF_WORD, MAX_STRAY_SHARE_OF_CODE = 0.1, 0.01
MIN_WORD_LETTERS = 3  # different ones
MIN_ROWS_PER_SLIP = 4  # of the usual spelling, for one or two rows to be strays
TRUTH_WORDS = {"yes", "no", "true", "false"}


def labels_without_strays(
    table: Table, name: str, notes: list[str], counted: Array | bool = True
) -> Labels:
    """The column's labels, with each stray spelling merged into the usual one.

    One CONTROL among many Control is a stray. AA, Aa and aa, or 1.1 and 1.10, are separate labels
    when each is common. `counted` says how many each row stands for. A blank cell's code is -1.
    """
    labels = table.labels(name)
    texts = labels.levels.to_pylist()
    weights = None if counted is True else np.broadcast_to(counted, len(table))
    counts = np.bincount(labels.codes + 1, weights, len(texts) + 1)[1:].astype(int)
    usual_of = np.arange(len(texts))
    merged, apart = [], []
    for usual, *others in _look_alikes(table, name, labels, counts):
        # One common look-alike shows that the difference matters, so that rare ones are real too.
        if all(_is_stray(texts[n], counts[n], texts[usual], counts[usual]) for n in others):
            usual_of[others] = usual
            merged += [f"{texts[n]!r} as {texts[usual]!r} ({counts[n]:,})" for n in others]
        else:
            apart.append(" and ".join(repr(texts[n]) for n in (usual, *others)))
    if merged:
        notes.append(f"In {name}, read {some(merged)}.")
    if apart:
        notes.append(
            f"{WARNING}in {name}, kept apart {some(apart)}, which look alike but are common. "
            "If they mean the same, spell them the same."
        )
    kept, codes = np.unique(usual_of, return_inverse=True)
    return Labels(np.append(codes, -1)[labels.codes], labels.levels.take(kept))


def _look_alikes(table: Table, name: str, labels: Labels, counts: Array) -> list[list[int]]:
    """Groups of levels that are the same number or differ only in case, the commonest first."""
    values = np.full(len(counts) + 1, np.nan)  # the last is for blank cells
    values[labels.codes] = table.likely_numbers(name).values
    texts = labels.levels.to_pylist()
    groups: dict[str | float, list[int]] = defaultdict(list)
    for level in np.argsort(-counts, kind="stable").tolist():
        is_exact = abs(values[level]) < 2**53  # long ids would round to one number
        groups[values[level] if is_exact else texts[level].casefold()].append(level)
    return [group for group in groups.values() if len(group) > 1]


def _is_stray(text: str, rows: int, usual: str, usual_rows: int) -> bool:
    if {text.casefold(), usual.casefold()} & TRUTH_WORDS:
        return True
    is_word = len(set(filter(str.isalpha, usual.casefold()))) >= MIN_WORD_LETTERS
    share = MAX_STRAY_SHARE_OF_WORD if is_word else MAX_STRAY_SHARE_OF_CODE
    return rows <= max(share * usual_rows, min(SLIPS, usual_rows / MIN_ROWS_PER_SLIP))
