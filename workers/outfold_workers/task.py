"""What a Celery worker does with a message. A message is input: it holds names and hashes only."""

import secrets
import time
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from outfold_tasks import plugins
from outfold_tasks.catalog import STEPS, versions
from outfold_tasks.errors import Cancelled, JobFailed
from outfold_tasks.progress import COMPILING
from outfold_tasks.records import Json
from outfold_workers import running
from outfold_workers.artifacts import PARTIAL
from outfold_workers.board import RESULT_SECONDS, Board, Client
from outfold_workers.cache import Cache
from outfold_workers.lease import Lease

Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    run: Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
    key: Hash
    args: Json
    inputs: dict[str, Hash]
    versions: dict[str, str]
    lease: PositiveFloat
    timeout: PositiveFloat
    needs: str | None = None  # a plug-in's digest


def handle(task: Any, function: str, message: Message, client: Client, cache: Cache) -> str:
    """Returns the line that Flower shows as the task's result."""
    board, key = Board(client, message.run), message.key
    worker, task_id = task.request.hostname, task.request.id
    if message.versions != versions(STEPS[function].queue) or message.needs not in (
        None,
        *plugins.offered(),
    ):
        board.tell("refused", key)
        time.sleep(2)  # so that a suitable worker gets the step next
        return "refused: this worker's versions or plug-ins differ from the job's"

    def show(text: str) -> None:
        # Flower's view is a courtesy, and no failure of it may end the lease.
        with suppress(Exception), task.app.events.default_dispatcher(hostname=worker) as events:
            events.send("task-progress", uuid=task_id, result=text, retry=False)

    lease = Lease(board, key, message.lease, message.timeout, show)
    if not lease.claim():
        return "skipped: done, running elsewhere, or cancelled"
    try:
        lease.patiently(lambda: board.tell("started", key, worker))
        kind, text = _run(function, message, board, lease, cache)
    except Cancelled as reason:
        return f"stopped: {reason}"
    except Exception as error:
        kind, text = "failed", f"{running.describe(error)} (on {worker})"
    finally:
        lease.release()
    board.tell(kind, key, text)  # if this is lost, the orchestrator's sweep finds the result
    if kind == "failed":
        raise JobFailed(text)
    return text


def _run(
    function: str, message: Message, board: Board, lease: Lease, cache: Cache
) -> tuple[str, str]:
    inputs = {}
    for name, digest in message.inputs.items():
        artifact = lease.patiently(partial(cache.fetch, board, digest, lease.progress))
        if artifact is None:
            return "dropped", "its input had left Redis, and is being sent again"
        inputs[name] = artifact

    def listen(text: str) -> None:
        lease.progress(text)
        if text == COMPILING:
            lease.patiently(lambda: board.tell("notice", message.key, text))

    output = cache.folder / f".{secrets.token_hex(8)}{PARTIAL}"
    cache.folder.mkdir(0o700, parents=True, exist_ok=True)
    try:
        _, summary = running.run(STEPS[function].function, message.args, inputs, output, listen)
        name = board.name("result", message.key)
        lease.patiently(lambda: board.upload(name, output, RESULT_SECONDS, lease.progress))
    except FileNotFoundError:
        return "dropped", "its input had left the cache, and is being fetched again"
    finally:
        output.unlink(missing_ok=True)
        if inputs:
            cache.trim(keep=set(message.inputs.values()))
    return "done", summary
