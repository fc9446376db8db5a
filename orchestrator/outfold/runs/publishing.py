"""A run's result files. They change together, and a finished set is moved aside, never lost."""

import filecmp
import json
import re
import shutil
from pathlib import Path

from outfold.runs.audit import AUDIT
from outfold.runs.status import Status
from outfold.runs.summary import StepCounts
from outfold.tables.writing import write_json
from outfold_tasks.records import to_json
from outfold_workers.artifacts import PARTIAL

# While this is missing, the folder has no result. So it is the first to go, and the last to come.
SUMMARY = "result.json"
# The same job on the same data writes these again byte for byte.
ANSWERS = (
    "model.json",
    "oof.parquet",
    "predictions.csv",
    "predictions.parquet",
    "held_out.parquet",
    "test_models.parquet",
    "weights.csv",
    "importance.csv",
    "regret.csv",
)
RESULTS = (SUMMARY, "charts.json", "report.html", "segments.csv", AUDIT, *ANSWERS)
EARLIER = "earlier"


def new_draft(run: Path) -> Path:
    """An empty folder, in which the next result is written."""
    draft = run / f".result{PARTIAL}"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(0o700)
    return draft


def same_answers(run: Path, draft: Path) -> bool:
    present = [name for name in ANSWERS if (run / name).exists() or (draft / name).exists()]
    return filecmp.cmpfiles(run, draft, present, shallow=False)[0] == present


def publish(run: Path, draft: Path) -> None:
    _remove(run)
    for name in reversed(RESULTS):
        if (draft / name).exists():
            (draft / name).chmod(0o600)
            (draft / name).replace(run / name)
    draft.rmdir()


def set_aside(run: Path) -> Path | None:
    """Moves a finished result to earlier/N, which is a whole run folder of its own."""
    if not (run / SUMMARY).exists():
        return None
    (run / EARLIER).mkdir(0o700, exist_ok=True)
    scratch = run / EARLIER / f".{PARTIAL}"
    shutil.rmtree(scratch, ignore_errors=True)
    (scratch / "artifacts").mkdir(0o700, parents=True)
    for name in ("run.json", *RESULTS, *(f"artifacts/{key}" for key in needed_artifacts(run))):
        if (run / name).exists():
            _link(run / name, scratch / name)
    steps = StepCounts(**json.loads((run / SUMMARY).read_bytes())["steps"])
    write_json(scratch / "status.json", to_json(Status("finished", steps=steps)))
    latest = latest_earlier(run)
    kept = scratch.replace(run / EARLIER / str(int(latest.name) + 1 if latest else 1))
    _remove(run)
    return kept


def latest_earlier(run: Path) -> Path | None:
    numbered = (path for path in (run / EARLIER).glob("*") if path.name.isdecimal())
    return max(numbered, key=lambda path: int(path.name), default=None)


def needed_artifacts(run: Path) -> set[str]:
    """The artifacts that model.json names."""
    if not (path := run / "model.json").exists():
        return set()
    return set(re.findall(r'"([0-9a-f]{64})"', path.read_text("utf-8")))


def _link(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # some file systems have no links
        shutil.copy2(source, target)


def _remove(run: Path) -> None:
    for name in RESULTS:
        (run / name).unlink(missing_ok=True)
