"""A trained model's settings, as result.json gives them and `[[models]]` takes them back.

A model refers to features by their places. Its settings name columns, so they suit any table that
has those columns.
"""

import json
from typing import Any

from outfold.ensembles.inputs.constraints import INTERACTION, MONOTONE, parsed
from outfold_tasks.learners import FROM
from outfold_tasks.records import Json


def portable(settings: Json, sources: list[str]) -> Json:
    """From a ModelSpec's JSON; settings that are portable already stay as they are.

    `sources` is the column behind each feature.
    """
    transformers = {
        kind: [sources[at] if isinstance(at, int) else at for at in features]
        for kind, features in settings["transformers"].items()
    }
    params = {name: _param(name, value, sources) for name, value in settings["params"].items()}
    learner = settings["learner"].partition(FROM)[0]
    return settings | {"learner": learner, "transformers": transformers, "params": params}


def without_columns(settings: Json, columns: set[str]) -> Json:
    """Portable settings with no mention of those columns. A transformer that had no others goes too."""

    def others(names: list[str]) -> list[str]:
        return [name for name in names if name not in columns]

    transformers = {
        kind: others(names)
        for kind, names in settings["transformers"].items()
        if others(names) or not names
    }
    params = dict(settings["params"])
    if MONOTONE in params:
        params[MONOTONE] = {name: params[MONOTONE][name] for name in others(params[MONOTONE])}
    if INTERACTION in params:
        params[INTERACTION] = list(filter(None, map(others, params[INTERACTION])))
    return settings | {"transformers": transformers, "params": params}


def _param(name: str, value: Any, sources: list[str]) -> Any:
    if name == MONOTONE and isinstance(value, str):
        return {sources[at]: sign for at, sign in enumerate(parsed(value, name)) if sign}
    if name == INTERACTION and isinstance(value, str):
        return [sorted({sources[at] for at in group}) for group in json.loads(value)]
    if name in (MONOTONE, INTERACTION) or not isinstance(value, list | dict):
        return value
    # In `[[models]]` a list is a grid and a table a range, so either is written as a grid of one.
    is_grid = isinstance(value, list) and len(value) == 1 and isinstance(value[0], list | dict)
    return value if is_grid else [value]
