"""Turns plain Python functions into cached machine code with numba."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event
from numba.extending import register_jitable

from outfold_tasks import progress
from outfold_tasks.errors import InputError
from outfold_tasks.places import cache_folder
from outfold_tasks.versions import code_version

# Without zero-division checks and reference counts, LLVM can vectorise the loops.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}

_inlinable: set[Callable[..., Any]] = set()


def make_inlinable(function: Callable[..., Any], fastmath: tuple[str, ...] = ()) -> None:
    """Let compiled code call it, and all else in its module, which need not import numba itself."""
    module = sys.modules[function.__module__]
    if function in _inlinable:
        return
    own: list[Callable[..., Any]] = [
        f
        for _, f in inspect.getmembers(module, inspect.isfunction)
        if f.__module__ == module.__name__
    ]
    for each in {function, *own} - _inlinable:
        _inlinable.add(each)
        register_jitable(forceinline=True, fastmath=set(fastmath), **OPTIONS)(each)
        # What it names from other modules, or holds in its closure.
        named = (module.__dict__.get(name) for name in each.__code__.co_names)
        held = (cell.cell_contents for cell in each.__closure__ or ())
        for other in filter(inspect.isfunction, (*named, *held)):
            if other not in own and (other.__module__.startswith("outfold") or each.__closure__):
                make_inlinable(other)


def compiled(function: Callable[..., Any], name: str, *inlined: str) -> Callable[..., Any]:
    """The function, compiled on first use and cached on disk under `name`.

    numba notices edits to the function's own file only, so the cache is named after the source of
    what it imports, and of the `inlined` modules.
    """
    function.__qualname__ = f"{name}_{code_version(function.__module__, *inlined)}"
    # nogil keeps the thread that renews a step's lease running.
    cached: Callable[..., Callable[..., Any]] = numba.njit(cache=True, nogil=True, **OPTIONS)
    try:
        return cached(function)
    except RuntimeError:  # neither the package's folder nor the home can be written
        numba.config.CACHE_DIR = str(cache_folder() / "numba")
        return cached(function)


def check_types(function: Callable[..., Any], *arguments: object) -> None:
    """Raises InputError unless a user's function compiles, and returns a number."""
    make_inlinable(function)
    try:
        float(numba.njit(**OPTIONS)(function)(*arguments))
    except Exception as error:  # numba's own are of many kinds
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        cause = next(
            (line for line in lines if not line.startswith("Failed in")), type(error).__name__
        )
        raise InputError(
            f"{function.__name__} cannot be compiled: {cause[:200]}. Use only numbers, `math` and the "
            "functions of its own file, and return a number."
        ) from None


class _Announcer(event.Listener):  # type: ignore[misc]
    """numba sends this event only when its disk cache has no answer."""

    depth = 0  # compiling a function compiles those that it calls

    def on_start(self, _event: object) -> None:
        self.depth += 1
        progress.report(progress.COMPILING)

    def on_end(self, _event: object) -> None:
        self.depth -= 1
        if not self.depth:
            progress.report(progress.RUNNING)


event.register("numba:compile", _Announcer())
