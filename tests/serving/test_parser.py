import json

import pytest

from clickrank.errors import RequestError
from clickrank.serving import parser
from clickrank.serving.parser import Parser
from clickrank.serving.requests import RankRequest

CANDIDATE = {"id": "a", "features": {"site": "x"}}


def outcome(parse, body):
    try:
        return parse(json.dumps(body).encode())
    except RequestError as error:
        return error.place


@pytest.mark.parametrize(
    ("body", "place"),
    [
        ({"candidates": ["a", "b"]}, None),
        ({"candidates": [CANDIDATE, "b", 7, 7.5], "top_k": 1}, None),
        ({"context": {"a": 1e-7, "b": True, "c": None, "d": [1, "x"]}}, None),
        ({"context": {"a": "é" * 100_000}}, None),
        ({"candidates": ["é" * 256]}, None),
        ({"candidates": ["a", ""]}, ("candidates", 1)),
        ({"candidates": ["a", CANDIDATE | {"price": 1}]}, ("candidates", 1, "price")),
        ({"candidates": [CANDIDATE] * 10_001}, ("candidates",)),
        ({"candidates": {}}, ("candidates",)),
        ({"context": {"a": "x" * 100_001}}, ("context", "a")),
        ({"context": {"a": float("nan")}}, ("context", "a")),
        ({f"key{number}": 1 for number in range(200)}, ()),
    ],
)
def test_every_way_through_gives_the_same(body, place, monkeypatch):
    parse = Parser(RankRequest)
    first = outcome(parse, body)
    assert isinstance(first, dict) if place is None else first == place
    outcome(parse, {"context": {"not text": 1}})
    assert outcome(parse, body) == first
    monkeypatch.setattr(parser, "CROWDED", 0)
    assert outcome(parse, body) == first
