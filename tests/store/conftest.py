"""Every test that takes `place` runs twice: on a folder, and on a bucket."""

from pathlib import Path

import pytest

from clickrank.buckets import open_bucket, split_url
from clickrank.store import copies, open_store
from tests.s3 import s3_bucket, s3_server  # noqa: F401
from tests.servers import publish


class Place:
    """Where a store is, with access to its files behind its back."""

    def __init__(self, location, objects):
        self.location, self.objects = location, objects
        self.store = open_store(location)

    def publish(self, *versions, promote=True):
        for version in versions:
            publish(self.location, version, promote=promote)

    def names(self):
        return [listed.version for listed in self.store.versions()]

    def files(self):
        return sorted(file["path"] for file in self.objects.list().collect())

    def edit(self, key, change):
        self.objects.put(key, change(bytes(self.objects.get(key).bytes())))


@pytest.fixture(autouse=True)
def own_copies(monkeypatch, tmp_path):
    """Not by XDG_CACHE_HOME, which would move the compiled kernels too."""
    monkeypatch.setattr(copies, "_cache_home", lambda: tmp_path / "copies")


@pytest.fixture
def folder(tmp_path):
    from obstore.store import LocalStore

    return Place(str(tmp_path / "store"), LocalStore(Path(tmp_path, "store"), mkdir=True))


@pytest.fixture
def bucket(s3_bucket):  # noqa: F811
    from obstore.store import S3Store

    client = open_bucket(split_url(s3_bucket)[0])
    objects = S3Store(prefix="a/b", config=client.config, client_options=client.client_options)
    return Place(f"{s3_bucket}/a/b", objects)


@pytest.fixture(params=["folder", "bucket"])
def place(request):
    return request.getfixturevalue(request.param)
