import sys
from pathlib import Path

import numba

from harness import wait_for
from outfold_tasks import compiling, progress
from outfold_tasks.progress import COMPILING, RUNNING

RACER = """
import os, time
from outfold_tasks.compiling import compiled

def double(x):
    return 2 * x

double = compiled(double, "double")
print("ready", flush=True)
while not os.path.exists("go"):
    time.sleep(0.001)
print(double(21), "compiled" if double.stats.cache_misses else "loaded")
"""


def test_compiling_is_reported_until_the_outermost_function_is_ready():
    inner = numba.njit(**compiling.OPTIONS)(lambda x: x + 1)
    outer, reports = numba.njit(lambda x: 2 * inner(x)), []
    token = progress.listener.set(reports.append)
    assert outer(1) == 4
    progress.listener.reset(token)
    assert reports == [COMPILING, COMPILING, RUNNING]


def test_of_two_processes_that_need_a_function_at_once_only_one_compiles_it(lab):
    Path("racer.py").write_text(RACER)
    racers = [lab.start(sys.executable, "racer.py") for _ in range(2)]
    wait_for(lambda: all("ready" in racer.output for racer in racers))
    Path("go").touch()
    assert {racer.finish() for racer in racers} == {"ready\n42 compiled\n", "ready\n42 loaded\n"}
