"""A neural network, for smooth relations that trees follow in steps. With no hidden layer it is linear."""

from dataclasses import replace

import numpy as np

from outfold_tasks.errors import InputError, suggest
from outfold_tasks.features.expansion import BLOCK
from outfold_tasks.features.fold import Fold
from outfold_tasks.learners.base import Candidate, Fit, Learner, Loaded, Shape, one_of
from outfold_tasks.learners.model import Model, Params
from outfold_tasks.learners.network.descent import NetworkFit, SavedNetwork
from outfold_tasks.metrics.base import Style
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
PERIODIC: Params = {"eta": 0.02, "decay": 0.015, "frequency": 4}
SMOOTH: Params = {"eta": 0.005, "decay": 0.08, "scale_rate": 8}


class Network(Learner):
    patience = 8
    most_rounds = 4_000
    saves_each_checkpoint = True

    def start(self, model: Model, fold: Fold, held_out: Array, seed: int) -> Fit:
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

    def check(self, model: Model, trial: Fold) -> None:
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

    def defaults(self, shape: Shape) -> list[Candidate]:
        strong, medium, _ = shape.styles
        most = int(np.clip(shape.rows / 25, 30, 80))

        def model(style: Style, params: Params) -> Model:
            return replace(shape.model("network", style, "fair", params), most_rounds=most)

        gentle = {} if shape.robust and shape.rows >= 5000 else {"eta": 0.01}
        smooth, linear = model(strong, SMOOTH), model(strong, {"layers": 0, "eta": 0.03})
        periodic = model(medium, PERIODIC | gentle)
        found = [
            Candidate("net-periodic", periodic, 2),
            Candidate("net-smooth", smooth, 4),
            Candidate("linear", linear, 7),
        ]
        if shape.has_ratios:  # where they are noise it learns rows by heart, so it is a model apart
            found.append(
                Candidate("net-ratios", replace(periodic, ratios=True), 3.2, on_trial=True)
            )
        if shape.entities:
            entities = replace(
                model(strong, PERIODIC | {"frequency": 0, "decay": 0.03}), entities=shape.entities
            )
            found.append(Candidate("net-entities", entities, 1.2, on_trial=True))
        for word, trending in shape.with_trends(smooth).items():
            found.append(Candidate(f"net-{word}", trending, 3.5, on_trial=True))
        return found

    def variation(self, shape: Shape, rng: np.random.Generator) -> tuple[str, Model]:
        loss, style = one_of(rng, ("fair", "absolute")), one_of(rng, shape.styles)
        eta = one_of(rng, (0.003, 0.006, 0.012, 0.025))
        params: Params = {
            "layers": one_of(rng, (2, 3, 3, 4)),
            "width": one_of(rng, (48, 64, 96, 128)),
            "activation": one_of(rng, ("silu", "silu", "relu")),
            "frequency": one_of(rng, (0, 0.5, 2, 4, 8, 16)),
            "eta": eta,
            "decay": one_of(rng, (0.002, 0.015, 0.05, 0.15)),
            "scale_rate": round(one_of(rng, (0.02, 0.05)) / eta, 1),
            "dropout": one_of(rng, (0, 0, 0, 0.15)),
        }
        ratios = shape.has_ratios and rng.random() < 0.5
        return "net", replace(shape.model("network", style, loss, params), ratios=ratios)


NETWORK = Network()
