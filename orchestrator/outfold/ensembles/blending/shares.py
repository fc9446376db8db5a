"""Which models earn a place in a blend, judged quickly on a sample of the rows."""

import numpy as np

from outfold.ensembles.inputs.rows import Rows, lacking
from outfold_tasks.blending.records import Problem
from outfold_tasks.blending.solver import solver_for
from outfold_tasks.values import Array, generator_for

HALVES = 4
MOST_ROWS, MOST_ROWS_OF_RARE_EVENTS = 12_000, 50_000


def shares(rows: Rows, oof: dict[str, Array], among: Array | None = None) -> dict[str, float]:
    """Each one's weight in a greedy blend, averaged over random halves of the rows that all predict."""
    usable = rows.live if among is None else rows.live & among
    for values in oof.values():
        usable &= ~lacking(values)
    if len(index := np.flatnonzero(usable)) < 2:
        return dict.fromkeys(oof, 1 / len(oof))
    rng, metric, strata = generator_for("shares"), rows.metric, rows.strata
    rarer = 0.5 if strata is None else 1 - np.bincount(strata[index]).max() / len(index)
    most = int(np.clip(MOST_ROWS * 0.2 / max(rarer, 1e-9), MOST_ROWS, MOST_ROWS_OF_RARE_EVENTS))
    index = rng.permutation(index)[:most]
    margins = np.stack([metric.margins(values[index]) for values in oof.values()], axis=-1)
    whole = solver_for(Problem(metric.spec, margins, rows.winsorised.take(index)))
    orders = (rng.permutation(len(index)) for _ in range(HALVES // 2))
    found = [whole.take(half).greedy for order in orders for half in np.array_split(order, 2)]
    return dict(zip(oof, np.mean(found, axis=0).tolist(), strict=True))
