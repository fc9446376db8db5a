from types import SimpleNamespace

import numpy as np

from metric_cases import case
from outfold.ensembles.inputs.rows import Rows
from outfold.ensembles.model.postprocessing.base import FittingRows
from outfold.ensembles.model.postprocessing.rounding import Rounding
from outfold_tasks.metrics.base import Observed
from outfold_tasks.splitting import SPLITTERS
from outfold_tasks.splitting.base import SplitKeys


def test_a_value_is_common_only_if_several_groups_have_it():
    rng, target = np.random.default_rng(0), np.arange(100.0).repeat(3)
    predicted, live = target + rng.normal(0, 0.1, 300), np.ones(300, bool)

    def fitted(groups):
        splitter = SPLITTERS["grouped"].split(SplitKeys(live, groups=groups), 2, rng)
        rows = Rows(case("mae")[0], Observed(target, np.ones(300)), splitter, ~live)
        job = SimpleNamespace(rounding="auto", method=None)
        return Rounding.fit(FittingRows(job, None, rows, None, np.arange(300)), predicted)

    assert len(fitted(np.arange(300) % 100).values) == 100
    assert fitted(np.arange(300) // 3) is None
