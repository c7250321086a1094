"""The objects of a log in S3: finding them, and reading one version of each."""

import io
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from clickrank.buckets import SCHEME, UNREACHABLE_KEY, open_bucket, reaching, split_url
from clickrank.errors import LogError, TransientLogError
from clickrank.logs.naming import WILDCARD, fixed_folder, is_log, is_named_by

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import S3Store

BUFFER_BYTES = 1 << 20
LARGEST_KEPT_BYTES, ALL_KEPT_BYTES = 8 << 20, 128 << 20
"""A log is gone over several times, so small objects stay in memory once they are downloaded."""


@dataclass(frozen=True)
class RemoteObject:
    url: str
    size: int
    e_tag: str | None
    is_kept: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker downloads the content for itself."""
        return RemoteObject, (self.url, self.size, self.e_tag, self.is_kept)

    def open(self) -> BinaryIO:
        if self.is_kept:
            return io.BytesIO(self._content)
        return cast(BinaryIO, io.BufferedReader(_Reader(self), BUFFER_BYTES))

    def read(self, start: int, stop: int) -> memoryview:
        """Bytes of the version that was listed, never of one that has replaced it."""
        from obstore.exceptions import PreconditionError

        if start >= stop:
            return memoryview(b"")
        bucket, key = split_url(self.url)
        options: Any = {"range": (start, stop), "if_match": self.e_tag}
        with reaching(self.url, LogError), suppress(PreconditionError):
            return memoryview(_client(bucket, patient=True).get(key, options=options).bytes())
        raise TransientLogError(f"{self.url}: was replaced while it was being read: try again.")

    @cached_property
    def _content(self) -> bytes:
        return bytes(self.read(0, self.size))


def find_objects(url: str) -> list[RemoteObject]:
    bucket, key = split_url(url)
    if key and {"", ".", ".."} & set(key.removesuffix("/").split("/")):
        raise LogError(f"{url}: {UNREACHABLE_KEY}.")
    with reaching(url, LogError):
        entries = _entries(_client(bucket, patient=False), key)
    objects, total = [], 0
    for entry in sorted(entries, key=lambda entry: entry["size"]):
        size = entry["size"]
        total += size
        is_kept = size <= LARGEST_KEPT_BYTES and total <= ALL_KEPT_BYTES
        name = f"{SCHEME}{bucket}/{entry['path']}"
        objects.append(RemoteObject(name, size, entry["e_tag"], is_kept))
    return objects


def _entries(store: "S3Store", key: str) -> list["ObjectMeta"]:
    """What a key names: a folder, an object or, failing those as on disk, a glob's matches."""
    named = PurePosixPath(key)
    listed = store.list("/".join(fixed_folder(named).parts) or None).collect()
    entries = {PurePosixPath(entry["path"]): entry for entry in listed}
    for folder in {folder for path in entries for folder in path.parents}:
        entries.pop(folder, None)  # Consoles make an empty object for a folder.
    if inside := [path for path in entries if named in path.parents]:
        return [entries[path] for path in inside if is_log(path.relative_to(named))]
    if not WILDCARD.search(key):
        return [store.head(key)] if key and not key.endswith("/") else []
    if named in entries:
        return [entries[named]]
    return [entry for path, entry in entries.items() if is_named_by(path, named)]


def _client(bucket: str, patient: bool) -> "S3Store":
    settings = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    return _shared_client(bucket, patient, settings)


@lru_cache(maxsize=16)
def _shared_client(bucket: str, patient: bool, _settings: object) -> "S3Store":
    """A client reads the `AWS_*` variables once, so it is shared only while they stay the same."""
    return open_bucket(bucket, patient)


class _Reader(io.RawIOBase):
    """Each read is a request of its own, so no connection idles between them."""

    def __init__(self, remote: RemoteObject) -> None:
        self._remote, self._position = remote, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._remote.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        stop = min(self._position + len(buffer), self._remote.size)
        content = self._remote.read(self._position, stop)
        memoryview(buffer).cast("B")[: len(content)] = content
        self._position += len(content)
        return len(content)
