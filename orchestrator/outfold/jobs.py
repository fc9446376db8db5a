"""What all jobs share. Each field is a command-line option, a job-file key and a Python argument."""

from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from outfold.tables.options import FileOptions
from outfold_tasks.errors import InputError

IN_MEMORY = "<in memory>"


def _source(value: Any) -> Any:
    return Path(value).expanduser() if isinstance(value, str | PathLike) else value


def _saved(value: Any) -> str:
    return str(value.resolve()) if isinstance(value, Path) else IN_MEMORY


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _matches(value: Any) -> list[Any]:
    """A pattern that no shell has expanded stands for every file that it matches."""
    found = []
    for source in listed(value):
        path = _source(source)
        is_pattern = isinstance(path, Path) and "*" in path.name and not path.exists()
        found += (is_pattern and sorted(path.parent.glob(path.name))) or [source]
    return found


def _text(value: Any) -> Any:
    return str(value) if isinstance(value, PathLike) else value


def _split(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


# A path, or from Python a DataFrame or an array.
Source = Annotated[
    Any, BeforeValidator(_source), PlainSerializer(_saved, when_used="json-unless-none")
]
Sources = Annotated[list[Source], BeforeValidator(_matches)]
Code = Annotated[
    Path,
    AfterValidator(Path.expanduser),
    PlainSerializer(lambda path: str(path.resolve()), when_used="json"),
]
Files = Annotated[list[Code], BeforeValidator(listed)]
Names = Annotated[list[str], BeforeValidator(listed)]
Floats = Annotated[list[float], BeforeValidator(_split)]


def option(default: Any, shown_as: str | None, description: str, **limits: Any) -> Any:
    """`shown_as` names the value in --help: "" for a flag, and None to keep it to the job file."""
    return Field(default, description=description, json_schema_extra={"as": shown_as}, **limits)


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        coerce_numbers_to_str=True,
    )


class Question(Settings):
    """Anything that reads files, and takes a job file."""

    kind: ClassVar[str]
    # Options that name files. The first one given names the default run folder.
    files: ClassVar[tuple[str, ...]] = ()
    maybe_files: ClassVar[tuple[str, ...]] = ()  # lists that hold names, or files
    # Giving one of these overrides whichever of them a job file gives.
    rivals: ClassVar[set[str]] = set()
    _given: frozenset[str] = frozenset()

    seed: int = option(0, "N", "the source of all randomness")
    decimal: Literal["point", "comma"] | None = option(
        None, "point|comma", "the decimal mark, if a file does not show it"
    )
    sheet: str | None = option(None, "NAME", "of a workbook; default, the largest visible one")
    quiet: bool = option(False, "", "show no progress or notes, only warnings")

    @property
    def file_options(self) -> FileOptions:
        return FileOptions(self.decimal, None, self.sheet)

    @classmethod
    def overridden_by(cls, options: Collection[str]) -> set[str]:
        """The keys of a job file that these options of a command or a call set aside."""
        return set(cls.rivals) if cls.rivals & set(options) else set()

    def accept(self, given: Collection[str]) -> None:
        """Notes which options the user gave just now, and checks that each will be used."""
        self._given = frozenset(given)
        self.check_given()

    def was_given(self, name: str) -> bool:
        """False for a default, and for what a resumed run had saved."""
        return name in self._given

    def check_given(self) -> None:
        """Calls `refuse_if_given` for each option that the others leave with no effect."""

    def refuse_if_given(self, name: str, reason: str) -> None:
        """`reason` completes "--name has no effect"."""
        if self.was_given(name):
            raise InputError(f"--{name.replace('_', '-')} has no effect {reason}. Leave it out.")


class Job(Question):
    """One that runs steps, and leaves a run folder."""

    queues: ClassVar[tuple[str, ...]]
    # Slow modules that the orchestrator will need at the end.
    preload: ClassVar[tuple[str, ...]] = ()
    # Options that change no result.
    placement: ClassVar[set[str]] = {
        "out",
        "broker",
        "store",
        "jobs",
        "lease",
        "step_timeout",
        "quiet",
    }
    # Options that only add work, and so keep the same default run folder.
    additions: ClassVar[set[str]] = set()

    out: Path | None = option(None, "DIR", "the run folder; the same one again reuses its steps")
    broker: str | None = option(
        None, "URL", "run on Celery workers (or set OUTFOLD_BROKER)", exclude=True, repr=False
    )
    store: Annotated[str | None, BeforeValidator(_text)] = option(
        None,
        "URL",
        "send data through this shared folder or s3:// bucket, not Redis (or set OUTFOLD_STORE)",
        exclude=True,
        repr=False,
    )
    jobs: int | None = option(None, "N", "local processes; default, one a core", ge=1, le=1024)
    lease: float = option(10.0, "SECONDS", "a silent worker loses its step after this long", ge=1)
    step_timeout: float = option(
        600.0, "SECONDS", "a step that makes no progress is restarted after this long", ge=1
    )

    @property
    def used_queues(self) -> tuple[str, ...]:
        """Those that this very job needs."""
        return self.queues

    @property
    def stages(self) -> list[str]:
        """The names of those that it expects before its report, so that progress can number them."""
        return []

    @classmethod
    def overridden_by(cls, options: Collection[str]) -> set[str]:
        places = {"jobs": {"broker", "store"}, "broker": {"jobs"}}
        return super().overridden_by(options).union(*(places.get(name, ()) for name in options))

    def check_given(self) -> None:
        super().check_given()
        if self.broker:
            self.refuse_if_given("jobs", "with --broker, whose workers have their own processes")


class JobWithDates(Job):
    """One whose tables' columns may be dates."""

    dates: Literal["dmy", "mdy"] | None = option(
        None, "dmy|mdy", "the order of day and month, if a column does not show it"
    )

    @property
    def file_options(self) -> FileOptions:
        return FileOptions(self.decimal, self.dates, self.sheet)
