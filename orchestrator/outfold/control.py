"""Looking at, stopping and resuming a run from another process."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from outfold.exports import Export
from outfold.job_file import make_job
from outfold.jobs import IN_MEMORY, Job
from outfold.kinds import KINDS
from outfold.runs import publishing
from outfold.runs.audit import Audit
from outfold.runs.finished import open_finished
from outfold.runs.folder import RunFolder
from outfold.runs.status import Status
from outfold_tasks.errors import InputError, JobFailed
from outfold_workers.broker import VARIABLE, Broker

CANCEL_SECONDS = 60


def status(path: str | Path) -> Status:
    folder = RunFolder.existing(path)
    active = folder.is_active()
    found = folder.status() or Status("running")
    if active and found.state != "running":
        return Status("running", message="It is reading its files.")
    if not active and found.state == "running":
        return replace(
            found, state="stopped", seconds_left=None, message="Its orchestrator has died."
        )
    return found


def audit(path: str | Path) -> Audit | None:
    """Of an export, or of a run's result. None if the run has no result, or the export no record."""
    if (file := Path(path).expanduser()).is_file():
        return Export(file).audit
    folder = RunFolder.existing(path)
    if record := folder.audit():
        return record
    with suppress(InputError):
        run = open_finished(folder, [])  # first, as a job that has no result needs no slow import
        return KINDS[folder.kind].load_result()(run).audit
    return None


def cancel(path: str | Path, broker: str | None) -> str:
    """Returns the run's state afterwards."""
    folder = RunFolder.existing(path)
    # Even with no sign of a job: one may have been started a moment ago.
    folder.ask_to_cancel()
    if was_active := folder.is_active():
        give_up = time.monotonic() + CANCEL_SECONDS
        while folder.is_active():
            if time.monotonic() > give_up:
                raise JobFailed(
                    f"The orchestrator of {path} has been asked to stop, and has not yet. It may be "
                    "reading a large file: wait, or end it and cancel again."
                )
            time.sleep(0.1)
    if (found := status(path)).state == "stopped":
        if cluster := folder.record()["broker"]:
            from outfold_workers.dispatch.cluster import cancel_orphans  # Celery is slow to import

            url = _broker_of(folder, broker) or ""
            cancel_orphans(Broker.parse(url), folder.name_on_broker(), cluster.get("store"))
        folder.save_status(found := replace(found, state="cancelled", message=""))
    return "cancelled" if was_active else found.state


def prune(path: str | Path) -> int:
    """Removes the artifacts that no prediction needs, and returns their bytes."""
    folder = RunFolder.existing(path)
    if (state := status(path).state) != "finished":
        raise InputError(
            f"The job in {path} is {state}, and its steps are what it would go on from. Let it finish; "
            f"`outfold resume {path}` does."
        )
    folder.lock()
    try:
        needed = publishing.needed_artifacts(folder.path)
        spare = [own for own in folder.artifacts.iterdir() if own.name not in needed]
        sizes = [own.stat() for own in spare]
        for own in spare:
            own.unlink()
    finally:
        folder.close()
    # An earlier result keeps its own links.
    return sum(size.st_size for size in sizes if size.st_nlink == 1)


def job_of(path: str | Path, options: dict[str, Any]) -> Job:
    """The run's job, to be run again where `options` say, or else where it ran before."""
    folder = RunFolder.existing(path)
    record = folder.record()
    if IN_MEMORY in str(record["job"]):
        raise InputError(
            f"{path} was made from data in memory. Repeat that call, with out={str(path)!r}."
        )
    saved = record["job"] | {"out": folder.path}
    if not options.get("jobs"):
        saved["broker"] = _broker_of(folder, options.get("broker"), bool(saved.get("jobs")))
        saved["store"] = (record["broker"] or {}).get("store")
    return make_job(KINDS[folder.kind].job, options, saved=saved)


def _broker_of(folder: RunFolder, given: str | None, local: bool = False) -> str | None:
    before = folder.record()["broker"]
    if url := given or (None if local and not before else os.environ.get(VARIABLE)):
        return url
    if before and before["password"]:
        raise InputError(
            f"This run used the broker at {before['url']}, whose password it does not keep. "
            f"Set {VARIABLE}, or resume on this machine with --jobs N."
        )
    return str(before["url"]) if before else None
