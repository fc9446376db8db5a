"""Trees as the operator TreeEnsemble: boosted ones, and forests."""

import numpy as np

from outfold.ensembles.onnx import operations as ops
from outfold.ensembles.onnx.encodings import encoded
from outfold.ensembles.onnx.graph import ML
from outfold.ensembles.onnx.tensor import Tensor, traced
from outfold_tasks.learners.forest.fitting import MISSING, PRIOR_SHARE, SavedForest
from outfold_tasks.learners.saved_trees import SavedTrees
from outfold_tasks.learners.traversal import CATEGORY, LEAF, MISSING_LEFT, Nodes, nodes_of
from outfold_tasks.learners.xgboost.tree_walking import INVERSE_LINKS
from outfold_tasks.metrics.links import LINKS
from outfold_tasks.values import Array

BRANCH_LT = 1


def boosted(saved: SavedTrees, matrix: Tensor) -> Tensor:
    nodes = nodes_of(saved.starts, saved.tests, saved.values, saved.sets)
    count, sizes = len(saved.base), np.diff(nodes.starts)
    outputs = np.arange(len(sizes)) % saved.trees_a_round * count // saved.trees_a_round
    # The base goes into each output's first tree, so that the sum rounds as it does in Python.
    bases = np.zeros(len(sizes), np.float32)
    bases[np.unique(outputs, return_index=True)[1]] = saved.base
    nodes.values[:] += np.where(nodes.tests == LEAF, np.repeat(bases, sizes), 0)
    tables = saved.encoder.tables
    inputs, nodes = _without_sets(encoded(matrix, tables), len(tables), nodes)
    margins = _sums(inputs, nodes, outputs)
    return traced(INVERSE_LINKS[saved.link], margins[:, 0] if count == 1 else margins)


def forest(saved: SavedForest, rounds: int, matrix: Tensor) -> Tensor:
    """The operator finds each tree's leaf, as a leaf may have several values, and a median is no sum."""
    inputs = encoded(matrix, saved.encoding)
    inputs = ops.column_stack([inputs, matrix[:, saved.large]]) if saved.large else inputs
    trees = saved.trees[:rounds]
    features = np.concatenate([tree.features for tree in trees]).astype(np.int64)
    is_leaf, thresholds = features == LEAF, np.concatenate([tree.thresholds for tree in trees])
    nodes = nodes_of(
        np.cumsum([0, *(len(tree.features) for tree in trees)]),
        np.where(is_leaf, LEAF, 4 * features),
        np.where(is_leaf, np.cumsum(is_leaf) - 1, thresholds),
    )
    leaves = _sums(ops.fill_nan(inputs, MISSING), nodes, np.arange(len(trees)))
    values = np.concatenate([tree.values for tree in trees])
    by_tree = ops.take(values, leaves.astype(np.int64))  # [row, tree, output]
    if saved.median:
        ordered = ops.sort(by_tree.op("Transpose", perm=[0, 2, 1]))
        centre = (ordered[:, :, (len(trees) - 1) // 2] + ordered[:, :, len(trees) // 2]) / 2
    else:
        centre = by_tree.astype(float).mean(1)
    if saved.mean is not None:
        forward = LINKS[saved.link].forward
        centre = traced(forward, centre - (centre - saved.mean) * PRIOR_SHARE) - forward(saved.mean)
    return (centre[:, 0] if values.shape[1] == 1 else centre).astype(np.float32)


def _without_sets(inputs: Tensor, width: int, nodes: Nodes) -> tuple[Tensor, Nodes]:
    """Each distinct split on a set of levels becomes a split on a new feature of 0 or 1.

    The operator has such splits, but onnxruntime unrolls each into a chain of tests of one level.
    """
    blocks, tests, values = [inputs], nodes.tests.copy(), nodes.values.copy()
    by_set = (tests != LEAF) & (tests % 4 == CATEGORY)
    for test in np.unique(tests[by_set]).tolist():
        own = nodes.tests == test
        sets, which = np.unique(nodes.sets[values[own].astype(int)], axis=0, return_inverse=True)
        goes_right = np.unpackbits(sets.view(np.uint8), axis=1, bitorder="little").T
        used = np.flatnonzero(goes_right.any(1)).max(initial=0) + 1  # later levels all go left
        table = np.pad(goes_right[:used], ((0, 1), (0, 0)))
        bits = ops.fill_nan(inputs[:, test // 4] + 1, 0).clip(None, int(used))
        blocks.append(ops.take(table, bits))
        tests[own], values[own] = 4 * (width + which.ravel()), 0.5
        width += len(sets)
    return ops.column_stack(blocks), nodes._replace(tests=tests, values=values)


def _sums(inputs: Tensor, nodes: Nodes, outputs: Array) -> Tensor:
    """[row, output] the sum of the leaves of each output's trees."""
    sizes, is_leaf = np.diff(nodes.starts), nodes.tests == LEAF
    roots = np.repeat(nodes.starts[:-1], sizes)
    # The operator's roots are splits, so a lone leaf gets one that leads to it either way.
    is_lone = np.repeat(sizes == 1, sizes)
    is_split = ~is_leaf | is_lone
    split_numbers, leaf_numbers = np.cumsum(is_split) - 1, np.cumsum(is_leaf) - 1
    numbers = np.where(is_leaf, leaf_numbers, split_numbers)
    lefts = np.where(is_lone, roots, roots + nodes.lefts)[is_split]
    rights, tests = lefts + ~is_lone[is_split], nodes.tests[is_split].clip(0)
    return inputs.op(
        "TreeEnsemble",
        domain=ML,
        n_targets=int(outputs.max()) + 1,
        tree_roots=split_numbers[nodes.starts[:-1]].tolist(),
        nodes_modes=np.full(len(tests), BRANCH_LT, np.uint8),
        nodes_featureids=(tests // 4).tolist(),
        nodes_splits=nodes.values[is_split],
        nodes_missing_value_tracks_true=(tests % 4 == MISSING_LEFT).astype(int).tolist(),
        nodes_truenodeids=numbers[lefts].tolist(),
        nodes_trueleafs=is_leaf[lefts].astype(int).tolist(),
        nodes_falsenodeids=numbers[rights].tolist(),
        nodes_falseleafs=is_leaf[rights].astype(int).tolist(),
        leaf_targetids=np.repeat(outputs, sizes)[is_leaf].tolist(),
        leaf_weights=nodes.values[is_leaf],
    )
