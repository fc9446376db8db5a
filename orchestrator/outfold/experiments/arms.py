"""What each arm of a test is: the control, a stray label, or newly added."""

import re
from collections.abc import Collection

import numpy as np

from outfold.tables.labels import Labels
from outfold.tables.spellings import labels_without_strays
from outfold.tables.table import Table, loosely
from outfold_tasks.errors import InputError, suggest
from outfold_tasks.values import Array

# The likeliest first.
CONTROL_NAMES = (
    r"control|ctrl|ctl",
    r".*\b(control|ctrl)\b.*",
    r"baseline|base|original|default|current|existing|old\b.*|holdout|champion|placebo",
    r"none|no\b.*|off|false",
    r"(\w+ )?[a0]",
)
PLACEHOLDER = re.compile(
    r"\W*(undefined|null|nan|n/?a|nil|unknown|unassigned|not ?set|missing|error|-1|)\W*",
    re.I,
)
MAX_SMALL_ARM = 1000  # visitors
MAX_UNDATED_STRAY = 9
MIN_GAP = 20  # the next arm has so many times a small arm's visitors
MAX_STRAY_SHARE = 0.005  # of the traffic since it appeared; half the default floor
REAL_SHARE = 0.1  # of one date's traffic, or for a placeholder of the second largest arm's


def read_arm_labels(
    table: Table, name: str, notes: list[str], visitors: Array | bool = True
) -> Labels:
    """Each row's arm. `visitors` is how many each row stands for."""
    labels = labels_without_strays(table, name, notes, visitors)
    if len(blank := np.flatnonzero(labels.codes < 0)):
        raise table.gaps(name, "arm", blank, "a label")
    return labels


def find_arm(names: list[str], wanted: str, option: str) -> int:
    alike = [arm for arm, name in enumerate(names) if loosely(name) == loosely(wanted)]
    if wanted.strip() in names:
        return names.index(wanted.strip())
    if len(alike) != 1:
        raise InputError(f"There is no arm {wanted!r} ({option}). {suggest(wanted, names)}")
    return alike[0]


def likely_control(names: list[str], candidates: Collection[int]) -> int:
    for pattern in CONTROL_NAMES:
        for arm in candidates:
            if re.fullmatch(pattern, re.sub(r"[_-]", " ", names[arm]), re.I):
                return arm
    return min(candidates)


def small_arms(visitors: Array) -> Array:
    """Marks the arms that are empty, or below a wide gap in size with at least two arms above it."""
    sizes = visitors.sum(0)
    ordered = np.sort(sizes)
    below, above = ordered[:-2], ordered[1:-1]
    gaps = (below < MAX_SMALL_ARM) & (above > 0) & (above >= below * np.maximum(below, MIN_GAP))
    return np.asarray(sizes <= below[gaps].max(initial=-1))


def stray_arms(names: list[str], visitors: Array) -> Array:
    """Marks the arms that are faults of logging. The other small ones were just added.

    With dates, a stray has been there for a while and got next to no traffic. With none, it has only a
    few visitors. An arm that is listed with no visitors at all was listed on purpose.
    """
    sizes = visitors.sum(0)
    if len(visitors) == 1:
        starved = sizes <= MAX_UNDATED_STRAY
    else:
        first_dates = (visitors > 0).argmax(0)
        since = visitors.sum(1)[::-1].cumsum()[::-1][first_dates]
        starved = (first_dates < len(visitors) - 1) & (sizes < MAX_STRAY_SHARE * since)
        starved &= (visitors <= REAL_SHARE * visitors.sum(1, keepdims=True)).all(0)
    placeholders = np.array([bool(PLACEHOLDER.fullmatch(name)) for name in names])
    placeholders &= sizes < REAL_SHARE * np.sort(sizes)[-2]
    return np.asarray(placeholders | (small_arms(visitors) & starved & (sizes > 0)))
