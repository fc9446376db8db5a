"""An ONNX graph as it is built: nodes and constants by name, each stored once."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from outfold_tasks.errors import InputError
from outfold_tasks.values import Array

ML = "ai.onnx.ml"
OPSETS, IR_VERSION = {"": 21, ML: 5}, 10
MAX_BYTES = 2_000_000_000  # Protocol Buffers cannot read a file of 2 GiB


class UnsupportedError(Exception):
    """A part that no standard operator can compute. The message names it."""


class Graph:
    """Equal nodes on equal inputs are one node, so models share the features that they have in common."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix  # of every name, which keeps it apart from columns and other graphs
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._known: dict[bytes, list[str]] = {}
        self._names = self._bytes = 0

    def new_name(self) -> str:
        self._names += 1
        return f"{self._prefix}{self._names}"

    def constant(self, values: Array) -> str:
        tensor = _tensor(values)
        names, is_new = self._names_for(tensor.SerializeToString(), 1)
        if is_new:
            tensor.name = names[0]
            self._constants.append(tensor)
        return names[0]

    def node(
        self, operator: str, inputs: Sequence[str], count: int = 1, **attributes: Any
    ) -> list[str]:
        """The names of its `count` outputs."""
        node = onnx.NodeProto(op_type=operator, input=inputs, domain=attributes.pop("domain", ""))
        node.attribute.extend(_attribute(name, value) for name, value in attributes.items())
        names, is_new = self._names_for(node.SerializeToString(), count)
        if is_new:
            node.output.extend(names)
            self._nodes.append(node)
        return names

    def finished(
        self,
        inputs: Sequence[onnx.ValueInfoProto],
        outputs: Sequence[tuple[str, onnx.ValueInfoProto]],
    ) -> onnx.GraphProto:
        """Each output is a value, and what it is declared as. What none needs is left out."""
        needed, nodes = {name for name, _ in outputs}, []
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed |= _names_read(node)
                nodes.append(node)
        nodes.reverse()
        nodes += [helper.make_node("Identity", [name], [info.name]) for name, info in outputs]
        constants = [tensor for tensor in self._constants if tensor.name in needed]
        return helper.make_graph(nodes, "outfold", inputs, [info for _, info in outputs], constants)

    def _names_for(self, content: bytes, count: int) -> tuple[list[str], bool]:
        """And whether the content is new."""
        key = hashlib.sha256(content).digest()
        if key in self._known:
            return self._known[key], False
        self._bytes += len(content)
        if self._bytes > MAX_BYTES:
            raise InputError(
                f"As ONNX this model is over {MAX_BYTES / 1e9:g} GB, which one file cannot hold. "
                "Make a smaller one with `outfold refit --compact`, and export that."
            )
        self._known[key] = [self.new_name() for _ in range(count)]
        return self._known[key], True


def declared(
    name: str, dtype: Any, shape: Sequence[str | None] | None = None
) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type(dtype), shape)


def element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def _tensor(values: Array) -> onnx.TensorProto:
    return numpy_helper.from_array(values.astype(object) if values.dtype.kind == "U" else values)


def _attribute(name: str, value: Any) -> onnx.AttributeProto:
    if isinstance(value, np.ndarray):
        return helper.make_attribute(name, _tensor(value))
    if isinstance(value, list):  # of integers; the helper would look at each of millions
        return onnx.AttributeProto(name=name, type=onnx.AttributeProto.INTS, ints=value)
    return helper.make_attribute(name, value)


def _names_read(node: onnx.NodeProto) -> set[str]:
    """A loop's body, or a branch, reads names from outside it."""
    inner = (inside for attribute in node.attribute for inside in attribute.g.node)
    return set(node.input).union(*map(_names_read, inner))
