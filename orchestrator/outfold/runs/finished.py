"""Reading a finished run, in today's format whichever release wrote it."""

from pathlib import Path
from typing import TYPE_CHECKING

from outfold.runs import format_1, format_2, publishing
from outfold.runs.folder import RunFolder
from outfold.runs.publishing import SUMMARY
from outfold_tasks.errors import InputError
from outfold_tasks.learners import LEARNERS
from outfold_tasks.records import Json, Packed, unpack
from outfold_tasks.training.records import FoldModel

if TYPE_CHECKING:
    import pandas as pd


class FinishedRun:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder

    @property
    def path(self) -> Path:
        return self.folder.path

    def json(self, name: str) -> Json:
        return self.folder.load(name)

    def artifact(self, key: str) -> Packed:
        if not (artifact := self.folder.get(key)):
            raise InputError(
                f"A model in {self.path} is missing or damaged. "
                f"Compute it again with: outfold resume {self.path}"
            )
        return artifact.packed()

    def fold(self, key: str, rounds: int) -> FoldModel:
        trained = self.artifact(key)
        return read_fold(Packed(trained.values["model"], trained.arrays)).trimmed(rounds)

    def predictions(self) -> "pd.DataFrame | None":
        import pandas as pd

        path = self.path / "predictions.parquet"
        return pd.read_parquet(path) if path.exists() else None


class Format2Run(FinishedRun):
    """Migrated as it is read, so that the folder stays as it is, and may be read-only."""

    def json(self, name: str) -> Json:
        return format_2.upgrade_json(name, super().json(name))


class Format1Run(Format2Run):
    def json(self, name: str) -> Json:
        return format_1.upgrade_json(name, super().json(name))

    def artifact(self, key: str) -> Packed:
        return format_1.upgrade_model(super().artifact(key))

    def predictions(self) -> "pd.DataFrame | None":
        return format_1.read_predictions(self.path / "predictions.csv", self.json("model.json"))


def read_fold(saved: Packed) -> FoldModel:
    """From a run or an export of any format. Raises InputError if its library is missing."""
    is_current = "transformers" in saved.values
    fold = unpack(FoldModel, saved if is_current else format_2.upgrade_fold(saved))
    LEARNERS[fold.learner].require()
    return fold


def open_finished(folder: RunFolder, notes: list[str]) -> FinishedRun:
    """With a warning in `notes` if a later attempt has not replaced the result."""
    path = folder.path
    if not (path / SUMMARY).exists() and (earlier := publishing.latest_earlier(path)):
        raise InputError(
            f"The job in {path} has not finished. Go on with `outfold resume {path}`, "
            f"or use the result of the job before it, which is in {earlier}."
        )
    target = folder.load(SUMMARY).get("target")
    if (status := folder.status()) and status.state != "finished":
        subject = f", for {target!r}" if target else ""
        notes.append(
            f"Warning: the last attempt in {path} has not finished. This is the earlier "
            f"result{subject}, from the data as it was then."
        )
    absolute = RunFolder(path.absolute())
    earlier_formats = {1: Format1Run, 2: Format2Run}
    return earlier_formats.get(folder.record()["outfold_format"], FinishedRun)(absolute)
