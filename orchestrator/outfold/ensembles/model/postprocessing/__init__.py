"""What follows the weighted sum, in this order. A new step is one file here, and one line below."""

from typing import TYPE_CHECKING

from outfold_tasks.registry import Registry

if TYPE_CHECKING:
    from outfold.ensembles.model.postprocessing.base import PostProcessor

POST_PROCESSORS: "Registry[type[PostProcessor]]" = Registry(
    {
        "duplicates": "outfold.ensembles.model.postprocessing.duplicates:DuplicateLookup",
        "quantiles": "outfold.ensembles.model.postprocessing.quantiles:QuantileCalibration",
        "rounding": "outfold.ensembles.model.postprocessing.rounding:Rounding",
        "intervals": "outfold.ensembles.model.postprocessing.intervals:PredictionIntervals",
    }
)
