"""A trained model in a graph: each fold's transformers, learner and decoder, and the mean of its folds."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from outfold.ensembles.onnx import lightgbm_trees, transformers, trees
from outfold.ensembles.onnx.columns import Features
from outfold.ensembles.onnx.graph import UnsupportedError
from outfold.ensembles.onnx.networks import network
from outfold.ensembles.onnx.processes import process
from outfold.ensembles.onnx.tensor import Tensor, traced
from outfold_tasks.features import TRANSFORMERS
from outfold_tasks.learners import FROM
from outfold_tasks.learners.forest.fitting import SavedForest
from outfold_tasks.learners.gp.fitting import SavedProcess
from outfold_tasks.learners.network.descent import SavedNetwork
from outfold_tasks.learners.saved_trees import SavedTrees
from outfold_tasks.records import Packed, unpack
from outfold_tasks.training.records import FoldModel

T = TypeVar("T")


def _boosted(saved: Packed, rounds: int, matrix: Tensor) -> Tensor:
    return trees.boosted(unpack(SavedTrees, saved).first(rounds), matrix)


def _forest(saved: Packed, rounds: int, matrix: Tensor) -> Tensor:
    return trees.forest(unpack(SavedForest, saved), rounds, matrix)


def _network(saved: Packed, rounds: int, matrix: Tensor) -> Tensor:
    return network(unpack(SavedNetwork, saved), rounds, matrix)


def _process(saved: Packed, _rounds: int, matrix: Tensor) -> Tensor:
    return process(unpack(SavedProcess, saved), matrix)


def _catboost(*_: Any) -> Tensor:
    raise UnsupportedError(
        "the learner catboost, whose statistics of categories no operator computes"
    )


# By their names in LEARNERS: from what one saved, its rounds and the features, to its outputs.
CONVERSIONS: dict[str, Callable[[Packed, int, Tensor], Tensor]] = {
    "xgboost": _boosted,
    "extra": _boosted,
    "forest": _forest,
    "network": _network,
    "gp": _process,
    "lightgbm": lightgbm_trees.outputs,
    "catboost": _catboost,
}


def predictions(folds: list[FoldModel], rounds: int, rows: Features) -> Tensor:
    first, *others = (_fold_predictions(fold, rounds, rows) for fold in folds)
    return sum(others, first) / len(folds)


def conversion(conversions: Mapping[str, T], name: str, kind: str) -> T:
    if name not in conversions:
        raise UnsupportedError(f"the {kind} {name}")
    return conversions[name]


def _fold_predictions(fold: FoldModel, rounds: int, rows: Features) -> Tensor:
    if FROM in fold.learner:
        raise UnsupportedError(
            f"the plug-in {fold.learner.partition(FROM)[0]}, which is Python code"
        )
    derived = rows
    for transformer in fold.transformers:
        name = TRANSFORMERS.name_of(type(transformer))
        derived = conversion(transformers.CONVERSIONS, name, "transformer")(transformer, derived)
    outputs = conversion(CONVERSIONS, fold.learner, "learner")(fold.saved, rounds, derived.matrix)
    if derived.offsets is not None:
        outputs = outputs + derived.offsets
    predicted = traced(fold.decoder.predictions, outputs)
    if fold.offset:
        return traced(fold.offset.restored, rows.matrix[:, fold.offset.feature], predicted)
    return predicted
