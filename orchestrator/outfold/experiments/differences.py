"""The one estimator: each arm less a reference arm, compared within each date.

Dates are weighted as by Mantel and Haenszel, by n m / (n + m) for n and m visitors. The weights depend on
the split alone, so the estimate stays centred however the split follows earlier results.
"""

from dataclasses import dataclass

import numpy as np

from outfold.experiments.moments import Moments
from outfold.experiments.sequential import critical_z
from outfold_tasks.bandits.evidence import MIN_AMOUNTS
from outfold_tasks.values import Array

MIN_CONVERSIONS = 10  # in the two arms together, and as many visitors who did not convert


@dataclass(frozen=True)
class Differences:
    """[arm] each. An arm that shares no date with the reference has a mean of NaN."""

    mean: Array
    baseline: Array  # the reference's mean, over the dates of this comparison
    arm_variance: Array  # of the arm's mean
    baseline_variance: Array
    information: Array  # the sum of the dates' weights
    z: Array  # standard errors in half an interval; NaN where too little is known for one

    @classmethod
    def against(cls, reference: int, moments: Moments, alpha: float) -> "Differences":
        n, m = moments.visitors, moments.visitors[:, [reference]]
        both = np.maximum(n + m, 1)
        share, weights = n / both, n * m / both
        information = weights.sum(0)
        information[reference] = 0
        total_weight = np.where(information > 0, information, np.nan)
        gaps = moments.means - moments.means[:, [reference]]

        # Squares about the two arms' common mean, so that a date with one visitor an arm has a spread.
        arm_squares = moments.squared_deviations + n * ((1 - share) * gaps) ** 2
        reference_squares = moments.squared_deviations[:, [reference]] + m * (share * gaps) ** 2
        common = weights * (arm_squares + reference_squares) / np.maximum(both - 1, 1)
        pooled = np.array([(1 - share) * common, share * common]).sum(1)
        apart = np.array([(1 - share) ** 2 * arm_squares, share**2 * reference_squares]).sum(1)
        # With an uneven split the pooled variance is too small if the small arm has had a huge amount,
        # and the arms' own are too small if it has had none. The larger covers both.
        variances = np.where(pooled.sum(0) >= apart.sum(0), pooled, apart) / total_weight**2

        shared = weights > 0
        nonzero = (shared * (moments.nonzero + moments.nonzero[:, [reference]])).sum(0)
        if moments.is_rate:
            enough = np.minimum(nonzero, (shared * both).sum(0) - nonzero) >= MIN_CONVERSIONS
        else:
            enough = nonzero >= MIN_AMOUNTS
        return cls(
            mean=(weights * gaps).sum(0) / total_weight,
            baseline=moments.means[:, reference] @ weights / total_weight,
            arm_variance=variances[0],
            baseline_variance=variances[1],
            information=information,
            z=np.where(enough & (variances.sum(0) > 0), critical_z(information, alpha), np.nan),
        )

    @property
    def standard_error(self) -> Array:
        return np.asarray(np.sqrt(self.arm_variance + self.baseline_variance))

    @property
    def margin(self) -> Array:
        """Half the width of the difference's interval."""
        return np.asarray(self.z * self.standard_error)

    def clearly(self, sign: int) -> Array:
        """Marks the arms that are clearly above the reference, or with a sign of -1 clearly below it."""
        return np.asarray(sign * self.mean > self.margin)

    def lift(self) -> tuple[Array, Array, Array]:
        """The difference as a share of the baseline's size, and the ends of its interval.

        The interval is Fieller's, so it holds 0 exactly when the difference's does. Its ends are NaN
        while the baseline could be 0.
        """
        size = np.where(self.baseline == 0, np.nan, np.abs(self.baseline))
        # Lifts x for which (mean - x size)^2 = z^2 (arm variance + (1 + x sign)^2 baseline variance).
        doubt = self.z**2 * self.baseline_variance
        a = np.where(size**2 > doubt, size**2 - doubt, np.nan)
        half_b = self.mean * size + np.sign(self.baseline) * doubt
        root = np.sqrt(np.maximum(half_b**2 - a * (self.mean**2 - self.margin**2), 0))
        return self.mean / size, (half_b - root) / a, (half_b + root) / a


def arms_differ(moments: Moments, alpha: float) -> bool:
    """Whether any arm is clearly above or below the largest one."""
    sizes = moments.visitors.sum(0)
    differences = Differences.against(int(sizes.argmax()), moments, alpha / (len(sizes) - 1))
    return bool((differences.clearly(1) | differences.clearly(-1)).any())
