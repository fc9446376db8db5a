"""A whole ensemble as an ONNX model, from raw columns to those of predictions.csv."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from outfold.columns.features import Layout
from outfold.ensembles.inputs.batch import Batch
from outfold.ensembles.model.ensemble import Ensemble
from outfold.ensembles.model.format_2 import Stacker
from outfold.ensembles.model.labelling import by_class, predicted_classes
from outfold.ensembles.model.postprocessing import POST_PROCESSORS
from outfold.ensembles.model.predictor import Predictor
from outfold.ensembles.model.saved_model import SavedModel
from outfold.ensembles.onnx import members, postprocessing
from outfold.ensembles.onnx import operations as ops
from outfold.ensembles.onnx.blocks import Columns, in_blocks
from outfold.ensembles.onnx.columns import Features, read_features
from outfold.ensembles.onnx.graph import IR_VERSION, OPSETS, Graph, UnsupportedError, declared
from outfold.ensembles.onnx.inputs import Input, inputs_of
from outfold.ensembles.onnx.postprocessing import Predicted
from outfold.ensembles.onnx.tensor import Tensor, traced
from outfold_tasks.errors import InputError, some
from outfold_tasks.metrics.base import Metric, metric_for
from outfold_tasks.versions import installed

BLOCK = 512  # rows
PREFIX = "\t"  # of the names of values inside the graph; no column has a tab in its name
INSTEAD = "or export it as .outfold"


def to_onnx(predictor: Predictor) -> onnx.ModelProto:
    model, graph = predictor.model, Graph(PREFIX)
    if outside := [repr(name) for name in model.weights if name not in model.members]:
        raise InputError(
            f"ONNX cannot hold {some(outside)}: Outfold has their predictions, and not their models. "
            f"Train with `outfold ensemble` and no --oof, {INSTEAD}."
        )
    inputs = inputs_of(model)
    columns, count = _columns(graph, inputs)
    outputs = in_blocks(partial(_outputs, predictor), columns, count, BLOCK)
    if model.labels:
        outputs[model.target] = ops.take(model.labels, outputs[model.target])
    _refuse_clashes([*(each.name for each in inputs), *outputs])

    # An input that may be left out has a default of one row, so its length has no name.
    whole = graph.finished(
        [declared(i.name, i.dtype, ["rows" if i.default is None else None]) for i in inputs],
        [(tensor.name, declared(name, tensor.dtype, ["rows"])) for name, tensor in outputs.items()],
    )
    for each in inputs:
        if each.default is not None:
            default = np.array([each.default], object)
            whole.initializer.append(numpy_helper.from_array(default, each.name))
    return helper.make_model(
        whole,
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="outfold",
        producer_version=installed("outfold") or "",
    )


def _columns(graph: Graph, inputs: list[Input]) -> tuple[Columns, Tensor]:
    """And their number of rows. Reshape fails on a column of another length; Expand repeats a default."""
    given = [Tensor(graph, each.name, each.dtype, 1) for each in inputs]
    count, columns = given[0].length(), {}
    for each, column in zip(inputs, given, strict=True):
        columns[each.name] = column.op("Reshape" if each.default is None else "Expand", count[None])
    return columns, count


def _outputs(predictor: Predictor, inputs: Columns) -> Columns:
    """For one block of rows. A label is its number."""
    model, exposure = predictor.model, None
    if model.exposure:  # a graph cannot refuse a row, so a negative exposure gets no prediction
        exposure = ops.where(inputs[model.exposure] < 0, np.nan, inputs[model.exposure])
    rows = read_features(model, inputs, exposure)
    width = len(Layout.of(model.columns).levels)
    predicted = Predicted(rows, width, exposure, _blend(predictor, rows))
    for processor in predictor.post_processors:
        name = POST_PROCESSORS.name_of(type(processor))
        with _refusing("this run"):
            convert = members.conversion(postprocessing.CONVERSIONS, name, "post-processor")
            predicted = convert(processor, predicted)
    return _named(model, predicted)


def _blend(predictor: Predictor, rows: Features) -> Tensor:
    model, metric = predictor.model, metric_for(predictor.model.metric)
    predictions: dict[str, Any] = {}
    for name, member in model.members.items():
        folds = [predictor.folds[key] for key in member.artifacts]
        stacker = model.stackers.get(name)
        with _refusing(f"the model {name!r}"):
            seen = _stacked(stacker, metric, rows, predictions) if stacker else rows
            predictions[name] = members.predictions(folds, member.rounds, seen)
    with _refusing(f"the metric {model.metric}"):
        ensemble = Ensemble(metric, model.weights, model.intercept)
        return traced(ensemble.blend, Batch(1, predictions=predictions))


def _stacked(stacker: Stacker, metric: Metric, rows: Features, below: dict[str, Any]) -> Features:
    margins = [
        (traced(metric.margins, below[name]) - stacker.origin) / stacker.unit
        for name in stacker.weights
    ]
    first, *others = (m * w for m, w in zip(margins, stacker.weights.values(), strict=True))
    blend = sum(others, first)
    return Features(rows.matrix).with_features(blend, *(margin - blend for margin in margins))


def _named(model: SavedModel, predicted: Predicted) -> Columns:
    values = predicted.amounts
    if model.labels:
        chances = traced(by_class, values)
        columns = {model.target: traced(predicted_classes, values, model.costs)}
        columns |= {f"p_{label}": chances[:, at] for at, label in enumerate(model.labels)}
    elif model.quantiles:
        columns = {name: values[:, at] for at, name in enumerate(model.quantiles)}
    else:
        columns = {model.target: values}
    if predicted.bounds:
        columns[f"{model.target}_low"], columns[f"{model.target}_high"] = predicted.bounds
    return columns


def _refuse_clashes(names: list[str]) -> None:
    if twice := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"In ONNX no two inputs or outputs may share a name, and {some(twice)} would. "
            f"Rename that column and train again, {INSTEAD}."
        )


@contextmanager
def _refusing(part: str) -> Iterator[None]:
    try:
        yield
    except UnsupportedError as error:
        raise InputError(
            f"ONNX cannot hold {part}, as it uses {error}. Train without that, {INSTEAD}."
        ) from None
