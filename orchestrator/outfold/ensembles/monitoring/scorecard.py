"""What `score` found, for Python, JSON and the terminal."""

import html
from dataclasses import dataclass, field

import pandas as pd

from outfold.ensembles.blending.scores import hit_rates_sentence
from outfold.ensembles.inspection.comparison import how_clearly
from outfold.ensembles.inspection.segments import segment_table
from outfold.ensembles.monitoring.drift import Drift
from outfold.ensembles.monitoring.performance import Performance, Score
from outfold.notes import warnings_among
from outfold.reports.wording import TextTable, amount, counted, span
from outfold_tasks.errors import some
from outfold_tasks.metrics.base import Metric
from outfold_tasks.records import Json, to_json

MAX_CALM = 12  # columns that have not drifted, in the terminal
DRIFT_KEYS = "psi", "blank", "drifted", "trained_blank", "importance", "change"
AGAINST_CLAIM = {
    "as claimed": "in line with",
    "worse": "clearly worse than",
    "better": "clearly better than",
}


@dataclass(frozen=True)
class Scorecard:
    """Without labelled rows, it has no `models` and no `best`."""

    rows: int  # of the file
    target: str
    metric: Metric
    drift_by_model: dict[str, dict[str, Drift]]  # of those that have a training summary
    notes: list[str]
    scored_rows: int = 0
    models: dict[str, Performance] = field(default_factory=dict)
    best: str | None = None

    @property
    def drift(self) -> dict[str, Drift]:
        """The first model's, and the columns and alarms that others add. The predictions come last."""
        merged: dict[str, Drift] = {}
        for model, by_column in self.drift_by_model.items():
            for name, drift in by_column.items():
                if name not in merged:
                    merged[name] = drift
                elif drift.importance is None or (drift.drifted and not merged[name].drifted):
                    merged[f"{name} ({model})"] = drift
        return dict(sorted(merged.items(), key=lambda item: item[1].importance is None))

    @property
    def drifted(self) -> list[str]:
        return [name for name, drift in self.drift.items() if drift.drifted]

    @property
    def level_with_best(self) -> list[str]:
        """The other models that are not clearly behind the best."""
        return [
            name
            for name, model in self.models.items()
            if name != self.best and not (model.behind_interval and model.behind_interval[0] > 0)
        ]

    @property
    def summary(self) -> Json:
        """What --json prints."""
        drift = {
            name: {key: getattr(each, key) for key in DRIFT_KEYS}
            for name, each in self.drift.items()
        }
        if not self.models:
            return {"rows": self.rows, "drift": drift}
        return {
            "rows": self.rows,
            "metric": self.metric.spec.name,
            "best": self.best,
            "models": {name: to_json(model) for name, model in self.models.items()},
            "drift": drift,
        }

    @property
    def table(self) -> pd.DataFrame:
        """The models' scores, or without labelled rows the drift."""
        if not self.models:
            return self.drift_table
        names = "score", "interval", "claimed", "against_claim", "behind", "behind_interval"
        rows = [[getattr(model, name) for name in names] for model in self.models.values()]
        return pd.DataFrame(rows, pd.Index(self.models, name="model"), names)

    @property
    def drift_table(self) -> pd.DataFrame:
        rows = [[getattr(drift, key) for key in DRIFT_KEYS] for drift in self.drift.values()]
        return pd.DataFrame(rows, pd.Index(self.drift, name="column"), DRIFT_KEYS)

    @property
    def verdict(self) -> str:
        return " ".join(filter(None, (self._score_verdict(), self._drift_verdict())))

    def _score_verdict(self) -> str:
        if not self.best:
            return ""
        best, start = self.models[self.best], f"On {counted(self.scored_rows, 'row')},"
        score = amount(best.score, 4)
        if len(self.models) > 1:
            how = how_clearly(self.level_with_best)
            return f"{start} {self.best} has the best {best.label}, {score}, {how}."
        text = f"{start} the {best.label} of {self.best} is {score}"
        if best.interval:
            text += f" (95% interval {span(best.interval, 4)})"
        if best.claimed is not None and best.against_claim:
            relation = AGAINST_CLAIM[best.against_claim]
            text += f", {relation} the {amount(best.claimed, 4)} that it claimed"
        return f"{text}."

    def _drift_verdict(self) -> str:
        if not self.drift_by_model:
            return "" if self.models else "Drift cannot be measured."
        if self.drifted:
            return f"Drifted since training: {some(self.drifted, 8)}."
        rows = "" if self.rows == self.scored_rows else f" in {counted(self.rows, 'row')}"
        return f"Nothing has drifted{rows}."

    def for_terminal(self) -> list[TextTable | str]:
        parts: list[TextTable | str] = [self._scores_text()] if self.models else []
        sentences = []
        for name, model in self.models.items():
            whose = f"{name}: " if len(self.models) > 1 else ""
            parts += [each.for_terminal(name) for each in model.baselines.values()]
            parts += [
                segment_table(f"{whose}{column}", found, model.label)
                for column, found in model.by.items()
            ]
            sentences += [f"{whose}{sentence}" for sentence in self.details(model)]
        return [*parts, *([self._drift_text()] if self.drift else []), *sentences, self.verdict]

    def _scores_text(self) -> TextTable:
        """A line for each score of each model."""
        table = TextTable(["model", "", "score", "95% interval", "claimed", ""], [])
        if has_rivals := len(self.models) > 1:
            table.header.extend(["behind by", "95% interval"])
        for name, model in self.models.items():
            behind = [amount(model.behind, 3), span(model.behind_interval)]
            table.rows.append([name, *_cells(model), *behind * (has_rivals and name != self.best)])
            table.rows.extend(["", *_cells(score)] for score in model.other_scores.values())
        return table

    def details(self, model: Performance) -> list[str]:
        """What else is known of one model's predictions, in sentences."""
        sentences, overall = [], model.overall
        aims_at_the_mean = not (self.metric.shape or self.metric.ignores_distance)
        if overall.actual_over_expected is not None and aims_at_the_mean:
            interval = f" (95% interval {span(overall.interval)})" if overall.interval else ""
            sentences.append(
                f"Actual over expected is {overall.actual_over_expected:.3f}{interval}."
            )
        if (held := model.coverage) and held.interval:
            low, high = held.interval
            interval = f" (95% interval {low:.1%} to {high:.1%})" if low < high else ""
            sentences.append(
                f"The {held.level * 100:g}% prediction intervals hold {held.coverage:.1%} of the targets"
                f"{interval}, and are {amount(held.mean_width, 4)} wide "
                "on average."
            )
        if overall.hit_rates:
            sentences.append(hit_rates_sentence(overall.hit_rates, "these"))
        if model.decisions and model.decisions.costs:
            sentences.append(model.decisions.sentence())
        return sentences + [incumbent.sentence() for incumbent in model.baselines.values()]

    def _drift_text(self) -> TextTable:
        header = ["column", "importance", "PSI", "blank", "in training", "", "largest change"]
        table, drift = TextTable(header, []), self.drift
        calm = [n for n, each in drift.items() if not each.drifted and each.importance is not None]
        hidden = set(calm[MAX_CALM:])
        for name, each in drift.items():
            if name not in hidden:
                importance = "" if each.importance is None else f"{each.importance:.0%}"
                blanks = f"{each.blank:.1%}", f"{each.trained_blank:.1%}"
                alarm = "drifted" if each.drifted else ""
                change = each.change if each.drifted or each.importance is None else ""
                table.rows.append([name, importance, f"{each.psi:.3f}", *blanks, alarm, change])
        if hidden:
            table.rows.append([f"and {len(hidden):,} more, not drifted"])
        return table

    def __repr__(self) -> str:
        return f"<Scorecard: {self.verdict}>"

    def _repr_html_(self) -> str:
        table = self.table.to_html(max_rows=30, float_format="{:.4g}".format, na_rep="")
        lines = self.verdict, *warnings_among(self.notes)
        return "".join(f"<p>{html.escape(line)}</p>" for line in lines) + table


def _cells(score: Score) -> list[str]:
    claimed = "" if score.claimed is None else amount(score.claimed, 4)
    standing = score.against_claim or ""
    return [score.label, amount(score.score, 4), span(score.interval, 4), claimed, standing]
