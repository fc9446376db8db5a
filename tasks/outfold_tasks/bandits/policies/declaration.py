"""A policy written as a class: what it declares, and what it is told. docs/bandit.md is its manual."""

import inspect
from dataclasses import dataclass
from typing import get_type_hints

from outfold_tasks.bandits.policies.inspection import Function, names_in
from outfold_tasks.errors import InputError

# Each method's parameters. A policy has exactly one of the RULES.
METHODS = {
    "start": ("self", "arms"),
    "survey": ("self", "arm", "t"),
    "prepare": ("self", "arms", "t"),
    "index": ("self", "arm", "t"),
    "weight": ("self", "arm", "t"),
    "choose": ("self", "arms", "t"),
    "update": ("self", "arm", "reward", "t"),
}
RULES = ("index", "weight", "choose")


class Study:
    """What `self` is told. Only type checkers need a policy to inherit from it."""

    arms: int  # how many there are
    horizon: int


class KnownArm(Study):
    """What an arm is told, likewise."""

    number: int  # its place in `arms`
    pulls: float
    seen: float  # the pulls whose rewards have been fed back
    total: float  # of those rewards
    mean: float
    variance: float
    uniform: float  # fresh draws
    normal: float
    chance: float  # in `update`: the probability with which `weight` had it pulled


@dataclass(frozen=True)
class Field:
    kind: type  # int or float
    start: float = 0


@dataclass(frozen=True)
class Declaration:
    methods: dict[str, Function]
    options: dict[str, float]  # with their defaults
    fields: dict[str, Field]  # of `self`
    arm_fields: dict[str, Field]  # only those that its code names
    arm_state: tuple[str, ...]  # of those, the policy's own
    named_in_update: set[str]


def is_policy_class(value: object) -> bool:
    return inspect.isclass(value) and any(
        inspect.isfunction(getattr(value, rule, None)) for rule in RULES
    )


def declaration_of(cls: type) -> Declaration:
    methods = _methods(cls)
    named = names_in(methods.values())
    arm_class = getattr(cls, "Arm", object)
    fields, arm_state = _fields(cls, Study), _fields(arm_class, KnownArm)
    if "chance" in named - {*fields, *arm_state} and "weight" not in methods:
        raise InputError(f"{cls.__name__} reads `chance`, which only goes with a `weight` method.")
    known = {name: Field(kind) for name, kind in get_type_hints(KnownArm).items()}
    arm_fields = known | arm_state
    return Declaration(
        methods,
        {name: field.start for name, field in fields.items() if hasattr(cls, name)},
        {"arms": Field(int), "horizon": Field(int)} | fields,
        {name: field for name, field in arm_fields.items() if name in {"number", *named}},
        tuple(name for name in arm_state if name in named),
        names_in([methods["update"]] if "update" in methods else []),
    )


def _methods(cls: type) -> dict[str, Function]:
    methods: dict[str, Function] = dict(inspect.getmembers(cls, inspect.isfunction))
    for name, method in methods.items():
        if name not in METHODS:
            raise InputError(
                f"{cls.__name__}.{name} would never be called. A policy's methods are "
                f"{', '.join(METHODS)}; write a helper as a function outside the class."
            )
        if len(inspect.signature(method).parameters) != len(METHODS[name]):
            raise InputError(f"Write {cls.__name__}.{name} as {name}({', '.join(METHODS[name])}).")
    if sum(rule in methods for rule in RULES) != 1:
        raise InputError(f"Give {cls.__name__} exactly one of the methods {', '.join(RULES)}.")
    return methods


def _fields(cls: type, told: type) -> dict[str, Field]:
    """A number is a float unless it is annotated as an int or a bool."""
    values = {
        name: value
        for name, value in inspect.getmembers(cls)
        if not name.startswith("__") and not callable(value)
    }
    inherited = get_type_hints(told) if issubclass(cls, told) else {}
    kinds = dict.fromkeys(values, float) | get_type_hints(cls)
    fields = {}
    for name, kind in kinds.items():
        if name in inherited:
            continue
        place, start = f"{cls.__qualname__}.{name}", values.get(name, 0)
        if name in get_type_hints(told):
            raise InputError(f"{place} is one that Outfold fills in. Give yours another name.")
        if kind not in (float, int, bool) or not isinstance(start, int | float):
            raise InputError(
                f"{place} is not a number. Declare it as a float or an int; "
                "a number for each arm goes in an inner `class Arm`."
            )
        fields[name] = Field(float if kind is float else int, start)
    return fields
