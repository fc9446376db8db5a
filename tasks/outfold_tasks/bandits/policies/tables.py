"""The memory of a policy that is written as a class.

Its methods see records, as in `arm.weight`. Underneath, each field of a record has its lanes side by
side, so a loop over lanes that calls a method vectorises.
"""

from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.draws import Bits
from outfold_tasks.bandits.policies.declaration import Declaration, Field
from outfold_tasks.bandits.state import State
from outfold_tasks.values import Array, aligned

# What each of an arm's fields is copied from, in the State.
SOURCES = {
    "pulls": "pulls",
    "seen": "seen",
    "total": "total",
    "mean": "first",
    "variance": "second",
}


class Tables(NamedTuple):
    # Records. Their strides overlap.
    selves: Array  # [lane, 1]
    arms: Array  # [lane, arm]
    pulled: Array  # [lane, 1] copies of the arms whose rewards are being fed back
    # The same memory, as [row, field, lane]. The row after the arms' is `pulled`.
    self_numbers: Array
    numbers: Array
    flat: Array  # `numbers`, in one dimension
    fresh: Array  # [field, lane] a new arm's
    self_floats: Array  # places among the fields of `self`
    # Places among an arm's fields.
    state: Array  # the policy's own
    floats: Array  # of those
    gathered: Array  # those that `update` names, and that the State does not hold
    copied: Array  # [pair, 2] a source, and the field that it fills
    copied_for_update: Array
    sources: tuple[Array, ...]  # [arm, lane] each, in the order of SOURCES
    uniform: int  # -1 if there is none
    normal: int
    chance: int

    values: Array  # [arm + 1, lane] an arm's indices, or the sums of the weights before each arm
    flat_values: Array
    totals: Array  # [lane] of the weights
    places: Array  # [lane] of one arm each, in a flat array
    choices: Array  # [slot, lane] each pull, until its feedback
    chances: Array  # [slot, lane] its probability


def record_in(table: Array, lane: int, row: int) -> Any:
    """The loop compiles this by `compile_as_lookup`."""
    return table[lane, row]


def new_records(fields: dict[str, Field], rows: int, lanes: int) -> tuple[Array, Array]:
    """Records [lane, row] at their starting values, and their memory [row, field, lane]."""
    kind = np.dtype(
        {
            "names": list(fields),
            "formats": [np.int64 if field.kind is int else np.float64 for field in fields.values()],
            "offsets": [8 * lanes * place for place in range(len(fields))],
            "itemsize": 8 * lanes * len(fields),
        },
        align=True,
    )
    numbers = aligned(rows + 1, len(fields), lanes)  # the last lane's record reaches past its row
    records: Array = np.ndarray((lanes, rows), kind, numbers, strides=(8, kind.itemsize))
    for name, field in fields.items():
        records[name] = field.start
    return records, numbers


def new_tables(declared: Declaration, lanes: int, s: State, **options: float) -> Tables:
    """`lanes` is compiled into the records, and is at least the State's."""
    selves, self_numbers = new_records(declared.fields, 1, lanes)
    records, numbers = new_records(declared.arm_fields, s.arms + 1, lanes)
    sizes = {"arms": s.arms, "horizon": s.horizon}
    for name, value in (options | sizes).items():
        selves[name] = value
    for name in sizes.keys() & declared.arm_fields.keys():
        records[name] = sizes[name]
    records["number"] = np.arange(s.arms + 1)

    places = {name: place for place, name in enumerate(declared.arm_fields)}
    updated = declared.named_in_update
    told = {name: place for name, place in places.items() if name not in declared.arm_state}
    gathered = (*declared.arm_state, "number", "uniform", "normal")
    values = aligned(s.arms + 1, s.lanes)

    def copied(names: Container[str]) -> Array:
        pairs = [(source, told[name]) for source, name in enumerate(SOURCES) if name in names]
        return np.array(pairs, np.int64).reshape(-1, 2)

    return Tables(
        selves,
        records[:, :-1],
        records[:, -1:],
        self_numbers,
        numbers,
        numbers.ravel(),
        numbers[0].copy(),
        _places(declared.fields, declared.fields, float),
        _places(declared.arm_fields, declared.arm_state),
        _places(declared.arm_fields, declared.arm_state, float),
        _places(declared.arm_fields, updated.intersection(gathered)),
        copied(told),
        copied(updated & told.keys()),
        tuple(getattr(s, source) for source in SOURCES.values()),
        told.get("uniform", -1),
        told.get("normal", -1),
        told.get("chance", -1),
        values,
        values.ravel(),
        aligned(s.lanes),
        aligned(s.lanes, kind=np.uint64),
        aligned(len(s.contexts), s.lanes, kind=np.uint64),
        aligned(len(s.contexts), s.lanes),
    )


def _places(fields: dict[str, Field], names: Container[str], kind: type | None = None) -> Array:
    wanted = [name in names and kind in (None, field.kind) for name, field in fields.items()]
    return np.flatnonzero(wanted)


def refresh_arms(s: State, tables: Tables, t: int) -> None:
    """Brings what the arms are told up to date, and starts the state of any new arm afresh."""
    numbers = tables.numbers
    for pair in range(len(tables.copied)):
        source, field = tables.sources[tables.copied[pair, 0]], Bits(tables.copied[pair, 1])
        for arm in range(s.arms):
            for lane in range(s.lanes):
                numbers[arm, field, lane] = source[arm, lane]
    if s.stale[0]:
        for field in tables.state:
            for arm in range(s.arms):
                for lane in range(s.lanes):
                    if s.born[arm, lane] == t:
                        numbers[arm, field, lane] = tables.fresh[field, lane]


def draw_for_arms(s: State, tables: Tables, t: int) -> None:
    for arm in range(s.arms):
        if tables.uniform >= 0:
            for lane in range(s.lanes):
                luck = draws.bits(s.keys[lane], t, draws.POLICY + arm)
                tables.numbers[arm, tables.uniform, lane] = draws.uniform(draws.mix(luck))
        if tables.normal >= 0:
            for lane in range(s.lanes):
                luck = draws.bits(s.keys[lane], t, draws.POLICY + arm)
                tables.numbers[arm, tables.normal, lane] = draws.normal_pair(luck)[0]


def gather_pulled(s: State, tables: Tables, slot: int) -> None:
    """Copies the arms that were pulled in that slot's round to the row `pulled`."""
    numbers, choices = tables.numbers, tables.choices[slot]
    for lane in range(s.lanes):
        tables.places[lane] = choices[lane] * Bits(tables.fresh.size) + Bits(lane)
    for field in tables.gathered:
        pulled, values = numbers[s.arms, field], tables.flat[field * numbers.shape[2] :]
        for lane in range(s.lanes):
            pulled[lane] = values[tables.places[lane]]
    for pair in range(len(tables.copied_for_update)):
        source = tables.sources[tables.copied_for_update[pair, 0]]
        field = Bits(tables.copied_for_update[pair, 1])
        for lane in range(s.lanes):
            numbers[s.arms, field, lane] = source[choices[lane], lane]
    if tables.chance >= 0:
        for lane in range(s.lanes):
            numbers[s.arms, tables.chance, lane] = tables.chances[slot, lane]


def scatter_pulled(s: State, tables: Tables) -> None:
    numbers = tables.numbers
    for field in tables.gathered:
        pulled, values = numbers[s.arms, field], tables.flat[field * numbers.shape[2] :]
        for lane in range(s.lanes):
            values[tables.places[lane]] = pulled[lane]
