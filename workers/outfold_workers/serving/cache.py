"""A worker machine's copies of inputs: each is fetched once, and the oldest make room."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from outfold_workers.artifacts import PARTIAL, Artifact
from outfold_workers.running import is_sound
from outfold_workers.stores.base import Store

TRIAL_BYTES = 1 << 20


@dataclass(frozen=True)
class Cache:
    folder: Path
    most_bytes: int

    def scratch(self) -> Path:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        return self.folder / f".{secrets.token_hex(8)}{PARTIAL}"

    def trouble(self) -> str:
        """Why nothing can be written here, if so."""
        try:
            trial = self.scratch()
            try:
                trial.write_bytes(bytes(TRIAL_BYTES))
            finally:
                trial.unlink(missing_ok=True)
        except OSError as error:
            return f"its cache {self.folder} cannot be written: {error.strerror}"
        return ""

    def fetch(self, store: Store, digest: str, tick: Callable[[], None]) -> Artifact | None:
        artifact = Artifact(self.folder / digest, digest)
        if not is_sound(artifact):
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            with self._turn_to_fetch(digest, tick):
                if not is_sound(artifact):
                    if store.get(digest, artifact.path, tick) != artifact:
                        return None
                    is_sound(artifact, just_hashed=True)
        with suppress(FileNotFoundError):
            os.utime(artifact.path, ns=(time.time_ns(), artifact.path.stat().st_mtime_ns))
        return artifact

    def trim(self, keep: set[str]) -> None:
        """Steps that have mapped an evicted file keep reading it."""
        files = []
        for path in self.folder.iterdir():
            with suppress(FileNotFoundError):
                status = path.stat()
                if path.name.endswith(PARTIAL) and status.st_mtime < time.time() - 3600:
                    path.unlink()
                elif len(path.name) == 64:  # a digest; anything else is not ours
                    files.append((status.st_atime_ns, status.st_size, path))
        excess = sum(size for _, size, _ in files) - self.most_bytes
        for _, size, path in sorted(files):
            if excess > 0 and path.name not in keep:
                path.unlink(missing_ok=True)
                excess -= size

    @contextmanager
    def _turn_to_fetch(self, digest: str, tick: Callable[[], None]) -> Iterator[None]:
        """Wait while a neighbour fetches the same file, but not for one that has frozen."""
        lock = FileLock(self.folder / f".{digest[:2]}.lock")
        written, still_since = 0, time.monotonic()
        while not lock.is_locked and time.monotonic() < still_since + 10:
            tick()
            with suppress(Timeout):
                lock.acquire(timeout=1, poll_interval=0.01)
            with suppress(FileNotFoundError):
                now = sum(path.stat().st_size for path in self.folder.glob(f"*{PARTIAL}"))
                if now != written:
                    written, still_since = now, time.monotonic()
        try:
            yield
        finally:
            lock.release()
