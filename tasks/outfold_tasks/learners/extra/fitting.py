"""Boosting trees with random thresholds, a round at a time."""

import numpy as np

from outfold_tasks.compiling import compiled, make_inlinable
from outfold_tasks.features.encoder import fit_encoder
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners.extra import tree
from outfold_tasks.learners.extra.lanes import LANES
from outfold_tasks.learners.saved_trees import SavedTrees
from outfold_tasks.learners.traversal import LEAF, MISSING_LEFT, NO_SETS
from outfold_tasks.model_spec import Params
from outfold_tasks.values import Array, aligned

SAMPLE = 4000  # rows, whose quantiles are the cuts
LOWEST = float(np.finfo(np.float32).min)

make_inlinable(tree.best_split)
grow, fill_bins = compiled(tree.grow, "grow_boosted"), compiled(tree.fill_bins, "fill_bins")


class ExtraFit:
    def __init__(self, params: Params, fold: Fold, held_out: Array, seed: int) -> None:
        self._params, self._objective = params, fold.objective
        self._rng, self._rows = np.random.default_rng(seed), len(fold.index)
        self._encoder, features, _ = fit_encoder(fold, "target")
        values = np.concatenate([features, self._encoder.encode(held_out)], dtype=np.float32)
        self._cuts = _cuts(features)
        lanes = -(-values.shape[1] // LANES) * LANES
        self._features = np.resize(self._rng.permutation(values.shape[1]), lanes)  # [lane]
        self._bins = _binned(values, self._features, self._cuts)
        self._scratch, self._tree = _workspace(len(values), int(params["depth"]))
        self._outputs = np.zeros((fold.objective.labels[0].size, len(values)), np.float32)
        self._grown: list[list[Array]] = []  # each tree's lanes, thresholds and values

    def advance(self) -> None:
        """A tree for each output."""
        derivatives = self._objective.derivatives(self._shaped(self._outputs[:, : self._rows]))
        by_output = np.array(derivatives, np.float32).reshape(2, self._rows, -1).transpose(2, 0, 1)
        left_out = self._rng.random(self._rows, np.float32) >= self._params["subsample"]
        for own, outputs in zip(np.ascontiguousarray(by_output), self._outputs, strict=True):
            settings = _settings(self._params, own[1].sum() / self._rows, self._rng)
            count = grow(*self._bins, own, left_out, settings, self._scratch, self._tree, outputs)
            nodes = self._tree.lanes, self._tree.thresholds, self._tree.values
            self._grown.append([part[:count].copy() for part in nodes])

    def checkpoint(self) -> Array:
        return self._shaped(self._outputs[:, self._rows :]).copy()

    def save(self, checkpoints: list[int]) -> SavedTrees:
        outputs = len(self._outputs)
        trees = self._grown[: max(checkpoints) * outputs]
        lanes, thresholds, values = map(np.concatenate, zip(*trees, strict=True))
        features, splits = self._features[lanes], lanes != LEAF
        values[splits] = self._cuts[features[splits], thresholds[splits] - 1]
        tests = np.where(splits, 4 * features + MISSING_LEFT, LEAF)
        return SavedTrees(
            self._encoder,
            link="identity",
            base=np.zeros(outputs, np.float32),
            trees_a_round=outputs,
            starts=np.cumsum([0, *(len(nodes) for nodes, _, _ in trees)]),
            tests=tests.astype(np.int16 if tests.max() < 2**15 else np.int32),
            values=values,
            sets=NO_SETS,
        )

    def _shaped(self, outputs: Array) -> Array:
        """From [output, row] to the shape of the labels."""
        return outputs.T if self._objective.shape else outputs[0]


def _cuts(features: Array) -> Array:
    """[feature, cut] between neighbouring values. The first parts numbers from NaN."""
    sample = np.sort(features[:: 1 + len(features) // SAMPLE].T.copy(), axis=1)  # NaN sorts last
    known = np.count_nonzero(~np.isnan(sample), axis=1)
    places = known[:, None] * np.arange(tree.CUTS) // tree.CUTS
    above = np.take_along_axis(sample, places, axis=1)
    below = np.take_along_axis(sample, np.maximum(places - 1, 0), axis=1)
    cuts = np.nan_to_num(below / 2 + above / 2, nan=LOWEST)
    cuts[:, 0] = LOWEST
    return np.ascontiguousarray(cuts, np.float32)


def _binned(values: Array, features: Array, cuts: Array) -> tuple[Array, Array]:
    """As [block, row, lane], and as [lane, row]."""
    bins = aligned(len(features) // LANES, len(values), LANES, kind=np.uint8)
    columns = np.empty((len(features), len(values)), np.uint8)
    fill_bins(np.ascontiguousarray(values), features, cuts, bins, columns)
    return bins, columns


def _workspace(rows: int, depth: int) -> tuple[tree.Scratch, tree.Tree]:
    scratch = tree.Scratch(
        thresholds=np.zeros(LANES, np.uint8),
        sums=np.zeros((2, LANES), np.float32),
        gains=np.zeros(LANES, np.float32),
        rows=np.zeros(rows, np.uint32),
        spare=np.zeros(rows, np.uint32),
    )
    nodes = 2 ** (depth + 1)
    places, sums = np.zeros((6, nodes), np.int32), np.zeros((2, nodes))
    return scratch, tree.Tree._make([*places, *sums, np.zeros(nodes, np.float32)])


def _settings(params: Params, mean_hessian: float, rng: np.random.Generator) -> tree.Settings:
    return tree.Settings(
        depth=int(params["depth"]),
        tries=int(params["tries"]),
        eta=np.float32(params["eta"]),
        penalty=np.float32(params["lambda"]),
        min_hessian=np.float32(params["leaf_rows"] * mean_hessian),
        symmetric=bool(params["symmetric"]),
        seed=int(rng.integers(2**62)),
    )


def _warm() -> None:
    """Loads or compiles the machine code now, so that no model's time includes that."""
    one, ones = np.float32(1), np.ones((2, 2), np.float32)
    bins = _binned(ones, np.zeros(LANES, np.int64), _cuts(ones))
    settings = tree.Settings(1, 1, one, one, one, symmetric=False, seed=0)
    grow(*bins, ones, np.zeros(2, bool), settings, *_workspace(2, 1), ones[0].copy())


_warm()
