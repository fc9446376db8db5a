"""What each mechanism gains: the test error without it, over the error with it. --only takes tables.

The first twelve default models are trained and finished, with no time limit, so the figures do not depend
on the machine. A mechanism that a table does not bring into play is left out of that table's row.
"""

from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np

import outfold
from common import arguments, scratch
from outfold.ensembles.model.postprocessing import POST_PROCESSORS
from outfold_tasks.portfolio import choosing
from tables import CLASS_TABLES, TABLES, load, score

TRAIN_ROWS, TEST_ROWS = 6000, 8000
OPTIONS = {"folds": 3, "chains": 4, "quiet": True}
TIMES = {"hotels": "arrival_date", "nlswork": "year", "movielens": "timestamp"}
DEFAULTS = choosing.defaults


def first_defaults(meta):
    return DEFAULTS(meta)[:12]


def without(test):
    return lambda model: None if test(model) else model


def swap(field, old, new):
    return lambda model: replace(model, **{field: new}) if getattr(model, field) == old else model


def without_ratios(model):
    if "ratios" not in model.transformers:
        return model
    return replace(model, transformers={}) if model.learner == "gp" else None


MODEL_CHANGES = {
    "ratios": without_ratios,
    "crosses": without(lambda model: model.categories == "crossed"),
    "entities": without(lambda model: "entities" in model.transformers),
    "trends": without(lambda model: "trend" in model.transformers),
    "gp": without(lambda model: model.learner == "gp"),
    "huber loss": swap("loss", "huber", "fair"),
    "auto-log": swap("transform", "auto-log", "none"),
}
NOTES = {"duplicates": "leans towards", "rounding": "are rounded"}  # by which each shows itself


def jobs():
    """Each one's table, metric and time column, and the mechanisms to try if not all."""
    tuning = [table for table in TABLES if table.tuned_on]
    yield from ((table, "mae", None, None) for table in tuning)
    yield from ((table, "logloss", None, None) for table in CLASS_TABLES if table.tuned_on)
    yield from ((t, "mae", TIMES[t.name], {"trends"}) for t in tuning if t.name in TIMES)


def gains(data, table, metric, time, wanted):
    frame = load(table, data).sample(frac=1, random_state=0)[: TRAIN_ROWS + TEST_ROWS]
    if time:
        frame = frame[: TRAIN_ROWS * 4 // 3].sort_values(time, kind="stable")
    cut = min(TRAIN_ROWS, len(frame) * 3 // 4)
    train, test, models = frame[:cut], frame[cut:], []

    def run(out, change=lambda model: model, dropped=None):
        def defaults(meta):
            models[:] = models or [default.model for default in first_defaults(meta)]
            return [
                replace(default, model=model, on_trial=False, needs_time=False)
                for default in first_defaults(meta)
                if (model := change(default.model))
            ]

        kept = {name: path for name, path in POST_PROCESSORS.paths.items() if name != dropped}
        with ExitStack() as stack:
            stack.enter_context(patch.object(choosing, "defaults", defaults))
            stack.enter_context(patch.object(POST_PROCESSORS, "paths", kept))
            result = outfold.ensemble(
                train, table.target, metric=metric, time=time, test=test, out=out, **OPTIONS
            )
        answers = result.predictions
        predicted = answers.iloc[:, 1:] if result.classes else answers[table.target]
        return score(metric, predicted.to_numpy(), test[table.target]), result.summary["notes"]

    with scratch() as folder:
        out = folder / "run"  # one folder, so that unchanged models are not trained again
        error, notes = run(out)
        for name, change in MODEL_CHANGES.items():
            if name in (wanted or MODEL_CHANGES) and list(map(change, models)) != models:
                yield name, run(out, change)[0] / error - 1
        for name, sign in NOTES.items():
            if not wanted and any(sign in note for note in notes):
                yield name, run(out, dropped=name)[0] / error - 1


def main():
    options, by_mechanism = arguments(__doc__), defaultdict(dict)
    for table, metric, time, wanted in jobs():
        if table.name in (options.only or [table.name]):
            for name, gain in gains(options.data, table, metric, time, wanted):
                by_mechanism[name][table.name] = gain
                print(f"{table.name}, {metric}, {name}: {gain:+.2%}", flush=True)
    print("\n| Mechanism | Tables | Mean gain | Largest | On |\n|---|---|---|---|---|")
    for name, by_table in by_mechanism.items():
        best, mean = max(by_table, key=by_table.get), np.mean(list(by_table.values()))
        print(f"| {name} | {len(by_table)} | {mean:.2%} | {by_table[best]:.2%} | {best} |")


if __name__ == "__main__":
    main()
