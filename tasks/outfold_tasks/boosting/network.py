"""A small neural network, for the smooth relations that trees follow in steps.

Adam (Kingma and Ba 2015) trains it. It predicts with a running average of its weights, so it can
stop at any round without a learning-rate schedule. With no hidden layer it is a linear model.
"""

from itertools import pairwise

import numpy as np

from outfold_tasks.boosting.encoding import Rows, common_levels, slots, target_means
from outfold_tasks.boosting.losses import derivatives
from outfold_tasks.boosting.model import Model
from outfold_tasks.values import Array, Bundle

DEFAULTS = {"width": 96, "layers": 2, "eta": 0.004, "decay": 0.05, "waves": 0}
UPDATES_A_ROUND = 24
ONE_HOT_LEVELS = 32
BLOCK = 20_000  # rows expanded at once
KNOTS = np.linspace(0, 1, 33)


class Network:
    patience = 12
    most_rounds = 2_000

    def __init__(self, model: Model, rows: Rows, held_out: Array, seed: int) -> None:
        params = DEFAULTS | model.params
        self._eta, self._decay, self._loss = params["eta"], params["decay"], model.loss or "fair"
        self._rng, self._rows = np.random.default_rng(seed), rows
        self._saved, self._inputs, self._sources = _fit_inputs(rows, int(params["waves"]))
        self._held_out = _expand(held_out, self._saved)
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
        for batch in self._rng.integers(len(rows.index), size=(UPDATES_A_ROUND, self._batch)):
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
        importance = np.bincount(self._sources, effect, len(self._rows.levels))
        return self._saved | self._snapshots | {"importance": importance}

    @staticmethod
    def predict(saved: Bundle, rounds: int, features: Array) -> Array:
        # In double precision a row's prediction does not depend on the rows beside it.
        weights = saved[f"weights{rounds}"].astype(np.float64)
        blocks = np.array_split(features, 1 + len(features) // BLOCK)
        return np.concatenate([_output(saved, weights, _expand(block, saved)) for block in blocks])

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
    # Unlike a tree, a network can run far past any target that it has seen.
    return np.asarray(
        _forward(_layers(weights, saved["sizes"]), inputs)[-1][:, 0].clip(*saved["range"])
    )


def _fit_inputs(rows: Rows, waves: int) -> tuple[Bundle, Array, Array]:
    """How to expand the columns, the expanded training rows, and each input's source column."""
    saved: Bundle = {"levels": rows.levels, "waves": waves}
    features, honest_means = rows.features(), {}
    for column, levels in enumerate(rows.levels):
        values = features[:, column]
        if levels:
            saved[f"codes{column}"] = common_levels(values, levels, ONE_HOT_LEVELS)
            if levels > ONE_HOT_LEVELS:
                saved[f"means{column}"], honest_means[column] = target_means(values, levels, rows)
        else:
            saved[f"curve{column}"] = _curve(values[:: 1 + len(values) // 20_000])
    saved["gaps"] = np.isnan(features).any(0)
    widths = [_column_inputs(features[:1], c, saved).shape[1] for c in range(len(rows.levels))]
    inputs = _expand(features, saved)
    for column, means in honest_means.items():
        inputs[:, sum(widths[:column])] = means
    return saved, inputs, np.repeat(np.arange(len(widths)), widths)


def _curve(values: Array) -> Array:
    """A monotone map to unit scale, between the values and their ranks: it tames long tails."""
    known = np.sort(values[~np.isnan(values)]).astype(np.float64)
    if not len(known) or known[0] == known[-1]:
        return np.zeros((2, 1))
    knots = np.unique(np.quantile(known, KNOTS))
    ranks = (np.searchsorted(known, knots) + np.searchsorted(known, knots, "right")) / len(known)
    heights = np.arcsinh((knots - np.median(known)) / known.std()) + ranks
    mapped = np.interp(known, knots, heights)
    return np.stack([knots, (heights - mapped.mean()) / mapped.std()])


def _column_inputs(features: Array, column: int, saved: Bundle) -> Array:
    values, levels = features[:, column], saved["levels"][column]
    if not levels:
        curve = saved[f"curve{column}"]
        mapped = np.nan_to_num(np.interp(values, *curve)).astype(np.float32)
        # Waves of doubling frequency let a small network follow detail, as in a place or a date.
        octaves = range(min(saved["waves"], int(np.log2(curve.shape[1]))))
        parts = [mapped] + [
            f(mapped * 2 ** (k + 1)) / (k + 2) for k in octaves for f in (np.sin, np.cos)
        ]
        return np.column_stack([*parts, np.isnan(values)] if saved["gaps"][column] else parts)
    slot, codes = slots(values, levels), saved[f"codes{column}"]
    one_hot = codes[slot, None] == np.arange(np.isfinite(codes).sum())
    if f"means{column}" in saved:
        return np.column_stack([saved[f"means{column}"][slot], one_hot])
    return np.asarray(one_hot[:, 1:] if levels == 2 and not saved["gaps"][column] else one_hot)


def _expand(features: Array, saved: Bundle) -> Array:
    columns = range(features.shape[1])
    return np.hstack(
        [_column_inputs(features, c, saved).astype(np.float32) for c in columns], dtype=np.float32
    )
