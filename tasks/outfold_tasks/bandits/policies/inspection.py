"""What can be told of a policy's code without running it."""

import dis
import inspect
from collections.abc import Callable, Iterable, Iterator
from types import CodeType
from typing import Any

Function = Callable[..., Any]


def reachable(functions: Iterable[Function]) -> list[Function]:
    """These functions, and those of their own files that they call, however deeply."""
    reached = list(functions)
    for function in reached:
        for value in globals_named(function).values():
            helper: Any = getattr(value, "py_func", value)  # it may be compiled already
            is_local = inspect.isfunction(helper) and helper.__module__ == function.__module__
            if is_local and helper not in reached:
                reached.append(helper)
    return reached


def names_in(functions: Iterable[Function]) -> set[str]:
    """Every global, attribute and string that they or their helpers name."""
    codes = [code for function in reachable(functions) for code in _nested(function.__code__)]
    words = (word for code in codes for word in (*code.co_names, *code.co_consts))
    return {word for word in words if isinstance(word, str)}


def uses_a_generator(functions: Iterable[Function]) -> bool:
    """Whether they draw from `np.random` or `random`, under any name."""
    reached = reachable(functions)
    values = [value for function in reached for value in globals_named(function).values()]
    sources = [type(value.__self__) if hasattr(value, "__self__") else value for value in values]
    modules = map(inspect.getmodule, sources)
    names = names_in(reached).union(*(module.__name__.split(".") for module in modules if module))
    return "random" in names


def globals_named(function: Function) -> dict[str, object]:
    steps = (step for code in _nested(function.__code__) for step in dis.get_instructions(code))
    names = (step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    return {name: function.__globals__[name] for name in names if name in function.__globals__}


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
