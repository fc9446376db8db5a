"""The artifact file: a JSON header, raw arrays that can be memory-mapped, and a SHA-256 of both."""

import hashlib
import json
import math
import mmap
import os
import secrets
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from outfold_tasks.records import Json, Packed, R, Streamed, pack, unpack

ALIGNMENT = 64
DIGEST_BYTES = 32
CHUNK = 4 << 20
PARTIAL = ".partial"


@dataclass(frozen=True)
class Artifact:
    path: Path
    digest: str
    stamp: str = field(default="", compare=False)  # of the file when it matched, if that is known

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def seconds(self) -> float:
        """That the step which made it took."""
        with self.path.open("rb") as file:
            return float(json.loads(file.readline())["seconds"])

    def read(self, kind: type[R]) -> R:
        """A record with a field called `digest` is told its artifact's."""
        packed = self.packed()
        if "digest" in getattr(kind, "__dataclass_fields__", ()):
            packed.values["digest"] = self.digest
        return unpack(kind, packed)

    def packed(self) -> Packed:
        with self.path.open("rb") as file:
            header = json.loads(file.readline())
            start, size = file.tell(), os.fstat(file.fileno()).st_size
            # A map holds a file descriptor, so small files are copied instead.
            content: bytearray | mmap.mmap
            if size > CHUNK:
                content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            else:
                content, start = bytearray(file.read()), 0
        return _unpacked(header, content, start)


def to_bytes(record: object) -> bytes:
    """With no hash, for a container that has its own."""
    return b"".join(_pieces(pack(record), seconds=0.0))


def from_bytes(content: bytes) -> Packed:
    header, _, arrays = content.partition(b"\n")
    return _unpacked(json.loads(header), bytearray(arrays), 0)


def _unpacked(header: Json, content: bytearray | mmap.mmap, start: int) -> Packed:
    arrays = {
        name: np.frombuffer(content, kind, math.prod(shape), start + offset).reshape(shape)
        for name, (kind, shape, offset) in header["arrays"].items()
    }
    return Packed(header["values"], arrays)


@contextmanager
def replacing(path: Path, private: bool = True) -> Iterator[Path]:
    """A scratch file that becomes `path` only if the block finishes."""
    with _scratch(path.parent, 0o600 if private else 0o666) as scratch:
        yield scratch
        scratch.replace(path)


@contextmanager
def _scratch(folder: Path, mode: int) -> Iterator[Path]:
    scratch = folder / f".{secrets.token_hex(8)}{PARTIAL}"
    scratch.touch(mode)
    try:
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)


def write(record: object, folder: Path, name: str | None = None, seconds: float = 0.0) -> Artifact:
    """Without a name, the file is named by its content."""
    with _scratch(folder, 0o600) as scratch:
        with scratch.open("wb") as file:
            digest = _write_with_hash(_pieces(pack(record), seconds), file)
        path = folder / (name or digest)
        if (found := intact(path)) and found.digest == digest:
            return found
        stamp = stamp_of(scratch.stat())
        return Artifact(scratch.replace(path), digest, stamp)


def _write_with_hash(pieces: Iterable[bytes | memoryview], file: BinaryIO) -> str:
    """A large piece is hashed while it is written and the next is made, as that takes as long."""
    hashed, hashing = hashlib.sha256(), None
    with ThreadPoolExecutor(1) as pool:
        for piece in pieces:
            if hashing:
                hashing.result()
            hashing = pool.submit(hashed.update, piece) if len(piece) > CHUNK else None
            if not hashing:
                hashed.update(piece)
            file.write(piece)
    file.write(hashed.digest())
    return hashed.hexdigest()


def stamp_of(status: os.stat_result) -> str:
    """It changes whenever the file does."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def intact(path: Path) -> Artifact | None:
    """The artifact at `path`, unless it is missing or does not match its hash."""
    try:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            hashed, left = hashlib.sha256(), status.st_size - DIGEST_BYTES
            while left > 0 and (chunk := file.read(min(CHUNK, left))):
                hashed.update(chunk)
                left -= len(chunk)
            artifact = Artifact(path, hashed.hexdigest(), stamp_of(status))
            return artifact if file.read() == hashed.digest() else None
    except FileNotFoundError:
        return None


def receive(chunks: Iterable[bytes], size: int, path: Path) -> Artifact | None:
    """Writes them to `path`, if they match their hash."""
    hashed, left, ending = hashlib.sha256(), max(0, size - DIGEST_BYTES), b""
    with suppress(_Damaged), replacing(path) as scratch, scratch.open("wb") as file:
        for chunk in chunks:
            file.write(chunk)
            hashed.update(memoryview(chunk)[:left])
            ending += chunk[left:]
            left = max(0, left - len(chunk))
        if ending != hashed.digest():
            raise _Damaged
        return Artifact(path, hashed.hexdigest())
    return None


class _Damaged(Exception):
    pass


def _pieces(packed: Packed, seconds: float) -> Iterator[bytes | memoryview]:
    arrays = {
        name: array if isinstance(array, Streamed) else np.ascontiguousarray(array)
        for name, array in packed.arrays.items()
    }
    layout, offset = {}, 0
    for name, array in arrays.items():
        layout[name] = array.dtype.str, array.shape, offset
        offset += array.nbytes + -array.nbytes % ALIGNMENT
    header = json.dumps({"values": packed.values, "arrays": layout, "seconds": seconds}).encode()
    yield header + b" " * (-(len(header) + 1) % ALIGNMENT) + b"\n"
    for array in arrays.values():
        for block in array.blocks() if isinstance(array, Streamed) else [array]:
            yield block.reshape(-1).view(np.uint8).data
        yield bytes(-array.nbytes % ALIGNMENT)
