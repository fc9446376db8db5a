"""The report of `score`."""

from outfold.ensembles.inspection.calibration import calibration
from outfold.ensembles.monitoring.contenders import Contender
from outfold.ensembles.monitoring.performance import Judge
from outfold.ensembles.monitoring.scorecard import Scorecard
from outfold.ensembles.report.plots import DRAW
from outfold.notes import warnings_among
from outfold.reports.audit import describe
from outfold.reports.page import render_page


def render(name: str, card: Scorecard, contenders: list[Contender], judge: Judge | None) -> str:
    calibrations = {}
    if judge:
        predictions = judge.labelled.predictions.items()
        calibrations = {model: calibration(judge.rows, p.values) for model, p in predictions}
    return render_page(
        "outfold.ensembles.report",
        "score.html",
        name=name,
        r=card,
        draw=DRAW,
        warnings=warnings_among(card.notes),
        calibrations=calibrations,
        audits={each.name: describe(each.audit) for each in contenders if each.audit},
    )
