"""From the graph's inputs to features, as `columns/features.py` makes them from a table."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from outfold.columns.features import Layout, rescaled
from outfold.columns.kinds import Column
from outfold.ensembles.inputs.model_columns import converted
from outfold.ensembles.model.saved_model import SavedModel
from outfold.ensembles.onnx import dates
from outfold.ensembles.onnx.blocks import Columns
from outfold.ensembles.onnx.inputs import mixed_units, unit_input, word_input
from outfold.ensembles.onnx.operations import column_stack, fill_nan, is_nan, looked_up, where
from outfold.ensembles.onnx.strings import split
from outfold.ensembles.onnx.tensor import Tensor, traced
from outfold.ensembles.onnx.texts import Terms, terms_of
from outfold.tables.labels import normalised
from outfold.tables.zones import SECONDS_A_DAY


@dataclass(frozen=True)
class Features:
    """What `FeatureRows` holds, in a graph."""

    matrix: Tensor  # [row, feature], float32
    texts: dict[int, Terms] = field(default_factory=dict)  # by the feature that holds its length
    offsets: Tensor | None = None

    def with_features(self, *blocks: Tensor) -> "Features":
        return replace(self, matrix=column_stack([self.matrix, *blocks]))


def read_features(model: SavedModel, inputs: Columns, exposure: Tensor | None) -> Features:
    layout, features, texts, days = Layout.of(model.columns), [], {}, {}
    for at, column in enumerate(model.columns):
        cells = inputs[column.name]
        if column.kind == "category":
            features.append(_ranks(cells, column.levels, column))
        elif column.kind == "text":
            texts[layout.starts[at]], lengths = terms_of(cells, column.clusters)
            features.append(lengths)
        elif column.kind == "date":
            days[at] = _finite(cells) / SECONDS_A_DAY
            features += dates.date_features(days[at], column)
        elif model.offset and model.offset.column.name == column.name:
            offsets = traced(converted, _finite(cells), model.offset.form, exposure)
            features.append(traced(rescaled, offsets, model.offset.column))
        else:
            features.append(traced(rescaled, _finite(cells), column))
        if units := mixed_units(column):
            unit = looked_up(inputs[unit_input(column)], {u: n for n, u in enumerate(units)})
            features[-1] = where(is_nan(unit), np.nan, features[-1])
            features.append(where(is_nan(cells), np.nan, unit))
        if column.words:
            features.append(
                fill_nan(_ranks(inputs[word_input(column)], column.words, column) + 1, 0)
            )
    for pair in layout.pairs:
        earlier, later = (dates.in_utc(days[at], model.columns[at].clock) for at in pair)
        features.append(later - earlier)
    return Features(column_stack(features, np.float32), texts)


def _finite(values: Tensor) -> Tensor:
    """An infinity is a missing value. `where` would lose the sign of 0, which a ratio shows."""
    return values + values * 0


def _ranks(cells: Tensor, levels: list[str], column: Column) -> Tensor:
    """NaN for a blank or unseen cell. No operator normalises text, so each level's spellings are listed."""
    known = normalised(pa.array(levels, pa.string())).to_pylist()
    ranks = {level: rank for rank, level in reversed(list(enumerate(known)))}
    mark = column.notation.mark if column.notation else "."
    spelled = {cell: rank for level, rank in ranks.items() for cell in _variants(level, mark)}
    spelled |= {c.strip(" "): ranks[to] for c, to in column.spellings.items() if to in ranks}
    return looked_up(_trimmed(cells), spelled | ranks)


def _variants(level: str, mark: str) -> list[str]:
    """What another program may write for it."""
    if level in ("true", "false"):
        return [level.title(), level.upper()]
    return [f"{level}{mark}0"] if re.fullmatch(r"-?\d+", level) else []


def _trimmed(cells: Tensor) -> Tensor:
    """Without spaces at either end. The added cell keeps a block of blanks from having no column."""
    padded = cells.op("Concat", ["-"], axis=0)
    return split(padded, maxsplit=0)[0][:-1, 0]
