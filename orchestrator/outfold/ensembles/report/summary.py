"""The result.json and charts.json of an ensemble or a blend."""

from dataclasses import dataclass, field, fields, replace
from typing import Self

from outfold.ensembles.blending.scores import (
    ChainsSummary,
    Coverage,
    Gain,
    HitRate,
    MethodScore,
    hit_rates_sentence,
)
from outfold.ensembles.inspection.decisions import Decisions
from outfold.ensembles.inspection.diagnostics import Calibration, Correlation, Diagnostics
from outfold.ensembles.inspection.incumbent import Incumbent
from outfold.ensembles.inspection.segments import Segment
from outfold.reports.wording import amount
from outfold.runs.audit import Claim
from outfold.runs.summary import Summary
from outfold_tasks.metrics.base import Metric, metric_for
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.records import Json

UNSEEN = "On rows that it has not seen,"
OVERFULL = 0.03  # by which prediction intervals may pass their level without a word


@dataclass(frozen=True)
class ModelScore:
    score: float
    fold_sd: float
    held_out_score: float | None = None  # on the blend's held-out rows, if those are fewer
    # Of a model that was trained here.
    rounds: int | None = None
    seconds: float | None = None
    settings: Json | None = None  # as `[[models]]` takes them

    @property
    def comparable(self) -> float:
        """Its score on the rows of the blend's held-out score."""
        return self.score if self.held_out_score is None else self.held_out_score


@dataclass(frozen=True, kw_only=True)
class BlendSummary(Summary):
    target: str
    rows: int  # that every model predicts
    held_out_rows: int | None = None  # in time order, fewer: the first block is only fitted on
    metric: str
    method: str
    weights: dict[str, float]
    score: float
    held_out_score: float
    held_out_interval: tuple[float, float] | None = None  # of that score, at 95%
    baseline: float | None = None  # the best constant's score
    held_out_baseline: float | None = None  # on the rows of `held_out_score`
    reason: str | None = None  # for the method
    weight_intervals: dict[str, tuple[float, float]] | None = None  # of `weights`, at 95%
    metric_parameter: float | None = None
    quantiles: tuple[float, ...] | None = None  # the levels, if there are several
    classes: list[str | int | float | bool] | None = None
    # By other metrics, and held out. In the file these stand beside the main score.
    other_scores: dict[str, float] = field(default_factory=dict)
    intercept: list[float] | None = None
    rounded: bool | None = None  # to targets that occur
    interval: Coverage | None = None
    hit_rates: list[HitRate] | None = None  # of each quantile, on held-out rows
    gain: Gain
    gain_over_constant: Gain | None = None
    intervals: dict[str, tuple[float, float]]
    methods: dict[str, MethodScore]
    chains: ChainsSummary
    models: dict[str, ModelScore]
    total_ratio: float | None
    importance: dict[str, float] | None = None
    incumbents: dict[str, Incumbent] | None = None  # by the column of --baseline, or of --offset
    by: dict[str, list[Segment]] | None = None  # by column
    decisions: Decisions | None = None  # of a classifier

    @property
    def measure(self) -> Metric:
        spec = MetricSpec(self.metric, self.metric_parameter, len(self.classes or ()))
        return metric_for(replace(spec, levels=self.quantiles))

    @property
    def label(self) -> str:
        return self.measure.label

    @property
    def chains_label(self) -> str:
        return "log loss" if self.classes else self.label

    def claim(self) -> Claim:
        others = {
            name.removeprefix("held_out_"): score
            for name, score in self.other_scores.items()
            if name.startswith("held_out_")
        }
        metric, rows = str(self.measure.spec), self.held_out_rows or self.rows
        return Claim(self.target, metric, self.held_out_score, rows, self.held_out_interval, others)

    def best_first(self, scores: dict[str, float]) -> list[str]:
        return sorted(scores, key=scores.__getitem__, reverse=self.measure.higher_is_better)

    def ranked_models(self) -> list[tuple[str, ModelScore]]:
        names = self.best_first({name: model.comparable for name, model in self.models.items()})
        return [(name, self.models[name]) for name in names]

    def ranked_methods(self) -> list[tuple[str, MethodScore]]:
        names = self.best_first(
            {name: method.held_out_score for name, method in self.methods.items()}
        )
        return [(name, self.methods[name]) for name in names]

    @property
    def has_trained_models(self) -> bool:
        return any(model.rounds for model in self.models.values())

    @property
    def has_skill(self) -> bool:
        """It is clearly better than a constant, or is from a release that did not ask."""
        return not self.gain_over_constant or self.gain_over_constant.is_clear

    def definition(self) -> str:
        better = "higher" if self.measure.higher_is_better else "lower"
        return f"{self.label[0].upper()}{self.label[1:]} is {self.measure.definition}; {better} is better."

    def details(self) -> str:
        """What else is known of the predictions, in sentences."""
        sentences = []
        if self.total_ratio is not None:
            sentences.append(f"Predictions add up to {self.total_ratio:.1%} of the actual total.")
        if self.classes:
            scores = self.other_scores | {f"held_out_{self.metric}": self.held_out_score}
            sentences.append(
                f"Held-out log loss {scores['held_out_logloss']:.4f}, AUC {scores['held_out_auc']:.4f}, "
                f"accuracy {scores['held_out_accuracy']:.1%}{self._against_commonest()}."
            )
        if decisions := self.decisions:
            sentences.append(f"The model {decisions.caught()}.")
        if self.hit_rates:
            sentences.append(hit_rates_sentence(self.hit_rates, "held-out"))
        if intervals := self.interval:
            sentences.append(
                f"The {intervals.level * 100:g}% prediction intervals hold {intervals.coverage:.1%} of "
                f"held-out targets, and are {amount(intervals.mean_width, 4)} wide on average."
            )
            if intervals.coverage > intervals.level + OVERFULL:
                sentences.append(
                    "They hold more than was asked, as happens with few rows, or when most targets are "
                    "the same, such as 0. A higher --interval shows how large the others get."
                )
            elif intervals.coverage < intervals.level - 2 * OVERFULL:
                sentences.append(
                    "That is fewer than was asked: there are few rows, or the errors change with time."
                )
        return " ".join(sentences)

    def verdict(self) -> str:
        """For someone who knows the business and not the metric."""
        sentences = [self._skill()]
        if self.decisions:
            sentences.append(f"It {self.decisions.caught()}.")
        for name, incumbent in (self.incumbents or {}).items():
            sentences.append(f"It is {incumbent.main.verdict} {name}.")
        return " ".join(sentences)

    def _skill(self) -> str:
        score, constant = self.held_out_score, self.held_out_baseline or self.baseline
        if not self.has_skill:
            return f"{UNSEEN} the model is not clearly better at {self.target} than one guess for every row."
        if self.metric == "auc":
            return (
                f"Given two unseen rows of different {self.target}, the model puts them in the right order "
                f"{score:.1%} of the time. Guessing does so 50% of the time."
            )
        start = f"{UNSEEN} the model's {self.label} for {self.target} is {amount(score, 4)}"
        if self.metric == "mae":
            start = f"{UNSEEN} the model misses {self.target} by {amount(score, 4)} on average"
        elif self.classes:
            return f"{UNSEEN} {self._labels_are()}."
        if not constant:
            return f"{start}."
        change = 1 - score / constant
        size = f"{abs(change):.{0 if 0.1 <= abs(change) < 0.99 else 1}%} {'less' if change > 0 else 'more'}"
        return f"{start}. That is {size} error than one best guess for every row."

    def _labels_are(self) -> str:
        """How right they are, or with costs how cheap, beside one label for every row."""
        if (decisions := self.decisions) and decisions.costs:
            return (
                f"the model's mistakes about {self.target} cost {amount(decisions.cost, 3)} a row, against "
                f"{amount(decisions.cheapest_cost, 3)} for always saying "
                f"{decisions.classes[decisions.cheapest].label}"
            )
        right = self.other_scores["held_out_accuracy"]
        return (
            f"the model gets {self.target} right {right:.1%} of the time{self._against_commonest()}"
        )

    def _against_commonest(self) -> str:
        if not (decisions := self.decisions):
            return ""
        label = decisions.classes[decisions.commonest].label
        return f", against {decisions.commonest_accuracy:.1%} for always saying {label}"

    def headline(self) -> str:
        sentences = [self._against_simpler()]
        sentences += [incumbent.sentence() for incumbent in (self.incumbents or {}).values()]
        if self.decisions and self.decisions.costs:
            sentences.append(self.decisions.sentence())
        return " ".join(sentences)

    def _against_simpler(self) -> str:
        score = amount(self.held_out_score, 5)
        text = f"the blend's {self.label} for {self.target} is {score}"
        if self.metric == "mae":
            text = f"the blend misses {self.target} by {score} on average"
        if constant := self.held_out_baseline or self.baseline:
            text += f", against {amount(constant, 5)} for the best constant"
        text = f"On held-out rows {text}: {self._against_best_single()}."
        if not (gain := self.gain_over_constant):
            return text
        verdict = "clearly better" if gain.is_clear else "not clearly better"
        return f"{text} It is {verdict} than the constant ({gain})."

    def _against_best_single(self) -> str:
        gain, verdict = self.gain, "no clear gain over"
        if not (used := [name for name, weight in self.weights.items() if weight]):
            return "it gives no model any weight"
        if used == [gain.over]:
            return f"it is the best single model, {gain.over}, alone"
        if gain.is_clear or (gain.interval[1] < 0 and self.has_skill):
            share = abs(gain.mean) / (self.held_out_score + gain.mean or 1)
            by = "" if self.measure.higher_is_better else f"{share:.1%} "
            verdict = f"{by}{'better' if gain.is_clear else 'worse'} than"
        return f"{verdict} the best single model, {gain.over} ({gain})"

    def to_json(self) -> Json:
        """In the file, a score goes by its metric's name."""
        values = _renamed(super().to_json(), "score", self.metric)
        return {
            key: value for key, value in values.items() if key != "other_scores"
        } | self.other_scores

    @classmethod
    def from_json(cls, values: Json) -> Self:
        values = _renamed(values, values["metric"], "score")
        known = {field.name for field in fields(cls)}
        others = {key: values.pop(key) for key in list(values) if key not in known}
        return super().from_json(values | {"other_scores": others})


def _renamed(values: Json, old: str, new: str) -> Json:
    names = {old: new, f"held_out_{old}": f"held_out_{new}"}

    def rename(scores: Json) -> Json:
        return {names.get(key, key): value for key, value in scores.items()}

    tables = {
        key: {name: rename(row) for name, row in values[key].items()}
        for key in ("models", "methods")
    }
    return rename(values) | tables


@dataclass(frozen=True)
class BlendCharts:
    traces: list[list[float]]  # [chain, draw] losses
    correlation: Correlation
    calibration: Calibration
    insights: Diagnostics | None = None
