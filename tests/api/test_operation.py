import errno
import gc
import json
import weakref
from unittest import mock

import pytest

from clickrank.errors import LogError, StoreError
from clickrank.store import open_store
from tests.api.test_predict import predict
from tests.api.test_rank import ids, post, ranked
from tests.s3 import s3_bucket, s3_server  # noqa: F401
from tests.servers import ADS, ROW, publish, samples

EVENT = {"request_id": "r", "id": 7, "type": "click"}


def served(client):
    client.app.reloader.refresh()
    return predict(client).json().get("model_version")


def look_twice(client):
    client.app.reloader.refresh()
    with mock.patch("clickrank.serving.reloading.ad_watcher.STILL_SECONDS", 0):
        client.app.reloader.refresh()


def test_with_no_store_it_says_what_to_do_and_picks_the_model_up(serve, tmp_path):
    client = serve(tmp_path / "store")
    assert client.get("/health").status_code == client.get("/metrics").status_code == 200
    for reply in (client.get("/ready"), client.get("/model"), predict(client)):
        assert reply.status_code == 503 and "clickrank train" in reply.json()["detail"]
    publish(tmp_path / "store", "v1")
    assert served(client) == "v1" and client.get("/ready").status_code == 200


def test_a_damaged_version_is_refused_until_it_is_whole(serve, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("clickrank.serving.reloading.reloader.LONGEST_WAIT", 0)
    client = serve(
        publish(tmp_path, "v1"), shared=(shared := tmp_path / "shared").mkdir() or shared
    )
    weights = open_store(publish(tmp_path, "v2")).folder("v2") / "weights.npy"
    whole = weights.read_bytes()
    weights.chmod(0o644)
    weights.write_bytes(whole[:1000])
    assert served(client) == served(client) == "v1"
    assert samples(client)["failed_model_loads_total",] == caplog.text.count("refused") == 1
    assert served(serve(tmp_path, shared=shared)) == "v1", "a new worker joins the others"
    weights.write_bytes(whole)
    assert served(client) == "v2"


def test_a_replaced_version_is_freed_without_the_garbage_collector(serve, ads, tmp_path):
    client = serve(publish(tmp_path / "store", "v1"), ads=ads)
    ranked(client)
    old = weakref.ref(client.app.reloader.current().model)
    publish(tmp_path / "store", "v2")
    gc.disable()  # A server freezes what it has at its start, so a cycle would stay for ever.
    try:
        assert served(client) == "v2" and old() is None
    finally:
        gc.enable()


def test_a_pinned_version(serve, tmp_path):
    publish(publish(tmp_path, "v1"), "v2")
    assert served(serve(tmp_path, version="v1")) == "v1"
    with pytest.raises(StoreError, match="v3"):
        serve(tmp_path, version="v3")


def test_two_servers_follow_s3_and_outlast_it(serve, s3_bucket, s3_server, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    clients = [serve(publish(s3_bucket, "v1")), serve(s3_bucket)]
    publish(s3_bucket, "v2")
    assert [served(client) for client in clients] == ["v2", "v2"]
    s3_server.stop()
    try:
        assert served(clients[0]) == predict(serve(s3_bucket)).json()["model_version"] == "v2"
    finally:
        s3_server.start()
    assert samples(clients[0])["store_errors_total",] == 1


def test_the_table_is_read_again_and_a_bad_one_is_kept_out(serve, ads, tmp_path):
    client = serve(publish(tmp_path / "store", "v1"), ads=ads)
    ads.write_text("ad_id,price\n5,1\n")
    look_twice(client)
    assert ids(ranked(client)) == ["5"]
    ads.write_text("ad_id,price\n6,cheap\n")
    look_twice(client)
    publish(tmp_path / "store", "v2")
    assert served(client) == "v2" and ids(ranked(client)) == ["5"]
    ads.unlink()
    look_twice(client)
    assert samples(client)["failed_ads_loads_total",] == 2


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("topic,price\nt1,2\n", "no column of ids"),
        ("ad_id,price\n", "no "),
        (ADS + "7.0,t1,1,1,\n", "two rows"),
        (ADS + ",t1,1,1,\n", "no id"),
        (ADS + "8,t1,1,-1,\n", "negative"),
    ],
)
def test_a_bad_table_stops_the_start(serve, ads, content, said):
    ads.write_text(content)
    with pytest.raises(LogError, match=said) as error:
        serve(ads=ads)
    assert str(ads) in str(error.value)


def test_metrics_add_up_over_workers(serve, tmp_path):
    first, second = serve(shared=tmp_path), serve(shared=tmp_path)
    predict(first, site=None, weather="wet")
    predict(second, price="x")
    post(second, [{"id": 1}, {"id": "new"}, {"id": "newer"}])
    second.get("/no/such/route")
    found = samples(first)
    expected = {
        ("requests_total", "/predict", "200"): 1,
        ("requests_total", "other", "404"): 1,
        ("errors_total", "/predict"): 1,
        ("request_duration_seconds_count", "/predict"): 2,
        ("candidates_sum",): 3,
        ("probabilities_count",): 4,
        ("ignored_fields_total",): 1,
        ("field_missing_total", "price"): 3,
        ("field_missing_share", "serving", "site"): 0.25,
        ("field_missing_share", "training", "site"): 0,
        ("field_unseen_share", "serving", "ad_id"): 0.5,
        ("field_unseen_share", "serving", "site"): 0,
    }
    assert {key: found[key] for key in expected} == expected


def test_a_key_guards_all_but_the_probes_and_the_docs(serve):
    client = serve(api_key="sesame")
    for path in ("/health", "/ready", "/docs", "/openapi.json", "/docs/static/swagger-ui.css"):
        assert client.get(path).status_code == 200
    for path in ("/model", "/metrics", "/rank", "/other"):
        for header in ("", "Bearer", "Bearer sesam", "Basic sesame"):
            assert client.get(path, headers={"Authorization": header}).status_code == 401
    assert client.get("/model", headers={"Authorization": "bearer sesame"}).status_code == 200
    assert client.get("/openapi.json").json()["paths"]["/rank"]["post"]["security"]


def test_a_large_body_is_refused_with_or_without_a_length(serve):
    client, body = serve(max_body_bytes=100), json.dumps({"features": ROW}).encode()
    assert client.post("/predict", content=body).status_code == 413
    assert client.post("/predict", content=iter([body])).status_code == 413


def test_feedback_says_how_to_turn_it_on(client):
    reply = client.post("/feedback", json={"events": [EVENT]})
    assert reply.status_code == 409 and "--log-dir" in reply.text


def test_a_full_disk_fails_feedback_and_not_ranking(serve, ads, tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    client = serve(ads=ads, log_dir=tmp_path / "log")
    assert client.post("/feedback", json={"events": [EVENT]}).json() == {"accepted": 1}
    monkeypatch.setattr("os.fsync", full)
    monkeypatch.setattr("os.fdatasync", full)
    assert client.post("/feedback", json={"events": [EVENT]}).status_code == 503
    assert ranked(client) and samples(client)["failed_feedback_writes_total",] == 1


def test_a_ranking_is_recorded_with_the_features_of_the_table(serve, ads, tmp_path):
    client = serve(ads=ads, log_dir=tmp_path / "log")
    reply = post(client, [{"id": 1, "features": {"topic": "own"}, "bid": 99}, 9], top_k=1).json()
    client.app.journal.close()
    recorded = "".join(path.read_text() for path in (tmp_path / "log").rglob("*.jsonl"))
    assert all(text in recorded for text in (reply["request_id"], '"own"', '"red"', '"news"'))
    assert "blue" not in recorded
