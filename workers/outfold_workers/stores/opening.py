"""The store at an address, or with none, Redis."""

from outfold_workers.keys import Client
from outfold_workers.stores.base import Store
from outfold_workers.stores.in_redis import RedisStore


def open_store(url: str | None, client: Client, run: str) -> Store:
    if not url:
        return RedisStore(client, run)
    from outfold_workers.stores.in_files import FileStore  # Arrow is slow to import

    return FileStore(url, run)
