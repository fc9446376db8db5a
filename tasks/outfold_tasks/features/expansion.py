"""How features become a network's inputs. expander.py carries that out."""

from dataclasses import dataclass

import numpy as np

from outfold_tasks.values import Array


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
