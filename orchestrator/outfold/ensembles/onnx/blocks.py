"""Running a graph on a block of rows at a time, so that its memory does not grow with the batch."""

from collections.abc import Callable

import numpy as np

from outfold.ensembles.onnx.graph import Graph, declared
from outfold.ensembles.onnx.operations import arange, quotient, unique
from outfold.ensembles.onnx.tensor import Tensor

Columns = dict[str, Tensor]  # each is [row]


def in_blocks(
    compute: Callable[[Columns], Columns], inputs: Columns, count: Tensor, max_rows: int
) -> Columns:
    """`compute` on `count` rows. A loop's turns must be of one size, so the last row fills the last."""
    outer, body = count.graph, Graph(f"{count.graph.new_name()}.")
    turns = quotient(count + (max_rows - 1), max_rows)
    size = quotient(count + turns - 1, turns.clip(1))

    turn, going = Tensor(body, body.new_name(), np.dtype(np.int64), 0), body.new_name()
    rows = (arange(size).within(body) + turn * size.within(body)).clip(
        None, (count - 1).within(body)
    )
    rows = _of_unknown_rank(rows)
    results = compute({name: column.within(body)[rows] for name, column in inputs.items()})
    outputs = [(going, declared(body.new_name(), bool, []))]
    outputs += [(r.name, declared(body.new_name(), r.dtype, [None])) for r in results.values()]
    loop = body.finished([declared(turn.name, np.int64, []), declared(going, bool, [])], outputs)
    stacks = outer.node("Loop", [turns.name, count.lift(True).name], len(results), body=loop)
    return {
        name: Tensor(outer, stack, result.dtype, 2).reshape(-1)[:count]
        for (name, result), stack in zip(results.items(), stacks, strict=True)
    }


def _of_unknown_rank(rows: Tensor) -> Tensor:
    """The same values, from which no shape can be inferred, nor for what is computed from them.

    onnxruntime 1.31 and earlier compare the shapes of all pairs of values as they load a graph. In
    WebAssembly that takes minutes.
    """
    return rows.op("Reshape", unique(rows.length()[None])[0])
