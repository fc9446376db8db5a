"""A step's own time. What passes while its process stands still is left out."""

import time

STALL_SECONDS = 1.0
STALL_RATIO = 10  # of the wall's clock to the processor's


class Stopwatch:
    def __init__(self) -> None:
        self._seconds = 0.0
        self._wall, self._processor = time.perf_counter(), time.process_time()

    def read(self) -> float:
        wall, processor = time.perf_counter(), time.process_time()
        passed, worked = wall - self._wall, processor - self._processor
        stalled = passed - worked if passed > STALL_SECONDS + STALL_RATIO * worked else 0.0
        self._wall, self._processor = wall, processor
        self._seconds += passed - stalled
        return self._seconds
