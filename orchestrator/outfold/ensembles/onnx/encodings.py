"""Categories and numbers as learners take them: `features/categories.py` and `features/expansion.py`."""

from collections import defaultdict

import numpy as np

from outfold.ensembles.onnx import operations as ops
from outfold.ensembles.onnx.tensor import Tensor, apply
from outfold_tasks.features.categories import Encoding
from outfold_tasks.features.expansion import Expansion
from outfold_tasks.values import Array


def encoded(matrix: Tensor, encoding: Encoding) -> Tensor:
    """With each column that has a table replaced by its values."""
    tables = {at: table for at, table in enumerate(encoding) if table is not None}
    if not tables:
        return matrix
    places = np.array(list(tables))
    values = _looked_up(matrix.T[places], list(tables.values()))
    return matrix.T.op("ScatterND", places[:, None], values).T


def expanded(matrix: Tensor, expansions: list[Expansion]) -> Tensor:
    """[row, feature] to [row, input]."""
    groups = defaultdict(list)
    kinds = [(at, *kind) for at, feature in enumerate(expansions) for kind in feature.kinds()]
    for place, (at, kind, number) in enumerate(kinds):
        groups[kind].append((place, at, number))
    blocks, places = [], []
    for kind, members in groups.items():
        own, sources, numbers = np.array(members).T
        blocks.append(_inputs(kind, matrix.T, expansions, sources, numbers[:, None]))
        places.append(own)
    return ops.placed(blocks, places, axis=0).T


def _inputs(
    kind: str, columns: Tensor, expansions: list[Expansion], sources: Array, numbers: Array
) -> Tensor:
    """[input, row] of one kind. Each has a feature in `sources`, and an octave or a code in `numbers`."""
    if kind == "gap":
        return ops.is_nan(columns[sources]).astype(np.float32)
    field = "curve" if kind in ("number", "sin", "cos") else kind
    tables = {at: t for at, e in enumerate(expansions) if (t := getattr(e, field)) is not None}
    convert = _along_curves if field == "curve" else _looked_up
    values = convert(columns[list(tables)], list(tables.values()))
    values, numbers = values[np.searchsorted(list(tables), sources)], numbers.astype(np.float32)
    if kind == "codes":
        return values.equals(numbers).astype(np.float32)
    if kind in ("sin", "cos"):
        return apply(np.sin if kind == "sin" else np.cos, values * 2**numbers) / (numbers + 1)
    return values


def _looked_up(codes: Tensor, tables: list[Array]) -> Tensor:
    """[column, row] in and out. A table's last entry is for NaN."""
    sizes = np.array([[len(table)] for table in tables])
    slots = ops.fill_nan(codes, (sizes - 1).astype(np.float32)).astype(np.int64)
    starts = np.cumsum(sizes, axis=0) - sizes
    return ops.take(np.concatenate(tables).astype(np.float32), slots + starts)


def _along_curves(values: Tensor, curves: list[Array]) -> Tensor:
    """[column, row] in and out. NaN gives 0."""
    most = max(2, *(curve.shape[1] for curve in curves))
    padded = [np.pad(curve, ((0, 0), (0, most - curve.shape[1])), "edge") for curve in curves]
    knots, heights = np.stack(padded, axis=1)
    runs, rises = (np.diff(ends, append=ends[:, -1:]) for ends in (knots, heights))
    slopes = rises / np.where(runs > 0, runs, 1)
    passed = (values[:, None] >= knots[:, 1:, None].astype(np.float32)).astype(np.float32).sum(1)
    knot = passed.astype(np.int64) + most * np.arange(len(curves))[:, None]
    start, height, slope = (ops.take(table.ravel(), knot) for table in (knots, heights, slopes))
    return ops.fill_nan((height + slope * (values - start).clip(0)).astype(np.float32), 0)
