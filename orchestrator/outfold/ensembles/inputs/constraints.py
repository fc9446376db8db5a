"""Translates the columns that a user's models name into features. A date is several features."""

import json
from dataclasses import replace
from typing import Any

from outfold.columns.features import Features
from outfold.columns.kinds import Column
from outfold.ensembles.jobs import Family
from outfold.tables.table import Table
from outfold_tasks.errors import InputError, some

MONOTONE, INTERACTION = "monotone_constraints", "interaction_constraints"


class Constraints:
    def __init__(
        self, table: Table, reserved: set[str], columns: list[Column], monotone: list[str]
    ) -> None:
        """`monotone` is the job's own option, which holds for every model."""
        self._table, self._columns = table, {column.name: column for column in columns}
        self._offered = [name for name in table.columns if name not in reserved]
        self._required: dict[str, int] = {}
        for name, sign in map(self._parse_option, monotone):
            if self._required.setdefault(name, sign) != sign:
                raise InputError(f"--monotone has {name!r} both up and down. Keep one.")

    def columns_for(self, families: list[Family]) -> list[Column]:
        """A date that must be monotone keeps its count of days alone: its months go up and down."""
        values = (v for f in families if MONOTONE in f.params for v in _grid(f.params[MONOTONE]))
        monotone = {
            name for value in values for name in self._directions(value)
        } | self._required.keys()
        return [
            replace(c, parts=["day"], compared=False)
            if c.kind == "date" and c.name in monotone
            else c
            for c in self._columns.values()
        ]

    def required_signs(self, features: Features) -> list[int] | None:
        """[feature] for the job's own option, if it has it."""
        return self._signs(self._required, features) if self._required else None

    def translated(self, family: Family, features: Features) -> Family:
        params = dict(family.params)
        if family.learner != "xgboost" and (named := params.keys() & {MONOTONE, INTERACTION}):
            raise InputError(f"{min(named)} is for the learner xgboost only. Leave it out.")
        if MONOTONE in params:
            values = [self._monotone(value, family, features) for value in _grid(params[MONOTONE])]
            params[MONOTONE] = values if len(values) > 1 else values[0]
        if INTERACTION in params:
            value = params[INTERACTION]
            is_grid = isinstance(value, list) and value and all(isinstance(v, str) for v in value)
            values = [self._interaction(v, features) for v in (value if is_grid else [value])]
            params[INTERACTION] = values if len(values) > 1 else values[0]
        transformers = {}
        for kind, columns in family.transformers.items():
            # One whose columns have all become unusable has nothing to work on.
            if (places := self._places(columns, features)) or not columns:
                transformers[kind] = places
        return family.model_copy(update={"params": params, "transformers": transformers})

    def _places(self, columns: list[int | str], features: Features) -> list[int]:
        """Each column's own feature. Earlier results give the features' places instead."""
        places, sources = [], features.sources
        for column in columns:
            if isinstance(column, int) and 0 <= column < len(sources):
                places.append(column)
            elif (name := self._table.find(str(column), "transformers")) in sources:
                places.append(sources.index(name))
            elif name not in self._offered:
                raise InputError(f"transformers names {name!r}, which is not a feature. Remove it.")
        return places

    def _monotone(self, value: Any, family: Family, features: Features) -> str:
        directions = self._directions(value)
        for name, sign in directions.items():
            if self._required.get(name, sign) != sign:
                raise InputError(f"{MONOTONE} and --monotone disagree about {name!r}. Keep one.")
            if len(self._columns[name].levels) > 2 and family.categories != "rank":
                raise InputError(
                    f"{MONOTONE} names {name!r}, whose categories have no order. Give it 0, or set "
                    'categories = "rank" to use their sorted order.'
                )
        return f"({','.join(map(str, self._signs(directions, features)))})"

    def _signs(self, directions: dict[str, int], features: Features) -> list[int]:
        signs = [0] * len(features.sources)
        for name, sign in directions.items():
            signs[features.sources.index(name)] = sign
        return signs

    def _parse_option(self, text: str) -> tuple[str, int]:
        wanted, _, direction = text.rpartition(":")
        if not (sign := {"up": 1, "down": -1}.get(direction.strip().lower())) or not wanted:
            raise InputError(
                f"--monotone cannot be {text!r}. Write it as COLUMN:up or COLUMN:down."
            )
        name = self._feature(wanted, "--monotone")
        if self._columns[name].kind in ("category", "text"):
            raise InputError(
                f"--monotone names {name!r}, whose categories have no order. Code them as numbers."
            )
        return name, sign

    def _directions(self, value: Any) -> dict[str, int]:
        """The constrained columns."""
        value = parsed(value, MONOTONE)
        if isinstance(value, list):
            names = list(self._columns) if len(value) == len(self._columns) else self._offered
            if len(value) > len(names):
                raise InputError(
                    f"{MONOTONE} has {len(value)} entries for {len(names)} columns "
                    f"({some(names, 10)}). Give one a column, or name them, as {{ {names[0]} = 1 }}."
                )
            value = dict(zip(names, value, strict=False))
        if not isinstance(value, dict) or any(sign not in (-1, 0, 1) for sign in value.values()):
            raise InputError(f"{MONOTONE} takes 1, 0 or -1 for each column, not {value!r}.")
        return {self._feature(name, MONOTONE): int(sign) for name, sign in value.items() if sign}

    def _interaction(self, value: Any, features: Features) -> str:
        groups = parsed(value, INTERACTION)
        if not isinstance(groups, list) or not all(isinstance(g, list | tuple) for g in groups):
            raise InputError(
                f'Write {INTERACTION} as lists of columns, such as [["a", "b"], ["c"]].'
            )
        by_place = dict(enumerate(self._offered))
        named = [{self._feature(str(by_place.get(c, c)), INTERACTION) for c in g} for g in groups]
        places = [[at for at, name in enumerate(features.sources) if name in g] for g in named]
        return json.dumps(places)

    def _feature(self, wanted: str, option: str) -> str:
        if (name := self._table.find(wanted, option)) not in self._columns:
            raise InputError(f"{option} names {name!r}, which is not a feature. Leave it out.")
        return name


def _grid(value: Any) -> list[Any]:
    """A list of numbers is one constraint, and a list of anything else a grid of them."""
    is_grid = isinstance(value, list) and not all(isinstance(v, int | float) for v in value)
    return list(value) if is_grid else [value]


def parsed(value: Any, option: str) -> Any:
    if not isinstance(value, str):
        return list(value) if isinstance(value, tuple) else value
    try:
        return json.loads(value.replace("(", "[").replace(",)", ")").replace(")", "]"))
    except ValueError:
        raise InputError(f"{option} cannot be {value!r}. Write it as a list.") from None
