"""One attempt at a job: its folder, its executor, and what it tells the user meanwhile."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from outfold.jobs import Job
from outfold.runs import audit, publishing
from outfold.runs.folder import RunFolder
from outfold.runs.preloading import start_import
from outfold.runs.progress import Display, Itinerary, Stage
from outfold.runs.scheduler import Plan, Scheduler, T
from outfold.runs.status import Status
from outfold.runs.summary import Outcome, Summary
from outfold.tables.writing import write_json, write_text
from outfold_tasks.catalog import modules
from outfold_tasks.errors import Cancelled, InputError, JobFailed
from outfold_tasks.progress import COMPILING
from outfold_tasks.records import to_json
from outfold_workers.artifacts import Artifact
from outfold_workers.broker import VARIABLE, Broker
from outfold_workers.executor import Executor, Progress
from outfold_workers.local import LocalPool
from outfold_workers.process import usable_cores
from outfold_workers.stores import address

REPEAT_NOTICE_SECONDS = 120
REPORT = "report"  # the last stage of every job
LATE_SHARE, LATE_SECONDS = 0.02, 0.5  # together, how far past its time limit a job ends unremarked


class Session:
    """Nothing is written until `begin`, so bad input leaves no trace."""

    def __init__(self, job: Job, asked_at: float, preload: list[str]) -> None:
        """`preload` names slow modules that the job will need at its end."""
        self.job, self._preload, self._asked_at = job, preload, asked_at
        self.started = time.monotonic() - (time.time() - asked_at)
        self.time_limit: float | None = None  # seconds from `started`, if the flow keeps one
        self.folder = RunFolder.for_job(job)
        self.notes: list[str] = []
        url = job.broker or (None if job.jobs else os.environ.get(VARIABLE))
        self._broker = Broker.parse(url) if url else None
        if job.store and not url:
            raise InputError(
                "--store is for jobs on a cluster. Give --broker too, or leave it out."
            )
        store = url and (job.store or os.environ.get(address.VARIABLE))
        self._store = address.parse_store(store) if store else None
        self.executor = self._executor()
        self.display = Display(job.quiet)
        self._scheduler = Scheduler(self.folder, self.executor, self._tick, self._notice)
        self._noticed: dict[str, float] = {}
        self._open, self._last_status = False, 0.0
        self._queue: str | None = None
        self._itinerary, self._title = Itinerary([*job.stages, REPORT]), ""
        self._data: list[audit.DataFile] = []

    def __enter__(self) -> Self:
        if self.folder.record():  # so that `cancel` and `status` see a job that is still reading
            try:
                self.folder.lock()
            except InputError:
                self.executor.close()
                raise
        return self

    def begin(self) -> None:
        self._stop_if_cancelled()
        self._data = audit.data_of(self.job)  # now, since a file may change while the job runs
        cluster = None
        if broker := self._broker:
            cluster = {"url": str(broker), "password": broker.has_password, "store": self._store}
        moved = self.folder.open(self.job, cluster)
        self._open = True
        self._save_status("running")
        for note in self.notes:
            self.display.say(note)
        self._note_move(moved)
        for module in self._preload:  # the orchestrator is about to be idle
            start_import(module)

    def note(self, text: str) -> None:
        self.notes.append(text)
        self.display.say(text)

    def run(
        self,
        stage: Stage,
        queue: str,
        plans: Iterable[Plan[T] | None],
        may_stop: Callable[[], bool] = lambda: True,
    ) -> list[T]:
        self._title = self._itinerary.enter(stage.name)
        self.display.begin(self._title)
        self._queue, self._last_status = queue, 0.0
        results = self._scheduler.run(stage, queue, plans, may_stop)
        self._show_pause(f"after {stage.name}", f"after {self._title}")
        self.display.end(self._title, stage)
        return results

    def begin_report(self) -> None:
        """No more steps follow."""
        if self._title != (title := self._itinerary.enter(REPORT)):
            self._title = title
            self._show_pause(REPORT, title)
            self.display.say(title)

    @property
    def lost_seconds(self) -> float:
        return self._scheduler.lost_seconds

    def discard(self, artifacts: Iterable[Artifact]) -> None:
        """Frees their space, unless the folder's present result needs them."""
        needed = publishing.needed_artifacts(self.folder.path)
        for path in (artifact.path for artifact in artifacts if artifact.path.name not in needed):
            self._scheduler.forget(path.name)
            path.unlink(missing_ok=True)

    @contextmanager
    def timing(self, function: str) -> Iterator[None]:
        """For a step's work that is done here instead."""
        started = time.monotonic()
        yield
        self._scheduler.seconds[function] = self.step_seconds(function) + time.monotonic() - started

    def step_seconds(self, *functions: str) -> float:
        return sum(self._scheduler.seconds.get(function, 0.0) for function in functions)

    def finish(self, outcome: Outcome, render: Callable[[str, Any, Any], str] | None) -> None:
        """Adds the summary and the report to the draft, which then becomes the folder's result."""
        self._stop_if_cancelled()
        self.begin_report()
        run, own = self.folder.path, outcome.summary
        if not publishing.same_answers(run, self.draft):
            self._note_move(publishing.set_aside(run))
        write_json(self.draft / audit.AUDIT, to_json(self._audit(outcome)))

        def summary() -> Summary:
            seconds = {"total": time.monotonic() - self.started} | own.seconds
            steps = self._scheduler.counts
            return replace(own, kind=self.job.kind, steps=steps, seconds=seconds, notes=self.notes)

        write_json(self.draft / "charts.json", to_json(outcome.charts), indent=None)
        if render:
            write_text(
                self.draft / "report.html", render(run.resolve().name, summary(), outcome.charts)
            )
        self._note_lateness()
        write_json(self.draft / publishing.SUMMARY, summary().to_json())
        publishing.publish(run, self.draft)

    @cached_property
    def draft(self) -> Path:
        """Where a flow writes its result files."""
        return publishing.new_draft(self.folder.path)

    def __exit__(
        self, _kind: object, error: BaseException | None, _traceback: TracebackType | None
    ) -> None:
        states = {type(None): "finished", KeyboardInterrupt: "interrupted", Cancelled: "cancelled"}
        state, message = states.get(type(error), "failed"), str(error or "")
        self.display.end()
        self.executor.show(
            Progress(state, words=message if state == "failed" else "", is_over=True)
        )
        self.executor.close()
        if not self._open:
            self.folder.close()
            return
        kept = f"Finished steps are kept; go on with: outfold resume {self.folder.path}"
        with suppress(OSError):
            self._save_status(state, message)
        self.folder.close()
        if isinstance(error, OSError):
            raise JobFailed(f"Cannot write to {self.folder.path}: {error}. {kept}") from error
        if isinstance(error, JobFailed | Cancelled):
            error.args = (f"{error} {kept}",)
        elif isinstance(error, KeyboardInterrupt):
            self.display.say(f"Interrupted. {kept}")

    def _note_lateness(self) -> None:
        took, limit = time.monotonic() - self.started, self.time_limit
        if limit and took - limit > LATE_SHARE * limit + LATE_SECONDS:
            self.note(
                f"The job took {took:.1f} s, which is {took - limit:.1f} s more than its time limit. "
                "Reading, one model, the blend and the report are never cut short."
            )

    def _audit(self, outcome: Outcome) -> audit.Audit:
        """A job that is run again, and changes nothing, keeps its first time."""
        saved, earlier = self.folder.record(), self.folder.audit()
        record = audit.Audit(
            kind=self.job.kind,
            versions=audit.present_versions(saved["versions"]),
            options=audit.shareable(saved["job"]),
            claimed=outcome.summary.claim(),
            created=audit.now(),
            data=self._data,
            rows=outcome.rows,
        )
        return earlier if earlier and replace(earlier, created=record.created) == record else record

    def _executor(self) -> Executor:
        job, folder = self.job, self.folder
        if not self._broker:
            preload = [module for queue in job.used_queues for module in modules(queue)]
            return LocalPool(
                folder.artifacts, job.jobs or usable_cores(), job.step_timeout, preload
            )
        from outfold_workers.dispatch.cluster import Cluster  # Celery is slow to import
        from outfold_workers.dispatch.sender import Terms

        run, title = folder.name_on_broker(), folder.path.resolve().name
        terms = Terms(run, title, job.lease, job.step_timeout, self._store)
        return Cluster(self._broker, folder.artifacts, terms, job.used_queues)

    def _tick(self, stage: Stage) -> None:
        self.display.update(self._title, stage)
        if time.monotonic() > self._last_status + 0.5:
            self._stop_if_cancelled()
            recent = [text for text, at in self._noticed.items() if at > time.monotonic() - 3]
            words = f"{self._title}: {stage.outlook()}"
            progress = Progress(
                stage.name, self._queue, stage.fraction, stage.seconds_left, stage.steps_left, words
            )
            self._save_status("running", " ".join(recent), progress)
            self.executor.show(progress)

    def _show_pause(self, name: str, words: str) -> None:
        """While no steps run, or the last stage's figures would stay on show."""
        self._save_status("running", progress=(progress := Progress(name, words=words)))
        self.executor.show(progress)

    def _stop_if_cancelled(self) -> None:
        if self.folder.is_cancelled(self._asked_at):
            raise Cancelled("Cancelled.")

    def _note_move(self, moved: Path | None) -> None:
        if moved:
            self.note(f"Moved the earlier result to {moved}.")

    def _notice(self, text: str) -> None:
        if text == COMPILING:
            text = "Compiling for this processor. That happens once; later runs start at once."
        if (
            time.monotonic()
            > self._noticed.get(text, -REPEAT_NOTICE_SECONDS) + REPEAT_NOTICE_SECONDS
        ):
            self.display.say(text)
        self._noticed[text] = time.monotonic()

    def _save_status(self, state: str, message: str = "", progress: Progress | None = None) -> None:
        self._last_status = time.monotonic()
        status = Status(
            state, os.getpid(), self._scheduler.counts, self.executor.workers(), message
        )
        if progress:
            status = replace(
                status,
                stage=progress.stage,
                progress=progress.words,
                fraction=progress.fraction,
                seconds_left=progress.seconds_left,
            )
        self.folder.save_status(status)
