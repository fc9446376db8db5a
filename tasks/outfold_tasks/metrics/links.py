"""Scales on which predictions may be added freely. A value on such a scale is a margin."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from outfold_tasks.values import Array, as_array

MIN_PROBABILITY = 1e-6
MAX_MARGIN = 250.0  # of a logarithm, so that even wild weights have a finite loss and variance


@dataclass(frozen=True)
class Link:
    forward: Callable[[Array], Array]
    backward: Callable[[Array], Array]


def logit(probabilities: Array) -> Array:
    clipped = probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    return as_array(np.log(clipped / (1 - clipped)))


def logistic(margins: Array) -> Array:
    return as_array(1 / (1 + np.exp(-margins.clip(-35, 35))))


def centred_log(probabilities: Array) -> Array:
    """[row, class], less each row's mean, which softmax ignores."""
    logs = np.log(np.maximum(probabilities, MIN_PROBABILITY))
    return as_array(logs - logs.mean(-1, keepdims=True))


def softmax(margins: Array) -> Array:
    powers = np.exp(margins - margins.max(-1, keepdims=True))
    return as_array(powers / powers.sum(-1, keepdims=True))


LINKS = {
    "identity": Link(as_array, as_array),
    "log": Link(np.log, lambda margins: np.exp(np.minimum(margins, MAX_MARGIN))),
    "log1p": Link(np.log1p, lambda margins: np.expm1(np.clip(margins, 0, MAX_MARGIN))),
    "logit": Link(logit, logistic),
    "softmax": Link(centred_log, softmax),
}
