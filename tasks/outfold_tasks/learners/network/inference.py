"""A trained network's outputs, a vector of rows at a time. The loop is compiled.

Each row has a lane of its own, so no output depends on its batch, as it would with BLAS.
"""

from typing import NamedTuple

import numpy as np

from outfold_tasks.compiling import compiled, make_inlinable
from outfold_tasks.learners.network.perceptron import (
    EMBEDDING,
    FREQUENCIES,
    Architecture,
    Weights,
)
from outfold_tasks.values import Array
from outfold_tasks.vector_maths import at_least, cosine, exponential
from outfold_tasks.vectors import (
    LANES,
    as_integers,
    gather,
    item,
    load,
    multiply_add,
    spread,
    store,
)

UNITS = 8  # that are summed side by side, in registers


class Arrays(NamedTuple):
    periodic: Array  # [number] its input
    waves: Array  # [number, wave] its frequency, its phase, and its part in each of two mixes
    embedded: Array  # [category] its input
    vectors: Array
    widths: Array  # of the front and of each layer, which has whole groups of UNITS
    layers: Array  # for each group in turn: [1 + fan in, unit], the biases first


class Inference:
    def __init__(self, layout: Architecture, flat: Array) -> None:
        weights = Weights(layout, flat.astype(float))
        weights.matrices[0] *= weights.scales
        weights.matrices[0][layout.embedded] = 0  # a place is no amount
        widths = [layout.front, *(-(-width // UNITS) * UNITS for width in layout.widths)]
        layers = []
        for at, (matrix, bias) in enumerate(zip(weights.matrices, weights.biases, strict=True)):
            padded = np.zeros((1 + widths[at], widths[at + 1]))
            padded[: 1 + len(matrix), : len(bias)] = np.vstack([bias.T, matrix])
            layers.append(padded.reshape(len(padded), -1, UNITS).transpose(1, 0, 2).ravel())
        waves = weights.frequencies, weights.phases, weights.mixes.transpose(0, 2, 1)
        self._arrays = Arrays(
            np.array(layout.periodic, np.int64),
            np.concatenate(waves, axis=2).astype(np.float32, order="C"),
            np.array(layout.embedded, np.int64),
            weights.vectors.astype(np.float32),
            np.array(widths, np.int64),
            np.concatenate(layers).astype(np.float32),
        )
        self._is_relu, self._widest = layout.activation == "relu", max(widths)
        self._outputs = layout.widths[-1]

    def outputs(self, tiles: Array) -> Array:
        """[row, output], from the expander's tiles."""
        outputs = np.empty((self._outputs, len(tiles) * LANES), np.float32)
        # Each half has a vector to spare, which is read and not used. One more is for alignment.
        scratch = np.empty((2 * self._widest + 3) * LANES, np.float32)
        _forward(tiles, self._arrays, self._is_relu, scratch, outputs)
        return outputs.T


def forward(tiles: Array, network: Arrays, is_relu: bool, scratch: Array, outputs: Array) -> None:
    """The layers' activations are in turn at `seen` and at `made` in the scratch space."""
    widths, inputs = network.widths, tiles.shape[1] * LANES
    seen = -int(np.int64(scratch.ctypes.data // 4)) % LANES  # no vector straddles cache lines
    made = seen + (len(scratch) - LANES) // 2
    for tile in range(len(tiles)):
        for at in range(0, inputs, LANES):
            store(scratch, seen + at, load(tiles, tile * inputs + at))
        _embed(network, scratch, seen, seen + inputs)
        weight = 0
        for layer in range(1, len(widths)):
            fan_in, end = widths[layer - 1], made + widths[layer] * LANES
            for at in range(made, end, UNITS * LANES):
                _sum_units(network.layers, weight, fan_in, scratch, seen, at)
                weight += (1 + fan_in) * UNITS
            for at in range(made, end if layer < len(widths) - 1 else 0, LANES):
                sums = load(scratch, at)
                values = at_least(sums, 0.0) if is_relu else sums / (exponential(sums * -1) + 1)
                store(scratch, at, values)
            seen, made = made, seen
        for output in range(len(outputs)):
            values = load(scratch, seen + output * LANES)
            store(outputs, output * outputs.shape[1] + tile * LANES, values)


def _embed(network: Arrays, scratch: Array, inputs: int, at: int) -> None:
    """Writes the rest of the front, from `at` on."""
    waves = network.waves
    for number in range(len(network.periodic)):
        values = load(scratch, inputs + network.periodic[number] * LANES)
        first = second = spread(0.0)
        for wave in range(4 * FREQUENCIES * number, 4 * FREQUENCIES * (number + 1), 4):
            cosines = cosine(multiply_add(values, item(waves, wave), item(waves, wave + 1)))
            first = multiply_add(cosines, item(waves, wave + 2), first)
            second = multiply_add(cosines, item(waves, wave + 3), second)
        store(scratch, at, first)
        store(scratch, at + LANES, second)
        at += 2 * LANES
    for category in range(len(network.embedded)):
        places = as_integers(load(scratch, inputs + network.embedded[category] * LANES))
        for dimension in range(EMBEDDING):
            store(scratch, at, gather(network.vectors, dimension, places * EMBEDDING))
            at += LANES


def _sum_units(layers: Array, at: int, fan_in: int, scratch: Array, seen: int, made: int) -> None:
    """One group of UNITS, whose biases and weights start at `at`."""
    a = b = c = d = e = f = g = h = spread(0.0)
    values = spread(1.0)
    for below in range(fan_in + 1):
        a = multiply_add(values, item(layers, at), a)
        b = multiply_add(values, item(layers, at + 1), b)
        c = multiply_add(values, item(layers, at + 2), c)
        d = multiply_add(values, item(layers, at + 3), d)
        e = multiply_add(values, item(layers, at + 4), e)
        f = multiply_add(values, item(layers, at + 5), f)
        g = multiply_add(values, item(layers, at + 6), g)
        h = multiply_add(values, item(layers, at + 7), h)
        values, at = load(scratch, seen + below * LANES), at + UNITS
    for sums in (a, b, c, d, e, f, g, h):
        store(scratch, made, sums)
        made += LANES


make_inlinable(_embed)
_forward = compiled(forward, "forward")
# Loads or compiles the machine code now, so that no model's time includes that.
Inference(Architecture(1, [1], "relu"), np.zeros(3)).outputs(np.zeros((1, 1, LANES), np.float32))
