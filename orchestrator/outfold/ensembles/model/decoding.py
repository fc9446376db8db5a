"""A member's folds decoded together, since for one row each of NumPy's calls costs more than its work."""

from typing import Any

import numpy as np

from outfold_tasks.metrics.objective import Decoder
from outfold_tasks.metrics.transforms import Transform


def stacked(decoders: list[Decoder], dimensions: int) -> Decoder | None:
    """One for outputs [fold, row(, output)] of so many dimensions; None unless all have one formula."""
    transforms = [decoder.transform for decoder in decoders]
    formulas = {
        (
            d.link,
            None if d.start is None else d.start.shape,
            t.power,
            t.knee is None,
            np.shape(t.centre),
        )
        for d, t in zip(decoders, transforms, strict=True)
    }
    if len(formulas) > 1:
        return None

    def by_fold(records: list[Any], name: str) -> Any:
        values = [getattr(record, name) for record in records]
        if values[0] is None:
            return None
        return np.array(values, float).reshape(len(values), *[1] * (dimensions - 2), -1)

    numbers = {name: by_fold(transforms, name) for name in ("shift", "knee", "centre", "scale")}
    return Decoder(
        Transform(transforms[0].power, **numbers), decoders[0].link, by_fold(decoders, "start")
    )
