"""One HTML file that works offline: no script, and nothing fetched."""

from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from outfold.reports import wording
from outfold.reports.charts import colour, swatch
from outfold.reports.tables import with_tables_laid_out
from outfold.runs.progress import duration


def render_page(package: str, template: str, **values: object) -> str:
    """`template` is among the package's own, and extends base.html."""
    return with_tables_laid_out(_templates(package).get_template(template).render(**values))


@cache  # compiling them takes as long as all the rest of a page
def _templates(package: str) -> Environment:
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("outfold.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        amount=wording.amount,
        span=wording.span,
        duration=duration,
        format=format,
        enumerate=enumerate,
    )
    templates.globals.update(colour=colour, swatch=swatch)
    return templates
