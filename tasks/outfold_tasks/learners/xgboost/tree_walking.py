"""Predicting with saved trees."""

from collections.abc import Callable

import numpy as np

from outfold_tasks.compiling import compiled, make_inlinable
from outfold_tasks.features.encoder import Encoder
from outfold_tasks.learners import traversal
from outfold_tasks.learners.saved_trees import SavedTrees
from outfold_tasks.metrics.links import LINKS
from outfold_tasks.values import Array, aligned

BLOCK = 512  # rows, whose features then stay in the processor's cache
NO_LANES = np.zeros((0, 0), np.float32)
INVERSE_LINKS: dict[str, Callable[[Array], Array]] = {
    **{name: link.backward for name, link in LINKS.items()},
    "expm1": np.expm1,
    "step": lambda margins: (margins > 0) * 1.0,
}

make_inlinable(traversal.sweep)
add_trees = compiled(traversal.add_trees, "add_trees")


class Walker:
    def __init__(self, saved: SavedTrees) -> None:
        self._saved = saved
        self._nodes = traversal.nodes_of(saved.starts, saved.tests, saved.values, saved.sets)
        places = np.arange(len(saved.starts) - 1, dtype=np.int64) % saved.trees_a_round
        self._output_of_tree = places * len(saved.base) // saved.trees_a_round

    def outputs(self, features: Array) -> Array:
        saved = self._saved
        encoded = np.require(saved.encoder.encode(features), np.float32, ("C", "W"))
        outputs = np.empty((len(encoded), len(saved.base)), np.float32)
        width = -(-min(len(encoded), BLOCK) // 16) * 16  # whole vectors
        lanes, at = NO_LANES, np.empty(len(encoded), np.int32)
        if len(encoded) >= traversal.MIN_SWEPT_ROWS:
            lanes = aligned(2 * encoded.shape[1], width, kind=np.float32)
            at = aligned(width, kind=np.int32)
        for start in range(0, len(encoded), BLOCK):
            rows = encoded[start : start + BLOCK]
            margins = saved.base[:, None].repeat(len(rows), axis=1)
            add_trees(self._nodes, self._output_of_tree, rows, lanes, at, margins)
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
        np.full(1, traversal.LEAF),
        np.zeros(1),
        np.zeros((0, 1)),
    )
    Walker(stump).outputs(np.zeros((1, 1), np.float32))


_warm()
