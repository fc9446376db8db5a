"""The bytes of a text file, which may be compressed."""

import lzma
import zipfile
import zlib
from copy import copy
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from outfold.tables.limits import check_size, fits
from outfold_tasks.errors import InputError

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
COMPRESSED = {*CODECS, ".xz", ".zip"}
# Any compressed file this small is unpacked at once, up to a point, to see how large it is.
SMALL, SMALL_UNPACKED = 4 << 20, 64 << 20
CHUNK = 1 << 20


class TextFile:
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.name
        self._suffix, self._size = path.suffix.lower(), path.stat().st_size
        self.lines_skipped = 0  # of the real file, which messages must count
        self._content: bytes | None = None
        self.is_compressed = self._suffix in COMPRESSED
        self._small = self.is_compressed and self._size <= SMALL
        if self._small:
            with self.open() as stream:
                content = b"".join(stream.read(CHUNK) for _ in range(SMALL_UNPACKED // CHUNK))
            self._content = content if len(content) < SMALL_UNPACKED else None

    def open(self, mapped: bool = True) -> IO[bytes]:
        if self._content is not None:
            return pa.BufferReader(self._content)  # type: ignore[no-any-return]
        if self._suffix == ".xz":
            return lzma.open(self.path)
        if self._suffix == ".zip":
            return self._open_member()
        # Mapped, because Arrow would otherwise copy most of the file ahead of its parser.
        source = pa.memory_map(str(self.path)) if self._size and mapped else self.path
        return pa.input_stream(source, compression=CODECS.get(self._suffix))  # type: ignore[no-any-return]

    def part(self, content: bytes, lines_skipped: int = 0) -> "TextFile":
        """Other content under the same name."""
        part = copy(self)
        part._content, part.lines_skipped = content, lines_skipped
        return part

    def check_length(self, head: bytes, separator: str, width: int) -> None:
        """Counts the cells, keeping none, unless the file's start shows that they will fit."""
        length: float = self._size
        if self.is_compressed:
            sample = head[: CHUNK // 8]
            length *= 3 * len(sample) / len(zlib.compress(sample, 1))  # others compress better
        cells = length * _count_cells(head, separator) / len(head)
        if self._content is not None or (not self._small and fits(1.5 * cells, length)):
            return
        length = cells = 0
        with self.open() as stream:
            while chunk := stream.read(CHUNK):
                length, cells = length + len(chunk), cells + _count_cells(chunk, separator)
                check_size(self.name, cells // width, width, length)

    def _open_member(self) -> IO[bytes]:
        with zipfile.ZipFile(self.path) as archive:
            members = [
                m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename
            ]
            if len(members) != 1:
                raise InputError(
                    f"{self.name} holds {len(members)} files. Unpack the one that you want."
                )
            try:
                return archive.open(members[0])
            except RuntimeError:
                raise InputError(
                    f"{self.name} is encrypted with a password, or packed in a way that cannot be "
                    "read here. Unpack it, and name the file inside."
                ) from None


def _count_cells(text: bytes, separator: str) -> int:
    codes = np.frombuffer(text, np.uint8)
    return int(np.count_nonzero(codes == ord(separator)) + np.count_nonzero(codes == ord("\n")))
