"""Running a piece of an ONNX graph, and a whole file as its user would."""

import numpy as np
import onnxruntime
import pandas as pd
from onnx import helper

from outfold.ensembles.onnx.graph import IR_VERSION, OPSETS, Graph, declared
from outfold.ensembles.onnx.tensor import Tensor


def compiled(build, *examples):
    """`build` takes tensors like those arrays, and returns a list. So does the result, of arrays."""
    graph = Graph("_")
    inputs = [Tensor(graph, f"in{n}", a.dtype, a.ndim) for n, a in enumerate(examples)]
    outputs = build(*inputs)
    whole = graph.finished(
        [declared(t.name, t.dtype, [None] * t.ndim) for t in inputs],
        [(t.name, declared(f"out{n}", t.dtype, [None] * t.ndim)) for n, t in enumerate(outputs)],
    )
    opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
    model = helper.make_model(whole, opset_imports=opsets, ir_version=IR_VERSION)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda *arrays: session.run(None, {f"in{n}": a for n, a in enumerate(arrays)})


def computed(build, *arrays):
    return compiled(build, *arrays)(*arrays)


def predictions(path, frame, **optional):
    """With inputs made as docs/onnx.md says, and none of Outfold's code."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session, inputs = onnxruntime.InferenceSession(str(path), options), {}
    for each in session.get_inputs():
        column = frame[each.name]
        if each.type == "tensor(string)":
            cells = ["" if pd.isna(cell) else str(cell) for cell in column]
            inputs[each.name] = np.array(cells, object)
        elif column.dtype.kind == "M":
            since = column.dt.tz_localize(None) - pd.Timestamp(0)
            inputs[each.name] = since.dt.total_seconds().to_numpy()
        else:
            inputs[each.name] = column.to_numpy(float)
    names = [output.name for output in session.get_outputs()]
    return pd.DataFrame(dict(zip(names, session.run(None, inputs | optional), strict=True)))
