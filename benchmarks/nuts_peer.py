"""NumPyro's NUTS on the posterior that blending.py has saved. Prints its seconds, after compiling."""

import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer import MCMC, NUTS

folder = Path(sys.argv[1])
saved = {name: jnp.float32(values) for name, values in np.load(folder / "posterior.npz").items()}
columns = saved["rows"].T.copy()


def energy(position):
    # Less each row's value at the origin, or single precision would lose the sum.
    misfit = jnp.abs(saved["residuals"] - position @ columns) - jnp.abs(saved["residuals"])
    return misfit.sum() + ((saved["offset"] + saved["stretch"] @ position) ** 2).sum() / 2


# The whitening is its mass matrix, so a short warm-up, for the step size alone, is enough.
kernel = NUTS(potential_fn=energy, adapt_mass_matrix=False, step_size=0.4)
sampler = MCMC(kernel, num_warmup=80, num_samples=300, progress_bar=False)
draws = []
for chain in range(3):
    if chain == 1:
        started = time.perf_counter()
    start = jax.random.normal(jax.random.key(100 + chain), (len(columns),))
    sampler.run(jax.random.key(chain), init_params=start)
    draws.append(np.array(sampler.get_samples()))
print(time.perf_counter() - started)
np.save(folder / "draws.npy", draws[1:])
