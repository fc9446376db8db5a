"""The --out folder of a command that runs no steps: a report, and its figures as JSON."""

from pathlib import Path

from outfold.tables.writing import write_json, write_text
from outfold_tasks.errors import InputError
from outfold_tasks.records import Json

REPORT = "report.html"


def report_folder(given: Path) -> Path:
    """Checks it, before any work, and writes nothing."""
    folder = given.expanduser()
    if any(path.is_file() for path in (folder, *folder.parents, folder / "run.json")):
        raise InputError(f"--out cannot be {given}, which is a file or a run. Name another folder.")
    return folder


def write_report(folder: Path, page: str, summary: Json) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_text(folder / REPORT, page)
        write_json(folder / "result.json", summary)
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {error.strerror}. Choose another --out."
        ) from None
