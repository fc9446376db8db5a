"""A user's own policy: a class, or a function that gives each arm an index, as `def mine(arm, t, c=1.0)`."""

import inspect
import math
from functools import cache
from typing import Any, NamedTuple

from outfold_tasks import plugins
from outfold_tasks.bandits import draws
from outfold_tasks.bandits.policies.base import Option, Policy
from outfold_tasks.bandits.policies.classes import GENERATOR_COST, policy_from_class
from outfold_tasks.bandits.policies.declaration import (
    METHODS,
    RULES,
    declaration_of,
    is_policy_class,
)
from outfold_tasks.bandits.policies.indices import mean_and_variance, offer_any
from outfold_tasks.bandits.policies.inspection import Function, uses_a_generator
from outfold_tasks.bandits.policies.tables import new_records
from outfold_tasks.bandits.state import State
from outfold_tasks.errors import InputError


class Arm(NamedTuple):
    """What a user's function is told of one arm, in one round of one replication."""

    mean: float
    variance: float
    pulls: float
    seen: float  # the pulls whose rewards have been fed back
    uniform: float  # fresh draws
    normal: float
    arms: int  # how many there are
    horizon: int


def policies_in(digest: str) -> dict[str, Any]:
    """The plug-in's public functions, and its classes that choose arms."""
    module = plugins.LOADED[digest]
    members = inspect.getmembers(module, lambda v: inspect.isfunction(v) or is_policy_class(v))
    return {
        name: member
        for name, member in members
        if member.__module__ == module.__name__ and not name.startswith("_")
    }


@cache
def custom_policy(digest: str, name: str) -> Policy:
    code = policies_in(digest)[name]
    if inspect.isclass(code):
        return policy_from_class(code)
    return _from_function(code, name, digest)


def _from_function(index: Function, name: str, digest: str) -> Policy:
    parameters = list(inspect.signature(index).parameters.values())
    if len(parameters) < 2 or not all(isinstance(p.default, int | float) for p in parameters[2:]):
        raise InputError(
            f"Write the policy as def {name}(arm, t), and give each further option a number as its default."
        )

    def choose(s: State, options: tuple[float, ...], t: int) -> None:
        s.round[0], faults = t, 0
        for arm in range(s.arms):
            for lane in range(s.lanes):
                luck = draws.bits(s.keys[lane], t, draws.POLICY + arm)
                uniform, normal = draws.uniform(draws.mix(luck)), draws.normal_pair(luck)[0]
                mean, pulls, seen = s.first[arm, lane], s.pulls[arm, lane], s.seen[arm, lane]
                told = Arm(
                    mean, s.second[arm, lane], pulls, seen, uniform, normal, s.arms, s.horizon
                )
                value = 1.0 * index(told, t, *options) if seen > 0 else 0.0
                faults += math.isnan(value)
                offer_any(s, arm, lane, value)
        if faults:
            raise ValueError("it gave an arm the index NaN")

    has_generator = uses_a_generator([index])
    return Policy(
        choose,
        mean_and_variance,
        start=lambda s, **settings: tuple(settings.values()),
        options=tuple(Option(p.name, p.default, math.inf, -math.inf) for p in parameters[2:]),
        cost=GENERATOR_COST if has_generator else 4,
        needs_squares=True,
        max_lanes=1 if has_generator else None,
        digest=f"{digest}_{name}",
    )


def check_compiles(digest: str, name: str) -> None:
    from outfold_tasks.compiling import check_types  # imports numba, which is slow

    code, policy = policies_in(digest)[name], custom_policy(digest, name)
    if not inspect.isclass(code):
        check_types(
            code, Arm(0.5, 0.25, 2.0, 2.0, 0.5, 0.0, 2, 10), 3, *policy.settings({}).values()
        )
        return
    declared = declaration_of(code)
    selves, _ = new_records(declared.fields, 1, lanes=2)
    arms, _ = new_records(declared.arm_fields, 2, lanes=2)
    samples = {"self": selves[0, 0], "arm": arms[0, 0], "arms": arms[0], "reward": 1.0, "t": 3}
    for kind, method in declared.methods.items():
        check_types(method, *map(samples.get, METHODS[kind]), returns=kind in RULES)
