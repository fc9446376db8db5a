"""`exp` and `log` for policies. Unlike those of `math`, they vectorise. Both are exact to about 1e-14."""

import math

import numpy as np

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.draws import Bits

SMALLEST = 2.2250738585072014e-308  # of the normal floats
ROUNDER = 1.5 * 2**52  # adding it leaves the nearest whole number in the low bits
LN2_HIGH, LN2_LOW = 0.693145751953125, 1.4286068203094173e-06


def log(x: float) -> float:
    """Minus infinity at 0, and NaN below it."""
    edge = math.inf if x > 1 else -math.inf if x >= 0 else math.nan
    is_usual = (x >= SMALLEST) & (x < math.inf)
    # A sum, as a branch around the series would keep it from vectorising on AVX2.
    return draws.log(x if is_usual else 1.0) + (0.0 if is_usual else edge)


def exp(x: float) -> float:
    """0 below -708, and infinity above 709."""
    rounded = x * (1 / math.log(2)) + ROUNDER
    twos = rounded - ROUNDER
    r = x - twos * LN2_HIGH - twos * LN2_LOW
    square = r * r
    even = 1 / 24 + square * (1 / 720 + square * (1 / 40320 + square * (1 / 3628800)))
    odd = 1 / 120 + square * (1 / 5040 + square * (1 / 362880 + square * (1 / 39916800)))
    series = 1 + r + square * (1 / 2 + square * even + r * (1 / 6 + square * odd))
    power = Bits((np.float64(rounded).view(Bits) << Bits(52)) + draws.ONE).view(np.float64)
    return 0.0 if x < -708 else math.inf if x > 709 else series * float(power)
