"""Linear policies."""

import numpy as np
import pytest

from outfold_tasks.bandits.environments.contexts import ContextTable
from outfold_tasks.bandits.records import PackedArms, Replicate
from outfold_tasks.bandits.simulation import replicate
from outfold_tasks.records import pack


@pytest.mark.parametrize(("batch", "delay"), [(1, 0), (7, 3)])
def test_linucb_makes_the_textbooks_choices(batch, delay):
    rng = np.random.default_rng(0)
    contexts = np.column_stack([np.ones(300), rng.normal(size=(300, 3))])
    outcomes = contexts @ rng.normal(size=(4, 4)) + rng.normal(size=(300, 4))
    grams, totals, chosen = np.tile(2 * np.eye(4), (4, 1, 1)), np.zeros((4, 4)), []
    for t, x in enumerate(contexts, 1):
        solved = np.linalg.solve(grams, x)
        chosen.append(int(np.argmax((solved * totals).sum(1) + 0.7 * np.sqrt(solved @ x))))
        last = t - delay
        for row in range(last - batch, last) if last > 0 and last % batch == 0 else ():
            grams[chosen[row]] += np.outer(contexts[row], contexts[row])
            totals[chosen[row]] += outcomes[row, chosen[row]] * contexts[row]
    table = ContextTable(outcomes.mean(0), outcomes, contexts, in_order=True)
    request = Replicate(
        table.name, "linucb", {"alpha": 0.7, "ridge": 2}, 300, batch, False, 0, 0, 1, delay
    )
    played = replicate(request, PackedArms(pack(table), 1))
    assert played.pulls.tolist() == np.bincount(chosen).tolist()
    assert played.regrets[0] == pytest.approx(
        (outcomes.max(1) - outcomes[np.arange(300), chosen]).sum()
    )
