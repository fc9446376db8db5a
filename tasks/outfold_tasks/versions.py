"""Hashes of source code, because installs from git change without a new version number."""

import re
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from outfold_tasks.values import fingerprint

PACKAGE = Path(__file__).parent
IMPORT = re.compile(r"^ *from (outfold_tasks[\w.]*) import (?:\(([^)]*)\)|(.*))", re.MULTILINE)
# These say where code is, and compute nothing.
DIRECTORIES = ("__init__.py", "catalog.py", "registry.py", "versions.py")


@cache
def package_version() -> str:
    return _hash(set(PACKAGE.rglob("*.py")))


@cache
def code_version(*modules: str) -> str:
    """Of these modules, and of all that they import from this package, however late."""
    found, pending = set(), list(modules)
    while pending:
        path = PACKAGE.parent / f"{pending.pop().replace('.', '/')}.py"
        if path not in found and path.name not in DIRECTORIES and path.is_file():
            found.add(path)
            for parent, listed, inline in IMPORT.findall(_source(path)):
                names = re.findall(r"\w+", listed or inline.partition("#")[0])
                pending += [parent, *(f"{parent}.{name}" for name in names if name.islower())]
    return _hash(found)


@cache
def library_versions(names: tuple[str, ...]) -> dict[str, str]:
    return {name: installed(name) for name in names}


def _hash(paths: set[Path]) -> str:
    return fingerprint({p.relative_to(PACKAGE.parent).as_posix(): _source(p) for p in paths})[:12]


@cache
def _source(path: Path) -> str:
    return path.read_text("utf-8")


@cache
def installed(name: str) -> str:
    """Its version, or nothing."""
    for build in (name, f"{name}-cpu"):  # XGBoost's smaller build has its own name
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(build)
    return ""
