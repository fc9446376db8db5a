"""A smooth posterior is nearly normal, so its chains take independent proposals."""

from dataclasses import dataclass

import numpy as np

from outfold_tasks import progress
from outfold_tasks.blending.independence import sample_independently
from outfold_tasks.blending.posterior import Posterior
from outfold_tasks.blending.records import Chain
from outfold_tasks.blending.smooth.surface import Surface
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Approximation:
    posterior: Posterior
    mode: Array  # [model]; w = mode + basis @ u
    basis: Array  # [model, model]
    offset: float  # from a total over the rows' count to the mean loss


def approximate(surface: Surface, posterior: Posterior) -> tuple[Array, Array]:
    """The mode, and the root of the covariance there."""

    def energy(weights: Array) -> float:
        return surface.total(weights) / posterior.scale + float(posterior.prior_energy(weights))

    mode = posterior.centre
    for _ in range(20):
        progress.report("finding the posterior's shape")
        gradient, hessian = surface.derivatives(mode)
        basis = posterior.basis(hessian)
        whitened = basis.T @ (gradient / posterior.scale + posterior.prior_slope(mode))
        if whitened @ whitened < 1e-3:
            break
        step, before = basis @ whitened, energy(mode)
        while np.abs(step).max() > 1e-12 and energy(mode - step) > before:
            step /= 2
        mode = mode - step
    return mode, basis


def sample(
    surface: Surface,
    shape: Approximation,
    length: int,
    rng: np.random.Generator,
    earlier: Chain | None,
) -> Chain:
    def score(positions: Array) -> tuple[Array, Array, Array]:
        weights, posterior = shape.mode + positions @ shape.basis.T, shape.posterior
        totals = surface.totals(weights)
        energies = totals / posterior.scale + posterior.prior_energy(weights)
        return weights, energies, totals / surface.rows + shape.offset

    return sample_independently(score, len(shape.mode), length, rng, earlier)
