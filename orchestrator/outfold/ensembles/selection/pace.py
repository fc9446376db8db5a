"""How slow this machine is, beside the one on which the search's estimates of time were made."""

import time

USUAL_SECONDS = 0.0026  # for one run of the loop below


def slowness() -> float:
    """At least 1. It takes about a hundredth of a second."""
    spans = []
    for _ in range(3):
        started = time.thread_time()
        sum(number * number for number in range(100_000))
        spans.append(time.thread_time() - started)
    return max(1, min(spans) / USUAL_SECONDS)
