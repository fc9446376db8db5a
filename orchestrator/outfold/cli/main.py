"""The entry point, and the exit statuses."""

import os
import signal
import sys
from pathlib import Path
from typing import Any, NoReturn

import outfold.clock  # noqa: F401 (before the slow imports)
from outfold.cli.parser import parse
from outfold.runs.progress import printable
from outfold_tasks.errors import Cancelled, InputError, OutfoldError
from outfold_workers.broker import VARIABLE, Broker
from outfold_workers.process import claim_process


def main() -> NoReturn:
    claim_process()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    run(sys.argv[1:])


def run(words: list[str]) -> NoReturn:
    """Runs one command, and exits with its status."""
    try:
        options = parse(words)
        _hide_password(options)
        from outfold.cli.commands import dispatch  # after the parser, so that --help is quick

        sys.exit(dispatch(options))
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # as in `outfold status RUN | head -1`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
    except OSError as error:
        if not error.filename:
            raise
        place = Path(error.filename).parent
        remedy = "Check its permissions and free space, or use a copy of it elsewhere."
        print(printable(f"Error: Cannot use {place}: {error.strerror}. {remedy}"), file=sys.stderr)
        sys.exit(2)
    except Cancelled as error:
        print(printable(str(error)), file=sys.stderr)
        sys.exit(130)
    except OutfoldError as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def _hide_password(options: dict[str, Any]) -> None:
    """Anyone can read a command line in `ps`, so start again with the URL in the environment."""
    url = options.get("broker")
    if url and os.name == "posix" and Broker.parse(url).has_password:
        words, argv = [], iter(sys.argv[1:])
        for word in argv:
            if word == "--broker":
                next(argv)
            elif not word.startswith("--broker="):
                words.append(word)
        marked = ["--broker", ""]  # an empty URL stands for the variable's
        command = [sys.executable, "-P", "-m", "outfold", *words, *marked]
        os.execve(sys.executable, command, os.environ | {VARIABLE: url})
    if url == "":
        if not os.environ.get(VARIABLE):
            raise InputError(f"--broker is empty, and so is {VARIABLE}. Give the broker's URL.")
        options["broker"] = os.environ[VARIABLE]
