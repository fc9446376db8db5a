"""Each model's share of a quick blend, by which a search judges it."""

import numpy as np

from outfold.ensembles.inputs.rows import Rows, lacking
from outfold_tasks.blending.records import Problem
from outfold_tasks.blending.shortlist import greedy_shares, sample_rows
from outfold_tasks.values import Array


def shares(rows: Rows, oof: dict[str, Array], among: Array | None = None) -> dict[str, float]:
    """On the rows that every model predicts, or those of them that `among` marks."""
    usable = rows.live if among is None else rows.live & among
    for values in oof.values():
        usable &= ~lacking(values)
    if len(index := np.flatnonzero(usable)) < 2:
        return dict.fromkeys(oof, 1 / len(oof))
    index, metric = sample_rows(index, rows.strata), rows.metric
    margins = np.stack([metric.margins(values[index]) for values in oof.values()], axis=-1)
    problem = Problem(metric.spec, margins, rows.winsorised.take(index))
    return dict(zip(oof, greedy_shares(problem).tolist(), strict=True))
