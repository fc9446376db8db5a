"""A neural network, for smooth relations that trees follow in steps. With no hidden layer it is linear."""

from dataclasses import replace

import numpy as np

from outfold_tasks.errors import InputError, suggest
from outfold_tasks.features.expansion import BLOCK
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners.base import Fit, Learner, Loaded
from outfold_tasks.learners.network.descent import NetworkFit, SavedNetwork
from outfold_tasks.model_spec import ModelSpec, Params
from outfold_tasks.records import Packed, unpack
from outfold_tasks.values import Array

DEFAULTS: Params = {
    "width": 64,
    "layers": 3,
    "activation": "silu",
    "eta": 0.005,
    "decay": 0.05,
    "scale_rate": 2,
    "frequency": 0,
    "waves": 0,
    "dropout": 0,
}
ACTIVATIONS = ("silu", "relu")


class Network(Learner):
    patience = 8
    max_rounds = 4_000
    saves_each_checkpoint = True

    def start(self, model: ModelSpec, fold: Fold, held_out: Array, seed: int) -> Fit:
        return NetworkFit(DEFAULTS | model.params, fold, held_out, seed, model.switch)

    def load(self, saved: Packed, rounds: int) -> Loaded:
        network = unpack(SavedNetwork, saved)
        weights = network.at(rounds)

        def every_output(features: Array) -> Array:
            blocks = (features[at : at + BLOCK] for at in range(0, len(features), BLOCK))
            return np.concatenate(
                [network.outputs(weights, network.inputs(block)) for block in blocks]
            )

        def outputs(features: Array) -> Array:
            return network.picked(every_output(features), features)

        return Loaded(outputs, None if network.switch is None else every_output)

    def trimmed(self, saved: Packed, rounds: int) -> SavedNetwork:
        network = unpack(SavedNetwork, saved)
        return replace(network, weights={str(rounds): network.weights[str(rounds)]})

    def check(self, model: ModelSpec, trial: Fold) -> None:
        for name, value in model.params.items():
            if name not in DEFAULTS:
                raise InputError(f"A network has no parameter {name!r}. {suggest(name, DEFAULTS)}")
            low, high = (1 if name == "width" else 0), (0.9 if name == "dropout" else 4096)
            valid = isinstance(value, int | float) and low <= value <= high
            remedy = "a small positive number"
            if name == "activation":
                valid, remedy = value in ACTIVATIONS, " or ".join(ACTIVATIONS)
            if not valid:
                raise InputError(f"A network's {name} cannot be {value!r}. Give {remedy}.")


NETWORK = Network()
