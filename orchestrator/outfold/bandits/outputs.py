"""The files that a study writes outside its run folder: `raw` and `plot`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from outfold.bandits.arms import Arms
from outfold.bandits.job import BanditJob
from outfold.runs.folder import belongs_to_a_run
from outfold.runs.publishing import RESULTS
from outfold.tables.writing import write_tables
from outfold_tasks.bandits.statistics import Regret
from outfold_tasks.errors import InputError
from outfold_workers.artifacts import replacing

SUFFIXES = {"raw": (".csv", ".parquet"), "plot": (".pdf", ".svg", ".png")}
CELLS_AT_A_TIME = 1_000_000


def check_outputs(job: BanditJob, run: Path) -> None:
    """`run` is the job's folder, which may not exist yet."""
    sources = job.table, job.counts, job.events
    inputs = [source.resolve() for source in sources if isinstance(source, Path)]
    for option, path in {"raw": job.raw, "plot": job.plot}.items():
        if not path:
            continue
        check_suffix(option, path)
        in_the_run = path.resolve().parent == run.resolve()
        if path.is_dir() or not (in_the_run or path.parent.is_dir()):
            raise InputError(f"--{option} cannot be {path}. Name a file in a folder that exists.")
        is_a_result = belongs_to_a_run(path) or (in_the_run and path.name.lower() in RESULTS)
        if is_a_result or path.resolve() in inputs:
            raise InputError(
                f"--{option} cannot be {path}, which is one of a run's own files. Name another."
            )


def check_suffix(option: str, path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES[option]:
        raise InputError(
            f"--{option} cannot be {path}. End its name with {' or '.join(SUFFIXES[option])}."
        )


@contextmanager
def writing(option: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose another --{option}."
        ) from None


def write_raw(path: Path, arms: Arms, regrets: dict[str, Regret]) -> None:
    tables = [_raw_table(typed, arms, regret) for typed, regret in regrets.items()]
    table = pa.concat_tables(tables)
    with writing("raw", path):
        if path.suffix.lower() == ".parquet":
            import pyarrow.parquet as pq

            with replacing(path, private=False) as scratch:
                pq.write_table(table, scratch)
        else:
            rows = 1 + CELLS_AT_A_TIME // table.num_columns
            pieces = (table.slice(start, rows) for start in range(0, len(table), rows))
            write_tables(path, pieces, private=False)


def _raw_table(typed: str, arms: Arms, regret: Regret) -> pa.Table:
    assert regret.raw
    count = len(regret.final)
    columns = {
        "policy": pa.repeat(typed, count),
        "replication": np.arange(1, count + 1),
        "regret": regret.final,
        "reward": np.vectorize(arms.earned, [float])(regret.raw.rewards),
    }
    pulls = regret.raw.pulls.T.astype(np.int64)
    return pa.table(columns | {f"pulls_{arm}": n for arm, n in zip(arms.names, pulls, strict=True)})
