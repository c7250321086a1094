from contextlib import ExitStack

import httpx
import numpy as np
import pytest

from clickrank.buckets import open_bucket, split_url
from clickrank.columns import Kind
from clickrank.errors import LogError, TransientLogError
from clickrank.logs import ReadSchema, remote
from clickrank.logs.files import find_files
from clickrank.values import times
from tests.logs.forms import expected, plain, read, records, text
from tests.s3 import s3_bucket, s3_server  # noqa: F401

NAMES = ["1.csv", "[2].csv", "2.csv", "old/3.csv", "old/x/4.csv", "old/README", "_temporary/5.csv"]


@pytest.fixture
def bucket(s3_bucket):  # noqa: F811
    return s3_bucket, open_bucket(split_url(s3_bucket)[0])


def test_globs_match_alike_on_disk_and_in_s3(tmp_path, bucket):
    url, client = bucket
    for name in NAMES:
        client.put(f"g/{name}", b"x")
        (tmp_path / "g" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "g" / name).write_text("x")
    top, below = {"1.csv", "2.csv", "[2].csv"}, {"old/3.csv", "old/x/4.csv"}
    matches = {
        "g/*.csv": top,
        "g/*/*.csv": {"old/3.csv"},
        "g/**/*.csv": top | below,
        "g/*": top | below,
        "g": top | below,
        "?/o*/": below,
        "g/[12].csv": {"1.csv", "2.csv"},
        "g/[2].csv": {"[2].csv"},
        "g/_temporary/*.csv": {"_temporary/5.csv"},
    }
    for pattern, names in matches.items():
        for root in (tmp_path, url):
            files = find_files(f"{root}/{pattern}", ExitStack())
            assert {file.name.removeprefix(f"{root}/g/") for file in files} == names, pattern


def test_an_object_that_is_replaced_is_not_spliced(bucket, monkeypatch):
    url, client = bucket
    monkeypatch.setattr(remote, "LARGEST_KEPT_BYTES", 0)
    monkeypatch.setattr(remote, "BUFFER_BYTES", 4)
    client.put("log.csv", b"old old old ")
    with find_files(f"{url}/log.csv", ExitStack())[0].open() as stream:
        assert stream.read(4) == b"old "
        client.put("log.csv", b"new new new ")
        with pytest.raises(TransientLogError, match=r"log\.csv: was replaced"):
            stream.read(4)


def test_small_objects_are_downloaded_once_by_one_client(bucket, s3_server):  # noqa: F811
    url, client = bucket
    for part in range(3):
        client.put(f"logs/{part}.csv", text(records()[part * 20 : part * 20 + 20]).encode())
    client.put("logs/3.csv", text(records()[60:]).encode() if records()[60:] else b"")
    reads, clients = s3_server.reads, remote._shared_client.cache_info().misses
    assert plain(read(f"{url}/logs")) == expected()
    assert s3_server.reads - reads <= 1 + 4
    assert remote._shared_client.cache_info().misses - clients == 2  # One lists, and one reads.


@pytest.mark.parametrize("key", ["logs//1.csv", "/logs", "logs/../1.csv", "logs/\x01", "logs"])
def test_a_key_that_cannot_be_read_is_a_mistake(bucket, s3_server, key):  # noqa: F811
    url, _ = bucket
    address = f"http://127.0.0.1:{s3_server.port}/{split_url(url)[0]}/logs//1.csv"
    httpx.put(address, content=b"x", headers={"x-amz-acl": "public-read"}, trust_env=False)
    with pytest.raises(LogError, match="a key with //") as caught:
        read(f"{url}/{key}")
    assert not isinstance(caught.value, TransientLogError)


def test_files_whose_dates_are_in_doubt_share_one_look_at_the_others(tmp_path, monkeypatch):
    for number, day in enumerate([*["01"] * 20, "13"]):
        (tmp_path / f"{number}.csv").write_text(f"day,click\n{day}/02/2024,1\n")
    looks, possible_styles = [], times.possible_styles
    monkeypatch.setattr(
        times, "possible_styles", lambda *given: looks.append(1) or possible_styles(*given)
    )
    days = read(tmp_path, wanted=ReadSchema({"day": Kind.TIME})).columns["day"]
    assert days.astype("datetime64[s]")[0] == np.datetime64("2024-02-01")
    assert len(looks) <= 3 * 21
