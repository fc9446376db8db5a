"""XGBoost's saved trees, in about a quarter of the space."""

import re
import zlib
from collections.abc import Iterator

import numpy as np

from outfold_tasks.values import Array

# In Universal Binary JSON: the key of a typed array, its type, and its length in eight bytes.
ARRAY = re.compile(rb"L\0{7}.([a-z_]+)\[\$([dlLU])#L(.{8})", re.DOTALL)
TYPES = {b"d": ">f4", b"l": ">i4", b"L": ">i8", b"U": "u1"}
ONLY_FOR_TRAINING = ("base_weights", "loss_changes", "sum_hessian")


def squeezed(booster: bytearray) -> Array:
    for name, values in arrays_in(booster):
        if name in ONLY_FOR_TRAINING:
            values[:] = 0
    return np.frombuffer(zlib.compress(booster, 1), np.uint8)


def unsqueezed(saved: Array) -> bytearray:
    return bytearray(zlib.decompress(saved.data))


def arrays_in(booster: bytearray) -> Iterator[tuple[str, Array]]:
    """Views of each tree's arrays, in order."""
    at = 0
    while found := ARRAY.search(booster, at):
        values = np.frombuffer(
            booster, TYPES[bytes(found[2])], int.from_bytes(found[3]), found.end()
        )
        at = found.end() + values.nbytes
        yield found[1].decode(), values
