"""Running a job of any kind, and opening its result."""

import time
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from outfold.ensembles.monitoring.job import ScoreJob
from outfold.exports import Export, Exportable
from outfold.jobs import Job
from outfold.kinds import KINDS
from outfold.results import PredictingResult, Result
from outfold.runs.finished import open_finished
from outfold.runs.folder import RunFolder
from outfold.runs.session import Session
from outfold_tasks import plugins
from outfold_tasks.errors import InputError

if TYPE_CHECKING:
    from outfold.ensembles.monitoring.scorecard import Scorecard


def run_job(job: Job, report: bool = True, asked_at: float | None = None) -> Result[Any]:
    """`asked_at` is when the command began: a `cancel` after that stops the job."""
    kind = KINDS[job.kind]
    result = kind.load_result()
    preload = [*job.preload, *([result.report_module] if report else [])]
    with Session(job, asked_at or time.time(), preload) as session:
        # Only now, so that local workers start up while this process imports pandas.
        outcome = kind.load_flow()(job, session)
        session.finish(outcome, result.render_report if report else None)
    return open_result(session.folder.path, [])


def open_result(path: str | Path, notes: list[str]) -> Result[Any]:
    folder = RunFolder.existing(path)
    return KINDS[folder.kind].load_result()(open_finished(folder, notes))


def run_score(job: ScoreJob) -> "Scorecard":
    from outfold.ensembles.monitoring import flow  # imports pandas, which is slow
    from outfold.ensembles.monitoring.contenders import named

    for path in job.plugin:
        plugins.load(path)
    notes: list[str] = []
    models = {
        name: open_model(source, notes) if isinstance(source, Path) else source
        for name, source in named(job.models).items()
    }
    return flow.score(job, models, notes)


def open_model(path: str | Path, notes: list[str]) -> Exportable:
    """A run that predicts, or an exported model."""
    if (file := Path(path).expanduser()).is_file():
        parts = Export(file)
        result = KINDS[parts.kind].load_result() if parts.kind in KINDS else None
        if not (result and issubclass(result, PredictingResult)):
            raise parts.damaged(f"there is no model of the kind {parts.kind!r}")
        return parts.model(resolve_name(result.engine_type))
    if not isinstance(found := open_result(path, notes), PredictingResult):
        raise InputError(
            f"{path} is a {found.record.kind} run, which has no model. Name another kind of run."
        )
    return found
