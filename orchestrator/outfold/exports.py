"""A model as one file: a zip of model.json and the artifacts that it names. It holds no code."""

import hashlib
import io
import json
import os
import re
import zipfile
from abc import abstractmethod
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel, ValidationError

from outfold.notes import warn
from outfold.predicting import Engine, Predicts
from outfold.runs.audit import AUDIT, Audit
from outfold.runs.finished import read_fold
from outfold.runs.folder import belongs_to_a_run
from outfold_tasks.errors import InputError
from outfold_tasks.records import Json, Packed, from_json, to_json
from outfold_tasks.training.records import FoldModel
from outfold_workers import artifacts

FORMAT = 2
ABOUT = "outfold.json"
OWN_HASH = "record_sha256"  # a key of audit.json
ONNX = ".onnx"
# Suffixes by which another program would expect to read the file.
OTHER_FORMATS = re.compile(
    r"\.(ort|pmml|pfa|mlmodel|mlpackage|tflite|pb|h5|hdf5|keras|pt|pth|ckpt|safetensors|gguf"
    r"|pkl|pickle|joblib|dill|skops|npy|npz|rds|rdata|mojo|bst|xgb|ubj|ubjson|lgb|cbm"
    r"|json|jsonl|xml|yaml|yml|toml|txt|csv|tsv|parquet|feather|arrow|xlsx?|html|pdf"
    r"|py|c|cpp|java|js|sql|so|dll|wasm|jar|whl|tar|tgz|gz|bz2|xz|zst|7z)",
    re.IGNORECASE,
)


class Exportable(Predicts):
    @property
    @abstractmethod
    def kind(self) -> str:
        """Of the job that trained it."""

    @property
    def training_file(self) -> Path | None:
        """Where its training rows were, if it knows."""
        return None

    def export(self, path: str | os.PathLike[str], check: Any = None) -> Path:
        """Writes the model as one file: ONNX if its name ends in .onnx, or else what `outfold.load` takes.

        `check` is a file or a DataFrame of rows on which ONNX must predict as the model does.
        """
        warn(export(self, Path(path).expanduser(), check))
        return Path(path)


class Model(Exportable):
    """An exported model. It can be pickled, and shared between threads."""

    def __init__(self, engine: Engine, kind: str, audit: Audit | None = None) -> None:
        self._engine, self._kind, self._audit = engine, kind, audit

    @property
    def kind(self) -> str:
        return self._kind

    @property
    def audit(self) -> Audit | None:
        return self._audit

    @property
    def engine(self) -> Engine:
        return self._engine

    def __repr__(self) -> str:
        return f"<Model of {self._engine.answer}>"


class About(BaseModel):
    """The contents of outfold.json."""

    format: int
    kind: str
    sha256: dict[str, str] | None = (
        None  # of every other member; early exports of format 1 have none
    )
    # It has an audit.json. That holds its own hash, so that it alone differs between two runs of a job.
    audited: bool = False


class Export:
    """Such a file, read into memory and checked against its hashes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._members = self._unzip()
        try:
            about = About.model_validate_json(self._member(ABOUT))
        except ValidationError:
            raise self.damaged(f"its {ABOUT} cannot be read") from None
        if about.format > FORMAT:
            raise InputError(f"{path} was written by a newer Outfold. Upgrade to open it.")
        if about.format > 1 and not about.sha256:
            raise self.damaged("its hashes are missing")
        for name, digest in (about.sha256 or {}).items():
            if _sha256(self._member(name)) != digest:
                raise self.damaged(f"its {name} does not match its hash")
        self.kind = about.kind
        self.audit = self._read_audit() if about.audited else None

    def json(self, name: str) -> Json:
        try:
            return dict(json.loads(self._member(name)))
        except json.JSONDecodeError:
            raise self.damaged(f"its {name} is not whole JSON") from None

    def artifact(self, key: str) -> Packed:
        return artifacts.from_bytes(self._member(f"artifacts/{key}"))

    def fold(self, key: str, rounds: int) -> FoldModel:
        return read_fold(self.artifact(key))

    def model(self, engine_type: Any) -> Model:
        """Loads it as this class of engine. Where there are no hashes, damage first shows here."""
        try:
            return Model(engine_type.load(self), self.kind, self.audit)
        except InputError:
            raise
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise self.damaged(f"its parts do not make a model ({error})") from error

    def damaged(self, cause: str) -> InputError:
        return InputError(
            f"{self._path} is damaged, or is not a whole model: {cause}. "
            "Copy it again, or write it again with `outfold export`."
        )

    def _read_audit(self) -> Audit:
        content = self._member(AUDIT)
        with suppress(AttributeError, LookupError, TypeError, ValueError):
            record = {key: value for key, value in json.loads(content).items() if key != OWN_HASH}
            if _with_own_hash(record, self._members[ABOUT]) == content:
                return from_json(Audit, record)
        raise self.damaged(f"its {AUDIT} does not match its hash")

    def _member(self, name: str) -> bytes:
        if name not in self._members:
            raise self.damaged(f"it lacks {name}")
        return self._members[name]

    def _unzip(self) -> dict[str, bytes]:
        try:
            content = self._path.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {self._path}: {error.strerror}. Check it.") from None
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                return {name: archive.read(name) for name in archive.namelist()}
        except MemoryError:
            raise
        except Exception as error:  # each header field and decompressor has an error of its own
            raise self.damaged(f"it is not a whole zip file ({error})") from None


def export(trained: Exportable, path: Path, check: Any = None) -> list[str]:
    """In the format that the suffix says. Returns what the user should be told."""
    if path.is_dir() or not path.absolute().parent.is_dir() or belongs_to_a_run(path):
        raise InputError(f"--out cannot be {path}. Name a new file, in a folder that exists.")
    if OTHER_FORMATS.fullmatch(path.suffix):
        raise InputError(
            f"An export is Outfold's own zip or ONNX, and cannot be written as {path.suffix}. "
            f"Name it {path.with_suffix('.outfold').name} or {path.with_suffix(ONNX).name}."
        )
    is_onnx = path.suffix.lower() == ONNX
    if check is not None and not is_onnx:
        raise InputError(f"--check is for ONNX. Remove it, or name the file {path.stem}{ONNX}.")
    notes = []
    try:
        if is_onnx:
            notes = _write_onnx(trained, path, check)
        else:
            _write_zip(trained, path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None
    return notes + [
        f"Warning: to predict as the run does, the model holds {what}."
        for what in trained.engine.memories()
    ]


def _write_onnx(trained: Exportable, path: Path, check: Any) -> list[str]:
    if absent := [name for name in ("onnx", "onnxruntime") if not find_spec(name)]:
        raise InputError(
            f"Writing ONNX needs {' and '.join(absent)}. Install with: pip install {' '.join(absent)}"
        )
    write = resolve_name("outfold.ensembles.onnx.writing:write")  # only now can it be imported
    return list(write(trained.engine, path, check, trained.training_file))


def _write_zip(trained: Exportable, path: Path) -> None:
    if path.exists() and not zipfile.is_zipfile(path):
        raise InputError(f"{path} exists and is not a model. Choose another --out.")
    model, records = trained.engine.contents()
    files = {"model.json": json.dumps(model).encode()}
    files |= {f"artifacts/{key}": artifacts.to_bytes(record) for key, record in records.items()}
    hashes = {name: _sha256(content) for name, content in files.items()}
    about = About(format=FORMAT, kind=trained.kind, sha256=hashes, audited=bool(trained.audit))
    files = {ABOUT: about.model_dump_json().encode(), **files}
    if trained.audit:
        files[AUDIT] = _with_own_hash(to_json(trained.audit), files[ABOUT])
    with (
        artifacts.replacing(path, private=False) as scratch,
        zipfile.ZipFile(scratch, "w") as archive,
    ):
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def _with_own_hash(record: Json, about: bytes) -> bytes:
    """The hash covers outfold.json too, so that the record fits no other model."""
    digest = _sha256(json.dumps(record).encode() + about)
    return json.dumps(record | {OWN_HASH: digest}, indent=2).encode()


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
