"""Turns plain Python functions into cached machine code with numba."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import event, types
from numba.extending import lower_builtin, register_jitable, type_callable

from outfold_tasks import progress
from outfold_tasks.errors import InputError
from outfold_tasks.places import cache_folder
from outfold_tasks.versions import code_version

# Without zero-division checks and reference counts, LLVM can vectorise the loops.
# Nothing is called from C, and a wrapper for that is a second copy of the function to compile.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# Users' code may make arrays, and must not write past their ends.
PLUGIN_OPTIONS: dict[str, Any] = OPTIONS | {"_nrt": True, "boundscheck": True}
MOST_WAITING_SECONDS = 60  # for another process's compiling, as that process may have been stopped

_inlinable: set[Callable[..., Any]] = set()


def make_inlinable(function: Callable[..., Any], fastmath: tuple[str, ...] = ()) -> None:
    """Let compiled code call it, and all else in its module, which need not import numba itself."""
    module = sys.modules[function.__module__]
    if function in _inlinable:
        return
    siblings: list[Callable[..., Any]] = [
        f
        for _, f in inspect.getmembers(module, inspect.isfunction)
        if f.__module__ == module.__name__
    ]
    options = _options_for(function)
    for each in {function, *siblings} - _inlinable:
        _inlinable.add(each)
        register_jitable(forceinline=True, fastmath=set(fastmath), **options)(each)
        # What it names from other modules, or holds in its closure.
        named = (module.__dict__.get(name) for name in each.__code__.co_names)
        held = (cell.cell_contents for cell in each.__closure__ or ())
        for other in filter(inspect.isfunction, (*named, *held)):
            is_ours = other.__module__.startswith("outfold")
            if other not in siblings and (is_ours or each.__closure__):
                make_inlinable(other)


def _options_for(function: Callable[..., Any]) -> dict[str, Any]:
    is_ours = function.__module__.startswith(("outfold.", "outfold_tasks."))
    return OPTIONS if is_ours else PLUGIN_OPTIONS


def compile_as_lookup(function: Callable[..., Any]) -> None:
    """Compiles `function(table, i, j)` as `table[i, j]`, for records whose first stride is 8 bytes.

    numba's own look-up hides that stride from LLVM, which then cannot vectorise a loop over i.
    """

    def typer(table: Any, i: Any, j: Any) -> Any:
        return table.dtype

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table = context.make_array(signature.args[0])(context, builder, values[0])
        doubles = builder.bitcast(table.data, context.get_data_type(types.float64).as_pointer())
        record = builder.gep(doubles, [values[1]], inbounds=True)
        return builder.gep(builder.bitcast(record, table.data.type), [values[2]], inbounds=True)

    _inlinable.add(function)
    type_callable(function)(lambda context: typer)
    lower_builtin(function, types.Array, types.intp, types.intp)(lower)


def compile_as_opaque(function: Callable[..., Any]) -> None:
    """Compiles `function(number)` as that number, hiding from LLVM where it came from on AVX2.

    Its bits are combined with a weak constant of 0, which LLVM may hoist but may not fold.
    """

    def typer(number: Any) -> Any:
        return number

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number, features = values[0], context.codegen().magic_tuple()[2].split(",")
        if "+avx2" not in features or "+avx512f" in features:
            return number
        bits = ir.IntType(signature.args[0].bitwidth)
        if (zero := builder.module.globals.get(name := f"opaque_zero_{bits}")) is None:
            zero = ir.GlobalVariable(builder.module, bits, name)
            zero.linkage, zero.global_constant, zero.initializer = "weak", True, bits(0)
        hidden = builder.or_(builder.bitcast(number, bits), builder.load(zero))
        return builder.bitcast(hidden, number.type)

    _inlinable.add(function)
    type_callable(function)(lambda context: typer)
    lower_builtin(function, types.Number)(lower)


def compiled(function: Callable[..., Any], name: str, *inlined: str) -> Callable[..., Any]:
    """The function, compiled on first use and cached on disk under `name`.

    numba notices edits to the function's own file only, so the cache is named after the source of
    what it imports, and of the `inlined` modules.
    """
    function.__qualname__ = f"{name}_{code_version(function.__module__, *inlined)}"
    # nogil keeps the thread that renews a step's lease running.
    cached = numba.njit(cache=True, nogil=True, **OPTIONS)
    try:
        dispatcher = cached(function)
    except RuntimeError:  # neither the package's folder nor the home can be written
        numba.config.CACHE_DIR = str(cache_folder() / "numba")
        dispatcher = cached(function)
    compile_or_load, folder = dispatcher.compile, Path(dispatcher.stats.cache_path)

    def compile_once(signature: Any) -> Any:
        with _lock_unless_cached(folder, function.__qualname__):
            return compile_or_load(signature)

    dispatcher.compile = compile_once
    return cast(Callable[..., Any], dispatcher)


@contextmanager
def _lock_unless_cached(folder: Path, name: str) -> Iterator[None]:
    """Of the processes that need the same code at once, one compiles it and the others load that."""
    if any(folder.glob(f"*.{name}-*.nbi")):
        yield
        return
    from filelock import FileLock  # slow to import

    progress.report(progress.COMPILING)
    with ExitStack() as held:
        with suppress(OSError, NotImplementedError):  # without the lock, it only compiles again
            held.enter_context(FileLock(folder / f"{name}.lock", timeout=MOST_WAITING_SECONDS))
        yield
    progress.report(progress.RUNNING)


def check_types(function: Callable[..., Any], *arguments: object, returns: bool = True) -> None:
    """Raises InputError unless a user's function compiles and, if it `returns`, gives a number."""
    make_inlinable(function)
    name = function.__qualname__
    try:
        dispatcher = numba.njit(no_cpython_wrapper=True, **_options_for(function))(function)
        dispatcher.compile(tuple(map(numba.typeof, arguments)))
    except Exception as error:  # numba's own are of many kinds
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        cause = next(
            (line for line in lines if not line.startswith("Failed in")), type(error).__name__
        )
        raise InputError(
            f"{name} cannot be compiled: {cause.partition(' of type Record')[0][:200]}. Use only numbers, "
            "`math`, NumPy, the state that it declares, and the functions of its own file."
        ) from None
    result = dispatcher.nopython_signatures[0].return_type
    result = result.type if isinstance(result, types.optional) else result
    if returns and not isinstance(result, types.Integer | types.Float | types.Boolean):
        raise InputError(f"{name} cannot be compiled: it returns {result}. Return a number.")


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
