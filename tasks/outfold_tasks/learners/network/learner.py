"""A neural network, for smooth relations that trees follow in steps. With no hidden layer it is linear."""

from dataclasses import replace
from typing import TYPE_CHECKING

from outfold_tasks.features.fold import Fold
from outfold_tasks.learners.base import Fit, Learner, Loaded
from outfold_tasks.learners.ranges import Between, OneOf, Ranges
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.records import Packed, unpack
from outfold_tasks.values import Array

if TYPE_CHECKING:
    from outfold_tasks.learners.network.descent import SavedNetwork

PARAMETERS = Ranges(
    "network",
    {
        "width": Between(64, 1, 4096),
        "layers": Between(3, 0, 4096),
        "activation": OneOf("silu", "relu"),
        "eta": Between(0.005, 0, 4096),
        "decay": Between(0.05, 0, 4096),
        "scale_rate": Between(2, 0, 4096),
        "frequency": Between(0, 0, 4096),
        "waves": Between(0, 0, 4096),
        "dropout": Between(0, 0, 0.9),
    },
)


class Network(Learner):
    libraries = ("numpy", "numba")
    patience = 8
    max_rounds = 4_000
    saves_each_checkpoint = True
    slow_import = "outfold_tasks.learners.network.descent"

    def start(self, model: ModelSpec, fold: Fold, held_out: Array, seed: int) -> Fit:
        from outfold_tasks.learners.network.descent import NetworkFit  # imports numba

        return NetworkFit(
            PARAMETERS.with_defaults(model.params), fold, held_out, seed, model.switch
        )

    def load(self, saved: Packed, rounds: int) -> Loaded:
        network = self.trimmed(saved, rounds)
        every_output = network.at(rounds)

        def outputs(features: Array) -> Array:
            return network.picked(every_output(features), features)

        return Loaded(outputs, None if network.switch is None else every_output)

    def trimmed(self, saved: Packed, rounds: int) -> "SavedNetwork":
        from outfold_tasks.learners.network.descent import SavedNetwork

        network = unpack(SavedNetwork, saved)
        return replace(network, weights={str(rounds): network.weights[str(rounds)]})

    def check(self, model: ModelSpec, trial: Fold) -> None:
        PARAMETERS.check(model.params)


NETWORK = Network()
