"""What only a store in a bucket has to do."""

import sys
from contextlib import ExitStack

import pytest

from clickrank.store import open_store
from clickrank.store.copies import KEPT_COPIES
from tests.servers import ROW, eventually, running, samples


def test_listings_go_past_a_thousand_keys(bucket):
    from moto.s3.models import s3_backends

    bucket.publish("v1")
    backend, name = s3_backends["123456789012"]["aws"], bucket.location.split("/")[2]
    for number in range(1001):
        backend.put_object(name, f"a/b/versions/unfinished/{number}", b"")
    assert bucket.names() == ["v1"]


def test_a_spoilt_local_copy_is_downloaded_again(bucket):
    bucket.publish("v1")
    (bucket.store.folder() / "weights.npy").write_bytes(b"spoilt")
    assert bucket.store.load().version == "v1"


def test_local_copies_do_not_pile_up(bucket, tmp_path):
    bucket.publish(*(f"v{number}" for number in range(KEPT_COPIES + 1)))
    assert len(list(tmp_path.rglob("manifest.json"))) == KEPT_COPIES


def test_trials_do_not_push_out_the_copy_of_the_live_version(bucket, tmp_path):
    bucket.publish("live")
    for version in (f"v{number}" for number in range(KEPT_COPIES + 1)):
        bucket.publish(version, promote=False)
        bucket.store.start_trial(version, 0.1)
    kept = {path.parent.name for path in tmp_path.rglob("manifest.json")}
    assert "live" in kept and len(kept) == KEPT_COPIES + 1


def test_without_s3_commands_say_so_and_the_last_copy_loads(cli, bucket, s3_server):
    bucket.publish("v1")
    bucket.store.live()
    with s3_server.stopped():
        ended = cli("versions", "--store", bucket.location)
        store = open_store(bucket.location)
        assert store.load(store.remembered_live()).version == "v1"
    assert (ended.code, ended.err.count("\n")) == (1, 1)
    assert "AWS_ENDPOINT_URL" in ended.err


@pytest.mark.parametrize("command", ["versions", "weights", "train absent.csv"])
def test_a_missing_bucket_is_named(cli, bucket, command):
    ended = cli(*command.split(), "--store", "s3://never-created/models")
    assert ended.code == 2
    assert "no such bucket" in ended.err


def test_a_missing_extra_says_what_to_install(cli, bucket, monkeypatch):
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    ended = cli("versions", "--store", bucket.location)
    assert ended.code == 2
    assert "clickrank[s3]" in ended.err


def test_missing_keys_are_named_before_a_client_is_made(cli, bucket, monkeypatch):
    monkeypatch.setattr("obstore.store.S3Store", None)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert "set AWS_ACCESS_KEY_ID" in cli("versions", "--store", bucket.location).err


def test_two_servers_follow_a_promotion_and_outlast_s3(bucket, s3_server, monkeypatch, tmp_path):
    from clickrank.compiled import _cache_folder

    def served():
        replies = [client.post("/predict", json={"features": ROW}) for client in clients]
        return {reply.raise_for_status().json()["model_version"] for reply in replies}

    def both_missed_s3():
        assert served() == {"v2"}
        return all(samples(client).get(("store_errors_total",)) for client in clients)

    bucket.publish("v1")
    monkeypatch.setenv("NUMBA_CACHE_DIR", _cache_folder().rpartition("/clickrank/")[0])
    with ExitStack() as stack:
        clients = []
        for machine in ("one", "two"):
            monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / machine))
            server = stack.enter_context(running(bucket.location))
            clients.append(stack.enter_context(server.client()))
        assert served() == {"v1"}
        bucket.publish("v2")
        eventually(lambda: served() == {"v2"})
        with s3_server.stopped():
            eventually(both_missed_s3)
        bucket.store.rollback()
        eventually(lambda: served() == {"v1"})
