"""A network's weights, and its forward and backward passes. Activations are [unit, row].

Its front follows RealMLP (Holzmüller et al. 2024): a learned periodic embedding for each number, a
learned vector for each level of a large category, and a learned scale for every input.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from outfold_tasks.values import Array

FREQUENCIES, MIXES = 8, 2  # a number's cosines, and the inputs that they are mixed into
EMBEDDING = 8


@dataclass(frozen=True)
class Architecture:
    inputs: int
    widths: list[int]  # of each hidden layer, and of the output
    activation: str  # silu or relu
    periodic: list[int] = field(default_factory=list)  # the inputs that get cosines
    embedded: list[int] = field(default_factory=list)  # those that hold a place among the vectors
    vectors: int = 0

    @property
    def front(self) -> int:
        """How many values the first layer sees."""
        return self.inputs + MIXES * len(self.periodic) + EMBEDDING * len(self.embedded)

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        numbers = len(self.periodic)
        layers = [(fan_in + 1, fan_out) for fan_in, fan_out in pairwise([self.front, *self.widths])]
        waves = numbers, FREQUENCIES, 1
        mixes = numbers, MIXES, FREQUENCIES
        return [*layers, (self.front, 1), waves, waves, mixes, (self.vectors, EMBEDDING)]

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes))


class Weights:
    """Views of one flat array."""

    def __init__(self, architecture: Architecture, flat: Array) -> None:
        ends = np.cumsum([math.prod(shape) for shape in architecture.shapes])
        parts = map(np.reshape, np.split(flat, ends[:-1]), architecture.shapes)
        *layers, self.scales, self.frequencies, self.phases, self.mixes, self.vectors = parts
        self.matrices = [layer[:-1] for layer in layers]  # [fan in, fan out]
        self.biases = [layer[-1:].T for layer in layers]


class Pass:
    """One batch [row, input] through the network, keeping what the backward pass needs."""

    def __init__(
        self,
        architecture: Architecture,
        weights: Weights,
        batch: Array,
        masks: Sequence[Array] | None = None,
    ) -> None:
        """Only with `masks`, for dropout in none or all of the hidden layers, can it go backward."""
        self._architecture, self._weights = architecture, weights
        self._front = self._embed(batch.T)
        self._seen, self._gates = [self._front * weights.scales], list[Array]()
        for layer, (matrix, bias) in enumerate(zip(weights.matrices, weights.biases, strict=True)):
            self.outputs: Array = matrix.T @ self._seen[-1]
            self.outputs += bias
            if layer < len(architecture.widths) - 1:
                self._activate(self.outputs, masks)

    def backward(self, slopes: Array, gradient: Weights) -> None:
        """From the loss's slopes in the outputs, fills `gradient`."""
        weights, ones = self._weights, np.ones((slopes.shape[1], 1), slopes.dtype)
        for layer in reversed(range(len(weights.matrices))):
            np.matmul(self._seen[layer], slopes.T, out=gradient.matrices[layer])
            gradient.biases[layer][:] = slopes @ ones
            slopes = np.dot(weights.matrices[layer], slopes)
            if layer:
                slopes *= self._gates[layer - 1]
        gradient.scales[:] = (slopes * self._front) @ ones
        slopes *= weights.scales
        _, mixed, looked_up = self._split(slopes)
        if self._architecture.periodic:
            gradient.mixes[:] = mixed @ self._cosines.transpose(0, 2, 1)
            turning = weights.mixes.transpose(0, 2, 1) @ mixed
            turning *= np.sin(self._angles)
            gradient.phases[:] = turning @ -ones
            gradient.frequencies[:] = turning @ -self._numbers[:, :, None]
        if self._architecture.embedded:
            cells = self._places[:, None] * EMBEDDING + np.arange(EMBEDDING)[:, None]
            gradient.vectors[:] = 0
            np.add.at(gradient.vectors.reshape(-1), cells.ravel(), looked_up.ravel())

    def _embed(self, inputs: Array) -> Array:
        architecture, weights = self._architecture, self._weights
        front = np.empty((architecture.front, inputs.shape[1]), weights.scales.dtype)
        plain, mixed, looked_up = self._split(front)
        plain[:] = inputs
        if architecture.periodic:
            self._numbers = plain[architecture.periodic]
            self._angles = (weights.frequencies * self._numbers[:, None]).astype(
                np.float32, copy=False
            )
            self._angles += weights.phases
            self._cosines = np.cos(self._angles)
            np.matmul(weights.mixes, self._cosines, out=mixed)
        if architecture.embedded:
            self._places = plain[architecture.embedded].astype(np.intp)
            plain[architecture.embedded] = 0
            looked_up[:] = weights.vectors[self._places].transpose(0, 2, 1)
        return front

    def _split(self, front: Array) -> tuple[Array, Array, Array]:
        """Views: [input, row], [number, mix, row] and [category, dimension, row]."""
        architecture, rows = self._architecture, front.shape[1]
        end = architecture.inputs + MIXES * len(architecture.periodic)
        return (
            front[: architecture.inputs],
            front[architecture.inputs : end].reshape(len(architecture.periodic), MIXES, rows),
            front[end:].reshape(len(architecture.embedded), EMBEDDING, rows),
        )

    def _activate(self, values: Array, masks: Sequence[Array] | None) -> None:
        if self._architecture.activation == "relu":
            gate = (values > 0).astype(np.float32)
        else:
            gate = np.tanh(np.multiply(values, 0.5, dtype=np.float32))
            gate *= 0.5
            gate += 0.5
        values *= gate
        self._seen.append(values)
        if masks is None:
            return
        if self._architecture.activation == "silu":
            gate += values * (1 - gate)
        if masks:
            values *= masks[len(self._gates)]
            gate *= masks[len(self._gates)]
        self._gates.append(gate)
