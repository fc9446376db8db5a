"""Making a job from a TOML file and the options that override it."""

import tomllib
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from outfold.jobs import Question, Settings, listed
from outfold_tasks.errors import InputError, suggest

J = TypeVar("J", bound=Question)


def make_job(
    kind: type[J],
    options: dict[str, Any],
    config: str | PathLike[str] | None = None,
    saved: dict[str, Any] | None = None,
) -> J:
    """`options` override the job file at `config`, and the settings that a run has `saved`."""
    given = {name: value for name, value in options.items() if value is not None}
    overridden = kind.overridden_by(given)
    from_file = _read(Path(config), kind) if config else {}
    given = _without(from_file, overridden) | given
    try:
        job = kind.model_validate(_without(saved or {}, overridden) | given)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise InputError(_explain(kind, problem)) from None
    job.accept([name for name in given if not _is_empty(getattr(job, name))])
    return job


def _without(settings: dict[str, Any], names: set[str]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in names}


def _is_empty(value: object) -> bool:
    """A caller may pass such a value for an option that it does not want."""
    return value is False or (isinstance(value, list) and not value)


def _read(path: Path, kind: type[Question]) -> dict[str, Any]:
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read the job file {path}: {error.strerror}. Check the path."
        ) from None
    except ValueError as error:
        raise InputError(
            f"The job file {path} is not valid TOML in UTF-8: {error}. Mend it."
        ) from None

    def beside_the_file(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(beside_the_file, value))
        return path.parent / Path(str(value)).expanduser()

    for name in settings:
        if "-" in name and (twin := name.replace("-", "_")) in settings:
            raise InputError(f"The job file {path} has both {name} and {twin}. Keep one.")
    settings = {name.replace("-", "_"): value for name, value in settings.items()}
    for name in settings.keys() & kind.maybe_files:
        found = ((value, beside_the_file(value)) for value in listed(settings[name]))
        settings[name] = [str(file) if file.is_file() else value for value, file in found]
    return settings | {
        name: beside_the_file(settings[name]) for name in {"out", *kind.files} & settings.keys()
    }


def _explain(kind: type[Question], problem: Any) -> str:
    place = [str(part) for part in problem["loc"] if not isinstance(part, int)]
    if not place:
        return f"{problem['ctx']['error']}."
    if problem["type"] == "extra_forbidden":
        owner: type[Settings] = kind
        if len(place) > 1:  # a table, or a list of tables
            table: Any = kind.model_fields[place[0]].annotation
            owner = (*get_args(table), table)[0]
        hint = suggest(place[-1], owner.model_fields)
        if "params" in owner.model_fields:
            hint += " XGBoost's own parameters go under `params`."
        return f"A {kind.kind} job has no key {'.'.join(place)!r}. {hint}"
    name = ".".join(place) if len(place) > 1 else f"--{place[0].replace('_', '-')}"
    if problem["type"] in ("missing", "too_short"):
        name = "a file" if place[0] in kind.files else name
        return f"The job needs {name}: {kind.model_fields[place[0]].description}."
    shown = "the value given" if place[0] == "broker" else repr(problem["input"])[:60]
    return f"{name} cannot be {shown}. {problem['msg']}."
