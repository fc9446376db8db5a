"""The options of `score`."""

from pathlib import Path
from typing import Literal

from outfold.jobs import Files, Names, Question, Source, Sources, option
from outfold.tables.options import FileOptions
from outfold_tasks.errors import InputError

NONE = "none"  # as a --weight, --group or --time: use no such column


class ScoreJob(Question):
    kind = "score"
    files = ("models", "file", "plugin")

    models: Sources = option([], None, "run folders or exports; the first is the champion")
    file: Source = option(None, None, "new rows, with or without the target")
    baseline: Names = option([], "COL", "an incumbent's predictions; every score is paired with it")
    by: Names = option([], "COL", "scores, and actual over expected, for each of its values")
    metric: str | None = option(None, "NAME", "default, the first model's")
    weight: str | None = option(None, "COL", "row weights; default, as in training; or none")
    group: str | None = option(
        None, "COL", "rows that share a value are not independent; default, as in training; or none"
    )
    time: str | None = option(
        None, "COL", "rows of one period are not independent; default, as in training; or none"
    )
    dates: Literal["dmy", "mdy"] | None = option(
        None, "dmy|mdy", "the order of day and month, if the file is not as in training"
    )
    plugin: Files = option([], "FILE", "a Python file with learners of your own")
    out: Path | None = option(None, "DIR", "write report.html and result.json there")

    @property
    def file_options(self) -> FileOptions:
        return FileOptions(self.decimal, self.dates, self.sheet)

    def check_given(self) -> None:
        super().check_given()
        is_model = isinstance(self.file, Path) and (
            self.file.suffix == ".outfold" or (self.file / "run.json").is_file()
        )
        if not self.models or self.file is None or is_model:
            raise InputError(
                "Name one or more models, and then the file: outfold score MODEL... FILE."
            )
        self.refuse_if_given("seed", "on scores, which draw nothing at random")
