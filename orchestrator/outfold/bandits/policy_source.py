"""The text of a plug-in that holds policies which were given as Python objects."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any

from outfold_tasks.bandits import maths
from outfold_tasks.bandits.policies.declaration import Field, declaration_of
from outfold_tasks.bandits.policies.inspection import globals_named, reachable

HEADER = """from __future__ import annotations
import math
import random
from math import *
import numpy as np
"""


def source_of(policies: list[Callable[..., Any]]) -> str:
    """With the helper functions and the numbers of their files that they name."""
    classes = [policy for policy in policies if inspect.isclass(policy)]
    methods = [method for cls in classes for method in declaration_of(cls).methods.values()]
    functions = reachable([*methods, *(policy for policy in policies if policy not in classes)])
    named = {name: value for each in functions for name, value in globals_named(each).items()}
    lines = [HEADER]
    for name, value in named.items():
        if isinstance(value, int | float):
            lines.append(f"{name} = {value}")
        elif value is maths.exp or value is maths.log:
            lines.append(f"from {maths.__name__} import {value.__name__} as {name}")
    lines += [_text(function) for function in functions if function not in methods]
    return "\n".join([*lines, *map(_class_text, classes)])


def _text(function: Callable[..., Any]) -> str:
    return textwrap.dedent(inspect.getsource(function))


def _class_text(cls: type) -> str:
    """Put together from its parts, because a notebook keeps the source of functions only."""
    declared = declaration_of(cls)
    body = [
        _line(name, field, name in declared.options)
        for name, field in declared.fields.items()
        if name not in ("arms", "horizon")
    ]
    body += ["class Arm:", "    pass"]
    body += [f"    {_line(name, declared.arm_fields[name], True)}" for name in declared.arm_state]
    body += map(_text, declared.methods.values())
    return f"class {cls.__name__}:\n" + textwrap.indent("\n".join(body), "    ")


def _line(name: str, field: Field, with_value: bool) -> str:
    return f"{name}: {field.kind.__name__}" + (f" = {field.start}" if with_value else "")
