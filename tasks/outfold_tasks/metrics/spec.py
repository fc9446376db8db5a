"""A metric by name, as it travels in a step's request and is saved with a model."""

from dataclasses import dataclass

from outfold_tasks.metrics import METRICS


@dataclass(frozen=True)
class MetricSpec:
    name: str
    parameter: float | None = None  # a quantile's level, or Tweedie's power
    classes: int = 0
    floor: float = 0.0  # the least mean that a deviance takes; it has no value at 0
    levels: tuple[float, ...] | None = None  # of several quantiles, rising, in place of `parameter`

    def __str__(self) -> str:
        return f"{self.name}:{','.join(self.numbers)}" if self.numbers else self.name

    @property
    def numbers(self) -> list[str]:
        """Those that follow its name, as they are written."""
        if self.levels:
            return list(map(str, self.levels))
        return [] if self.parameter is None else [f"{self.parameter:g}"]

    @property
    def module(self) -> str:
        return METRICS.module_of(self.name)
