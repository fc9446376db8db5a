import numpy as np

from outfold_tasks.learners.network.soap import Soap


def test_soap_gets_further_along_a_narrow_valley_than_adam():
    rng = np.random.default_rng(0)
    inputs = (rng.normal(size=(4000, 12)) * np.geomspace(1, 0.03, 12)) @ np.linalg.qr(
        rng.normal(size=(12, 12))
    )[0]
    truth = rng.normal(size=(12, 3))

    def error(matrices):
        weights = np.zeros(36, np.float32)
        soap = Soap(weights, np.full(36, 0.02, np.float32), np.zeros(36, np.float32), matrices)
        for _ in range(400):
            soap.gradient[:] = (inputs.T @ inputs @ (weights.reshape(12, 3) - truth)).ravel()
            soap.update()
        return np.abs(weights.reshape(12, 3) - truth).mean()

    assert error(lambda flat: [flat.reshape(12, 3)]) < 0.75 * error(lambda flat: [])
