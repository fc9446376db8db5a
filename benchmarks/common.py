"""What the benchmarks share: timing a command with its memory, and printing figures beside targets."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))  # for the harness that starts Redis and workers

OUTFOLD = (sys.executable, "-m", "outfold")
# Users' Pythons keep their bytecode.
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float  # the peak of the largest process
    output: str


def arguments(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of real tables")
    parser.add_argument("--peers", default=sys.executable, help="a Python that has AutoGluon")
    parser.add_argument("--smpybandits", help="a Python that has it: see drift_peer.py")
    parser.add_argument("--nuts", help="a Python that has NumPyro")
    parser.add_argument("--obp", help="a Python that has it: see logs_peer.py")
    parser.add_argument("--gbstats", help="a Python that has it: see gbstats_peer.py")
    parser.add_argument("--only", nargs="*", default=[], help="names of parts or tables")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep each run's score")
    return parser.parse_args()


def run_parts(description: str, *parts) -> None:
    options = arguments(description)
    for part in parts:
        if not options.only or part.__name__ in options.only:
            print(f"\n## {part.__name__}: {part.__doc__}", flush=True)
            with scratch() as folder:
                part(options, folder)


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="outfold-bench-") as folder:
        yield Path(folder)


def timed(*command: object, cores: int | None = None, **environment: str) -> Timing:
    def pin() -> None:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])

    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=errors,
            env=ENVIRONMENT | environment,
            preexec_fn=pin,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, status
        output.seek(0), errors.seek(0)
        if status:
            raise RuntimeError(f"{command} failed:\n{errors.read()}")
        return Timing(seconds, usage.ru_maxrss / 1024, output.read())


def job(*words: object, cores: int | None = None, **environment: str) -> tuple[Timing, dict]:
    """One job in a fresh run folder, and its result.json."""
    with scratch() as folder:
        timing = timed(*OUTFOLD, *words, "--out", folder, "--json", cores=cores, **environment)
    return timing, json.loads(timing.output)


def in_turn(*contestants, runs: int = 3) -> list[Timing]:
    """Each one's median run. They take turns, so that a busy moment favours nobody."""
    rounds = [[contestant() for contestant in contestants] for _ in range(runs)]
    return [
        sorted(own, key=lambda run: run.seconds)[runs // 2] for own in zip(*rounds, strict=True)
    ]


def median_of(times: int, call) -> float:
    spans = []
    for _ in range(times):
        started = time.perf_counter()
        call()
        spans.append(time.perf_counter() - started)
    return statistics.median(spans)


def figure(name: str, value: float, least: float | None = None, most: float | None = None, note=""):
    verdict = ""
    if least is not None or most is not None:
        met = (least is None or value >= least) and (most is None or value <= most)
        target = f">= {least:g}" if least is not None else f"<= {most:g}"
        verdict = f"  [{target}: {'met' if met else 'MISSED'}]"
    print(f"{name:<62} {value:>11,.4g}{verdict}  {note}".rstrip(), flush=True)
