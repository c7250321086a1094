import json
from unittest import mock

import pytest

from clickrank.feedback.journal import Journal
from clickrank.feedback.served import ARM, BID, PRICE, REQUEST_ID, SCORE
from clickrank.store import open_store
from tests.api.test_operation import look_twice
from tests.servers import ADS, CONTEXT, ROW, in_process, publish, samples


@pytest.fixture
def tried(tmp_path):
    """A store in which v1 is live and v2 has half of the users."""
    store = open_store(publish(publish(tmp_path / "store", "v1"), "v2", 1.0, promote=False))
    store.start_trial("v2", 0.5, "User")
    return store


def ask(client, route="/predict", **user):
    bodies = {
        "/rank": {"context": CONTEXT | user},
        "/predict/batch": {"instances": [ROW | user] * 2},
    }
    reply = client.post(route, json=bodies.get(route, {"features": ROW | user}))
    assert reply.status_code == 200 and "ignored_fields" not in reply.json(), reply.text
    return reply.json()


def versions(client, route="/predict", name="user", spell=int):
    return [ask(client, route, **{name: spell(user)})["model_version"] for user in range(40)]


def test_a_user_has_one_arm_on_every_replica_and_route(serve, tried, ads):
    first, second = serve(tried.location, ads=ads), serve(tried.location, ads=ads)
    expected = versions(first)
    assert set(expected) == {"v1", "v2"}
    assert versions(second, "/rank", spell=str) == expected
    assert versions(second, "/explain", name="USER", spell=float) == expected
    assert versions(second, "/predict/batch", spell=" {} ".format) == expected
    counted = samples(second)
    assert counted["requests_total", "trial", "/rank", "200"] == expected.count("v2")


@pytest.mark.parametrize("by", ["user", None])
def test_the_share_is_the_one_asked_for(serve, tried, by):
    tried.start_trial("v2", 0.05, by)
    split = serve(tried.location).app.reloader.served().split
    arms = [split.draw({"user": b"%d" % user}).arm for user in range(20_000)]
    assert arms.count("trial") == pytest.approx(1000, abs=200)  # Over six standard deviations.


def test_each_row_of_a_batch_has_its_users_arm(serve, tried):
    client, users = serve(tried.location), [{"user": user} for user in range(40)] + [{}]
    alone = [ask(client, **user) for user in users]
    reply = client.post("/predict/batch", json={"instances": [ROW | u for u in users]}).json()
    assert reply["probabilities"] == [each["probability"] for each in alone]
    assert reply["model_versions"] == [each["model_version"] for each in alone]


def test_only_requests_that_either_arm_could_get_are_compared(serve, tried, ads, tmp_path):
    weights = tried.folder("v2") / "weights.npy"
    whole = weights.read_bytes()
    weights.write_bytes(whole[:-1])
    with (
        mock.patch.object(Journal, "record_rank") as record,
        mock.patch("clickrank.serving.reloading.reloader.LONGEST_WAIT", 0),
    ):
        client = serve(tried.location, ads=ads, log_dir=tmp_path / "log")
        assert set(versions(client, "/rank")) == {"v1"}
        weights.write_bytes(whole)
        client.app.reloader.refresh()
        for user in ({}, {"user": None}, {"user": " "}):
            assert ask(client, "/rank", **user)["model_version"] == "v1"
        assert not any(call.kwargs.get("assignment") for call in record.call_args_list)
        arm = {"v1": "live", "v2": "trial"}[ask(client, "/rank", user=7)["model_version"]]
        assert record.call_args.kwargs["assignment"][:3] == (tried.pointer().trial.id, arm, 0.5)


def test_both_arms_follow_the_table_and_the_store(serve, tried, ads):
    client = serve(tried.location, ads=ads)
    ads.write_text(ADS + "11,t2,1,3.0,red\n")
    look_twice(client)
    replies = [ask(client, "/rank", user=user) for user in range(40)]
    assert {(r["model_version"], len(r["ranked"])) for r in replies} == {("v1", 4), ("v2", 4)}
    before = versions(client)
    publish(tried.location, "v3", promote=False)
    tried.promote_if("v3", "v2", "trial")
    client.app.reloader.refresh()
    assert versions(client) == [version.replace("v2", "v3") for version in before]
    tried.promote("v2")
    client.app.reloader.refresh()
    assert ask(client)["model_version"] == "v3" and client.app.reloader.served().split is None


def test_a_trial_is_served_logged_compared_and_joined(cli, tmp_path):
    store = publish(publish(tmp_path / "store", "v1"), "v2", 1.0, promote=False)
    assert cli("promote", "v2", "--share", 0.5, "--by", "user", "--store", store).code == 0
    bids, log, shown = {"1": 1.0, "7": 2.0, "9": 0.5}, tmp_path / "log", {}
    auction = {"candidates": [{"id": ad, "bid": bid} for ad, bid in bids.items()], "auction": {}}
    with in_process(store, tmp_path, log_dir=log) as client:
        for user in range(30):
            body = auction | {"context": CONTEXT | {"user": user}}
            reply = client.post("/rank", json=body).json()
            best, request_id = reply["ranked"][0], reply["request_id"]
            shown[request_id] = best | {"version": reply["model_version"], "click": user % 3 == 0}
            kinds = ["impression", "click"][: 1 + shown[request_id]["click"]]
            events = [{"request_id": request_id, "id": best["id"], "type": kind} for kind in kinds]
            assert client.post("/feedback", json={"events": events}).status_code == 200

    compared = cli("compare", log, "--include-open", "--json").json
    for arm, version in zip(compared["arms"], ("v1", "v2"), strict=True):
        ads = [ad for ad in shown.values() if ad["version"] == version]
        assert arm["units"] == arm["impressions"] == len(ads) > 0
        paid = sum(ad["price"] for ad in ads if ad["click"])
        assert arm["revenue_per_request"] == pytest.approx(paid / len(ads))

    assert cli("join", log, "--include-open", "-o", tmp_path / "rows.jsonl").code == 0
    rows = list(map(json.loads, (tmp_path / "rows.jsonl").read_text().splitlines()))
    assert len(rows) == len(shown)
    for row in rows:
        ad = shown[row[REQUEST_ID]]
        assert row[BID] == bids[ad["id"]]
        assert (row[SCORE], row[PRICE]) == (ad["score"], ad["price"])
        assert row[ARM] == {"v1": "live", "v2": "trial"}[ad["version"]]
