"""One HTML file that works offline: no script, and nothing fetched."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from outfold.files.writing import write_text
from outfold.reports import charts as plots
from outfold.reports import wording
from outfold.runs.progress import duration
from outfold_tasks.values import Bundle


def write_report(folder: Path, result: Bundle, charts: Bundle) -> Path:
    templates = Environment(
        loader=PackageLoader("outfold.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        amount=wording.amount, duration=duration, format=format, enumerate=enumerate
    )
    template = templates.get_template("bandit.html" if result["kind"] == "bandit" else "blend.html")
    page = template.render(
        name=folder.resolve().name, r=result, c=charts, plots=plots, wording=wording
    )
    write_text(path := folder / "report.html", page)
    return path
