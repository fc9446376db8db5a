"""A finished run of any kind, as Python and the command line see it."""

from __future__ import annotations

import html
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from outfold.exports import Exportable
from outfold.notes import warnings_among
from outfold.predicting import Engine
from outfold.reports.wording import TextTable
from outfold.runs.audit import Audit, saved_versions, shareable
from outfold.runs.finished import FinishedRun
from outfold.runs.summary import Summary
from outfold.tables.writing import write_text
from outfold_tasks.records import Json, from_json

if TYPE_CHECKING:
    import pandas as pd

S = TypeVar("S", bound=Summary)


class Result(ABC, Generic[S]):
    summary_type: type[S]
    charts_type: ClassVar[type]
    report_module: ClassVar[str]  # its `render(name, summary, charts)` makes report.html

    def __init__(self, run: FinishedRun) -> None:
        self._run, self.path = run, run.path
        self.summary: Json = run.json("result.json")
        self.record = self.summary_type.from_json(self.summary)
        self._audit = run.folder.audit() or self._partial_audit()

    @property
    def audit(self) -> Audit:
        """When it was made, by what and from what, and the score that it claimed."""
        return self._audit

    def _partial_audit(self) -> Audit:
        """As much as a run of an earlier release knows."""
        saved = self._run.folder.record()
        versions, options = saved_versions(saved.get("versions", {})), shareable(saved["job"])
        return Audit(saved["kind"], versions, options, self.record.claim())

    @classmethod
    def render_report(cls, name: str, summary: S, charts: object) -> str:
        return str(import_module(cls.report_module).render(name, summary, charts))

    def write_report(self) -> Path:
        charts: object = from_json(self.charts_type, self._run.json("charts.json"))
        page = self.render_report(self.path.resolve().name, self.record, charts)
        write_text(path := self.path / "report.html", page)
        return path

    @abstractmethod
    def for_terminal(self) -> list[TextTable | str]:
        """What comes before the headline."""

    @abstractmethod
    def _main_table(self) -> pd.DataFrame: ...

    def __fspath__(self) -> str:
        """So a result may stand wherever its folder may."""
        return str(self.path)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} at {self.path}: {self.record.headline()}>"

    def _repr_html_(self) -> str:
        table = self._main_table().to_html(max_rows=30, float_format="{:.6g}".format, na_rep="")
        lines = self.record.headline(), *warnings_among(self.record.notes)
        return "".join(f"<p>{html.escape(line)}</p>" for line in lines) + table


class PredictingResult(Result[S], Exportable):
    """One that holds a model."""

    engine_type: ClassVar[str]  # as module:name, since it imports pandas, which is slow

    @cached_property
    def _engine(self) -> Engine:
        engine: Engine = resolve_name(self.engine_type).load(self._run)
        return engine

    @property
    def engine(self) -> Engine:
        return self._engine

    def __getstate__(self) -> dict[str, Any]:
        """It takes its models along, so that it predicts where its folder is not."""
        return vars(self) | {"_engine": self.engine}

    @property
    def kind(self) -> str:
        return str(self.record.kind)

    @property
    def training_file(self) -> Path | None:
        train = self._run.folder.record()["job"].get("train")
        return Path(train) if isinstance(train, str) else None


def frame(rows: Mapping[str, Mapping[str, object]], index: str) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame.from_dict(dict(rows), orient="index").rename_axis(index)
