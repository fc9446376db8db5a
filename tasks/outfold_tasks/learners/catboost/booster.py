"""Training CatBoost. It cannot train a round at a time, so it trains ahead, in growing batches."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import catboost
import numpy as np
import pandas as pd

from outfold_tasks import progress
from outfold_tasks.errors import InputError
from outfold_tasks.features.categories import slots
from outfold_tasks.features.fold import Fold
from outfold_tasks.metrics.links import LINKS, logistic
from outfold_tasks.model_spec import Params
from outfold_tasks.records import Packed, unpack
from outfold_tasks.values import Array

MIN_BATCH = 100  # rounds
RATE = 0.08  # its own default depends on the number of rounds, which a pilot does not know
QUIET = {"thread_count": 1, "logging_level": "Silent", "allow_writing_files": False}
LOGGING = {"verbose", "silent"}  # which it refuses beside `logging_level`
# Format 2 saved no link, and took it from the start of the loss's name.
FORMAT_2_LINKS = {"Logloss": "logit", "CrossEntropy": "logit", "MultiClassOneVsAll": "logit"}
FORMAT_2_LINKS |= {"MultiClass": "softmax", "Poisson": "log", "Tweedie": "log"}


@dataclass(frozen=True)
class SavedCatBoost:
    booster: Array  # the bytes of CatBoost's own format
    levels: list[int]
    loss: str
    link: str | None = None


class CatBoostFit:
    def __init__(
        self, params: Params, rounds: int | None, link: str, fold: Fold, held_out: Array, seed: int
    ) -> None:
        defaults = {"random_seed": seed % 2**31, "learning_rate": RATE, "allow_const_label": True}
        self._params: Params = (
            defaults | {k: v for k, v in params.items() if k not in LOGGING} | QUIET
        )
        self._fixed_rounds, self._link, self._levels = rounds, link, fold.levels
        objective, self._held_out = fold.objective, held_out
        self._shape = objective.shape
        self._data = _pool(fold.features(), fold.levels, objective.labels, objective.weights)
        self._booster: catboost.CatBoost | None = None
        self._rounds = self._trained = 0
        self._stopped: Exception | None = None

    def advance(self) -> None:
        self._rounds += 1
        if self._rounds > self._trained:
            batch = self._fixed_rounds or max(MIN_BATCH, self._trained // 2)
            booster = catboost.CatBoost(self._params | {"iterations": batch})
            booster.fit(self._data, init_model=self._booster, callbacks=[self])
            if self._stopped:
                raise self._stopped
            self._booster, self._trained = booster, self._trained + batch
            self._params.pop("boost_from_average", None)  # later batches start from this one

    def after_iteration(self, _info: object) -> bool:
        """CatBoost calls this, and would turn an error in it into one of its own."""
        try:
            progress.report(f"round {self._rounds}")
        except Exception as error:
            self._stopped = error
        return not self._stopped

    def checkpoint(self) -> Array:
        if not len(self._held_out):
            return np.zeros((0, *self._shape), np.float32)
        return _outputs(
            self._booster, self._link, self._rounds, _pool(self._held_out, self._levels)
        )

    def save(self, checkpoints: list[int]) -> SavedCatBoost:
        assert self._booster
        details = self._booster.get_metadata()
        for key in {"model_guid", "train_finish_time", "training"} & set(details.keys()):
            del details[key]  # they differ from run to run
        with tempfile.TemporaryDirectory() as folder:
            self._booster.save_model(path := str(Path(folder, "model")))
            content = np.fromfile(path, np.uint8)
        return SavedCatBoost(content, self._levels, self._params["loss_function"], self._link)


def load(packed: Packed, rounds: int) -> Callable[[Array], Array]:
    saved = unpack(SavedCatBoost, packed)
    booster = catboost.CatBoost().load_model(blob=saved.booster.tobytes())
    link = saved.link or FORMAT_2_LINKS.get(saved.loss.partition(":")[0], "identity")
    return lambda features: _outputs(booster, link, rounds, _pool(features, saved.levels))


@contextmanager
def refusing() -> Iterator[None]:
    """Turns CatBoost's complaints about parameters into an InputError."""
    try:
        yield
    except (catboost.CatBoostError, TypeError) as error:
        cause = re.sub(r"\S+\.(cpp|h):\d+: ", "", " ".join(str(error).split())).rstrip(".")
        raise InputError(f"CatBoost refuses a parameter: {cause}. Correct the job file.") from None


def _pool(
    features: Array, levels: list[int], labels: Array | None = None, weights: Array | None = None
) -> catboost.Pool:
    """CatBoost takes categories only as whole numbers, so each column needs its own type."""
    columns = (
        slots(values, n) if n else values for values, n in zip(features.T, levels, strict=True)
    )
    categories = [at for at, count in enumerate(levels) if count]
    frame = pd.DataFrame(dict(enumerate(columns)))
    return catboost.Pool(frame, labels, cat_features=categories, weight=weights, thread_count=1)


def _outputs(booster: catboost.CatBoost, link: str, rounds: int, rows: catboost.Pool) -> Array:
    margins = np.asarray(booster.predict(rows, "RawFormulaVal", ntree_end=rounds, thread_count=1))
    if link == "mean-and-spread":
        return margins[:, 0]
    if link == "one-vs-all":
        outputs = logistic(margins)
        outputs /= outputs.sum(1, keepdims=True)
    else:
        outputs = LINKS[link].backward(margins)
    return outputs[:, 1] if outputs.shape[1:] == (2,) else outputs
