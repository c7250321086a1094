from collections import Counter
from unittest import mock

import pytest

from clickrank.api import endpoints
from tests.api.test_predict import fault, probability
from tests.servers import CONTEXT, ROW


def post(client, candidates=None, **body):
    return client.post("/rank", json={"context": CONTEXT, "candidates": candidates} | body)


def ranked(client, candidates=None, **body):
    reply = post(client, candidates, **body)
    assert reply.status_code == 200, reply.text
    return reply.json()["ranked"]


def ids(ads):
    return [ad["id"] for ad in ads]


def test_order_top_k_and_floor(client):
    candidates = [{"id": 0}, {"id": "11"}, {"id": 5.0}]
    ads = ranked(client, candidates)
    assert repr(ids(ads)) == "['11', 5.0, 0]"
    assert all(ad["score"] == ad["probability"] for ad in ads)
    assert ranked(client, candidates, top_k=2) == ads[:2]
    assert ranked(client, candidates, top_k=10**30) == ads
    assert ranked(client, candidates, min_score=ads[1]["score"]) == ads[:2]
    assert ranked(client, []) == []


def test_bids(client):
    first, _ = ranked(client, [{"id": 11, "bid": 1}, {"id": 0, "bid": 100}])
    assert (first["id"], first["score"]) == (0, first["probability"] * 100)
    assert fault(post(client, [{"id": 1, "bid": 1}, {"id": 2}]))[0] == ["candidates", 1, "bid"]
    assert fault(post(client, [{"id": 1, "bid": -1}]))[0] == ["candidates", 0, "bid"]


@pytest.mark.parametrize("count", [20, 2000])
def test_equal_scores_keep_their_order(client, count):
    candidates = [{"id": f"new{count - number}"} for number in range(count)]
    assert ids(ranked(client, candidates, top_k=15)) == ids(candidates[:15])


def test_a_candidate_overrides_the_context_and_is_scored_at_the_top_slot(client):
    candidates = [
        {"id": "a", "features": {"site": "mail", "ad_id": 7, "position": 3}},
        {"id": "b", "features": {"site": None}},
        {"id": "c"},
    ]
    ads = ranked(client, candidates, context=ROW | {"position": 2})
    expected = {
        "a": probability(client, site="mail"),
        "b": probability(client, site=None, ad_id="b"),
        "c": probability(client, ad_id="c"),
    }
    assert {ad["id"]: ad["probability"] for ad in ads} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("candidates", "place", "said"),
    [
        ([{"id": 7}, {"id": "x"}, {"id": " 7.0"}], [2, "id"], "candidate 0"),
        ([{"id": "a\0b"}], [0, "id"], "U+0000"),
        ([{"id": True}], [0, "id"], "an id is"),
        ([{"features": {}}], [0, "id"], "required"),
        ([{"id": 1, "price": 2}], [0, "price"], "not permitted"),
        ([{"id": 1}, {"id": 2, "features": {"price": "x"}}], [1, "features", "price"], "number"),
        ([{"id": 1, "features": {"price": {}}}], [0, "features", "price"], "a value is"),
        ([{"id": 1, "features": {"topik": "t1"}}], [0, "features", "topik"], "topic"),
        (["7"], [0], "--ads"),
        (None, [], "--ads"),
        ([{"id": number} for number in range(10_001)], [], "10000"),
    ],
)
def test_bad_candidates(client, candidates, place, said):
    found, message = fault(post(client, candidates))
    assert found == ["candidates", *place] and said in message


def test_the_table_gives_features_and_bids(serve, ads):
    client = serve(ads=ads)
    reply = post(client, [7, "9", "3", "x", {"id": "y", "features": {"topic": "t1"}}]).json()
    assert ids(reply["ranked"]) == [7, "9"]
    assert reply["ranked"][0]["score"] == pytest.approx(2 * probability(client))
    reasons = {ad["id"]: ad["reason"][:6] for ad in reply["skipped"]}
    assert reasons == {"x": "not in", "3": "no bid", "y": "no bid"}


def test_a_candidate_overrides_the_table_which_overrides_the_context(serve, ads):
    client = serve(ads=ads)
    candidates = [{"id": 7, "features": {"price": 15}, "bid": 9}, {"id": 3, "bid": 0}]
    first, second = ranked(client, candidates, context=CONTEXT | {"topic": "t2"})
    assert first["score"] == pytest.approx(9 * probability(client, price=15))
    assert second["probability"] == pytest.approx(probability(client, ad_id=3, topic="t0", price=9))


def test_no_candidates_means_the_whole_table(serve, ads):
    client = serve(ads=ads)
    whole, listed = post(client).json(), post(client, ["1", "7", "9", "3"]).json()
    assert whole["ranked"] == [pytest.approx(ad) for ad in listed["ranked"]]
    assert whole["skipped"] == listed["skipped"]


def test_a_table_without_bids(serve, ads):
    ads.write_text("ID;Topic\n7;t1\n8;t2\n")
    client = serve(ads=ads)
    assert ids(post(client, ["x", {"id": 7, "bid": 1}]).json()["ranked"]) == [7]
    assert fault(post(client, ["x", {"id": 7, "bid": 1}, 8]))[0] == ["candidates", 2, "bid"]
    assert post(client, ["x"]).json()["ranked"] == []


def test_exploring_tries_a_new_ad_and_not_a_bad_one(client):
    candidates = [{"id": name} for name in ("0", "6", "new")]
    greedy = ranked(client, candidates)
    orders = [ranked(client, candidates, explore=True, seed=seed) for seed in range(300)]
    firsts = Counter(order[0]["id"] for order in orders)
    assert greedy[0]["id"] == "6" and firsts["new"] > 5 and firsts["0"] == 0
    assert all(sorted(order, key=lambda ad: -ad["score"]) == greedy for order in orders)
    assert ranked(client, candidates, explore=True, seed=5) == orders[5]


def test_the_floor_of_an_exploring_request_is_calibrated(client):
    candidates = [{"id": name} for name in ("0", "11", "new")]
    best = ranked(client, candidates)[0]
    for seed in range(20):
        assert ranked(client, candidates, explore=True, seed=seed, min_score=best["score"]) == [
            best
        ]


@pytest.mark.parametrize(
    ("options", "is_long"),
    [
        ({}, False),
        ({"explain": True, "top_k": 3, "exclude": [1, 2]}, False),
        ({"explain": True}, True),
        ({"exclude": list(range(100, 1100))}, True),
    ],
)
def test_long_rankings_leave_the_event_loop(client, options, is_long):
    body = {"context": CONTEXT, "candidates": [{"id": ad} for ad in range(100)]}
    with mock.patch.object(endpoints, "off_the_loop", wraps=endpoints.off_the_loop) as moved:
        assert client.post("/rank", json=body | options).status_code == 200
    assert moved.called == is_long
