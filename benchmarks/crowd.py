"""Plays many workers in one process: real leases, reports and results, around steps that only wait.

Usage: crowd.py WORKERS SLOTS SECONDS. On SIGTERM it prints when each step began.
"""

import base64
import json
import os
import signal
import sys
import time
from collections import deque
from pathlib import Path

from outfold_tasks.catalog import versions
from outfold_workers import artifacts
from outfold_workers.board import Board, Report, holder_of
from outfold_workers.broker import Broker
from outfold_workers.keys import CELERY, RESULT_SECONDS
from outfold_workers.presence import Worker, announce
from outfold_workers.stores.in_redis import RedisStore
from probes import Answer

count, slots, seconds = map(int, sys.argv[1:])
client = Broker.parse(os.environ["OUTFOLD_BROKER"]).client()
result = artifacts.write(Answer(0), Path())
workers = [
    Worker(f"w{n}", slots, {"bandit": versions("bandit")}, [], 1 << 40) for n in range(count)
]
free, running, starts = deque(w.name for _ in range(slots) for w in workers), deque(), []


def begin(text):
    envelope = json.loads(text)
    message = json.loads(base64.b64decode(envelope["body"]))[0][0]
    board, ticket = Board(client, message["run"]), message["ticket"]
    holder = holder_of(envelope["headers"]["id"], free[0])
    if board.claim(ticket, holder, message["lease"]):
        board.tell(Report("started", ticket, holder))
        starts.append(time.monotonic())
        running.append((starts[-1] + seconds, message["run"], ticket, holder, free.popleft()))


def end(_, run, ticket, holder, worker):
    board = Board(client, run)
    RedisStore(client, run).put(ticket, result.path, RESULT_SECONDS, lambda: None)
    board.deliver(ticket, result.size)
    board.release(ticket, holder)
    board.tell(Report("done", ticket, holder, str(result.size)))
    free.append(worker)


signal.signal(signal.SIGTERM, lambda *_: sys.exit(print(json.dumps(starts))))
next_beat = 0
while True:
    if time.monotonic() > next_beat:
        next_beat = time.monotonic() + 2
        for worker in workers:
            announce(client, worker.name, worker)
    if due := running and running[0][0] <= time.monotonic():
        end(*running.popleft())
    if text := free and client.rpop(CELERY + "bandit"):
        begin(text)
    elif not due:
        time.sleep(0.001)
