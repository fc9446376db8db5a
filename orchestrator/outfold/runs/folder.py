"""The run folder: the truth about a job. docs/reference.md lists its files."""

import json
import re
import secrets
import time
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from outfold.jobs import IN_MEMORY, Job
from outfold.runs import publishing
from outfold.runs.audit import AUDIT, Audit
from outfold.runs.publishing import EARLIER, RESULTS
from outfold.runs.status import Status
from outfold.tables.writing import write_json, write_text
from outfold_tasks.catalog import versions
from outfold_tasks.errors import InputError
from outfold_tasks.records import Json, from_json, to_json
from outfold_tasks.values import fingerprint
from outfold_workers import artifacts
from outfold_workers.artifacts import PARTIAL, Artifact

FORMAT = 3
LOCK, CANCEL = ".lock", "cancel"
STARTING_LOG = ".outfold-log"


def default_path(job: Job) -> Path:
    """The same question gets the same folder, and a different one never overwrites it."""
    question = job.model_dump(
        mode="json", exclude=job.placement | job.additions, exclude_unset=True
    )
    text = json.dumps(question)
    subject = next((question[k] for k in job.files if isinstance(question.get(k), str)), "")
    name = re.sub(r"\W+", "-", Path(subject.replace(IN_MEMORY, "")).name.split(".")[0])[:40]
    tag = secrets.token_hex(4) if IN_MEMORY in text else fingerprint(question)[:8]
    return Path("runs", "-".join(filter(None, (job.kind, name, tag))))


def belongs_to_a_run(path: Path) -> bool:
    """Whether a run folder has, or would write, a file there."""
    own = {*RESULTS, "run.json", "status.json", "log.txt", LOCK, CANCEL, "artifacts", EARLIER}
    path = path.resolve()
    return any(
        path.relative_to(folder).parts[0].lower() in own and RunFolder(folder).record()
        for folder in path.parents
    )


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.artifacts = path, path.absolute() / "artifacts"
        self._put: dict[str, Artifact] = {}
        self._lock = FileLock(path / LOCK, mode=0o600)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """A copy does not hold the lock."""
        return RunFolder, (self.path,)

    @classmethod
    def for_job(cls, job: Job) -> "RunFolder":
        """Writes nothing."""
        folder = cls(job.out.expanduser() if job.out else default_path(job))
        path = folder.path
        if record := folder.record():
            if record["kind"] != job.kind:
                raise InputError(f"{path} holds a run of `{record['kind']}`. Choose another --out.")
            if folder.is_active():
                raise folder._busy()
        elif path.exists() and not (path.is_dir() and folder._is_empty()):
            raise InputError(f"{path} exists and is not a run folder. Choose another --out.")
        return folder

    @classmethod
    def existing(cls, path: str | Path) -> "RunFolder":
        folder = cls(Path(path).expanduser())
        if not folder.record():
            raise InputError(f"{path} is not a run folder. Name the folder that a job printed.")
        return folder

    def record(self) -> Json:
        """run.json, or nothing if this is not a run."""
        try:
            record = json.loads((self.path / "run.json").read_bytes())
            version = record["outfold_format"]
        except (OSError, ValueError, KeyError, TypeError):
            return {}
        if version > FORMAT:
            raise InputError(f"{self.path} was written by a newer Outfold. Upgrade to open it.")
        return dict(record)

    @property
    def kind(self) -> str:
        return str(self.record()["kind"])

    def name_on_broker(self) -> str:
        """A copy of the folder has another. The host's name is no part: each container has a new one."""
        return fingerprint(str(self.path.resolve()), self.identity)[:16]

    def lock(self) -> None:
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            if not self._lock.is_locked:
                self._lock.acquire(timeout=1)
        except Timeout:
            raise self._busy() from None
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Use a copy of it, or another --out."
            ) from None

    def open(self, job: Job, broker: Json | None) -> Path | None:
        """Makes this the job's folder. Returns where another job's result was moved, if one was."""
        self.lock()
        saved = job.model_dump(mode="json", exclude={"out", "quiet"}, exclude_none=True)
        old = self.record()
        before = old["job"] if old.get("outfold_format") == FORMAT else {}
        changed = {key for key in saved | before if saved.get(key) != before.get(key)}
        moved = publishing.set_aside(self.path) if changed - job.placement else None
        record = {"outfold_format": FORMAT, "kind": job.kind, "identity": self.identity}
        libraries = {name: v for queue in job.queues for name, v in versions(queue).items()}
        write_json(
            self.path / "run.json", record | {"versions": libraries, "broker": broker, "job": saved}
        )
        self.artifacts.mkdir(0o700, exist_ok=True)
        for stale in (*self.path.glob(f".*{PARTIAL}"), *self.artifacts.glob(f".*{PARTIAL}")):
            if stale.is_file():
                stale.unlink()
        return moved

    def ask_to_cancel(self) -> None:
        write_text(self.path / CANCEL, repr(time.time()))

    def is_cancelled(self, asked_at: float) -> bool:
        """Whether `outfold cancel` was run after a job was asked for, by the wall clock."""
        try:
            return float((self.path / CANCEL).read_text()) >= asked_at
        except (FileNotFoundError, ValueError):
            return False

    def status(self) -> Status | None:
        exists = (self.path / "status.json").exists()
        return from_json(Status, self.load("status.json")) if exists else None

    def audit(self) -> Audit | None:
        """None if there is no result, it is from an earlier release, or the record is damaged."""
        try:
            return from_json(Audit, json.loads((self.path / AUDIT).read_bytes()))
        except (FileNotFoundError, AttributeError, KeyError, TypeError, ValueError):
            return None

    def save_status(self, status: Status) -> None:
        write_json(self.path / "status.json", to_json(status))

    def close(self) -> None:
        self._lock.release()

    @cached_property
    def identity(self) -> str:
        return str(self.record().get("identity") or secrets.token_hex(8))

    def is_active(self) -> bool:
        try:
            with FileLock(self.path / LOCK, timeout=0, mode=0o600):
                return False
        except Timeout:
            return True
        except OSError:  # a read-only copy
            return False

    def put(self, record: object) -> Artifact:
        """One that was read from an artifact which this has put is not hashed again."""
        artifact = self._put.get(getattr(record, "digest", ""))
        artifact = artifact or artifacts.write(record, self.artifacts)
        self._put[artifact.digest] = artifact
        return artifact

    def get(self, key: str) -> Artifact | None:
        return artifacts.intact(self.artifacts / key)

    def keep(self, key: str, record: object) -> Artifact:
        """Under a name of the caller's, replacing what was there."""
        return artifacts.write(record, self.artifacts, key)

    def load(self, name: str) -> Json:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except (FileNotFoundError, ValueError):
            raise InputError(
                f"{self.path} has no whole {name}. Finish the job with: outfold resume {self.path}"
            ) from None

    def _is_empty(self) -> bool:
        return all(
            p.name == LOCK or p.name.endswith((PARTIAL, STARTING_LOG)) for p in self.path.iterdir()
        )

    def _busy(self) -> InputError:
        return InputError(
            f"Another orchestrator is running in {self.path}. Wait for it, stop it with "
            f"`outfold cancel {self.path}`, or choose another --out."
        )
