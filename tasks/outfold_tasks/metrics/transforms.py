"""Target transforms. Each is monotone, so a median or a quantile survives the round trip."""

from dataclasses import dataclass, replace

import numpy as np

from outfold_tasks.values import Array, as_array

# Each transform's power, 0 being the logarithm. The `auto-` ones fit their own shift to the data
# and mirror themselves below it, so they take any target at any scale.
POWERS = {"none": 1.0, "sqrt": 0.5, "log": 0.0, "auto-sqrt": 0.5, "auto-log": 0.0}


@dataclass(frozen=True)
class Transform:
    power: float
    shift: float
    knee: float | None = None  # mirrored transforms are about linear within this of -shift
    centre: float | list[float] = 0.0  # with a list, a target has an output for each
    scale: float = 1.0

    def forward(self, target: Array) -> Array:
        moved = target + self.shift
        if self.knee is None:
            bent = self._bend(moved)
        else:
            bent = np.sign(moved) * (self._bend(1 + np.abs(moved) / self.knee) - self._bend(1.0))
        return as_array(np.subtract.outer(bent, self.centre) / self.scale)

    def backward(self, output: Array) -> Array:
        bent = output.astype(np.float64) * self.scale + self.centre
        if self.knee is None:
            return self._unbend(bent) - self.shift
        size = self._unbend(np.abs(bent) + self._bend(1.0)) - 1
        return as_array(np.sign(bent) * size * self.knee - self.shift)

    def standardised(self, target: Array, level: Array | float = 0.5) -> "Transform":
        """With the quantile at `level`, or at each of several, as 0."""
        bent = self.forward(target)
        return replace(self, centre=np.quantile(bent, level).tolist(), scale=float(bent.std()) or 1)

    def _bend(self, values: Array | float) -> Array:
        return as_array(np.power(values, self.power) if self.power else np.log(values))

    def _unbend(self, values: Array) -> Array:
        if self.power == 1:
            return values
        return np.maximum(values, 0) ** (1 / self.power) if self.power else np.exp(values)


def fit(name: str, shift: float, target: Array) -> Transform:
    if not name.startswith("auto-"):
        return Transform(POWERS[name], shift)
    origin, knee = _bend_point(target)
    return Transform(POWERS[name], -origin, knee)


def outside_domain(name: str, shift: float, target: Array) -> Array:
    if name == "log":
        return target + shift <= 0
    return target + shift < 0 if name == "sqrt" else np.zeros(len(target), bool)


def _bend_point(target: Array) -> tuple[float, float]:
    """A long right tail bends at the low end, as a logarithm does. Other shapes bend in the middle.

    Both come from differences between targets, so adding a constant to them changes nothing.
    """
    low, middle, high = np.quantile(target, [0.01, 0.5, 0.99]).tolist()
    one_sided = _has_long_right_tail(low, middle, high)
    origin = low if one_sided else middle
    sizes = np.abs(target - origin)
    typical = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
    return origin, typical * (0.3 if one_sided else 2)


def is_skewed(target: Array) -> bool:
    low, lower, middle, upper, high = np.quantile(target, [0.01, 0.25, 0.5, 0.75, 0.99])
    heavy_tails = high - low > 5 * (upper - lower)  # a normal's ratio is 3.4
    return bool(_has_long_right_tail(low, middle, high) or heavy_tails)


def _has_long_right_tail(low: float, middle: float, high: float) -> bool:
    """From the 1%, 50% and 99% quantiles."""
    return bool(high - middle > 1.5 * (middle - low))
