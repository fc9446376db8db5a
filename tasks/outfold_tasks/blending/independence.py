"""Metropolis-Hastings with proposals from a normal approximation, whatever the chain's state.

Where the posterior is nearly normal, most are accepted. They can also be scored together, in one
pass over the rows.
"""

from collections.abc import Callable

import numpy as np

from outfold_tasks import progress
from outfold_tasks.blending.metropolis import accepts
from outfold_tasks.blending.records import Chain
from outfold_tasks.blocks import in_blocks
from outfold_tasks.values import Array

WARM_UP = 10
BATCH = 128
# Of the proposals' t distribution, for each weight. Its tails are heavier than any posterior's here.
FREEDOM = 10

# From [proposal, model] whitened positions to their weights, energies and mean losses.
Score = Callable[[Array], tuple[Array, Array, Array]]


def sample_independently(
    score: Score, models: int, length: int, rng: np.random.Generator, earlier: Chain | None
) -> Chain:
    """Draws after a warm-up from a dispersed start, or after an earlier stretch of this chain."""
    count, freedom = 1 + length + (0 if earlier else WARM_UP), FREEDOM * models + 10
    positions = rng.standard_normal((count, models)) / np.sqrt(
        rng.chisquare(freedom, (count, 1)) / freedom
    )
    positions[0] = earlier.position if earlier else 1.2 * positions[0]
    candidates, (energies, losses) = np.empty_like(positions), np.empty((2, count))
    for batch in in_blocks(count, BATCH):
        progress.report(f"draw {batch.start}/{count}")
        candidates[batch], energies[batch], losses[batch] = score(positions[batch])
    energies -= (freedom + models) / 2 * np.log1p((positions**2).sum(1) / freedom)

    states = [0]
    for proposal, uniform in enumerate(rng.random(count - 1), 1):
        states.append(
            proposal if accepts(energies[states[-1]], energies[proposal], uniform) else states[-1]
        )
    kept = np.array(states[-length:])
    acceptance = np.count_nonzero(np.diff(states[-length - 1 :])) / length
    draws, losses = candidates[kept], losses[kept]
    return Chain(
        draws, losses, draws[losses.argmin()], float(losses.min()), acceptance, positions[kept[-1]]
    )
