"""From probabilities to the class that is predicted."""

import numpy as np

from outfold_tasks.values import Array, as_array


def by_class(predicted: Array) -> Array:
    """[row, class] probabilities, for two classes too."""
    return predicted if predicted.ndim > 1 else np.column_stack([1 - predicted, predicted])


def predicted_classes(predicted: Array, costs: list[float] | None) -> Array:
    """[row] the class of least expected cost. `costs` [class] are of missing a row of each.

    Without costs, that is the likeliest class.
    """
    if predicted.ndim > 1:
        return as_array((predicted * (costs or 1)).argmax(1))
    return (predicted > threshold_for(costs)).astype(np.int64)


def threshold_for(costs: list[float] | None) -> float:
    """The probability above which the second of two classes is predicted."""
    return costs[0] / sum(costs) if costs else 0.5
