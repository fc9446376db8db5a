"""A store's address: a folder, or s3://BUCKET/PREFIX."""

from pathlib import Path

from outfold_tasks.errors import InputError

VARIABLE = "OUTFOLD_STORE"
S3 = "s3://"


def parse_store(url: str) -> str:
    """It travels in messages and shows in Flower, so it may hold no secret."""
    url = url.strip().removeprefix("file://")
    if "://" not in url:
        return str(Path(url).expanduser().absolute())
    if not url.startswith(S3) or not url.removeprefix(S3).strip("/") or set("@?") & set(url):
        raise InputError(
            "The store must be a folder, or s3://BUCKET/PREFIX. Give S3's keys and address in "
            "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
        )
    return url.rstrip("/")
