"""Users' own files of code. A process knows only those that its owner has loaded, by their hash."""

import hashlib
import sys
from pathlib import Path
from types import ModuleType

from outfold_tasks.errors import InputError
from outfold_tasks.versions import installed

LOADED: dict[str, ModuleType] = {}
OPTIONAL_LIBRARIES = ("lightgbm", "catboost")


def offered() -> list[str]:
    """What this process has of all that a step may need."""
    return [
        *LOADED,
        *(f"{name} {installed(name)}" for name in OPTIONAL_LIBRARIES if installed(name)),
    ]


def load(path: Path) -> str:
    """Runs the file, and returns its digest."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read the plug-in {path}: {error.strerror}. Check the path."
        ) from None
    digest = hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()[:16]
    if digest not in LOADED:
        if sys.modules.get("sklearn", sys) is None:  # it was hidden only to speed XGBoost's import
            del sys.modules["sklearn"]
        module = sys.modules[f"outfold_plugin_{digest}"] = ModuleType(f"outfold_plugin_{digest}")
        module.__file__ = str(path)
        try:
            exec(compile(source, path, "exec"), module.__dict__)
        except Exception as error:
            raise InputError(
                f"The plug-in {path} fails: {type(error).__name__}: {error}. Mend it."
            ) from None
        LOADED[digest] = module
    return digest
