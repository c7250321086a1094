"""A store in a bucket. S3 cannot rename, so a version exists once its manifest, sent last, does."""

import os
import tempfile
import time
from collections import defaultdict
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from clickrank.buckets import open_bucket, reaching, split_url
from clickrank.errors import OptionError, StoreError, TransientStoreError
from clickrank.model.manifest import MANIFEST
from clickrank.store.copies import VersionCache
from clickrank.store.storage import ABANDONED_SECONDS, POINTER, VERSIONS, Writer

if TYPE_CHECKING:
    from obstore import ObjectMeta

Files = dict[str, "ObjectMeta"]

POINTER_PUTS = 3


class S3Storage:
    def __init__(self, url: str) -> None:
        bucket, prefix = split_url(url)
        self._url, self._bucket, self._is_patient = url, bucket, False
        self._root = PurePosixPath(prefix.strip("/"))
        if ".." in self._root.parts or not url.isprintable():
            raise OptionError(f"{url!r} is no prefix that S3 takes: write s3://bucket/prefix.")
        self._client, self._transfers = open_bucket(bucket), open_bucket(bucket, patient=True)
        endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")
        self._cache = VersionCache([endpoint, bucket, str(self._root)])

    def exists(self) -> bool:
        with self._reaching():
            return bool(self._client.list_with_delimiter(self._key(VERSIONS))["common_prefixes"])

    def read_pointer(self) -> tuple[bytes, object] | None:
        found = self._read(POINTER)
        if found:
            self._cache.remember(found[0])
        return found

    def swap_pointer(self, content: bytes, tag: object) -> bool:
        """A put that failed may have landed, and then its retry loses the race against itself."""
        try:
            for _ in range(POINTER_PUTS):
                with suppress(TransientStoreError):
                    if self._put_pointer(content, tag):
                        return True
                found, found_tag = self._read(POINTER) or (None, None)
                if found_tag != tag:
                    return found == content
        except TransientStoreError:
            pass
        raise TransientStoreError(
            f"{self._url}: S3 failed, and the live version may or may not have changed: "
            "look at `clickrank versions` before you try again."
        )

    def be_patient(self) -> None:
        if not self._is_patient:
            self._client = open_bucket(self._bucket, outlasting=True)
            self._transfers = open_bucket(self._bucket, patient=True, outlasting=True)
            self._is_patient = True

    def remembered_pointer(self) -> bytes | None:
        return self._cache.remembered()

    def names(self) -> list[str]:
        return [version for version, files in self._list().items() if MANIFEST in files]

    def has(self, version: str) -> bool:
        return MANIFEST in self._files(version)

    def read_manifest(self, version: str) -> bytes:
        found = self._read(VERSIONS, version, MANIFEST)
        return found[0] if found else b""

    def folder(self, version: str) -> Path | None:
        try:
            files = self._files(version)
        except StoreError:
            if copy := self._cache.find(version):
                return copy
            raise
        if MANIFEST not in files:
            return None
        tags = [f"{name} {file['e_tag']}" for name, file in sorted(files.items())]
        return self._cache.fetch(version, tags, partial(self._download, files))

    def add(self, version: str, write: Writer) -> None:
        with tempfile.TemporaryDirectory(prefix="clickrank-") as parent:
            folder = Path(parent, version)
            folder.mkdir()
            write(folder)
            self._upload(version, sorted(folder.iterdir(), key=lambda path: path.name == MANIFEST))

    def remove(self, version: str) -> None:
        self._delete(self._files(version))

    def sweep(self) -> None:
        for files in self._list().values():
            newest = max(file["last_modified"].timestamp() for file in files.values())
            if MANIFEST not in files and time.time() - newest > ABANDONED_SECONDS:
                self._delete(files)

    def check_writable(self) -> None:
        with self._reaching():
            self._client.put(self._key(".writable"), b"")

    def _put_pointer(self, content: bytes, tag: object) -> bool:
        from obstore.exceptions import AlreadyExistsError, PreconditionError

        mode: Any = {"e_tag": tag} if tag else "create"
        with self._reaching(), suppress(AlreadyExistsError, PreconditionError):
            self._client.put(self._key(POINTER), content, mode=mode)
            return True
        return False

    def _key(self, *parts: str) -> str:
        return str(self._root.joinpath(*parts))

    def _reaching(self) -> AbstractContextManager[None]:
        return reaching(self._url, StoreError)

    def _read(self, *parts: str) -> tuple[bytes, object] | None:
        with self._reaching(), suppress(FileNotFoundError):
            reply = self._client.get(self._key(*parts))
            tag = reply.meta["e_tag"]
            return bytes(reply.bytes()), tag
        return None

    def _list(self, *version: str) -> dict[str, Files]:
        """The files of one version or of all. obstore asks for page after page."""
        versions: dict[str, Files] = defaultdict(dict)
        with self._reaching():
            for file in self._client.list(self._key(VERSIONS, *version)).collect():
                parts = PurePosixPath(file["path"]).parts[len(self._root.parts) + 1 :]
                if len(parts) == 2:
                    versions[parts[0]][parts[1]] = file
        return versions

    def _files(self, version: str) -> Files:
        return self._list(version)[version]

    def _upload(self, version: str, paths: list[Path]) -> None:
        """Each in one request: the parts of an unfinished upload would be hidden from `sweep`."""
        largest = max(path.stat().st_size for path in paths)
        client = open_bucket(
            self._bucket, patient=True, outlasting=self._is_patient, upload_bytes=largest
        )
        with self._reaching():
            for path in paths:
                client.put(self._key(VERSIONS, version, path.name), path, use_multipart=False)

    def _download(self, files: Files, folder: Path) -> None:
        for name, file in files.items():
            with (folder / name).open("wb") as copy, self._reaching():
                copy.writelines(self._transfers.get(file["path"]))

    def _delete(self, files: Files) -> None:
        with self._reaching():
            self._client.delete([file["path"] for file in files.values()])
