"""A network's forward pass, as in `learners/network/perceptron.py`, in single precision."""

import numpy as np

from outfold.ensembles.onnx import operations as ops
from outfold.ensembles.onnx.encodings import expanded
from outfold.ensembles.onnx.graph import UnsupportedError
from outfold.ensembles.onnx.tensor import Tensor, apply
from outfold_tasks.learners.network.descent import SavedNetwork
from outfold_tasks.learners.network.perceptron import Architecture, Weights


def network(saved: SavedNetwork, rounds: int, matrix: Tensor) -> Tensor:
    if saved.switch is not None:
        raise UnsupportedError("a network with a `switch`")
    layout = saved.layout
    weights = Weights(layout, saved.weights[str(rounds)].astype(np.float32))
    values = _front(layout, weights, expanded(matrix, saved.expansions))
    for layer, (slopes, bias) in enumerate(zip(weights.matrices, weights.biases, strict=True)):
        if layer:
            is_relu = layout.activation == "relu"
            values = values.op("Relu") if is_relu else values * values.op("Sigmoid")
        values = values @ slopes + bias[:, 0]
    return (values[:, 0] if layout.widths[-1] == 1 else values).clip(*saved.bounds)


def _front(layout: Architecture, weights: Weights, inputs: Tensor) -> Tensor:
    """[row, value] that the first layer sees."""
    blocks, scales = [inputs], weights.scales[:, 0].copy()
    if layout.periodic:
        angles = inputs.T[layout.periodic][:, None] * weights.frequencies + weights.phases
        mixed = inputs.lift(weights.mixes) @ apply(np.cos, angles)  # [number, mix, row]
        blocks.append(mixed.op("Flatten", ndim=2, axis=2).T)
    if layout.embedded:
        blocks.append(ops.take(weights.vectors, inputs[:, layout.embedded]).reshape(0, -1))
        scales[layout.embedded] = 0  # a place is no quantity
    return ops.column_stack(blocks) * scales
