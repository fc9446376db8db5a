"""The local executor: one child process a core, and no server.

Children start from `python -m`, never by fork or by importing `__main__`, so they work from a
notebook or an unguarded script. Each runs one step at a time, so a death has a known culprit.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from outfold_tasks.catalog import STEPS, modules
from outfold_tasks.progress import COMPILING, Watchdog
from outfold_tasks.records import to_json
from outfold_workers.child import CANCEL
from outfold_workers.executor import Event, Progress, Step
from outfold_workers.process import usable_memory

# Idle children outlive a job by this long, so that a program's next job skips their imports.
LINGER_SECONDS = 30
CANCELLING_SECONDS = 0.25  # to wait for a step to give up, which is quicker than a new process


class Child:
    def __init__(self, preload: Sequence[str]) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "outfold_workers.child", *preload],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C is for the orchestrator alone
        )
        self.key: str | None = None
        self.watchdog: Watchdog | None = None  # while it has a step to finish
        self.news: SimpleQueue[Event] = SimpleQueue()
        self._reader = threading.Thread(target=self._listen, daemon=True)
        self._reader.start()

    def start(
        self, step: Step, folder: Path, news: SimpleQueue[Event], plugin: str | None, timeout: float
    ) -> None:
        self.key, self.watchdog, self.news = step.key, Watchdog(timeout), news
        inputs = {name: (str(a.path), a.digest, a.stamp) for name, a in step.inputs.items()}
        request = (
            STEPS[step.function].function,
            to_json(step.request),
            inputs,
            str(folder / step.key),
            plugin,
        )
        self.send(json.dumps(request) + "\n")

    def send(self, line: str) -> None:
        try:
            print(line, end="", file=self.process.stdin, flush=True)
        except OSError:
            self.news.put(Event("died", self.key or "", "its process died"))

    def stop(self) -> None:
        self.key = None
        self.process.kill()
        self._reader.join()
        with suppress(OSError):
            self.process.communicate()

    def _listen(self) -> None:
        for line in self.process.stdout or ():
            kind, text = json.loads(line)
            if kind != "alive":
                self.watchdog = None  # the orchestrator may be busy, and hear of it much later
                self.news.put(Event(kind, self.key or "", text))
            elif self.watchdog:
                self.watchdog.hear(text)
                if text == COMPILING:
                    self.news.put(Event("notice", text=text))
        self.watchdog = None
        if self.key:
            self.news.put(Event("died", self.key, "its process died, perhaps for lack of memory"))


class LocalPool:
    def __init__(self, folder: Path, jobs: int, timeout: float, preload: Sequence[str]) -> None:
        self._folder, self._jobs, self._timeout = folder, jobs, timeout
        self._news: SimpleQueue[Event] = SimpleQueue()
        self._plugins: dict[str, str] = {}
        self._busy: dict[str, Child] = {}
        self._memory = usable_memory()
        self._largest: dict[str, int] = {}  # a step's memory, by queue
        # A few start now, and import while the orchestrator reads its files.
        self._idle = [self._recruit(preload) for _ in range(min(jobs, 4))]

    def require(self, needs: str, path: Path | None) -> None:
        if path:
            self._plugins[needs] = str(path.absolute())

    def keep_results(self, function: str) -> None:
        pass

    def show(self, progress: Progress) -> None:
        pass

    def slots(self, queue: str) -> int:
        return int(max(1, min(self._jobs, self._memory / self._largest.get(queue, 1))))

    def has_room(self, queue: str) -> bool:
        return len(self._busy) < self.slots(queue)

    def submit(self, step: Step) -> None:
        self._largest[step.queue] = max(step.memory, self._largest.get(step.queue, 0))
        child = self._idle.pop(0) if self._idle else self._recruit(modules(step.queue))
        self._busy[step.key] = child
        plugin = self._plugins.get(step.request.needs or "")
        child.start(step, self._folder, self._news, plugin, self._timeout)

    def wait(self, seconds: float) -> list[Event]:
        for key, child in self._busy.items():
            if (watchdog := child.watchdog) and watchdog.is_overdue:
                self._busy.pop(key).stop()
                return [
                    Event("died", key, f"it made no progress for {watchdog.allowed_seconds:g} s")
                ]
        try:
            event = self._news.get(timeout=seconds)
        except Empty:
            return []
        if event.kind == "notice":
            return [event]
        if event.key not in self._busy:
            return []
        child = self._busy.pop(event.key)
        if event.kind == "died":
            child.stop()
        else:
            child.key = None
            self._idle.append(child)
        return [event]

    def abandon(self) -> None:
        for child in self._busy.values():
            child.send(CANCEL)
        deadline = time.monotonic() + CANCELLING_SECONDS
        while self._busy and (left := deadline - time.monotonic()) > 0:
            self.wait(left)
        self._kill_busy()

    def workers(self) -> list[str]:
        return [f"{self._jobs} local processes"]

    def close(self) -> None:
        self._kill_busy()
        batch, self._idle = self._idle, []
        _lingering[:] = [*filter(None, _lingering), batch]
        timer = threading.Timer(LINGER_SECONDS, _dismiss, [batch])
        timer.daemon = True
        timer.start()

    def _kill_busy(self) -> None:
        while self._busy:
            self._busy.popitem()[1].stop()

    def _recruit(self, preload: Sequence[str]) -> Child:
        for batch in _lingering:
            while child := _take(batch):
                if child.process.poll() is None:
                    return child
                child.stop()
        return Child(preload)


_lingering: list[list[Child]] = []
# A fork has the children's pipes, but not the threads that read them.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_lingering.clear)


def _take(batch: list[Child]) -> Child | None:
    try:
        return batch.pop()  # atomic, so a job and the timer never take the same child
    except IndexError:
        return None


def _dismiss(batch: list[Child]) -> None:
    while child := _take(batch):
        child.stop()


@atexit.register
def dismiss_lingering() -> None:
    while _lingering:
        _dismiss(_lingering.pop())
