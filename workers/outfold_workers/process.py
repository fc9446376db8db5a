"""A process that Outfold owns: its settings, made before NumPy or XGBoost loads, and its limits."""

import atexit
import gc
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

# One thread a step is faster on busy cores, and gives the same bytes on every machine.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
MEMBERSHIP, CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def claim_process() -> None:
    os.environ.update(ONE_THREAD)
    # These are meant for another app. Celery reads some as it is imported, and any as a worker's option.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    # Imports make many objects and no garbage; collecting less often speeds start and exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # XGBoost spends most of its import on scikit-learn, if that is installed. Outfold uses none.
    sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]


def usable_cores() -> int:
    """The machine's, or fewer under an affinity mask or a container's quota."""
    affine = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if affine else os.cpu_count() or 1
    for group in _control_groups("cpu"):
        words = _words(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if words and words[0].isdecimal():
            cores = min(cores, math.ceil(int(words[0]) / int(words[1])))
    return cores


def usable_memory() -> float:
    """In bytes: the machine's, or less under `ulimit -v` or a container's limit."""
    if os.name != "posix":
        return math.inf
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(limit)
    for group in _control_groups("memory"):
        words = _words(group, "memory.max", "memory.limit_in_bytes")
        limits += [int(word) for word in words if word.isdecimal()]
    return min(limits)


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's and all above it, in both versions of Linux's cgroups."""
    lines = MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (CONTROL_GROUPS / controllers / group for group in (own, *own.parents))


def _words(folder: Path, *names: str) -> list[str]:
    files = (folder / name for name in names if os.access(folder / name, os.R_OK))
    return [word for file in files for word in file.read_text().split()]
