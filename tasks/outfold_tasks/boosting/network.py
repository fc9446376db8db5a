"""A small neural network, for the smooth relations that trees follow in steps.

Adam (Kingma and Ba 2015) trains it. It predicts with a running average of its weights, so it can
stop at any round without a learning-rate schedule. With no hidden layer it is a linear model.
"""

from itertools import pairwise

import numpy as np

from outfold_tasks.boosting.encoding import Rows
from outfold_tasks.boosting.losses import derivatives
from outfold_tasks.boosting.model import Model
from outfold_tasks.boosting.network_inputs import blocks, expand, fit_inputs
from outfold_tasks.values import Array, Bundle

DEFAULTS = {"width": 96, "layers": 2, "eta": 0.004, "decay": 0.05, "waves": 0}
UPDATES_A_ROUND = 24


class Network:
    patience = 12
    most_rounds = 2_000

    def __init__(self, model: Model, rows: Rows, held_out: Array, seed: int) -> None:
        params = DEFAULTS | model.params
        self._eta, self._decay, self._loss = params["eta"], params["decay"], model.loss or "fair"
        self._rng = np.random.default_rng(seed)
        straight = not params["layers"]
        self._saved, self._rows, self._inputs = fit_inputs(rows, int(params["waves"]), straight)
        self._held_out = expand(held_out, self._saved)
        sizes = [self._inputs.shape[1], *[int(params["width"])] * int(params["layers"]), 1]
        self._saved |= {
            "sizes": sizes,
            "range": [float(rows.target.min()), float(rows.target.max())],
        }
        count = sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(sizes))
        self._weights, self._gradient, self._mean, self._square, self._average = np.zeros(
            (5, count), np.float32
        )
        self._layers, self._slopes = _layers(self._weights, sizes), _layers(self._gradient, sizes)
        for matrix, _ in self._layers[:-1]:
            matrix[:] = self._rng.normal(0, len(matrix) ** -0.5, matrix.shape)
        self._batch = int(np.clip(len(rows.index) // UPDATES_A_ROUND, 64, 256))
        self._updates = 0
        self._snapshots: dict[str, Array] = {}

    def advance(self) -> None:
        rows = self._rows
        for batch in self._rng.integers(len(rows.target), size=(UPDATES_A_ROUND, self._batch)):
            outputs = _forward(self._layers, self._inputs[batch])
            weights = None if rows.weights is None else rows.weights[batch]
            gradient, _ = derivatives(self._loss, outputs[-1][:, 0] - rows.target[batch], weights)
            self._backward(outputs, gradient[:, None])
            self._adam()
        memory = max(1.0, self._updates / UPDATES_A_ROUND / 5)  # about the last fifth of training
        self._average += (self._weights - self._average) / np.float32(memory)
        # Dead units decay towards denormal numbers, on which arithmetic is many times slower.
        for values in (self._weights, self._mean, self._square):
            values[np.abs(values) < 1e-15] = 0

    def checkpoint(self) -> Array:
        self._snapshots[f"weights{self._updates // UPDATES_A_ROUND}"] = self._average.copy()
        return _output(self._saved, self._average, self._held_out)

    def save(self) -> Bundle:
        """Importance is the variance that each input would cause at the network's local slope."""
        sample = self._inputs[:: 1 + len(self._inputs) // 1000]
        first = self._backward(
            _forward(self._layers, sample), np.ones((len(sample), 1), np.float32)
        )
        effect = ((first @ self._layers[0][0].T) ** 2).mean(0) * sample.var(0)
        importance = np.bincount(self._saved["sources"], effect, len(self._rows.levels))
        return self._saved | self._snapshots | {"importance": importance}

    @staticmethod
    def predict(saved: Bundle, rounds: int, features: Array) -> Array:
        weights, output = saved[f"weights{rounds}"], np.empty(len(features), np.float32)
        for rows in blocks(len(features)):
            output[rows] = _output(saved, weights, expand(features[rows], saved))
        return output

    def _backward(self, outputs: list[Array], slope: Array) -> Array:
        """Fills the gradient, and returns the slope at the first layer's output."""
        for layer in reversed(range(len(self._layers))):
            matrix_slope, bias_slope = self._slopes[layer]
            np.matmul(outputs[layer].T, slope, out=matrix_slope)
            slope.sum(0, out=bias_slope)
            if layer:
                slope = np.dot(slope, self._layers[layer][0].T)
                slope *= outputs[layer] > 0
        return slope

    def _adam(self) -> None:
        self._updates += 1
        self._mean += 0.1 * (self._gradient - self._mean)
        self._square += 0.01 * (self._gradient**2 - self._square)
        rate = self._eta * (1 - 0.99**self._updates) ** 0.5 / (1 - 0.9**self._updates)
        self._weights *= 1 - self._eta * self._decay
        self._weights -= rate * self._mean / (np.sqrt(self._square) + 1e-6)


def _layers(flat: Array, sizes: list[int]) -> list[tuple[Array, Array]]:
    """Each layer's matrix and bias, as views of one flat array."""
    layers, start = [], 0
    for fan_in, fan_out in pairwise(sizes):
        block = flat[start : start + (fan_in + 1) * fan_out].reshape(fan_in + 1, fan_out)
        layers.append((block[:-1], block[-1]))
        start += block.size
    return layers


def _forward(layers: list[tuple[Array, Array]], inputs: Array) -> list[Array]:
    outputs = [inputs]
    for number, (matrix, bias) in enumerate(layers, 1):
        values = outputs[-1] @ matrix
        values += bias
        outputs.append(values if number == len(layers) else np.maximum(values, 0, out=values))
    return outputs


def _output(saved: Bundle, weights: Array, inputs: Array) -> Array:
    """Summed in double precision, so that a row's prediction does not depend on the rows beside it."""
    layers = _layers(weights.astype(np.float64), saved["sizes"])
    output = np.empty(len(inputs), np.float32)
    for rows in blocks(len(inputs)):
        output[rows] = _forward(layers, inputs[rows])[-1][:, 0]
    return output.clip(
        *saved["range"]
    )  # unlike a tree, it can run past any target that it has seen
