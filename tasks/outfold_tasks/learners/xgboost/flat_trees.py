"""From XGBoost's trees to plain arrays, which take a sixth of the space."""

import json
import re
from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from outfold_tasks.features.encoder import Encoder
from outfold_tasks.learners.saved_trees import SavedTrees
from outfold_tasks.learners.traversal import CATEGORY, LEAF
from outfold_tasks.learners.xgboost.parameters import OBJECTIVES
from outfold_tasks.values import Array

if TYPE_CHECKING:
    import xgboost

# In Universal Binary JSON: the key of a typed array, its type, and its length in eight bytes.
ARRAY = re.compile(rb"L\0{7}.([a-z_]+)\[\$([dlLU])#L(.{8})", re.DOTALL)
TYPES = {b"d": ">f4", b"l": ">i4", b"L": ">i8", b"U": "u1"}
LINKS = {name: objective.link for name, objective in OBJECTIVES.items()}
LINKS["survival:cox"] = "log"  # format 1 allowed it


def flatten(booster: "xgboost.Booster", encoder: Encoder) -> SavedTrees:
    trees = _arrays_in(booster.save_raw("ubj"))
    sizes = np.array([len(children) for children in trees["left_children"]])
    firsts = np.cumsum(sizes) - sizes

    def joined(name: str) -> Array:
        return np.concatenate(trees[name])

    orders = list(map(_breadth_first, trees["left_children"], trees["right_children"]))
    order = np.concatenate([nodes + first for nodes, first in zip(orders, firsts, strict=True)])
    splits, missing_right = joined("left_children") >= 0, 1 - joined("default_left")
    kinds = np.where(joined("split_type"), CATEGORY, missing_right)
    tests = np.where(splits, 4 * joined("split_indices").astype(np.int64) + kinds, LEAF)[order]
    values = joined("split_conditions").astype(np.float32)[order]

    owners = joined("categories_nodes") + np.repeat(
        firsts, list(map(len, trees["categories_nodes"]))
    )
    members = np.zeros(
        (len(owners), 32 * (1 + (joined("categories").max(initial=0) + 1) // 32)), bool
    )
    members[
        np.repeat(np.arange(len(owners)), joined("categories_sizes")), joined("categories") + 1
    ] = True
    members[:, 0] = missing_right[owners]
    by_set = (tests != LEAF) & (tests % 4 == CATEGORY)
    members = members[np.searchsorted(owners, order[by_set])]
    values[by_set] = np.arange(len(members))

    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    saved = SavedTrees(
        encoder,
        link=LINKS.get(objective, "identity"),
        base=np.zeros(0),
        trees_a_round=len(sizes) // booster.num_boosted_rounds(),
        starts=np.cumsum([0, *map(len, orders)]),
        tests=tests.astype(np.int16 if tests.max() < 2**15 else np.int32),
        values=values,
        sets=np.packbits(members, axis=1, bitorder="little").view("<u4"),
    )
    return replace(saved, base=_base(booster, saved))


def _arrays_in(raw: bytearray) -> dict[str, list[Array]]:
    """The typed arrays of a saved booster: for each name, one for each tree."""
    at, arrays = 0, defaultdict(list)
    while match := ARRAY.search(raw, at):
        values = np.frombuffer(raw, TYPES[bytes(match[2])], int.from_bytes(match[3]), match.end())
        at = match.end() + values.nbytes
        arrays[match[1].decode()].append(values)
    return arrays


def _breadth_first(left: Array, right: Array) -> Array:
    """XGBoost's own order, unless it pruned the tree or grew the best leaf first."""
    children = left[left >= 0]
    if len(left) == 2 * len(children) + 1 and (children[1:] > children[:-1]).all():
        return np.arange(len(left))
    order = [0]
    for node in order:
        if left[node] >= 0:
            order += [int(left[node]), int(right[node])]
    return np.array(order)


def _base(booster: "xgboost.Booster", saved: SavedTrees) -> Array:
    """The margin before any tree. Versions save it differently, so it is measured, on a blank row."""
    nothing = np.full((1, booster.num_features()), np.nan, np.float32)
    margins = booster.inplace_predict(nothing, iteration_range=(0, 1), predict_type="margin")
    base = np.ravel(margins).astype(float)
    for tree, start in enumerate(saved.starts[: saved.trees_a_round]):
        tests, values, node = saved.tests[start:], saved.values[start:], 0
        while tests[node] != LEAF:
            kind = tests[node] % 4
            right = saved.sets[int(values[node]), 0] & 1 if kind == CATEGORY else kind
            node = 2 * int(np.count_nonzero(tests[:node] != LEAF)) + 1 + int(right)
        base[tree * len(base) // saved.trees_a_round] -= values[node]
    return base.astype(np.float32)
