import re

import numpy as np
import pandas as pd

import outfold
from outfold.ensembles.selection import untimed
from outfold.runs import progress


def test_progress_counts_the_steps_that_trials_may_add_and_numbers_the_stages(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    monkeypatch.setattr(untimed, "LARGE", 1)  # every model is on trial
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 3)), columns=["a", "b", "y"])
    frame["y"] += 3 * frame.a * frame.b
    outfold.ensemble(frame, "y", folds=3, chains=2, quiet=False)
    printed = capsys.readouterr().err

    titles = re.findall(r"^\w+ \(stage \d of \d\)", printed, re.MULTILINE)
    assert list(dict.fromkeys(titles)) == [
        "train (stage 1 of 3)",
        "blend (stage 2 of 3)",
        "report (stage 3 of 3)",
    ]
    taken = int(re.search(r"train .*: (\d+) steps in", printed)[1])
    totals = [int(total) for total in re.findall(r"train .* steps: \d+ of (\d+)", printed)]
    assert totals == sorted(totals, reverse=True)
    assert taken <= totals[-1] < totals[0]
