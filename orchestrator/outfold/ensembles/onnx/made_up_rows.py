"""Rows on which to check a graph, drawn from what a model remembers of its columns."""

import numpy as np
import pyarrow as pa

from outfold.columns.kinds import Column
from outfold.ensembles.model.saved_model import SavedModel
from outfold.ensembles.model.training_summary import Histogram
from outfold.tables.options import NO_OPTIONS
from outfold.tables.table import Table
from outfold.tables.zones import SECONDS_A_DAY
from outfold_tasks.values import Array, generator_for

BLANK_SHARE = UNSEEN_SHARE = 0.02
USUAL_RANGE = 0.0, 100.0  # of a column in a model that is too old to know
# A model keeps no words, so these are the ones that most texts have.
WORDS = "The the a and of to is it in not I this was very good bad great no, yes. don't 10 2.5 new"
WORDS += " because really (more) about! de la der und \N{LATIN CAPITAL LETTER E WITH ACUTE}té 很好"


def made_up_rows(model: SavedModel, count: int) -> Table:
    rng, summaries = generator_for("onnx"), model.training.columns if model.training else {}
    cells = {}
    for column in model.columns:
        histogram = next(iter(summaries.get(column.name, [])), None)
        is_required = column.name in (model.exposure, model.offset and model.offset.column.name)
        blank = rng.random(count) < (0 if is_required else BLANK_SHARE)
        cells[column.name] = pa.array(_cells(column, histogram, count, rng), mask=blank)
    if model.offset:  # its histogram is not of the values as they are written
        own = model.offset.column
        cells[own.name] = pa.array(rng.uniform(own.low or 0, own.high or 0, count))
    if model.exposure and model.exposure not in cells:
        cells[model.exposure] = pa.array(rng.random(count).round(2))
    columns = {name: pa.chunked_array([values]) for name, values in cells.items()}
    return Table("made-up rows", columns, np.arange(count) + 1, NO_OPTIONS)


def _cells(
    column: Column, histogram: Histogram | None, count: int, rng: np.random.Generator
) -> Array:
    if column.kind == "text":
        sizes = rng.integers(1, 20, count)
        return np.array([" ".join(rng.choice(WORDS.split(), size)) for size in sizes], object)
    if column.kind == "category":
        known = rng.choice(np.array([*column.levels, *column.spellings], object), count)
        return np.where(rng.random(count) < UNSEEN_SHARE, "never seen", known)
    values = _numbers(column, histogram, count, rng)
    if column.kind == "date":
        # Times with no offset are refused where training had several zones.
        whole = column.clock and (column.clock.dates_only or column.clock.mixed)
        seconds = (np.floor(values) if whole else values) * SECONDS_A_DAY
        return seconds.astype(np.int64).astype("datetime64[s]")
    if not (column.measure or column.words):
        return values
    units = rng.choice(column.measure.units if column.measure else [""], count)
    texts = [f"{value:.0f} {unit}".strip() for value, unit in zip(values, units, strict=True)]
    return rng.choice(np.array(texts + column.words * (1 + count // 50), object), count)


def _numbers(
    column: Column, histogram: Histogram | None, count: int, rng: np.random.Generator
) -> Array:
    """Half lie on the edges of training's bins, as values that trees split at do, and half between."""
    low, high = (
        USUAL_RANGE if column.low is None or column.high is None else (column.low, column.high)
    )
    edges = np.array(histogram.edges if histogram else []) * column.unit + column.origin
    edges = np.unique([low, *edges.clip(low, high), high])
    places = rng.uniform(0, len(edges) - 1, count)
    places[::2] = places[::2].round()
    return np.asarray(np.interp(places, np.arange(len(edges)), edges))
