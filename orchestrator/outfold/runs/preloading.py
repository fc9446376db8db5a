"""Slow imports, made in the background while a job's steps run."""

import threading
from importlib import import_module

NAME = "outfold-preload"


def start_import(module: str) -> None:
    threading.Thread(target=import_module, args=[module], name=NAME).start()


def finish_imports() -> None:
    """Call it before recording warnings: an import may swap the filters, which all threads share."""
    for thread in threading.enumerate():
        if thread.name == NAME:
            thread.join()
