"""audit.json: when a result was made, by what, from what, and what it claimed."""

import hashlib
import platform
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_origin

from outfold.jobs import IN_MEMORY, Job
from outfold_tasks.records import Json
from outfold_tasks.versions import installed
from outfold_workers.process import usable_cores

AUDIT = "audit.json"
# Beside those that every step uses: they read the files, or are optional learners.
LIBRARIES = ("pandas", "pyarrow", "lightgbm", "catboost")


@dataclass(frozen=True)
class DataFile:
    option: str  # that named it
    name: str
    sha256: str  # of a file's bytes, a folder's files, or the cells of a table in memory
    bytes: int | None = None  # of a file


@dataclass(frozen=True)
class Claim:
    """What a model scored on held-out rows."""

    target: str
    metric: str
    score: float
    rows: int
    interval: tuple[float, float] | None = None  # at 95%
    other_scores: dict[str, float] = field(default_factory=dict)  # by other metrics


@dataclass(frozen=True)
class Audit:
    """That of a run from an earlier release has no time, data or rows."""

    kind: str
    versions: dict[str, str]
    options: Json
    claimed: Claim | None = None
    created: str | None = None  # in UTC
    data: list[DataFile] = field(default_factory=list)
    rows: int | None = None  # of the table that it learned from

    def learned_from(self, path: Path) -> bool:
        """Whether that file is, byte for byte, one with the targets that the job was given."""
        size = path.stat().st_size
        alike = [f for f in self.data if f.option in ("train", "truth", "oof") and f.bytes == size]
        return bool(alike) and _hash_of_file(path) in {file.sha256 for file in alike}


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def present_versions(of_steps: dict[str, str]) -> dict[str, str]:
    own = {"outfold": installed("outfold"), "python": platform.python_version()}
    versions = own | saved_versions(of_steps) | {name: installed(name) for name in LIBRARIES}
    return {name: version for name, version in versions.items() if version}


def saved_versions(of_steps: dict[str, str]) -> dict[str, str]:
    """From those of run.json, where Outfold's is a hash of its source."""
    return {"source" if name == "outfold" else name: v for name, v in of_steps.items()}


def shareable(options: Json) -> Json:
    """Those that decide the result. Files go by their names, since an export leaves its machine."""

    def without_folders(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(without_folders, value))
        return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value

    return {key: without_folders(v) for key, v in options.items() if key not in Job.placement}


def data_of(job: Job) -> list[DataFile]:
    """Every file or table that the job reads. Those among its `placement` are written."""
    data = []
    for option in (name for name in (*job.files, *job.maybe_files) if name not in job.placement):
        given = getattr(job, option)
        takes_several = get_origin(type(job).model_fields[option].annotation) is list
        for source in given if takes_several else [given]:
            if not isinstance(source, str | Path):
                if source is not None:
                    data.append(DataFile(option, IN_MEMORY, _hash_of_cells(source)))
            elif (path := Path(source).expanduser()).is_dir():
                data.append(DataFile(option, path.resolve().name, _hash_of_folder(path)))
            elif path.is_file():  # other text is a name, as of a policy
                data.append(DataFile(option, path.name, _hash_of_file(path), path.stat().st_size))
    return data


def _hash_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _hash_of_folder(folder: Path) -> str:
    """Of the parts of a table, or of a run's predictions."""
    parts = filter(Path.is_file, sorted(folder.rglob("*.parquet")))
    with ThreadPoolExecutor(usable_cores()) as pool:
        return hashlib.sha256("".join(pool.map(_hash_of_file, parts)).encode()).hexdigest()


def _hash_of_cells(source: Any) -> str:
    import pandas as pd  # slow to import

    from outfold.tables.stored import whole
    from outfold.tables.typed import from_memory

    sheet = from_memory(source)
    digest = hashlib.sha256(repr(sheet.names).encode())
    for column in map(whole, sheet.columns):
        digest.update(pd.util.hash_array(column.to_numpy()).tobytes())
    return digest.hexdigest()
