"""Arrays, hashes, and where randomness comes from."""

import hashlib
import json
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

Z_95 = 1.96  # standard errors on each side of a 95% interval


def fingerprint(*parts: object) -> str:
    """A hash of JSON values that is the same in every process."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def seed_for(*identity: object) -> int:
    """A 63-bit seed that depends on the job's seed and a step's identity alone."""
    return int(fingerprint(*identity)[:16], 16) >> 1


def generator_for(*identity: object) -> np.random.Generator:
    return np.random.default_rng(seed_for(*identity))


def as_array(values: Any) -> Array:
    """`np.asarray`, for formulas that the ONNX export runs on its own kind of array, which it keeps."""
    array: Array = values if hasattr(values, "__array_function__") else np.asarray(values)
    return array


def aligned(*shape: int, kind: type = np.float64) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    padded: Array = np.zeros(math.prod(shape) + 64, kind)
    skip = -padded.ctypes.data % 64 // padded.itemsize
    return padded[skip : skip + math.prod(shape)].reshape(shape)


def count_distinct(values: Array) -> int:
    """Asked for counts, NumPy sorts, which on many distinct integers is far quicker than its hashing."""
    return len(np.unique(values, return_counts=True)[0])


def mid_ranks(values: Array) -> Array:
    """From 0 to 1. Equal values share theirs."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[inverse] / len(values))
