"""What can be told of a policy's code without running it."""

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
    return {name for function in reachable(functions) for name in _names(function.__code__)}


def uses_a_generator(functions: Iterable[Function]) -> bool:
    """Whether they draw from `np.random` or `random`, under any name."""
    reached = reachable(functions)
    values = [value for function in reached for value in globals_named(function).values()]
    sources = [type(value.__self__) if hasattr(value, "__self__") else value for value in values]
    modules = map(inspect.getmodule, sources)
    names = names_in(reached).union(*(module.__name__.split(".") for module in modules if module))
    return "random" in names


def globals_named(function: Function) -> dict[str, object]:
    known = function.__globals__
    return {name: known[name] for name in _names(function.__code__) if name in known}


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
        elif isinstance(constant, str):
            yield constant
