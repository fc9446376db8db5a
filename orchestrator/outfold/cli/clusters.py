"""The commands that start a cluster's parts, or look at it."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from outfold.runs.progress import printable
from outfold_tasks.errors import InputError, suggest
from outfold_workers.broker import FORMS, VARIABLE, Broker
from outfold_workers.process import usable_cores, usable_memory
from outfold_workers.stores import address


def up(workers: int | None = None, port: int | None = None) -> None:
    from outfold_workers import stack

    stack.run(workers or usable_cores(), port, lambda line: print(line, flush=True))


def worker(
    broker: str | None = None,
    store: str | None = None,
    queues: str | None = None,
    concurrency: int | None = None,
    memory_mb: int | None = None,
    cache: str | None = None,
    cache_mb: int = 10_000,
    check: bool = False,
    plugin: Sequence[str] = (),
) -> int:
    from outfold_tasks import plugins
    from outfold_tasks.catalog import QUEUES
    from outfold_tasks.places import cache_folder
    from outfold_workers.serving.worker import Setup, is_serving, serve

    names = [] if queues is None else [name.strip() for name in queues.split(",")]
    for name in set(names) - QUEUES.keys():
        raise InputError(f"There is no queue {name!r}. {suggest(name, QUEUES)}")
    if check:
        return 0 if is_serving(_reach(broker), names) else 1
    for path in plugin:
        plugins.load(Path(path))
    reached, store = _checked(broker), store or os.environ.get(address.VARIABLE)
    setup = Setup(
        list(dict.fromkeys(names or QUEUES)),
        plugins=[str(Path(path).absolute()) for path in plugin],
        cache_folder=str(Path(cache).absolute() if cache else cache_folder()),
        cache_bytes=cache_mb << 20,
        store=address.parse_store(store) if store else None,
    )
    memory = memory_mb << 20 if memory_mb else int(usable_memory())
    serve(reached, setup, concurrency or usable_cores(), memory)
    return 0


def flower(broker: str | None = None, address: str = "127.0.0.1", port: int = 5555) -> None:
    from outfold_workers.monitor.server import serve

    serve(_checked(broker), address, port)


def cluster(broker: str | None = None, **options: bool) -> None:
    from outfold_workers.overview import Overview

    found = Overview.at(_reach(broker))
    if options["json"]:
        print(json.dumps(found.to_json(), indent=2))
        return
    lines = [f"{'Queue':<8}{'Waiting':>9}{'Running':>9}{'Slots':>7}"]
    lines += [f"{q:<8}{n.waiting:>9,}{n.running:>9,}{n.slots:>7,}" for q, n in found.queues.items()]
    lines += ["", "Jobs:" if found.jobs else "No job is running."]
    lines += [f"  {job.name}: {job.words or job.stage}" for job in found.jobs]
    lines += [
        "",
        "Workers:" if found.workers else "No worker is up. Start one with `outfold worker`.",
    ]
    for it in found.workers:
        state = f"stood down, because {it.trouble}" if it.trouble else "ready"
        lines.append(f"  {it.name}: slots {it.slots}, memory {it.memory / 2**30:.1f} GB, {state}")
    print(printable("\n".join(lines)))


def _reach(url: str | None) -> Broker:
    if not (url := url or os.environ.get(VARIABLE)):
        raise InputError(f"Which broker? Set {VARIABLE} to one of: {FORMS}.")
    (broker := Broker.parse(url)).reach()
    return broker


def _checked(url: str | None) -> Broker:
    from outfold_workers import preflight

    preflight.check(broker := _reach(url))
    return broker
