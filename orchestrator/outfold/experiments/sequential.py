"""How many standard errors an estimate must be from a value to rule it out, at any of endless looks.

This is Robbins' (1970) method of mixtures. The likelihood ratio of a normal mean, averaged over a prior
on the effect, is a martingale, so its chance of ever passing 1 / alpha is at most alpha. With an
estimated variance it is an asymptotic confidence sequence (Waudby-Smith et al. 2021).
"""

from functools import cache

import numpy as np

from outfold_tasks.values import Array

ALPHA = 0.05
# The prior, in standard deviations of one visitor's reward. It is log-Cauchy about the size of a 10% lift
# on a 5% rate. A normal prior would need over nine standard errors from 200 visitors; this needs four.
EFFECTS = np.geomspace(2e-5, 4, 150)
USUAL_EFFECT, LOG_SCALE = 0.025, 0.5
INFORMATIONS = np.geomspace(0.1, 1e10, 221)


def critical_z(information: Array, alpha: float) -> Array:
    """`information` is one visitor's variance over the estimate's: n / 2 for two arms of n each."""
    logs = np.log(np.maximum(information, INFORMATIONS[0]))
    return np.asarray(np.interp(logs, np.log(INFORMATIONS), _boundary(alpha)))


@cache
def _boundary(alpha: float) -> Array:
    """At each of INFORMATIONS, the z at which the mixture reaches 1 / alpha."""
    prior = 1 / (1 + (np.log(EFFECTS / USUAL_EFFECT) / LOG_SCALE) ** 2)
    prior /= prior.sum()
    shifts = np.sqrt(INFORMATIONS)[:, None] * EFFECTS
    z = np.full(len(INFORMATIONS), 12.0)
    for _ in range(10):  # Newton's method on the mixture's logarithm, which is convex in z
        above = np.exp(shifts * (z[:, None] - shifts / 2)) / 2
        below = np.exp(shifts * (-z[:, None] - shifts / 2)) / 2
        mixture, slope = (above + below) @ prior, (shifts * (above - below)) @ prior
        z -= np.log(mixture * alpha) * mixture / slope
    return z
