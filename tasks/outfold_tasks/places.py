"""Where Outfold keeps what it can compute again."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path


def cache_folder() -> Path:
    """In the home folder or, as a container may have none to write in, among the temporary files."""
    with suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "outfold"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    folder = Path(tempfile.gettempdir(), f"outfold-cache-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    # Compiled code is loaded from here, so it must not be another user's.
    return folder if folder.lstat().st_uid == os.getuid() else Path(tempfile.mkdtemp())
