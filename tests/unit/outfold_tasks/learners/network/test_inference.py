import numpy as np
import pytest

from outfold_tasks.learners.network.inference import Inference
from outfold_tasks.learners.network.perceptron import Architecture, Pass, Weights
from outfold_tasks.vectors import LANES


@pytest.mark.parametrize(
    "layout",
    [
        Architecture(3, [1], "silu"),
        Architecture(4, [13, 40, 11], "relu", embedded=[3], vectors=5),
        Architecture(4, [16, 16, 3], "silu", periodic=[0, 2], embedded=[3], vectors=5),
    ],
)
def test_compiled_outputs_are_those_of_the_training_pass(layout):
    rng = np.random.default_rng(0)
    flat = rng.normal(size=layout.size).astype(np.float32)
    inputs = rng.normal(0, 5, (3 * LANES, layout.inputs)).astype(np.float32)
    inputs[:, layout.embedded] = rng.integers(5, size=(len(inputs), 1))
    wanted = Pass(layout, Weights(layout, flat.astype(float)), inputs).outputs.T
    tiles = inputs.reshape(3, LANES, -1).transpose(0, 2, 1).copy()
    found = Inference(layout, flat).outputs(tiles)
    assert found == pytest.approx(wanted, abs=3e-6 * wanted.std())
