"""GrowthBook's sequential test, on conversions that experiments.py saved: [test, day, arm].

It needs a Python of its own, as gbstats 0.8 pins older libraries: pip install gbstats "scipy<1.14".
Prints the day on which each test stops, or null.
"""

import json
import sys

import numpy as np
from gbstats.frequentist.tests import SequentialConfig, SequentialTwoSidedTTest
from gbstats.models.statistics import ProportionStatistic


def stop(hits, visitors):
    for day, totals in enumerate(hits.cumsum(0), 1):
        arms = [ProportionStatistic(n=day * visitors, sum=float(total)) for total in totals]
        low, high = SequentialTwoSidedTTest(*arms, SequentialConfig()).confidence_interval
        if low > 0 or high < 0:
            return day
    return None


if __name__ == "__main__":
    print(json.dumps([stop(hits, int(sys.argv[2])) for hits in np.load(sys.argv[1])]))
