"""Keeps a job on the broker's list, even while its orchestrator is busy with other things."""

import threading
from contextlib import suppress

from redis import RedisError

from outfold_workers.keys import JOBS, Client
from outfold_workers.presence import RunningJob, announce


class Bulletin:
    def __init__(self, client: Client, run: str, job: RunningJob) -> None:
        self.job, self._client, self._run = job, client, run
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._repeat, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1)

    def _repeat(self) -> None:
        while not self._closed.is_set():
            with suppress(RedisError):
                announce(self._client, self._run, self.job)
            self._closed.wait(0.5)
        with suppress(RedisError):
            self._client.hdel(JOBS, self._run)
