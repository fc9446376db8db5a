"""Predicting with saved trees."""

from collections.abc import Callable

import numpy as np

from outfold_tasks.compiling import compiled, make_inlinable
from outfold_tasks.features.encoder import Encoder
from outfold_tasks.learners.xgboost import tree_loops
from outfold_tasks.learners.xgboost.flat_trees import LEAF, SavedTrees
from outfold_tasks.learners.xgboost.tree_loops import Nodes
from outfold_tasks.metrics.links import LINKS
from outfold_tasks.values import Array, aligned

BLOCK = 512  # rows, whose features then stay in the processor's cache
NO_LANES = np.zeros((0, 0), np.float32)
INVERSE_LINKS: dict[str, Callable[[Array], Array]] = {
    **{name: link.backward for name, link in LINKS.items()},
    "expm1": np.expm1,
    "step": lambda margins: (margins > 0) * 1.0,
}

make_inlinable(tree_loops.sweep)
add_trees = compiled(tree_loops.add_trees, "add_trees")


class Walker:
    def __init__(self, saved: SavedTrees) -> None:
        self._saved, splits = saved, saved.tests != LEAF
        before = np.cumsum(splits) - splits
        lefts = 2 * (before - np.repeat(before[saved.starts[:-1]], np.diff(saved.starts))) + 1
        places = np.arange(len(saved.starts) - 1) % saved.trees_a_round
        outputs = places * len(saved.base) // saved.trees_a_round
        # Copies of fixed types, since each other type would be compiled anew.
        self._nodes = Nodes(
            saved.starts.astype(np.int64),
            outputs.astype(np.int64),
            saved.tests.astype(np.int32),
            saved.values.astype(np.float32),
            lefts.astype(np.int32),
            saved.sets.astype(np.uint32),
        )

    def outputs(self, features: Array) -> Array:
        saved = self._saved
        encoded = np.require(saved.encoder.encode(features), np.float32, ("C", "W"))
        outputs = np.empty((len(encoded), len(saved.base)), np.float32)
        width = -(-min(len(encoded), BLOCK) // 16) * 16  # whole vectors
        lanes, at = NO_LANES, np.empty(len(encoded), np.int32)
        if len(encoded) >= tree_loops.FEWEST_ROWS:
            lanes = aligned(2 * encoded.shape[1], width, kind=np.float32)
            at = aligned(width, kind=np.int32)
        for start in range(0, len(encoded), BLOCK):
            rows = encoded[start : start + BLOCK]
            margins = saved.base[:, None].repeat(len(rows), axis=1)
            add_trees(self._nodes, rows, lanes, at, margins)
            outputs[start : start + BLOCK] = margins.T
        return INVERSE_LINKS[saved.link](outputs[:, 0] if outputs.shape[1] == 1 else outputs)


def _warm() -> None:
    """Loading the machine code takes as long as importing numba, and so belongs with the import."""
    stump = SavedTrees(
        Encoder([None]),
        "identity",
        np.zeros(1, np.float32),
        1,
        np.arange(2),
        np.full(1, LEAF),
        np.zeros(1),
        np.zeros((0, 1)),
    )
    Walker(stump).outputs(np.zeros((1, 1), np.float32))


_warm()
