"""Target transforms. Each is monotone, so the median that MAE asks for survives the round trip."""

from dataclasses import dataclass, replace

import numpy as np

from outfold_tasks.values import Array

# Each transform's power, 0 being the logarithm. The `auto-` ones fit their own shift to the data
# and mirror themselves below it, so they take any target at any scale.
POWERS = {"none": 1.0, "sqrt": 0.5, "log": 0.0, "auto-sqrt": 0.5, "auto-log": 0.0}


@dataclass(frozen=True)
class Transform:
    power: float
    shift: float
    knee: float | None = None  # mirrored transforms are about linear within this of -shift
    centre: float = 0.0
    scale: float = 1.0

    def forward(self, target: Array) -> Array:
        moved = target + self.shift
        if self.knee is None:
            bent = self._bend(moved)
        else:
            bent = np.sign(moved) * (self._bend(1 + np.abs(moved) / self.knee) - self._bend(1.0))
        return np.asarray((bent - self.centre) / self.scale)

    def backward(self, output: Array) -> Array:
        bent = output.astype(np.float64) * self.scale + self.centre
        if self.knee is None:
            return self._unbend(bent) - self.shift
        size = self._unbend(np.abs(bent) + self._bend(1.0)) - 1
        return np.asarray(np.sign(bent) * size * self.knee - self.shift)

    def _bend(self, values: Array | float) -> Array:
        return np.asarray(np.power(values, self.power) if self.power else np.log(values))

    def _unbend(self, values: Array) -> Array:
        if self.power == 1:
            return values
        return np.maximum(values, 0) ** (1 / self.power) if self.power else np.exp(values)


def fit(name: str, shift: float, target: Array, standardise: bool) -> Transform:
    transform = Transform(POWERS[name], shift)
    if name.startswith("auto-"):
        transform = replace(transform, **_bend_point(target))
    if standardise:
        bent = transform.forward(target)
        transform = replace(transform, centre=float(np.median(bent)), scale=float(bent.std()) or 1)
    return transform


def outside_domain(name: str, shift: float, target: Array) -> Array:
    if name == "log":
        return target + shift <= 0
    return (target + shift < 0) & (name == "sqrt")


def _bend_point(target: Array) -> dict[str, float]:
    """Amounts bend at zero, as log(y + median / 10) does. Signed targets bend at their median."""
    signed = bool((target < 0).any())
    origin = float(np.median(target)) if signed else 0.0
    sizes = np.abs(target - origin)
    typical = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
    return {"shift": -origin, "knee": typical * (2 if signed else 0.1)}
