"""640 sleeping tasks as a plain Celery chord, with Celery's defaults. `worker N` serves them."""

import os
import sys
import time

from celery import Celery, chord

app = Celery(broker=os.environ["OUTFOLD_BROKER"], backend=os.environ["OUTFOLD_BROKER"])


@app.task(name="sleep")
def sleep(number):
    time.sleep(2)
    return number


@app.task(name="gather")
def gather(numbers):
    return len(numbers)


if sys.argv[1:]:
    app.worker_main(["worker", "--concurrency=16", "--loglevel=INFO", f"--hostname={sys.argv[2]}"])
else:
    assert chord(sleep.s(number) for number in range(640))(gather.s()).get() == 640
