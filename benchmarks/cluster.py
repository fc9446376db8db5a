"""How a cluster scales, beside a plain Celery chord, and a seeded soak of faults."""

import json
import os
import random
import signal
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress

import numpy as np
import psutil

from common import ROOT, figure, job, run_parts
from harness import PROBED, Lab, read_json, wait_for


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


def soak(options, folder, faults=54, steps=420):
    """seeded random faults, one every 4 s or so, with the default lease"""
    rng, hits, thaws = random.Random(0), Counter(), []
    with Lab(folder) as lab:
        lab.start_redis()
        workers = [lab.start_worker("bandit", 2) for _ in range(3)]
        running = lab.start_probe("--steps", steps, "--seconds", 4, "--lease", 10)
        kinds = [
            "child",
            "worker",
            "freeze worker",
            "stop worker",
            "restart redis",
            "freeze redis",
            "wipe",
            "full",
            "orchestrator",
        ]
        plan = kinds * (faults // len(kinds))
        rng.shuffle(plan)
        for kind in plan:
            time.sleep(rng.uniform(2, 5))
            assert running.popen.poll() is None, running.output
            hits[kind] += 1
            victim = rng.choice(workers)
            if kind == "child":
                with suppress(IndexError, psutil.Error):
                    rng.choice(victim.children()).kill()
            elif kind.endswith("worker"):
                if kind == "stop worker":
                    victim.popen.terminate()
                else:
                    victim.signal_all(signal.SIGKILL if kind == "worker" else signal.SIGSTOP)
                    thaws += [(time.time() + 20, victim)] * (kind == "freeze worker")
                workers[workers.index(victim)] = lab.start_worker("bandit", 2)
            elif kind == "restart redis":
                lab.redis.kill()
                time.sleep(rng.uniform(0, 3))
                lab.start_redis()
            elif kind == "freeze redis":
                lab.redis.signal_all(signal.SIGSTOP)
                time.sleep(rng.uniform(1, 12))
                lab.redis.signal_all(signal.SIGCONT)
            elif kind == "wipe":
                lab.ask("flushall")
            elif kind == "full":
                lab.ask("config", "set", "maxmemory", 1)
                time.sleep(rng.uniform(1, 5))
                lab.ask("config", "set", "maxmemory", 0)
            else:
                running.kill()
                running = lab.start(*PROBED, "resume", folder / "run")
                wait_for(
                    lambda running=running: (
                        read_json(folder / "run" / "status.json")["pid"] == running.pid
                    )
                )
            while thaws and thaws[0][0] < time.time():
                frozen = thaws.pop(0)[1]
                frozen.signal_all(signal.SIGCONT)
                frozen.popen.terminate()
        running.finish(seconds=600)

        answers = read_json(folder / "run" / "result.json")["answers"]
        figure("faults", hits.total(), 50, note=json.dumps(hits))
        figure(
            "steps lost or wrong",
            sum(a != n + 0.5 for n, a in enumerate(answers)) + steps - len(answers),
            most=0,
        )
        starts = defaultdict(list)
        for step, _, at in lab.entries("start"):
            starts[step].append(at)
        gaps = np.concatenate([np.diff(times) for times in starts.values()])
        figure("steps begun again after a fault", len(gaps))
        figure("steps that ran to their end twice", len(lab.entries("end")) - steps)
        figure(
            "median seconds from a lost start to the next",
            np.median(gaps),
            note=f"longest {gaps.max():.1f}",
        )


if __name__ == "__main__":
    run_parts(__doc__, two_workers, slots, many_steps, large_input, soak)
