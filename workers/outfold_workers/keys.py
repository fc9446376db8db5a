"""Everything that Outfold keeps in Redis. Every key starts with `outfold:`, and expires.

workers             who is alive, with their queues and versions
jobs                the running jobs' progress and backlog
celery:QUEUE        Celery's messages for train, mcmc, bandit, or one worker
RUN:events          news from workers to the orchestrator
RUN:wanted:TICKET   the orchestrator waits for this step
RUN:lease:TICKET    who is running it
RUN:result:TICKET   the size of its artifact, until the orchestrator fetches that
RUN:data:NAME       an artifact as a list of chunks, unless there is another store
"""

from typing import Any

Client = Any  # redis.Redis, whose annotations cover the blocking and asyncio clients at once

PREFIX = "outfold:"
WORKERS, JOBS, CELERY = f"{PREFIX}workers", f"{PREFIX}jobs", f"{PREFIX}celery:"
EXCHANGE = "outfold"

# What is renewed lives this long without it. Results wait a day for `outfold resume`.
RENEWED_SECONDS = 120
RESULT_SECONDS = 24 * 3600
# How long a worker or an orchestrator waits for Redis to come back.
OUTAGE_SECONDS = 30 * 60

# Celery gives these no expiry.
CELERYS_OWN = [
    *(
        f"_kombu.{table}.{exchange}"
        for table in ("binding", "binding_permanent")
        for exchange in (EXCHANGE, "celeryev", "celery.pidbox", "reply.celery.pidbox")
    ),
    *("_kombu.binding_deadlines", "unacked", "unacked_index"),
]


def renew_celerys_own(client: Client) -> None:
    pipeline = client.pipeline(transaction=False)
    for name in CELERYS_OWN:
        pipeline.expire(CELERY + name, RENEWED_SECONDS)
    pipeline.execute()
