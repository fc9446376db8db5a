"""A Gaussian process, as in `learners/gp/`. Its heights cancel, so it needs double precision."""

import numpy as np

from outfold.ensembles.onnx import operations as ops
from outfold.ensembles.onnx.encodings import expanded
from outfold.ensembles.onnx.tensor import Tensor, apply
from outfold_tasks.learners.gp.fitting import SavedProcess


def process(saved: SavedProcess, matrix: Tensor) -> Tensor:
    points = (expanded(matrix, saved.expansions) * saved.scales).astype(float)
    centres, anchors = saved.places.centres, saved.places.anchors
    cells = (points @ (2 * centres.T) - np.vecdot(centres, centres)).argmax(1)
    members = ops.take(saved.places.members, cells)  # [row, place]
    # One product with every anchor is quicker than gathering each row's own.
    products = (points @ points.lift(anchors.T)).op("GatherElements", members, axis=1)
    lengths = ops.take((anchors.astype(float) ** 2).sum(1), members)
    squares = products * -2 + (points * points).sum(1, keepdims=True) + lengths
    distances = apply(np.sqrt, squares.clip(0))
    kernel = (distances + 1) * apply(np.exp, -distances)
    kernel = kernel[:, :, None] if saved.heights.ndim > 2 else kernel
    outputs = (kernel * ops.take(saved.heights, cells)).sum(1)
    return outputs.astype(np.float32).clip(*saved.bounds)
