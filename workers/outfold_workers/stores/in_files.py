"""`--store`: a shared folder or an S3 bucket, through Arrow's file systems."""

import os
import secrets
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from pyarrow import fs

from outfold_workers import artifacts
from outfold_workers.artifacts import CHUNK, Artifact
from outfold_workers.stores.address import S3
from outfold_workers.stores.base import StoreError, Tick

MARKER = "in-use"
REFUSALS = ("ACCESS_DENIED", "INVALID_ACCESS_KEY", "SIGNATURE_DOES_NOT_MATCH", "NO_SUCH_BUCKET")


class FileStore:
    quick = 0

    def __init__(self, url: str, run: str) -> None:
        self._url, self._is_folder = url, not url.startswith(S3)
        self._files: Any = fs.LocalFileSystem() if self._is_folder else _s3()
        self._folder = f"{url.removeprefix(S3)}/outfold-{run}"

    def create(self) -> None:
        with self._explained():
            if self._is_folder:  # workers may be other users
                Path(self._folder).mkdir(parents=True, exist_ok=True)
                shutil.copymode(self._url, self._folder)
            self._files.open_output_stream(self._path(MARKER)).close()

    def check(self) -> None:
        if not self.has(MARKER):
            raise StoreError(f"the job's files are not in {self._url}", for_good=True)

    def put(self, name: str, path: Path, seconds: int, tick: Tick) -> None:
        # An object appears only when it is whole, but a file does at once.
        first = f"{name}.{secrets.token_hex(4)}" if self._is_folder else name
        try:
            with path.open("rb") as source, self._explained():
                with self._files.open_output_stream(self._path(first), compression=None) as target:
                    while chunk := source.read(CHUNK):
                        tick()
                        target.write(chunk)
                if first != name:
                    self._files.move(self._path(first), self._path(name))
            self.check()  # the job may have ended, and cleared its folder
        except BaseException:
            with suppress(StoreError):
                self.remove([first])
                if not self.has(MARKER):  # on S3, this late upload has made the folder anew
                    self._remove_folder()
            raise

    def get(self, name: str, path: Path, tick: Tick) -> Artifact | None:
        with self._explained():
            size = self._files.get_file_info(self._path(name)).size

        def chunks() -> Iterator[bytes]:
            with self._explained(), self._files.open_input_file(self._path(name)) as source:
                while chunk := source.read(CHUNK):
                    tick()
                    yield chunk

        if size is None:
            return None
        if not (artifact := artifacts.receive(chunks(), size, path)):
            self.remove([name])
        return artifact

    def has(self, name: str) -> bool:
        with self._explained():
            return bool(self._files.get_file_info(self._path(name)).is_file)

    def renew(self, names: Collection[str]) -> list[str]:
        return []

    def remove(self, names: Collection[str]) -> None:
        for name in names:
            with self._explained(), suppress(FileNotFoundError):
                self._files.delete_file(self._path(name))

    def clear(self, names: Collection[str]) -> None:
        self.remove([MARKER])  # first, so that a late worker takes its result back
        self._remove_folder()

    def _remove_folder(self) -> None:
        """On S3, Arrow then writes one empty object to stand for the store's own prefix, if it has one."""
        with self._explained(), suppress(FileNotFoundError):
            listed = self._files.get_file_info(fs.FileSelector(self._folder))
            self.remove([file.base_name for file in listed])  # not every server deletes in bulk
            self._files.delete_dir(self._folder)

    def _path(self, name: str) -> str:
        return f"{self._folder}/{name}"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            for_good = bool(error.errno) or any(word in str(error) for word in REFUSALS)
            cause = os.strerror(error.errno) if error.errno else " ".join(str(error).split())
            raise StoreError(f"{self._url} fails: {cause.rstrip('.')}", for_good) from None


@cache
def _s3() -> Any:
    """Keys and region come from the usual variables and files."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    # Writing in the background would hold a whole upload in memory.
    return fs.S3FileSystem(
        endpoint_override=endpoint, background_writes=False, connect_timeout=5, request_timeout=30
    )


if __name__ == "__main__":  # a worker's check, apart from it because S3's client cannot be forked
    try:
        (trial := FileStore(sys.argv[1], secrets.token_hex(8))).create()
        trial.clear([])
    except StoreError as error:
        sys.exit(str(error))
