"""Seeded faults under real training, chains and bandit steps, with the default lease.

It needs root, to give each worker a disk of its own. A partition is a stopped relay.
"""

import random
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import redis

from common import OUTFOLD, figure, run_parts, timed
from harness import Lab, Process, mounted

WORKERS, LEAST_HEALTHY, DISK = 6, 2, 64 << 20
OF_WORKERS = {"child": 170, "kill": 90, "term": 40, "freeze": 110, "partition": 170, "disk": 170}
OF_THE_REST = {
    "wipe": 70,
    "restart redis": 40,
    "freeze redis": 40,
    "full redis": 50,
    "orchestrator": 50,
}
# A worker that notes each step's start and end.
JOURNALLING = """
import os, sys, time
from outfold_workers.process import claim_process
claim_process()
from outfold.cli.main import main
from outfold_workers.serving.task import Handler
def run(self, function, message, lease, run=Handler._run):
    def note(event):
        with open("journal", "a") as file:
            step = message.run + message.ticket
            print(event, function, step, os.getpgrp(), os.getpid(), time.time(), file=file)
    note("start")
    try:
        return run(self, function, message, lease)
    finally:
        note("end")
Handler._run = run
main()
"""


@dataclass
class Machine:
    link: Process
    worker: Process
    impaired_until: float = 0


@dataclass
class Study:
    """One job, run again and again."""

    words: tuple
    files: tuple
    calm: Path
    out: Path | None = None
    process: Process | None = None


class Soak:
    def __init__(self, lab, studies):
        self.lab, self.studies, self.rng = lab, studies, random.Random(0)
        self.mends, self.hits, self.counts = [], [], Counter()
        links = [lab.start_relay() for _ in range(WORKERS)]
        self.machines = [Machine(link, self.start_worker(link)) for link in links]

    def start_worker(self, link):
        (cache := self.lab.folder / f"cache-{len(self.lab.processes)}").mkdir()
        command = sys.executable, "-c", JOURNALLING, "worker", "--concurrency=1", "--cache", cache
        worker = self.lab.start(*mounted(cache, f"size={DISK}"), *command, OUTFOLD_BROKER=link.url)
        worker.filler = Path(f"/proc/{worker.pid}/root{cache}/filler")
        return worker

    def tend(self, seconds, again=True):
        """Mends what is due, and restarts what has ended."""
        time.sleep(seconds)
        for due in [mend for mend in self.mends if mend[0] < time.time()]:
            self.mends.remove(due)
            due[1]()
        for machine in self.machines:
            if machine.worker.popen.poll() is not None:
                self.counts["workers started again"] += 1
                machine.worker = self.start_worker(machine.link)
                machine.impaired_until = time.time() + 3
        for study in self.studies:
            self.keep_going(study, again)

    def keep_going(self, study, again):
        status = study.process.popen.poll() if study.process else 0
        if status == 0 and study.process:
            same = all(
                (study.out / f).read_bytes() == (study.calm / f).read_bytes() for f in study.files
            )
            self.counts["jobs with a calm run's bytes" if same else "WRONG jobs"] += 1
            study.process = None
        elif status is not None and status > 0:
            cause = study.process.output.splitlines()[-1]
            unreached = "Cannot reach the broker" in cause or "raise its maxmemory" in cause
            self.counts["jobs started during an outage" if unreached else f"FAILED: {cause}"] += 1
        if status == 0 and again:
            study.out = self.lab.folder / f"run-{len(self.lab.processes)}"
        if status is not None and (status or again):
            study.process = self.lab.start(*OUTFOLD, *study.words, "--out", study.out)

    def harm_a_worker(self, kind):
        while (
            len(healthy := [m for m in self.machines if m.impaired_until < time.time()])
            <= LEAST_HEALTHY
        ):
            self.tend(0.1)
        machine = self.rng.choice(healthy)
        worker, link = machine.worker, machine.link
        # A fifth outlast the lease.
        seconds = 14 if self.rng.random() < 0.2 else self.rng.uniform(0.3, 3)
        self.hits.append((worker.pid, time.time()))
        if kind == "child":
            with suppress(IndexError, psutil.Error):
                self.rng.choice(worker.children()).kill()
            return
        if kind in ("kill", "term"):
            worker.kill() if kind == "kill" else worker.popen.terminate()
            seconds = 3
        elif kind == "disk":
            with suppress(OSError):
                worker.filler.write_bytes(bytes(DISK))
            self.mends.append(
                (time.time() + seconds, lambda: worker.filler.unlink(missing_ok=True))
            )
        else:
            victim = worker if kind == "freeze" else link
            victim.signal_all(signal.SIGSTOP)
            self.mends.append((time.time() + seconds, lambda: victim.signal_all(signal.SIGCONT)))
        machine.impaired_until = time.time() + seconds

    def harm_the_rest(self, kind):
        lab, seconds = self.lab, self.rng.uniform(0.1, 1.5)
        if kind == "orchestrator":
            self.rng.choice(self.studies).process.kill()
        elif kind == "wipe":
            lab.ask("flushall")
        elif kind == "restart redis":
            lab.redis.kill()
            time.sleep(seconds)
            lab.start_redis()
        elif kind == "freeze redis":
            lab.redis.signal_all(signal.SIGSTOP)
            time.sleep(12 if self.rng.random() < 0.1 else seconds)
            lab.redis.signal_all(signal.SIGCONT)
        else:
            with redis.Redis.from_url(lab.url) as client:
                client.config_set("maxmemory", 1)
                time.sleep(seconds)
                client.config_set("maxmemory", 0)

    def inflict(self, kinds):
        self.rng.shuffle(kinds)
        for kind in kinds:
            self.tend(self.rng.uniform(0.2, 0.7))
            (self.harm_a_worker if kind in OF_WORKERS else self.harm_the_rest)(kind)
            self.counts["faults"] += 1


def recoveries(journal, hits, until):
    """For each step that began again, the seconds since the fault that last hit its worker."""
    starts = journal[(journal.event == "start") & (journal.time < until)]
    ends = journal[journal.event == "end"]
    for _, tries in starts[starts.duplicated("step", keep=False)].groupby("step"):
        for first, again in pairwise(tries.itertuples()):
            ended = ends[(ends.pid == first.pid) & (ends.time > first.time)].time.min()
            faults = [
                at
                for worker, at in hits
                if worker == first.worker and at < np.fmin(ended, again.time)
            ]
            if faults and faults[-1] > first.time:
                yield again.time - faults[-1]


def soak(options, folder):
    """600 faults in workers, and then 400 in workers, Redis and the orchestrators"""
    pd.read_parquet(options.data / "diamonds.parquet")[::6].to_parquet(
        table := folder / "t.parquet"
    )
    ensemble = "ensemble", table, "--target", "price", "--test", table
    bandit = "bandit", "--means", "0.3,0.35,0.4", "--horizon", 20_000, "--replications", 3000
    studies = [
        Study(ensemble, ("oof.parquet", "weights.csv", "predictions.csv"), folder / "calm-a"),
        Study(bandit, ("regret.csv",), folder / "calm-b"),
    ]
    for study in studies:
        timed(*OUTFOLD, *study.words, "--out", study.calm)
    with Lab(folder) as lab:
        run = Soak(lab.start_redis(), studies)
        run.rng.shuffle(kinds := list(Counter(OF_WORKERS).elements()))
        run.tend(8)
        run.inflict(kinds[:600])
        for _ in range(150):
            run.tend(0.1)
        hits, until = list(run.hits), time.time()
        run.inflict([*kinds[600:], *Counter(OF_THE_REST).elements()])
        while any(study.process for study in studies):
            run.tend(0.1, again=False)
    names = "event", "function", "step", "worker", "pid", "time"
    journal = pd.read_csv(folder / "journal", sep=" ", names=names)
    for name, count in sorted(run.counts.items()):
        figure(name, count)
    print(journal[journal.event == "start"].function.value_counts().to_dict())
    gaps = list(recoveries(journal, hits, until))
    note = f"of {len(gaps)}: median {np.median(gaps):.1f}, 95% within {np.quantile(gaps, 0.95):.1f}"
    figure("longest seconds until a lost step ran again", max(gaps), most=15, note=note)


if __name__ == "__main__":
    run_parts(__doc__, soak)
