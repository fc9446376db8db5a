"""From features to a network's inputs. All columns go at once, so that one row is quick too."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from outfold_tasks.features.categories import Lookup
from outfold_tasks.values import Array

BLOCK = 512  # rows, to stay in the processor's cache


@dataclass(frozen=True)
class Expansion:
    """How one feature becomes inputs: a category by `codes` and `means`, a number by `curve`."""

    gaps: bool  # some training rows lack it
    codes: Array | None = None  # [level] its indicator, if it is common enough to have one
    means: Array | None = None  # [level] its mean target, if there are too many for indicators
    curve: Array | None = None  # [2, knot] a monotone map to unit scale
    waves: int = 0
    places: Array | None = None  # [level] its place among the learned vectors, instead of `codes`

    def kinds(self) -> list[tuple[str, int]]:
        """Each of its inputs, in order: what it is, and an octave or a code."""
        if self.curve is not None:
            # Waves of doubling frequency let a small network follow detail, as in a place or a date.
            octaves = range(1, 1 + min(self.waves, int(np.log2(self.curve.shape[1]))))
            waves = [(wave, octave) for octave in octaves for wave in ("sin", "cos")]
            return [("number", 0), *waves, *[("gap", 0)] * self.gaps]
        if self.codes is None:
            return [("means", 0), ("places", 0)]
        indicators = [("codes", code) for code in range(np.isfinite(self.codes).sum())]
        if self.means is not None:
            return [("means", 0), *indicators]
        return (
            indicators[-1:]
            if len(self.codes) == 3 and not self.gaps
            else indicators or [("gap", 0)]
        )


class Curves:
    """Piecewise linear maps, one for each of some features. NaN gives 0."""

    def __init__(self, curves: list[Array]) -> None:
        most = max((curve.shape[1] for curve in curves), default=1)
        padded = [np.pad(curve, ((0, 0), (0, most - curve.shape[1])), "edge") for curve in curves]
        self._knots, self._heights = np.reshape(padded, (-1, 2, most)).transpose(1, 0, 2).copy()
        runs, rises = (np.diff(ends, append=ends[:, -1:]) for ends in (self._knots, self._heights))
        self._slopes = rises / np.where(runs > 0, runs, 1)
        self._starts = most * np.arange(len(curves))[:, None]
        self._inner = self._knots.T[1:, :, None].astype(np.float32)

    def __call__(self, values: Array) -> Array:
        """[feature, row] in and out."""
        knot = self._starts + (values >= self._inner).view(np.uint8).sum(0, np.uint8)
        along = np.maximum(values - self._knots.take(knot), 0)
        mapped = (self._heights.take(knot) + self._slopes.take(knot) * along).astype(np.float32)
        mapped[np.isnan(mapped)] = 0
        return np.asarray(mapped)


class Expander:
    def __init__(self, expansions: list[Expansion]) -> None:
        kinds = [(at, *kind) for at, feature in enumerate(expansions) for kind in feature.kinds()]
        self.sources = np.array([at for at, _, _ in kinds])  # [input] the feature behind it
        grouped = defaultdict(list)
        for place, (at, kind, number) in enumerate(kinds):
            grouped[kind].append((place, at, number))
        # By kind: the inputs, their features, and their octaves or codes.
        self._groups = {kind: np.array(members).T for kind, members in grouped.items()}
        self._numbers = np.flatnonzero([feature.curve is not None for feature in expansions])
        self._curves = Curves(
            [feature.curve for feature in expansions if feature.curve is not None]
        )
        self._lookups = {
            kind: Lookup([getattr(feature, kind) for feature in expansions])
            for kind in ("means", "places", "codes")
            if kind in grouped
        }

    def inputs(self, features: Array) -> Array:
        """[row, feature] to [row, input]."""
        if 0 < len(features) <= BLOCK:  # a network turns it back, so it is not copied
            return self._block(features).T
        inputs = np.empty((len(features), len(self.sources)), np.float32)
        for at in range(0, len(features), BLOCK):
            inputs[at : at + BLOCK] = self._block(features[at : at + BLOCK]).T
        return inputs

    def _block(self, features: Array) -> Array:
        inputs = np.empty((len(self.sources), len(features)), np.float32)
        mapped = self._curves(features.T[self._numbers])
        for kind, (places, sources, numbers) in self._groups.items():
            if kind == "number":
                inputs[places] = mapped
            elif kind == "gap":
                inputs[places] = np.isnan(features.T[sources])
            elif kind == "codes":
                lookup = self._lookups[kind]
                inputs[places] = (
                    lookup(features).T[lookup.columns.searchsorted(sources)] == numbers[:, None]
                )
            elif kind in self._lookups:
                inputs[places] = self._lookups[kind](features).T
            else:
                octaves = numbers[:, None].astype(np.float32)
                angles = mapped[self._numbers.searchsorted(sources)] * 2**octaves
                inputs[places] = (np.sin if kind == "sin" else np.cos)(angles) / (octaves + 1)
        return inputs
