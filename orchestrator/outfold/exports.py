"""A model as one file: a zip of model.json and the artifacts that it names. It holds no code."""

import json
import zipfile
import zlib
from pathlib import Path

from outfold.predicting import Engine, Predicts
from outfold.runs.finished import required
from outfold.runs.folder import belongs_to_a_run
from outfold_tasks.errors import InputError
from outfold_tasks.records import Json, Packed, unpack
from outfold_tasks.training.records import FoldModel
from outfold_workers import artifacts

FORMAT = 1
ABOUT = "outfold.json"


class Model(Predicts):
    """An exported model. It can be pickled, and shared between threads."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @property
    def engine(self) -> Engine:
        return self._engine

    def __repr__(self) -> str:
        return f"<Model of {self._engine.answer}>"


class Export:
    """Such a file, read into memory."""

    def __init__(self, path: Path) -> None:
        try:
            with zipfile.ZipFile(path) as archive:
                about = json.loads(archive.read(ABOUT))
                self._files = {name: archive.read(name) for name in archive.namelist()}
        except (OSError, KeyError, ValueError, zipfile.BadZipFile, zlib.error):
            raise InputError(
                f"{path} is not a run folder or a whole model. Name one, or a file from `outfold export`."
            ) from None
        if about["format"] > FORMAT:
            raise InputError(f"{path} was written by a newer Outfold. Upgrade to open it.")
        self.kind: str = about["kind"]

    def json(self, name: str) -> Json:
        return dict(json.loads(self._files[name]))

    def artifact(self, key: str) -> Packed:
        return artifacts.from_bytes(self._files[f"artifacts/{key}"])

    def fold(self, key: str, rounds: int) -> FoldModel:
        return required(unpack(FoldModel, self.artifact(key)))


def export(engine: Engine, kind: str, path: Path) -> list[str]:
    """Returns what the user should be told."""
    if path.is_dir() or not path.absolute().parent.is_dir() or belongs_to_a_run(path):
        raise InputError(f"--out cannot be {path}. Name a new file, in a folder that exists.")
    if path.exists() and not zipfile.is_zipfile(path):
        raise InputError(f"{path} exists and is not a model. Choose another --out.")
    model, records = engine.contents()
    files = {
        ABOUT: json.dumps({"format": FORMAT, "kind": kind}).encode(),
        "model.json": json.dumps(model).encode(),
    }
    files |= {f"artifacts/{key}": artifacts.to_bytes(record) for key, record in records.items()}
    try:
        with (
            artifacts.replacing(path, private=False) as scratch,
            zipfile.ZipFile(scratch, "w") as archive,
        ):
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None
    return [
        f"Warning: to predict as the run does, the model holds {what}."
        for what in engine.memories()
    ]
