"""Turns a policy that is written as a class into a Policy: the loops over lanes that call its methods."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.bookkeeping import find_cells
from outfold_tasks.bandits.draws import Bits
from outfold_tasks.bandits.policies.base import Option, Policy, no_terms, remember
from outfold_tasks.bandits.policies.declaration import Declaration, declaration_of
from outfold_tasks.bandits.policies.indices import mean_and_variance, offer_any
from outfold_tasks.bandits.policies.inspection import Function, uses_a_generator
from outfold_tasks.bandits.policies.tables import (
    Tables,
    draw_for_arms,
    gather_pulled,
    new_tables,
    record_in,
    refresh_arms,
    scatter_pulled,
)
from outfold_tasks.bandits.state import Ledger, State
from outfold_tasks.values import Array, fingerprint
from outfold_tasks.versions import code_version

LANES = 96
GENERATOR_COST = 100  # of a policy that draws from `np.random`, one replication at a time
Pass = Callable[[State, Tables, int], None]


def policy_from_class(cls: type, cost: float = 8) -> Policy:
    declared = declaration_of(cls)
    methods, told = declared.methods, declared.arm_fields
    # A generator is seeded for each replication, so replications cannot share it side by side.
    lanes = 1 if uses_a_generator(methods.values()) else LANES
    return Policy(
        _choosing(declared),
        mean_and_variance if told.keys() & {"mean", "variance"} else no_terms,
        start=partial(new_tables, declared, lanes),
        options=tuple(
            Option(name, default, math.inf, -math.inf, whole=declared.fields[name].kind is int)
            for name, default in declared.options.items()
        ),
        cost=cost if lanes > 1 else GENERATOR_COST,
        needs_squares="variance" in told,
        observe=_observing(methods["update"]) if "update" in methods else remember,
        forgets=False,
        max_lanes=lanes,
        digest=fingerprint(cls.__module__, cls.__name__, code_version(cls.__module__))[:16],
    )


def skip(s: State, tables: Tables, t: int) -> None:
    """In place of a pass that the policy does not need."""


def _choosing(declared: Declaration) -> Pass:
    methods = declared.methods
    draw = draw_for_arms if declared.arm_fields.keys() & {"uniform", "normal"} else skip
    start = _starting(methods["start"]) if "start" in methods else skip
    survey = _surveying(methods["survey"]) if "survey" in methods else skip
    prepare = _preparing(methods["prepare"]) if "prepare" in methods else skip
    rules = {"index": _by_index, "weight": _by_weight, "choose": _by_choice}
    decide = next(rules[name](methods[name]) for name in rules if name in methods)

    def choose_by_class(s: State, tables: Tables, t: int) -> None:
        s.round[0] = t
        refresh_arms(s, tables, t)
        draw(s, tables, t)
        start(s, tables, t)
        survey(s, tables, t)
        prepare(s, tables, t)
        decide(s, tables, t)
        slot = t % len(tables.choices)
        for lane in range(s.lanes):
            tables.choices[slot, lane] = s.choice[lane]

    return choose_by_class


def _starting(start: Function) -> Pass:
    def start_lanes(s: State, tables: Tables, t: int) -> None:
        for lane in range(s.lanes if s.stale[0] else 0):
            for arm in range(s.arms):
                if s.born[arm, lane] == t:
                    start(record_in(tables.selves, lane, 0), tables.arms[lane])
                    break

    return start_lanes


def _surveying(survey: Function) -> Pass:
    def survey_arms(s: State, tables: Tables, t: int) -> None:
        for arm in range(s.arms):
            for lane in range(s.lanes):
                survey(record_in(tables.selves, lane, 0), record_in(tables.arms, lane, arm), t)

    return survey_arms


def _preparing(prepare: Function) -> Pass:
    def prepare_lanes(s: State, tables: Tables, t: int) -> None:
        for lane in range(s.lanes):
            prepare(record_in(tables.selves, lane, 0), tables.arms[lane], t)

    return prepare_lanes


def _by_index(index: Function) -> Pass:
    def offer_indices(s: State, tables: Tables, t: int) -> None:
        faults = 0
        for arm in range(s.arms):
            for lane in range(s.lanes):
                policy, record = (
                    record_in(tables.selves, lane, 0),
                    record_in(tables.arms, lane, arm),
                )
                value = index(policy, record, t) if s.seen[arm, lane] > 0 else 0.0
                tables.values[0, lane] = value
            for lane in range(s.lanes):
                faults += math.isnan(tables.values[0, lane])
                offer_any(s, arm, lane, tables.values[0, lane])
        if faults:
            raise ValueError("it gave an arm the index NaN")

    return offer_indices


def _by_weight(weight: Function) -> Pass:
    def draw_by_weight(s: State, tables: Tables, t: int) -> None:
        for lane in range(s.lanes):
            tables.totals[lane] = 0.0
        for arm in range(s.arms):
            for lane in range(s.lanes):
                record = record_in(tables.arms, lane, arm)
                value = weight(record_in(tables.selves, lane, 0), record, t)
                total = tables.totals[lane] + (value if value >= 0 else math.nan)
                tables.totals[lane] = tables.values[arm + 1, lane] = total
        draw_in_proportion(s, tables, t)

    return draw_by_weight


def draw_in_proportion(s: State, tables: Tables, t: int) -> None:
    """Counts the running sums below a uniform draw. The two beside it give the arm's chance."""
    sums, totals, places, faults = tables.values, tables.totals, tables.places, 0
    for lane in range(s.lanes):
        faults += not ((totals[lane] > 1e-300) & (totals[lane] < math.inf))
        luck = draws.uniform(draws.bits(s.keys[lane], t, draws.POLICY + s.arms))
        s.best[lane], s.choice[lane] = luck * totals[lane], 0
    if faults:
        raise ValueError("a weight was NaN, infinite or negative, or all were 0")
    for first in range(1, s.arms, 5):  # five at a time, which saves stores
        for lane in range(s.lanes):
            passed = 0
            for step in range(5):  # the last sum is the total, which no draw reaches
                passed += sums[Bits(min(first + step, s.arms)), lane] <= s.best[lane]
            s.choice[lane] += Bits(passed)
    find_cells(s, places)
    before, after = tables.flat_values, tables.flat_values[s.lanes :]
    chances = tables.chances[t % len(tables.chances)]
    for lane in range(s.lanes):
        chances[lane] = after[places[lane]] - before[places[lane]]
    for lane in range(s.lanes):
        chances[lane] /= totals[lane]


def _by_choice(choose: Function) -> Pass:
    def ask_for_choices(s: State, tables: Tables, t: int) -> None:
        for lane in range(s.lanes):
            arm = choose(record_in(tables.selves, lane, 0), tables.arms[lane], t)
            if not (0 <= arm < s.arms and arm == int(arm)):
                raise ValueError("it chose NaN, or another number that is not a place in `arms`")
            s.choice[lane] = int(arm)
        if holds_nan(s, tables):  # comparisons with it would have decided the choice
            raise ValueError("its state holds NaN")

    return ask_for_choices


def holds_nan(s: State, tables: Tables) -> bool:
    count = 0
    for field in tables.self_floats:
        for lane in range(s.lanes):
            count += math.isnan(tables.self_numbers[0, field, lane])
    for field in tables.floats:
        for arm in range(s.arms):
            for lane in range(s.lanes):
                count += math.isnan(tables.numbers[arm, field, lane])
    return count > 0


def _observing(update: Function) -> Any:
    def update_pulled(
        s: State, ledger: Ledger, tables: Tables, cells: Array, rewards: Array, due: int, t: int
    ) -> None:
        slot = due % len(tables.choices)
        gather_pulled(s, tables, slot)
        selves, pulled = tables.selves, tables.pulled
        if due < t or s.stale[0]:  # the arm may have been replaced since
            for lane in range(s.lanes):
                if due >= ledger.born[cells[lane]]:
                    update(record_in(selves, lane, 0), record_in(pulled, lane, 0), rewards[lane], t)
        else:
            for lane in range(s.lanes):
                update(record_in(selves, lane, 0), record_in(pulled, lane, 0), rewards[lane], t)
        scatter_pulled(s, tables)

    return update_pulled
