"""What each command does. Each imports only what it needs, because imports are most of a short command."""

import json
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from outfold.cli import clusters
from outfold.clock import IMPORTED_AT
from outfold.ensembles.monitoring.job import ScoreJob
from outfold.experiments.job import AllocateJob
from outfold.job_file import make_job
from outfold.jobs import Job
from outfold.kinds import KINDS
from outfold.notes import warnings_among
from outfold.runs.progress import Display, printable
from outfold.tables.options import FileOptions
from outfold_tasks.errors import InputError

if TYPE_CHECKING:
    from outfold.ensembles.monitoring.scorecard import Scorecard
    from outfold.experiments.allocation import Allocation


def dispatch(options: dict[str, Any]) -> int:
    command = options.pop("command")
    if command not in (*KINDS, "refit", "resume"):
        return OTHERS[command](**options) or 0
    as_json, detached = options.pop("json"), options.pop("detach")
    if command == "resume":
        from outfold.control import job_of

        job = job_of(options.pop("run"), options)
    elif command == "refit":
        from outfold.ensembles.refit import refit_job

        run, config, notes = options.pop("run"), options.pop("config", None), list[str]()
        job = refit_job(run, options, config, notes)
        _tell(notes)
    else:
        config = options.pop("config", None)
        job = make_job(KINDS[command].job, options, config)
    return _detach(job, as_json) if detached else _run(job, as_json)


def _run(job: Job, as_json: bool) -> int:
    from outfold.launch import run_job
    from outfold.runs.folder import default_path

    result = run_job(job, asked_at=IMPORTED_AT)
    folder = job.out.expanduser() if job.out else default_path(job)  # as the user would write it
    if job.quiet:
        _tell(warnings_among(result.record.notes))
    if as_json:
        print(json.dumps(result.summary | {"run": str(folder)}, indent=2))
    else:
        from outfold.cli.terminal import show

        show(result, folder)
    return 0


def _tell(notes: list[str]) -> None:
    for note in notes:
        Display(quiet=False).say(note)


def _detach(job: Job, as_json: bool) -> int:
    from outfold.cli.detaching import detach

    status, path = detach(job, [word for word in sys.argv[1:] if word != "--detach"])
    if not status:
        hint = f"Running in the background, in {path}. Follow it with: outfold status {path}"
        print(json.dumps({"run": str(path)}) if as_json else hint)
    return status


def version() -> None:
    print(f"outfold {metadata.version('outfold')}")


def predict(
    run: str, file: str, out: str, plugin: Sequence[str] = (), explain: bool = False, **options: Any
) -> None:
    from outfold.exports import OTHER_FORMATS
    from outfold.launch import open_model
    from outfold.runs.folder import RunFolder, belongs_to_a_run
    from outfold.tables.writing import write_tables

    _load_plugins(plugin)
    path, notes = Path(out), list[str]()
    model = open_model(run, notes)
    if (
        path.resolve() == Path(file).resolve()
        or path.is_dir()
        or not path.absolute().parent.is_dir()
    ):
        raise InputError(f"--out cannot be {out}. Name a new CSV file in a folder that exists.")
    job = RunFolder(Path(run)).record().get("job", {})
    inputs = [
        Path(run).resolve(),
        *(Path(value) for value in job.values() if isinstance(value, str)),
    ]
    if belongs_to_a_run(path) or path.resolve() in inputs:
        raise InputError(f"--out cannot be {out}, which is one of a run's own files. Name another.")
    if OTHER_FORMATS.fullmatch(path.suffix) and path.suffix.lower() not in (".csv", ".txt"):
        csv_name = path.with_suffix(".csv").name
        raise InputError(
            f"Predictions are written as CSV, not as {path.suffix}. Name it {csv_name}."
        )
    pieces = model.engine.pieces(Path(file), FileOptions(**options), notes, explain)
    try:
        count = write_tables(path, pieces, private=False)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from None
    _tell(notes)
    print(f"Wrote {count:,} predictions to {out}")


def export(run: str, out: str, plugin: Sequence[str] = (), check: str | None = None) -> None:
    from outfold import exports
    from outfold.launch import open_model

    _load_plugins(plugin)
    notes: list[str] = []
    notes += exports.export(open_model(run, notes), Path(out), check)
    _tell(notes)
    print(f"Wrote {out}, of {Path(out).stat().st_size / 1e6:,.1f} MB")


def prune(run: str) -> None:
    from outfold import control

    print(f"{run}: freed {control.prune(run) / 1e6:,.1f} MB")


def _load_plugins(paths: Sequence[str]) -> None:
    from outfold_tasks import plugins

    for path in paths:
        plugins.load(Path(path))


def compare(runs: Sequence[str] = (), metric: str | None = None, **options: bool) -> None:
    from outfold.cli.terminal import show_parts
    from outfold.ensembles.inspection.comparison import Comparison

    found = Comparison.of(runs, metric)
    _tell(found.notes)
    if options["json"]:
        print(json.dumps(found.summary, indent=2))
    else:
        show_parts([found.for_terminal(), found.verdict])


def allocate(**options: Any) -> None:
    from outfold.experiments import flow

    as_json, config = options.pop("json"), options.pop("config", None)
    job = make_job(AllocateJob, options, config)
    _answer(flow.allocate(job), job, as_json)


def score(paths: Sequence[str] = (), **options: Any) -> None:
    from outfold.launch import run_score

    as_json, config = options.pop("json"), options.pop("config", None)
    if paths:
        options |= {"models": list(paths[:-1]) or None, "file": paths[-1]}
    job = make_job(ScoreJob, options, config)
    _answer(run_score(job), job, as_json)


def _answer(answer: "Allocation | Scorecard", job: AllocateJob | ScoreJob, as_json: bool) -> None:
    _tell(warnings_among(answer.notes) if job.quiet else answer.notes)
    if as_json:
        print(json.dumps(answer.summary, indent=2))
        return
    from outfold.cli.terminal import show_parts
    from outfold.reports.folder import REPORT

    show_parts([*answer.for_terminal(), *([f"Report: {job.out / REPORT}"] if job.out else [])])


def status(run: str, **options: bool) -> None:
    from outfold import control
    from outfold.reports.audit import describe
    from outfold_tasks.records import to_json

    audit = control.audit(run)
    found = None if Path(run).expanduser().is_file() else control.status(run)
    if options["json"]:
        state = to_json(found) if found else {"state": "exported"}
        print(json.dumps(state | {"audit": to_json(audit) if audit else None}, indent=2))
        return
    if not found:
        lacking = "It is from an earlier release, which kept no audit record."
        print(
            printable("\n".join([f"{run}: exported", *(describe(audit) if audit else [lacking])]))
        )
        return
    lines = [f"{run}: {found.state}"]
    if found.state == "running" and found.progress:
        lines.append(f"Stage: {found.progress}")
    lines += [
        f"Steps: {found.steps}",
        f"Workers: {', '.join(found.workers) or 'none'}",
        found.message,
        *(describe(audit) if audit else []),
    ]
    if found.state not in ("running", "finished"):
        lines.append(f"Go on with: outfold resume {run}")
    print(printable("\n".join(filter(None, lines))))


def cancel(run: str, broker: str | None = None) -> None:
    from outfold import control

    print(f"{run}: {control.cancel(run, broker)}. Finished steps are kept.")


def report(run: str) -> None:
    from outfold.launch import open_result

    notes: list[str] = []
    written = open_result(run, notes).write_report()
    _tell(notes)
    print(Path(run, written.name))


OTHERS: dict[str, Any] = {
    command.__name__: command
    for command in (
        version,
        predict,
        export,
        prune,
        compare,
        allocate,
        score,
        status,
        cancel,
        report,
        clusters.up,
        clusters.worker,
        clusters.flower,
        clusters.cluster,
    )
}
