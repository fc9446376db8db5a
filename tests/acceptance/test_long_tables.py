"""Tables too long for a time limit or for the memory, with those lengths scaled down."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import outfold
from outfold.ensembles.inputs import sampling
from outfold.ensembles.inputs.training import read_training
from outfold.ensembles.jobs import EnsembleJob
from outfold.tables import limits, typed
from outfold_tasks.errors import InputError

ROWS, JUDGED = 3000, 512


@pytest.fixture
def long(monkeypatch):
    monkeypatch.setattr(sampling, "MIN_ROWS", JUDGED)
    monkeypatch.setattr(sampling, "CELLS_A_SECOND", 1)
    monkeypatch.setattr(typed, "LONG_ROWS", 1000)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=ROWS), "shop": rng.choice(list("abc"), ROWS)})
    frame["y"] = 3 * frame.x + rng.normal(0, 0.1, ROWS)
    frame = frame.assign(id=rng.permutation(ROWS), old=frame.y + rng.normal(size=ROWS))
    frame.to_parquet("long.parquet")
    return frame


def test_a_time_limit_judges_a_sample_and_keeps_every_row_in_its_place(long):
    options = {"models": [{"rounds": 30}], "id": "id", "baseline": "old", "by": ["shop"]}
    result = outfold.ensemble("long.parquet", "y", time_limit=4, chains=2, quiet=True, **options)
    assert any("at most 512 of the 3,000 rows" in note for note in result.record.notes)
    oof = result.oof
    assert oof[["id", "y"]].equals(long[["id", "y"]])
    assert oof.fold.notna().all()
    assert oof.blend.notna().sum() == JUDGED
    assert (oof.blend - oof.y).abs().mean() < 0.3
    judged = long[oof.blend.notna()]
    expected = (judged.old - judged.y).abs().mean()
    assert result.summary["incumbents"]["old"]["scores"]["mae"]["baseline"] == pytest.approx(
        expected
    )


def test_rare_events_keep_more_rows(long, monkeypatch):
    monkeypatch.setattr(sampling, "MIN_EVENTS", 50)
    rows = long.assign(y=np.arange(ROWS) % 30 == 0)
    training = read_training(EnsembleJob(train=rows, target="y", time_limit=4), [])
    assert len(training.rows) == ROWS // 2


def test_a_table_that_cannot_fit_is_refused_unread(long, monkeypatch):
    path = Path("long.parquet")
    path.write_bytes(b"PAR1" + bytes(5000) + path.read_bytes()[5004:])  # only its footer is whole
    monkeypatch.setattr(limits, "usable_memory", lambda: 1e6)
    with pytest.raises(InputError, match=r"3,000 rows .* needs about .* With a --time-limit"):
        outfold.ensemble(path, "y", out="run")
    assert not Path("run").exists()
