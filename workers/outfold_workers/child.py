"""One process of the local pool. It reads steps from standard input, a JSON line each."""

import json
import os
import sys
import threading
import time
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue

from outfold_workers.process import claim_process

CANCEL = "cancel\n"  # in place of a step: give up the one that is running


def main() -> None:
    claim_process()
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a library prints must not look like a reply
    requests: SimpleQueue[str] = SimpleQueue()
    is_cancelled = False

    def listen() -> None:
        nonlocal is_cancelled
        for line in sys.stdin:
            if not (is_cancelled := line == CANCEL):
                requests.put(line)
        os._exit(0)  # the orchestrator has gone, even if a step is running

    threading.Thread(target=listen, daemon=True).start()

    from outfold_tasks import plugins
    from outfold_tasks.errors import Cancelled
    from outfold_tasks.progress import COMPILING, RUNNING
    from outfold_workers import running
    from outfold_workers.artifacts import Artifact

    for module in sys.argv[1:]:
        import_module(module)
    last_reply = 0.0

    def reply(kind: str, text: str = "") -> None:
        nonlocal last_reply
        is_news = kind != "alive" or text in (COMPILING, RUNNING)
        if is_news or time.monotonic() > last_reply + 0.25:
            last_reply = time.monotonic()
            replies.write(json.dumps([kind, text]) + "\n")

    def hear(text: str) -> None:
        if is_cancelled:
            raise Cancelled("Cancelled.")
        reply("alive", text)

    while True:
        function, args, inputs, output, plugin = json.loads(requests.get())
        inputs = {name: Artifact(Path(path), *rest) for name, (path, *rest) in inputs.items()}
        try:
            if plugin:
                plugins.load(Path(plugin))
            running.run(function, args, inputs, Path(output), hear)
            reply("done")
        except Exception as error:
            reply("failed", running.describe(error))


if __name__ == "__main__":
    main()
