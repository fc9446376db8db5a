"""Small, lopsided tables get a finite result whose total is right, or a refusal before any work."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import outfold
from outfold import InputError
from outfold.ensembles.blending import chains

METRICS = ["poisson", "tweedie", "rmse", "rmsle", "mae", "quantile:0.9", "logloss", "auc"]
OPTIONS = {"exposure": "years", "weight": "w", "group": "g", "time": "t", "interval": 0.9}
FEW = [{"name": "trees"}, {"learner": "network", "params": {"layers": 0}}]


def lopsided(rng, rows, events, metric):
    frame = pd.DataFrame(rng.normal(size=(rows, 3)).round(3), columns=["a", "b", "c"])
    frame["years"], frame["w"] = rng.uniform(0.1, 1, rows), rng.exponential(size=rows) + 0.1
    frame["g"], frame["t"] = rng.integers(0, rows // 4, rows), np.arange(rows)
    sizes = {"poisson": rng.integers(1, 4, events), "logloss": 1, "auc": 1}
    frame["y"] = 0.0
    frame.loc[rng.choice(rows, events, replace=False), "y"] = sizes.get(
        metric, rng.lognormal(7, 1, events)
    )
    return frame


def check(frame, metric, options, **more):
    unused = [column for column in ("years", "w", "g", "t") if column not in options.values()]
    try:
        result = outfold.ensemble(
            frame, "y", metric=metric, drop=unused, test=frame, quiet=True, **options, **more
        )
    except InputError:
        assert not Path("runs").exists()
        return None
    for name in ("result.json", "charts.json"):
        json.loads((result.path / name).read_text(), parse_constant=pytest.fail)
    assert np.isfinite(result.predictions.to_numpy(float)).all()
    assert "nan" not in result.record.headline()
    if metric in ("poisson", "tweedie", "rmse", "logloss", "auc"):
        weights = frame.w if "weight" in options else 1
        predicted = result.predictions.iloc[:, -1 if result.classes else 0]
        assert (predicted * weights).sum() == pytest.approx((frame.y * weights).sum(), rel=0.25)
    return result


@pytest.mark.parametrize("seed", range(32))
def test_metrics_crossed_with_options(seed, capfd, monkeypatch):
    monkeypatch.setattr(chains, "EXTENSIONS", 0)  # some of these chains would never converge
    rng, metric = np.random.default_rng(seed), METRICS[seed % len(METRICS)]
    frame = lopsided(rng, rng.choice([40, 120, 400]), rng.integers(1, 6), metric)
    options = {name: value for name, value in OPTIONS.items() if rng.random() < 0.4}
    if metric in ("logloss", "auc", "rmsle"):
        options.pop("exposure", None)
    if metric in ("logloss", "auc"):
        options.pop("interval", None)
    check(frame, metric, options, models=FEW, folds=int(rng.integers(2, 6)), chains=4)
    assert "Warning:" not in capfd.readouterr().err  # as NumPy's, from a worker


@pytest.mark.parametrize(
    ("events", "options"), [(1, {"interval": 0.9}), (5, {"exposure": "years"})]
)
def test_the_default_models_give_a_result_for_a_few_claims(events, options):
    frame = lopsided(np.random.default_rng(0), 200, events, "poisson")
    result = check(frame, "poisson", options, folds=3)
    assert result.predictions.y.sum() == pytest.approx(frame.y.sum(), rel=0.1)
    assert "not clearly better than the constant" in result.record.headline()
