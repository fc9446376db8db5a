"""From features to a network's inputs, a vector of rows at a time. The loop is compiled."""

import math

import numpy as np

from outfold_tasks.compiling import compiled, make_inlinable
from outfold_tasks.features.expansion import Expansion
from outfold_tasks.features.rows import as_columns
from outfold_tasks.values import Array
from outfold_tasks.vector_maths import (
    TABLE_PADDING,
    Vector,
    at_least,
    at_most,
    category_values,
    cosine,
    look_up,
)
from outfold_tasks.vectors import LANES, item, load_first, multiply_add, spread, store, where

BLOCK = 512  # rows, to stay in the processor's cache
NUMBER, SINE, COSINE, GAP, CODE, VALUE = range(6)
KINDS = {"number": NUMBER, "sin": SINE, "cos": COSINE, "gap": GAP, "codes": CODE}
LARGEST = float(np.finfo(np.float32).max)


class Expander:
    def __init__(self, expansions: list[Expansion]) -> None:
        recipes, tables, end = [], [], 0
        for feature, expansion in enumerate(expansions):
            placed: dict[str, tuple[int, int]] = {}  # each table's start and size
            for kind, number in expansion.kinds():
                if kind not in placed:
                    table, size = _table_of(expansion, kind)
                    placed[kind], end = (end, size), end + len(table)
                    tables.append(table)
                recipes.append((KINDS.get(kind, VALUE), feature, number, *placed[kind]))
        self._features = len(expansions)
        self._recipes = np.array(recipes, np.int64).reshape(-1, 5)
        self._tables = np.concatenate([*tables, np.zeros(TABLE_PADDING)]).astype(np.float32)

    def tiles(self, features: Array) -> Array:
        """[row, feature] to [tile, input, row of the tile]. The last tile is filled up."""
        tiles = np.empty((-(-len(features) // LANES), len(self._recipes), LANES), np.float32)
        _expand(as_columns(features, self._features), self._recipes, self._tables, tiles)
        return tiles

    def inputs(self, features: Array) -> Array:
        """[row, feature] to [row, input]."""
        inputs = np.empty((len(features), len(self._recipes)), np.float32)
        for at in range(0, len(features), BLOCK):
            tiles, block = self.tiles(features[at : at + BLOCK]), inputs[at : at + BLOCK]
            block[:] = tiles.transpose(0, 2, 1).reshape(len(tiles) * LANES, -1)[: len(block)]
        return inputs


def _table_of(expansion: Expansion, kind: str) -> tuple[Array, int]:
    """What inputs of that kind look up, and among how many entries."""
    if kind in ("sin", "cos", "gap"):
        return np.zeros(0), 0
    if kind != "number":
        return (table := getattr(expansion, kind)), len(table)
    assert expansion.curve is not None
    knots, heights = expansion.curve
    pieces = max(1, len(knots) - 1)
    runs, near = np.diff(knots), knots.astype(np.float32)
    table = np.zeros((4, 1 << (pieces - 1).bit_length()))  # a power of 2, for the binary search
    table[0] = np.inf
    table[:3, :pieces] = near[:pieces], (near - knots)[:pieces], heights[:pieces]
    table[3, : len(runs)] = (np.diff(heights) / np.where(runs > 0, runs, 1)).clip(-LARGEST, LARGEST)
    return np.append(table, knots[-1]), table.shape[1]


def expand(columns: Array, recipes: Array, tables: Array, tiles: Array) -> None:
    """A recipe is an input's kind, its feature, its octave or code, and its table's start and size."""
    rows, mapped = columns.shape[1], spread(0.0)
    for tile in range(len(tiles)):
        row = tile * LANES
        for place in range(len(recipes)):
            kind, feature, number = recipes[place, 0], recipes[place, 1], recipes[place, 2]
            start, size = recipes[place, 3], recipes[place, 4]
            values = load_first(columns, feature * rows + row, rows - row)
            if kind == NUMBER:
                values = mapped = _along_curve(tables, start, size, values)
            elif kind == GAP:
                values = where(values == values, 0, spread(1.0))
            elif kind >= CODE:
                values = category_values(tables, start, size, values)
                if kind == CODE:
                    values = where(values == number, 1, spread(0.0))
            else:  # a wave follows its number
                angles = mapped * (1 << number) - (math.pi / 2 if kind == SINE else 0)
                values = cosine(angles) / (number + 1)
            store(tiles, (tile * len(recipes) + place) * LANES, values)


def _along_curve(tables: Array, start: int, size: int, values: Vector) -> Vector:
    """NaN gives 0. The table is the pieces' knots, those knots' rounding errors, their heights and
    their slopes, and then the last knot.
    """
    values = at_most(values, item(tables, start + 4 * size))
    pieces, step = spread(0), size >> 1
    while step:
        is_past = values >= look_up(tables, start, size, pieces + step)
        pieces, step = where(is_past, pieces + step, pieces), step >> 1
    along = values - look_up(tables, start, size, pieces)
    along = at_least(along + look_up(tables, start + size, size, pieces), 0.0)
    heights = look_up(tables, start + 2 * size, size, pieces)
    mapped = multiply_add(look_up(tables, start + 3 * size, size, pieces), along, heights)
    return where(values == values, mapped, 0)


make_inlinable(_along_curve)
_expand = compiled(expand, "expand")
# Loads or compiles the machine code now, so that no model's time includes that.
Expander([]).tiles(np.zeros((1, 0)))
