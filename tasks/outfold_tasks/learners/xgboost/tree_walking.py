"""Predicting with saved trees."""

from collections.abc import Callable

import numpy as np

from outfold_tasks.compiling import compiled, make_inlinable
from outfold_tasks.features.encoder import Encoder
from outfold_tasks.features.rows import as_columns
from outfold_tasks.learners import complete_trees, traversal
from outfold_tasks.learners.complete_trees import BLOCK, completed, scratch_for
from outfold_tasks.learners.saved_trees import SavedTrees
from outfold_tasks.metrics.links import LINKS
from outfold_tasks.values import Array, aligned
from outfold_tasks.vectors import LANES

MIN_SWEPT_ROWS = 24  # for a sweep to beat a walk
INVERSE_LINKS: dict[str, Callable[[Array], Array]] = {
    **{name: link.backward for name, link in LINKS.items()},
    "expm1": np.expm1,
    "step": lambda margins: (margins > 0) * 1.0,
}

make_inlinable(complete_trees.completed)
walk, sweep = compiled(complete_trees.walk, "walk"), compiled(complete_trees.sweep, "sweep")
add_trees = compiled(traversal.add_trees, "add_trees")


class Walker:
    def __init__(self, saved: SavedTrees) -> None:
        nodes = traversal.nodes_of(saved.starts, saved.tests, saved.values, saved.sets)
        places = np.arange(len(saved.starts) - 1, dtype=np.int64) % saved.trees_a_round
        self._output_of_tree = places * len(saved.base) // saved.trees_a_round
        self._trees = completed(nodes, self._output_of_tree, saved.encoder.tables) or nodes
        self._encoder, self._base = saved.encoder, saved.base.astype(np.float32)[:, None]
        self._inverse_link = INVERSE_LINKS[saved.link]

    def outputs(self, features: Array) -> Array:
        margins = self._margins(features)
        return self._inverse_link(margins[0] if len(margins) == 1 else margins.T.copy())

    def _margins(self, features: Array) -> Array:
        """[output, row]."""
        trees, rows = self._trees, len(features)
        if isinstance(trees, traversal.Nodes):
            encoded = np.require(self._encoder.encode(features), np.float32, ("C", "W"))
            margins = self._base.repeat(rows, axis=1)
            add_trees(trees, self._output_of_tree, encoded, margins)
            return margins
        columns = as_columns(features, len(trees.table_starts) - 1)
        if rows < MIN_SWEPT_ROWS:
            margins, cells = self._base.repeat(rows, 1), np.empty(len(columns) + LANES, np.float32)
            walk(trees, columns, cells, np.empty(len(trees.outputs), np.int64), margins)
            return margins
        margins = aligned(len(self._base), -(-rows // BLOCK) * BLOCK, kind=np.float32)
        margins[:] = self._base
        sweep(trees, columns, scratch_for(trees), margins)
        return margins[:, :rows]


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
    for rows in (1, MIN_SWEPT_ROWS):
        Walker(stump).outputs(np.zeros((rows, 1), np.float32))


_warm()
