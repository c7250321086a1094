import json
import math

import pytest

from clickrank.features.labels import CROSS_SIGN
from tests.servers import ROW


def predict(client, **changes):
    features = {name: value for name, value in (ROW | changes).items() if value is not ...}
    return client.post("/predict", json={"features": features})


def probability(client, **changes):
    reply = predict(client, **changes)
    assert reply.status_code == 200, reply.text
    return reply.json()["probability"]


def fault(reply):
    assert reply.status_code == 422, reply.text
    (only,) = reply.json()["detail"]
    return only["loc"][1:], only["msg"]


def test_a_whole_row_gets_no_remarks(client):
    assert predict(client, row_id="known but unused").json().keys() == {
        "probability",
        "model_version",
    }


@pytest.mark.parametrize(
    "changes",
    [
        {"ad_id": 7},
        {"ad_id": 7.0},
        {"ad_id": " 7.00 "},
        {"price": "3.5"},
        {"price": " 35E-1 "},
        {"device": "PHONE"},
        {"site": ..., " SITE ": "news"},
        {"tags": ["cars", "cats", "cars", None]},
        {"time": "2026-01-05T14:30:00Z"},
        {"time": 1767623400},
        {"time": "1767623400000"},
        {"position": 1},
    ],
)
def test_other_spellings_of_one_row(client, changes):
    assert probability(client, **changes) == probability(client)


def test_different_values_differ(client):
    changes = [{}, {"site": "007"}, {"site": 7}, {"tags": "cats"}, {"position": 3}, {"ad_id": "x"}]
    assert len({probability(client, **change) for change in changes}) == len(changes)


@pytest.mark.parametrize("name", ["site", "price", "tags"])
def test_absent_null_and_empty_are_missing(client, name):
    assert len({probability(client, **{name: value}) for value in (..., None, "", " ")}) == 1


def test_an_absent_time_is_now(client, monkeypatch):
    monkeypatch.setattr("clickrank.api.endpoints.time.time", lambda: 1767623400.0)
    assert predict(client, time=...).json() == predict(client).json()


def test_remarks(client):
    reply = predict(client, weather="wet", site=..., price=...).json()
    assert (reply["ignored_fields"], reply["missing_fields"]) == (["weather"], ["site"])


@pytest.mark.parametrize(
    ("wrong", "right"), [("stie", "site"), ("adId", "ad_id"), ("prise", "price")]
)
def test_a_misspelling_is_refused_only_where_the_field_is_absent(client, wrong, right):
    place, message = fault(predict(client, **{wrong: 1, right: ...}))
    assert place == ["features", wrong] and right in message
    assert predict(client, **{wrong: 1}).json()["ignored_fields"] == [wrong]


def test_no_known_name_is_refused(client):
    assert "site" in fault(client.post("/predict", json={"features": {"weather": 1}}))[1]
    assert client.post("/predict", json={"features": {}}).status_code == 200


@pytest.mark.parametrize(
    ("name", "literal"),
    [
        *(("price", x) for x in ("NaN", "-Infinity", "1e999", '"1,23,4"', '"cheap"')),
        *(("price", x) for x in ('"0x10"', '"1_0"', '"1.2.3"', "true", "[1]")),
        *(("site", x) for x in ("NaN", '["news"]', '"a\\u0000b"', f'"{"x" * 9000}"')),
        *(("tags", x) for x in ('[["cats"]]', "[NaN]", "[{}]", str([0] * 4097))),
        *(("time", x) for x in ('"soon"', "1e300", '"01/02/2026"')),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_value_is_named_by_its_place(client, name, literal):
    body = f'{{"instances": [{{"site": "x"}}, {{"device": "phone", "{name}": {literal}}}]}}'
    assert fault(client.post("/predict/batch", content=body))[0] == ["instances", 1, name]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"\xff",
        b"[]",
        b"[" * 100_000,
        b'{"features": {"site": "\\ud800"}}',
        b'{"features": {"site": 1, "Site": 2}}',
        json.dumps({"features": {"x" * 100_000: {}}}),
        json.dumps({"features": {"x" * 100_000: 1}}),
        json.dumps({"features": ROW | {f"f{n}": 1 for n in range(300)}}),
        json.dumps({"features": {f"f{n}": {} for n in range(50_000)}}),
        json.dumps({f"f{n}": 1 for n in range(10_000)}),
    ],
    ids=lambda body: str(len(body)),
)
def test_a_bad_body_gets_a_small_reply(client, body):
    reply = client.post("/predict", content=body)
    assert reply.status_code == 422 and len(reply.content) < 500


def test_batches_of_every_size(client):
    def post(count):
        return client.post("/predict/batch", json={"instances": [ROW] * count})

    for count in (0, 1, 10_000):
        assert post(count).json()["probabilities"] == [probability(client)] * count
    assert fault(post(10_001))[0] == ["instances"]


def test_shares_add_up_to_the_log_odds(client):
    reply = client.post("/explain", json={"features": ROW | {"ad_id": "new"}}).json()
    terms = {term["term"]: term for term in reply["terms"]}
    shares = [term["contribution"] for term in reply["terms"]]
    assert math.fsum([reply["intercept"], *shares]) == reply["log_odds"]
    assert 1 / (1 + math.exp(-reply["log_odds"])) == pytest.approx(reply["probability"], rel=1e-12)
    assert reply["probability"] == probability(client, ad_id="new")
    assert terms["tags:topic"]["value"] == f"cats, cars{CROSS_SIGN}t1"
    assert terms["time/hour"]["value"] == "09:00"
    assert terms["site"]["seen"] and not terms["site:ad_id"]["seen"]


def test_rows_may_differ_in_their_names_and_in_the_order_of_them(client):
    first = {"site": "news", "device": "phone", "time": 0}
    for other in ({"time": 0, "device": "tv", "site": "7"}, {"site": "7", "ad_id": 3, "time": 0}):
        rows = [first, other]
        together = client.post("/predict/batch", json={"instances": rows}).json()["probabilities"]
        alone = [client.post("/predict", json={"features": row}).json() for row in rows]
        assert together == [reply["probability"] for reply in alone]
