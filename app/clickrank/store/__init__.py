"""Immutable model versions and the pointer to the live one, in a folder or a bucket."""

from pathlib import Path

from clickrank.buckets import SCHEME
from clickrank.errors import OptionError
from clickrank.store.listing import Listed
from clickrank.store.local import LocalStorage
from clickrank.store.s3 import S3Storage
from clickrank.store.store import Store

__all__ = ["Listed", "Store", "open_store"]


def open_store(location: str | Path) -> Store:
    """The store in a folder or at `s3://bucket/prefix`. It need not exist yet."""
    name = str(location)
    if name.startswith(SCHEME):
        return Store(name, S3Storage(name))
    if not name or "://" in name:
        raise OptionError(f"the store {name!r} is neither a folder nor s3://bucket/prefix.")
    return Store(name, LocalStorage(Path(name).expanduser()))
