"""Which columns of a table hold one outside model's predictions, and in what form."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from outfold.ensembles.inputs.targets import Label
from outfold.tables.table import Table, loosely
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.metrics.links import logistic
from outfold_tasks.values import Array, as_array

# As Outfold has them; for the row's whole exposure; of the other of two classes; or as log-odds.
Form = Literal["plain", "exposed", "complement", "margin"]
FORM_WORDS = {
    "plain": "rates for one unit of exposure",
    "complement": "the probability of the first class",
    "margin": "log-odds",
}
Levels = tuple[float, ...] | None  # of a metric of several quantiles
QUANTILE_COLUMN = r"(?:(.*)[ _.-])?q(\d*\.?\d+(?:e-\d+)?)"


@dataclass(frozen=True)
class ModelColumns:
    table: Table
    names: list[str]  # one, or one for each class or quantile
    are_quantiles: bool = False

    def values(self, required: bool = False) -> Array:
        table = self.table
        columns = [
            table.required_numbers(name, "prediction") if required else table.numbers(name).values
            for name in self.names
        ]
        if self.are_quantiles:
            return np.column_stack(columns)
        if len(columns) <= 2:
            return columns[-1]
        stacked = np.column_stack(columns)
        return np.asarray(stacked / stacked.sum(1, keepdims=True))  # they may have been rounded


def find_models(
    table: Table, names: list[str], labels: list[Label], levels: Levels = None
) -> dict[str, ModelColumns]:
    """By name. `xgb p_cat` and `xgb p_dog`, if they add up to 1, are the model `xgb`."""
    if levels:
        return _find_quantiles(table, names, levels)
    by_prefix: dict[str, dict[int, str]] = {}
    differ_in_case = len({str(label).casefold() for label in labels}) < len(labels)
    flags = re.NOFLAG if differ_in_case else re.IGNORECASE
    for name in names:
        for code, label in enumerate(labels):
            pattern = rf"(?:(.*?)[\W_]+)??(?:(?:p|prob|proba|class)[\W_]*)?{re.escape(str(label))}"
            if match := re.fullmatch(pattern, name, flags):
                by_prefix.setdefault(match[1] or "", {})[code] = name
    models, taken = {}, set()
    for prefix, by_code in by_prefix.items():
        columns = [name for _, name in sorted(by_code.items())]
        totals = np.sum([table.likely_numbers(name).values for name in columns], axis=0)
        if len(columns) == len(labels) and np.mean(np.abs(totals - 1) < 0.02) > 0.5:
            models[prefix or "probabilities"] = ModelColumns(table, columns)
            taken.update(columns)
    if len(labels) <= 2:
        models |= {name: ModelColumns(table, [name]) for name in names if name not in taken}
    return models


def _find_quantiles(
    table: Table, names: list[str], levels: tuple[float, ...]
) -> dict[str, ModelColumns]:
    """`xgb_q0.1` and `xgb_q0.9` are the model `xgb`, if it has every level."""
    by_prefix: dict[str, dict[float, str]] = {}
    for name in names:
        if match := re.fullmatch(QUANTILE_COLUMN, name, re.IGNORECASE):
            by_prefix.setdefault(match[1] or "quantiles", {})[float(match[2])] = name
    return {
        prefix: ModelColumns(table, [by_level[level] for level in levels], are_quantiles=True)
        for prefix, by_level in by_prefix.items()
        if by_level.keys() >= set(levels)
    }


def column_names(model: str, labels: list[Label], levels: Levels = None) -> list[str]:
    """As Outfold writes them: one, or one for each of several classes or quantiles."""
    if levels:
        return [f"{model}_q{level}" for level in levels]
    return [f"{model} p_{label}" for label in labels] if len(labels) > 2 else [model]


def named(models: dict[str, ModelColumns], name: str) -> ModelColumns | None:
    alike = [columns for key, columns in models.items() if loosely(key) == loosely(name)]
    return models.get(name) or (alike[0] if len(alike) == 1 else None)


def converted(values: Array, form: Form, exposure: Array | None) -> Array:
    """As Outfold has predictions: for one unit of exposure, and of the second of two classes."""
    if form == "exposed":
        assert exposure is not None
        return as_array(values.T / np.where(exposure > 0, exposure, 1)).T
    return 1 - values if form == "complement" else logistic(values) if form == "margin" else values


def likely_form(values: Array, metric: Metric, observed: Observed) -> Form:
    """The usual form, unless the other is clearly what fits. All of these rows have a prediction."""
    if metric.classifies and not metric.shape:
        if metric.higher_is_better and not 0 <= values.min() <= values.max() <= 1:
            return "margin"
        forms: tuple[Form, Form] = ("plain", "complement")
    elif observed.exposure is not None:
        forms = ("exposed", "plain")
    else:
        return "plain"
    readings = [converted(values, form, observed.exposure) for form in forms]
    comparisons = [readings]
    # A loaded tariff is too high, and would seem to fit as a rate, so its level is judged last.
    if metric.link == "log" and np.ptp(observed.expected(np.ones(len(observed)))):
        comparisons.insert(0, [metric.rescaled(reading, observed) for reading in readings])
    for usual, other in comparisons:
        gains = metric.influence(usual, observed) - metric.influence(other, observed)
        if abs(gains.mean()) > 3 * gains.std() / len(gains) ** 0.5:
            return forms[int(gains.mean() > 0)]
    return forms[0]
