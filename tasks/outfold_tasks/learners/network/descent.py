"""Training a network.

It predicts with a running average of its weights, so it can stop at any round, and needs no schedule.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from outfold_tasks.features.expander import Expander
from outfold_tasks.features.expansion import Expansion
from outfold_tasks.features.fold import Fold
from outfold_tasks.features.network_inputs import fit_inputs
from outfold_tasks.learners.network.inference import Inference
from outfold_tasks.learners.network.perceptron import Architecture, Pass, Weights
from outfold_tasks.learners.network.soap import Soap
from outfold_tasks.model_spec import Params
from outfold_tasks.values import Array

UPDATES_A_ROUND = 12
BATCH = 512
BLOCK = 2048  # rows that are predicted at once, whose inputs then stay in the processor's cache
MAX_PERIODIC = 40
VECTOR_DECAY = 1.0  # a rare level's vector must fade between its rows


@dataclass(frozen=True)
class SavedNetwork:
    expansions: list[Expansion]
    layout: Architecture
    bounds: tuple[float, float]  # unlike a tree, it could run past any target that it has seen
    weights: dict[str, Array]  # by the round of each checkpoint, as one flat array
    switch: int | None = None  # the feature that is no input, but picks the output

    @cached_property
    def _expander(self) -> Expander:
        return Expander(self.expansions)

    def at(self, rounds: int) -> Callable[[Array], Array]:
        """From features to every output, by that checkpoint's weights."""
        return partial(self._outputs, Inference(self.layout, self.weights[str(rounds)]))

    def _outputs(self, inference: Inference, features: Array) -> Array:
        if len(features) > BLOCK:
            blocks = (features[at : at + BLOCK] for at in range(0, len(features), BLOCK))
            return np.concatenate([self._outputs(inference, block) for block in blocks])
        seen = features if self.switch is None else np.delete(features, self.switch, axis=1)
        outputs = inference.outputs(self._expander.tiles(seen))[: len(features)]
        if self.switch is not None:  # the first output is shared
            outputs = outputs[:, :1] + outputs[:, 1:]
        low, high = self.bounds
        return np.asarray(np.minimum(np.maximum(_as_labels(outputs), low), high, order="C"))

    def picked(self, outputs: Array, features: Array) -> Array:
        if self.switch is None:
            return outputs
        return np.asarray(outputs[np.arange(len(outputs)), features[:, self.switch].astype(int)])


class NetworkFit:
    def __init__(
        self, params: Params, fold: Fold, held_out: Array, seed: int, switch: int | None
    ) -> None:
        outputs = fold.objective.labels[0].size
        if switch is not None:
            self._heads = 1 + fold.all_features[fold.index, switch].astype(int)
            outputs, fold = 1 + fold.levels[switch], fold.without(switch)
        self._objective, self._dropout = fold.objective, params["dropout"]
        self._rng, self._rounds = np.random.default_rng(seed), 0
        layers = int(params["layers"])
        self._training = training = fit_inputs(fold, int(params["waves"]), straight=not layers)
        labels = fold.objective.labels[training.rows]
        layout = Architecture(
            inputs=training.inputs.shape[1],
            widths=[*[int(params["width"])] * layers, outputs],
            activation=params["activation"],
            periodic=training.numbers[:MAX_PERIODIC] if params["frequency"] else [],
            embedded=training.embedded,
            vectors=training.vectors,
        )
        self._saved = SavedNetwork(training.expansions, layout, fold.objective.bounds, {}, switch)
        self._held_out = held_out
        self.flat, self._average = np.zeros((2, layout.size), np.float32)
        self._weights = self._initial(params["frequency"])
        self.optimiser = self._optimiser(params)
        self._gradient = Weights(layout, self.optimiser.gradient)
        self._batch = int(np.clip(len(labels) // 64 * 8, 64, BATCH))

    def advance(self) -> None:
        rows = len(self._training.rows)
        for batch in self._rng.integers(rows, size=(UPDATES_A_ROUND, self._batch)):
            self.find_gradient(batch)
            self.optimiser.update()
        self.optimiser.flush()
        self._rounds += 1
        memory = max(1.0, self._rounds / 4)  # about the last quarter of training
        self._average += (self.flat - self._average) / np.float32(memory)

    def find_gradient(self, batch: Array) -> None:
        inputs, rows = self._training.inputs[batch], self._training.rows[batch]
        forward = Pass(self._saved.layout, self._weights, inputs, self._masks(len(batch)))
        outputs, slopes = forward.outputs, np.zeros_like(forward.outputs)
        if self._saved.switch is None:
            slopes[:] = self._objective.derivatives(_as_labels(outputs.T), rows)[0].T
        else:
            heads = self._heads[rows], np.arange(len(rows))
            gradient, _ = self._objective.derivatives(outputs[0] + outputs[heads], rows)
            slopes[0] = slopes[heads] = gradient
        forward.backward(slopes, self._gradient)

    def checkpoint(self) -> Array:
        self._saved.weights[str(self._rounds)] = self._average.copy()
        return self._saved.picked(self._saved.at(self._rounds)(self._held_out), self._held_out)

    def save(self, checkpoints: list[int]) -> SavedNetwork:
        weights = {key: self._saved.weights[key] for key in map(str, checkpoints)}
        return replace(self._saved, weights=weights)

    def _initial(self, frequency: float) -> Weights:
        weights, normal = Weights(self._saved.layout, self.flat), self._rng.normal
        for matrix in weights.matrices[:-1]:
            matrix[:] = normal(0, len(matrix) ** -0.5, matrix.shape)
        weights.scales[:] = 1
        weights.frequencies[:] = normal(0, frequency, weights.frequencies.shape)
        weights.phases[:] = self._rng.uniform(-np.pi, np.pi, weights.phases.shape)
        weights.mixes[:] = normal(0, 0.18, weights.mixes.shape)
        weights.vectors[:] = normal(0, 0.03, weights.vectors.shape)
        return weights

    def _optimiser(self, params: Params) -> Soap:
        layout = self._saved.layout
        rates = np.full(layout.size, params["eta"], np.float32)
        decays = np.full(layout.size, params["decay"], np.float32)
        Weights(layout, rates).scales[:] *= params["scale_rate"] if params["layers"] else 0
        decaying = Weights(layout, decays)
        for exempt in (*decaying.biases, decaying.frequencies, decaying.phases):
            exempt[:] = 0
        decaying.vectors[:] = min(VECTOR_DECAY, 0.5 / (params["eta"] or 1))
        return Soap(self.flat, rates, decays, lambda flat: Weights(layout, flat).matrices[:-1])

    def _masks(self, rows: int) -> list[Array]:
        """For each hidden layer: 0 for a dropped unit, and for the others a factor that makes up for it."""
        if not self._dropout:
            return []
        kept = 256 - round(256 * self._dropout)
        shapes = [(width, rows) for width in self._saved.layout.widths[:-1]]
        draws = (np.frombuffer(self._rng.bytes(math.prod(s)), np.uint8).reshape(s) for s in shapes)
        return [np.multiply(draw < kept, np.float32(256 / kept)) for draw in draws]


def _as_labels(outputs: Array) -> Array:
    """[row, output], or [row] if there is one."""
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs
