"""How a cluster scales, beside a plain Celery chord."""

import json
import os
import signal
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import psutil

from common import ROOT, figure, job, run_parts
from harness import Lab, wait_for


def two_workers(options, folder):
    """real training: the default portfolio on diamonds"""
    words, seconds = ("ensemble", options.data / "diamonds.parquet", "--target", "price"), []
    for count in (1, 2):
        with Lab(folder) as lab:
            lab.start_redis()
            for _ in range(count):
                lab.start_worker("train,mcmc")
            seconds.append(job(*words, "--broker", lab.url)[0].seconds)
    figure(
        "two one-slot workers over one",
        seconds[0] / seconds[1],
        1.85,
        note=f"{seconds[0]:.1f} s on one",
    )


def slots(options, folder):
    """640 sleeping steps of 2 s on 64 slots; share of slot time used, start-up included"""
    chord = sys.executable, ROOT / "benchmarks" / "chord_peer.py"
    for killed in (False, True):
        for name in ("Outfold", "chord"):
            (place := folder / f"{name}-{killed}").mkdir()
            with Lab(place) as lab:
                lab.start_redis()
                if name == "Outfold":
                    workers = [lab.start_worker("bandit", 16) for _ in range(4)]
                else:
                    workers = [lab.start(*chord, "worker", n) for n in range(4)]
                    wait_for(lambda workers=workers: all("ready" in w.output for w in workers))
                started = time.perf_counter()
                if name == "Outfold":
                    running = lab.start_probe("--steps", 640, "--seconds", 2, "--lease", 10)
                else:
                    running = lab.start(*chord)
                if killed:
                    time.sleep(5)
                    workers[0].kill()
                label = f"{name}, {'one worker of four killed at 5 s' if killed else 'calm'}"
                with suppress(AssertionError):
                    wait_for(lambda running=running: running.popen.poll() is not None, 60)
                if running.popen.poll() != 0:
                    print(f"{label}: not finished after 60 s")
                    continue
                seconds = time.perf_counter() - started
                offered = 48 * seconds + 16 * 5 if killed else 64 * seconds
                least = 0.9 if (name, killed) == ("Outfold", False) else None
                figure(label, 1280 / offered, least, note=f"{seconds:.1f} s")


def many_steps(options, folder):
    """the orchestrator's own processor time, and Redis's, for empty steps"""
    costs = {}
    with Lab(folder) as lab:
        lab.start_redis().start_worker("bandit", 2)
        for count in (2000, 20_000):
            before = sum(psutil.Process(lab.redis.pid).cpu_times()[:2])
            running = lab.start_probe(
                "--steps", count, "--seconds", 0, "--journal", "", "--lease", 10, out=str(count)
            )
            _, status, usage = os.wait4(running.pid, 0)
            running.popen.returncode = status
            assert not status, running.output
            costs[count] = usage.ru_utime + usage.ru_stime
            in_redis = sum(psutil.Process(lab.redis.pid).cpu_times()[:2]) - before
            note = f"Redis {1000 * in_redis / count:.2f} ms; {usage.ru_maxrss / 1024:.0f} MB"
            figure(f"ms a step, of {count:,}", 1000 * costs[count] / count, most=5, note=note)
    figure("20,000 steps over 2,000", costs[20_000] / costs[2000], most=10)


def large_input(options, folder):
    """a 1 GB input, for two machines of two slots each"""
    with Lab(folder) as lab:
        lab.start_redis()
        for _ in range(2):
            lab.start_worker("bandit", 2)
        started = time.perf_counter()
        lab.start_probe("--steps", 16, "--seconds", 1, "--megabytes", 1024, "--lease", 10).finish()
        sent = lab.ask("info", "stats")["total_net_output_bytes"] / 2**30
        figure(
            "copies sent to each machine",
            sent / 2,
            most=1.01,
            note=f"{time.perf_counter() - started:.1f} s in all",
        )


def thousand_slots(options, folder, steps=30_000):
    """a real orchestrator and Redis; one process plays 50 workers of 20 slots, on steps of 2 s"""
    with Lab(folder) as lab:
        crowd = lab.start_redis().start(sys.executable, ROOT / "benchmarks" / "crowd.py", 50, 20, 2)
        wait_for(lambda: len(lab.workers()) == 50)
        running = lab.start_probe("--steps", steps, "--journal", "", "--lease", 10)
        _, status, usage = os.wait4(running.pid, 0)
        running.popen.returncode = status
        assert not status, running.output
        in_redis = sum(psutil.Process(lab.redis.pid).cpu_times()[:2])
        crowd.popen.terminate()
        starts = np.sort(json.loads(crowd.finish()))
    assert len(starts) == steps
    figure(
        "slots busy, from the first step to the last", 2 * steps / 1000 / (np.ptp(starts) + 2), 0.95
    )
    own = 1000 * (usage.ru_utime + usage.ru_stime) / steps
    figure("the orchestrator's ms a step", own, note=f"Redis {1000 * in_redis / steps:.2f} ms")


def store(options, folder):
    """a 4 GB input through a shared folder, with a Redis of 64 MB"""
    with Lab(folder) as lab:
        lab.start_redis("maxmemory 64mb").start_worker("bandit", 2)
        words = "--steps", 8, "--seconds", 3, "--megabytes", 4096, "--store", folder / "store"
        started, running, held = time.perf_counter(), lab.start_probe(*words, "--lease", 10), []
        wait_for(lambda: list(folder.glob("store/*/*.*")), 300)  # its upload has begun
        while len(lab.entries("end")) < 8:
            held.append(psutil.Process(running.pid).memory_info().rss / 2**20)
            time.sleep(0.1)
        running.finish()
        figure("seconds in all", time.perf_counter() - started)
        figure("the orchestrator's MB while it waits", max(held), note=f"least {min(held):.0f}")
        figure("Redis's peak MB", lab.ask("info", "memory")["used_memory_peak"] / 2**20, most=64)
        figure("files left in the store", len(list(folder.glob("store/*"))), most=0)


def straggler(options, folder):
    """a bandit study on two workers, one of which is stopped for 98% of the time"""
    study = "bandit", "--means", "0.3,0.35,0.4", "--horizon", 20_000, "--replications", 3000
    with Lab(folder) as lab:
        lab.start_redis().start_worker("bandit")
        alone = [job(*study, "--broker", lab.url)[0].seconds for _ in range(4)][1:]
        slow, over = lab.start_worker("bandit"), threading.Event()

        def throttle():
            while not over.wait(0.004):
                slow.signal_all(signal.SIGSTOP)
                time.sleep(0.196)
                slow.signal_all(signal.SIGCONT)

        threading.Thread(target=throttle).start()
        both = [job(*study, "--broker", lab.url)[0].seconds for _ in range(3)]
        over.set()
    figure("seconds", np.median(both), note=f"{np.median(alone):.1f} on the healthy one alone")


if __name__ == "__main__":
    run_parts(
        __doc__, two_workers, slots, thousand_slots, many_steps, large_input, store, straggler
    )
