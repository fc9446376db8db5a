"""From LightGBM's trees to Outfold's plain arrays, and so to a graph."""

import zlib
from typing import Any

import numpy as np

from outfold.ensembles.onnx import trees
from outfold.ensembles.onnx.graph import UnsupportedError
from outfold.ensembles.onnx.tensor import Tensor, apply, traced
from outfold_tasks.learners.lightgbm.parameters import OBJECTIVES
from outfold_tasks.learners.saved_trees import SavedTrees
from outfold_tasks.learners.traversal import CATEGORY, LEAF, MISSING_LEFT, MISSING_RIGHT
from outfold_tasks.metrics.links import LINKS, logistic
from outfold_tasks.records import Json, Packed, unpack


def outputs(packed: Packed, rounds: int, matrix: Tensor) -> Tensor:
    import lightgbm  # an extra

    from outfold_tasks.learners.lightgbm.booster import SavedLightGbm

    saved = unpack(SavedLightGbm, packed)
    booster = lightgbm.Booster(model_str=zlib.decompress(saved.booster.data).decode())
    dump = booster.dump_model(saved.iterations.get(str(rounds), rounds))
    count = dump["num_tree_per_iteration"]
    roots = [tree["tree_structure"] for tree in dump["tree_info"]] or [{"leaf_value": 0}] * count
    flat = SavedTrees(saved.encoder, "identity", np.zeros(count, np.float32), count, *_flat(roots))
    margins = trees.boosted(flat, matrix).astype(float)
    if dump["average_output"]:
        margins = margins / (len(roots) // count)
    return _linked(margins, dump.get("objective", "").split())


def _linked(margins: Tensor, objective: list[str]) -> Tensor:
    """LightGBM writes an objective as words, such as `binary sigmoid:1`."""
    if not objective or objective[0] not in OBJECTIVES:  # a loss of Outfold's
        return margins
    options = dict(word.partition(":")[::2] for word in objective[1:])
    margins, link = margins * float(options.get("sigmoid", 1)), OBJECTIVES[objective[0]].link
    if "sqrt" in options:
        return margins * apply(np.absolute, margins)
    if link == "one-vs-all":
        chances = traced(logistic, margins)
        return chances / chances.sum(1, keepdims=True)
    return traced(LINKS[link].backward, margins)


def _flat(roots: list[Json]) -> tuple[Any, Any, Any, Any]:
    """The last four arrays of `SavedTrees`."""
    starts, splits, sets = [0], [], list[list[int]]()
    for root in roots:
        nodes = [root]
        for node in nodes:
            if "leaf_coeff" in node:
                raise UnsupportedError("LightGBM's linear_tree")
            if "leaf_value" in node:
                splits.append((LEAF, node["leaf_value"]))
            elif node["decision_type"] == "==":  # its set goes left, and Outfold's goes right
                splits.append((4 * node["split_feature"] + CATEGORY, len(sets)))
                sets.append([int(level) + 1 for level in str(node["threshold"]).split("||")])
                nodes += [node["right_child"], node["left_child"]]
            else:
                splits.append(_split(node))
                nodes += [node["left_child"], node["right_child"]]
        starts.append(len(splits))
    members = np.zeros((len(sets), 32 * (1 + max(map(max, sets), default=0) // 32)), bool)
    for marks, bits in zip(members, sets, strict=True):
        marks[bits] = True
    tests, values = map(np.array, zip(*splits, strict=True))
    return np.array(starts), tests, values, np.packbits(members, 1, "little").view("<u4")


def _split(node: Json) -> tuple[int, float]:
    """Its test, and the least number in single precision that goes right."""
    if node["missing_type"] == "Zero":
        raise UnsupportedError("LightGBM's zero_as_missing")
    threshold = float(np.clip(node["threshold"], -1e38, 1e38))
    left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
    least = np.float32(threshold)
    if float(least) <= threshold:
        least = np.nextafter(least, np.float32(np.inf))
    return 4 * node["split_feature"] + (MISSING_LEFT if left else MISSING_RIGHT), float(least)
