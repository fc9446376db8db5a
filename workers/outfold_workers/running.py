"""Running one step inside a worker process, local or Celery."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import get_args, get_type_hints

from outfold_tasks import progress
from outfold_tasks.errors import Cancelled, JobFailed
from outfold_tasks.recent import MOST, Recent
from outfold_tasks.records import Json, from_json
from outfold_tasks.stopwatch import Stopwatch
from outfold_workers import artifacts
from outfold_workers.artifacts import Artifact

_verdicts: Recent[bool] = Recent()


def run(
    function: str,
    request: Json,
    inputs: dict[str, Artifact],
    output: Path,
    listener: Callable[[str], None],
) -> tuple[Artifact, str]:
    """The step's artifact, and a line about it."""
    call = resolve_name(function)
    kinds = _parameter_types(call)
    records: dict[str, object] = {
        name: checked(artifact).read(kinds[name]) for name, artifact in inputs.items()
    }
    watch = Stopwatch()

    def listen(text: str) -> None:
        watch.read()
        listener(text)

    with _reporting_to(listen):
        progress.report(progress.RUNNING)
        result = call(from_json(kinds["request"], request), **records)
    seconds = watch.read()
    return artifacts.write(result, output.parent, output.name, seconds), result.summary


class _ImportReporter:
    """Makes each import a sign of life: steps load their libraries late, which can take seconds."""

    def find_spec(self, *_: object, **__: object) -> None:
        with suppress(Cancelled):  # it would leave a library half imported
            progress.report("")


@contextmanager
def _reporting_to(listener: Callable[[str], None]) -> Iterator[None]:
    if not any(isinstance(finder, _ImportReporter) for finder in sys.meta_path):
        sys.meta_path.insert(0, _ImportReporter())
    token = progress.listener.set(listener)
    try:
        yield
    finally:
        progress.listener.reset(token)


@cache
def _parameter_types(call: Callable[..., object]) -> dict[str, type]:
    """Without the `| None` of an optional input."""
    return {name: (*get_args(hint), hint)[0] for name, hint in get_type_hints(call).items()}


def checked(artifact: Artifact) -> Artifact:
    artifact.path.stat()  # a file that has gone is not a damaged one
    if not is_sound(artifact):
        raise JobFailed(
            f"its input {artifact.digest[:12]} is damaged; run the job again to mend it"
        )
    return artifact


def is_sound(artifact: Artifact, just_hashed: bool = False) -> bool:
    """Hashes a file once for as long as it stays unchanged."""
    try:
        stamp = artifacts.stamp_of(artifact.path.stat())
    except FileNotFoundError:
        return False
    is_known = just_hashed or stamp == artifact.stamp
    return _verdicts.get(
        (artifact, stamp), MOST, lambda: is_known or artifacts.intact(artifact.path) == artifact
    )


def describe(error: Exception) -> str:
    text = " ".join(str(error).split("Stack trace")[0].split())
    return text if isinstance(error, JobFailed) else f"{type(error).__name__}: {text}"
