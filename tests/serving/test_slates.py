import json
import math
import random

import pytest

from clickrank.errors import RequestError
from clickrank.serving.ads.reader import read_ads
from clickrank.serving.parser import Parser
from clickrank.serving.requests import RankRequest
from clickrank.serving.runtime import ModelRuntime
from tests.servers import ADS, CONTEXT, trained

parse = Parser(RankRequest)
VALUES = {
    "topic": ["t0", "t1", "t2"],
    "price": [0, 1.234, 3.5, 12],
    "advertiser": ["acme", "bolt", "core", "dune", "é"],
    "active": [True, True, False],
    "countries": [["DE"], ["DE", "AT"], ["FR", "AT", "FR"], []],
}
BIDS = [0, 0.05, 0.5, 0.5, 1, 1.01, 2]


def served(path, content):
    path.write_text(content)
    return ModelRuntime(trained().model, read_ads(path, trained().model, for_journal=False))


def rank(runtime, record=None, **request):
    return runtime.rank(parse(json.dumps({"context": CONTEXT} | request).encode()), 0, record).reply


def ids(runtime, **request):
    return {ad["id"] for ad in rank(runtime, **request)["ranked"]}


def some_fields(draw, share):
    return {
        n: draw.choice([*values, None]) for n, values in VALUES.items() if draw.random() < share
    }


def items(ad, name):
    value = ad.get(name)
    return set(value) if isinstance(value, list) else {value} - {None}


def some_rules(draw):
    def choices(name):
        return draw.sample(["DE", "AT", "FR"] if name == "countries" else VALUES[name], 2)

    owner = draw.choice([None, "advertiser", "topic"])
    rules = {
        "where": {name: choices(name) for name in draw.sample(list(VALUES), draw.randrange(3))},
        "exclude": draw.choices(range(200), k=20),
        "max_per": {n: draw.randint(1, 3) for n in draw.sample(list(VALUES), draw.randrange(3))},
        "auction": {"floor": draw.choice([0, 0.5]), "owner": owner},
        "min_score": draw.choice([0.01, 0.2]),
        "top_k": draw.choice([1, 4, 40]),
    }
    return {key: rule for key, rule in rules.items() if draw.random() < 0.7}


def plain_slate(ads, rules):
    """The ids and prices, from ads in the order of their merit."""
    auction, min_score = rules.get("auction", {}), rules.get("min_score", 0)
    floor, owner, slate = auction.get("floor", 0), auction.get("owner"), []
    left = [
        ad
        for ad in ads
        if all(items(ad, name) & set(wanted) for name, wanted in rules.get("where", {}).items())
        and int(ad["id"]) not in rules.get("exclude", [])
        and ad["bid"] >= floor
        and ad["score"] >= min_score
    ]
    while left and len(slate) < rules.get("top_k", math.inf):
        ad, *left = left
        rivals = [other for other in left if not items(ad, owner) & items(other, owner)]
        lower = [other["score"] for other in rivals if other["score"] <= ad["score"]]
        price = min(max(max([min_score, *lower]) / ad["probability"], floor), ad["bid"])
        slate.append(ad | {"price_paid": price if auction else None})
        for name, limit in rules.get("max_per", {}).items():
            shown = [item for each in slate for item in items(each, name)]
            left = [o for o in left if all(shown.count(item) < limit for item in items(o, name))]
    return [(ad["id"], ad["price_paid"]) for ad in slate]


@pytest.mark.parametrize("explore", [False, True])
@pytest.mark.parametrize("source", ["inline", "ids", "mixed", "table"])
def test_slates_are_those_of_a_plain_sort_and_filter(tmp_path, source, explore):
    draw = random.Random(f"{source} {explore}")
    table = {str(ad): some_fields(draw, 1) | {"bid": draw.choice(BIDS)} for ad in range(150)}
    table["5"]["bid"] = None if explore else 1
    lines = "".join(json.dumps({"id": ad} | row) + "\n" for ad, row in table.items())
    runtime = served(tmp_path / "ads.jsonl", lines)
    if source == "inline":
        runtime, table = ModelRuntime(trained().model), {}
    for seed in range(60):
        request, own = {"explore": explore, "seed": seed}, {}
        picked = list(map(str, draw.sample(range(170), draw.randint(20, 60))))
        if source in ("inline", "mixed"):
            own = {ad: some_fields(draw, 0.6) | {"bid": draw.choice(BIDS)} for ad in picked[5:]}
        if source != "table":
            sent = [
                {"id": ad, "bid": row["bid"], "features": {n: row[n] for n in VALUES if n in row}}
                for ad, row in own.items()
            ]
            request["candidates"] = sent + [ad for ad in picked if table and ad not in own]
        everything = rank(runtime, **request)["ranked"]
        ads = [table.get(ad["id"], {}) | own.get(ad["id"], {}) | ad for ad in everything]
        rules = some_rules(draw)
        slate = rank(runtime, **request, **rules)["ranked"]
        assert [(ad["id"], ad.get("price")) for ad in slate] == plain_slate(ads, rules)


@pytest.fixture
def runtime(tmp_path):
    return served(tmp_path / "ads.csv", ADS)


def test_values_match_however_they_are_written(tmp_path):
    content = "id,Active,size,price\na,True,7.0,3.50\nb,TRUE,2.50,0\nc,false,007,\nd,,7,1\n"
    runtime = served(tmp_path / "other.csv", content)
    assert ids(runtime, where={"active": True}) == {"a", "b"}
    assert ids(runtime, where={"SIZE": 7}) == {"a", "d"}
    assert ids(runtime, where={"size": [2.5, "007"]}) == {"b", "c"}
    assert ids(runtime, where={"price": ["3.5", -0.0]}) == {"a", "b"}
    assert ids(runtime, where={"ad_id": "a"}) == {"a"}
    assert ids(runtime, where={"ad_id": "a"}, candidates=["b", "a"]) == {"a"}
    assert ids(runtime, where={"size": []}) == ids(runtime, where={"site": "news"}) == set()


def test_a_name_that_only_rules_read_is_neither_ignored_nor_misspelt():
    runtime, ads = ModelRuntime(trained().model), [{"id": 1, "features": {"Topics": "x"}}]
    reply = rank(runtime, context={}, candidates=ads, max_per={"topics": 1})
    assert len(reply["ranked"]) == 1 and "ignored_fields" not in reply


@pytest.mark.parametrize(
    ("rules", "place"),
    [
        ({"where": {"color": "red"}}, "where.color"),
        ({"where": {"price": "cheap"}}, "where.price"),
        ({"where": {"colour": ["red", None]}}, "where.colour.1"),
        ({"where": {"colour": ["red"] * 1001}}, "where.colour"),
        ({"where": {f"f{n}": 1 for n in range(17)}}, "where"),
        ({"exclude": ["a"] * 10_001}, "exclude"),
        ({"max_per": {"color": 1}}, "max_per.color"),
        ({"max_per": {"colour": 0}}, "max_per.colour"),
        ({"auction": {"owner": "color"}}, "auction.owner"),
        ({"auction": {"floor": -1}}, "auction.floor"),
        ({"auction": {"reserve": 1}}, "auction.reserve"),
    ],
)
def test_a_bad_rule_is_refused_with_its_place(runtime, rules, place):
    with pytest.raises(RequestError, match=f"^{place}: "):
        rank(runtime, **rules)


def test_an_auction_needs_bids():
    with pytest.raises(RequestError, match=r"^auction: .* needs bids"):
        rank(ModelRuntime(trained().model), candidates=[{"id": 1}], auction={})


def test_only_what_the_rules_leave_counts_towards_the_longest_reply(tmp_path):
    runtime = served(tmp_path / "many.csv", "id,k\n" + "".join(f"a{n},x\n" for n in range(10_001)))
    assert len(ids(runtime, max_per={"k": 2})) == 2
    for request, place in [({"where": {"k": "x"}}, "top_k"), ({"top_k": 1001}, "explain")]:
        with pytest.raises(RequestError, match=f"^{place}: "):
            rank(runtime, explain=True, **request)


OWN = {"id": 7, "features": {"Topic": "t2", "position": 3, "tags": ["golf"]}}


@pytest.mark.parametrize("explore", [False, True])
@pytest.mark.parametrize("candidates", [None, [9, 7], [1, OWN, OWN | {"id": "new", "bid": 1}]])
def test_terms_add_up_to_the_probability_served(runtime, candidates, explore):
    ranked = rank(runtime, candidates=candidates, explore=explore, explain=True)["ranked"]
    for ad in ranked:
        log_odds = ad["intercept"] + sum(term["contribution"] for term in ad["terms"])
        assert 1 / (1 + math.exp(-log_odds)) == pytest.approx(ad["probability"], rel=1e-6)
    values = {t["term"]: t["value"] for ad in ranked if str(ad["id"]) == "7" for t in ad["terms"]}
    topic = "t2" if OWN in (candidates or ()) else "t1"
    assert [values[name] for name in ("site", "ad_id", "topic")] == ["news", "7", topic]


def test_the_journal_gets_score_bid_and_price_but_no_terms(runtime):
    calls = []

    def record(*call, features):
        calls.append((call[4], features))

    reply = rank(runtime, record, candidates=[7], auction={}, explain=True)
    scored = {key: reply["ranked"][0][key] for key in ("id", "probability", "score", "price")}
    assert calls == [([scored | {"bid": 2.0}], [b"{}"])]


SPELLINGS = {
    "flags": (["1", "true", "0", "TRUE"], True, "abd"),
    "digits": (["1", "0", "0", "1"], True, "ad"),
    "words": (["True", "false", "", "true"], 1, "ad"),
    "padded": (["1.5", "1.50", "15", "1.500"], 1.5, "abd"),
    "padded among words": (["1.5", "1.50", "large", "1.5.0"], "1.500", "ab"),
    "separated": (["DE|AT", "FR", "AT", "CH|FR"], "AT", "ac"),
    "a name with parts": (["Spring|Video", "Fall|Text", "Spring|Video"], "Spring|Video", "ac"),
    "ids": (["aZ", "Az", "aZ", "007"], "aZ", "ac"),
}
ONLY_IN_TABLES = {
    "money": (["$12", "$12.00", "$3.50", "$1,200.00"], 12, "ab"),
    "times": (["2026-01-05 09:30", "2026-01-06 09:30"], "2026-01-05T14:30:00Z", "a"),
    "carets": (["DE^AT", "FR", "AT", "CH^FR"], "AT", "ac"),
}


def with_column(tmp_path, source, name, cells):
    """A runtime, and the candidates that it needs, for ads that have these cells."""
    ads = dict(zip("abcd", cells, strict=False))
    if source == "inline":
        sent = [{"id": ad, "features": {name: cell}} for ad, cell in ads.items()]
        return ModelRuntime(trained().model), {"candidates": sent}
    rows = "".join(f'{ad},"{cell}"\n' for ad, cell in ads.items())
    runtime = served(tmp_path / "ads.csv", f"id,{name}\n{rows}")
    sent = [{"id": "a", "features": {name: cells[0]}}, *list(ads)[1:]]
    return runtime, {"candidates": sent} if source == "mixed" else {}


@pytest.mark.parametrize(
    ("source", "case"),
    [("inline", case) for case in SPELLINGS]
    + [(source, case) for source in ("table", "mixed") for case in SPELLINGS | ONLY_IN_TABLES],
)
def test_a_field_that_the_model_does_not_read_is_read_as_one_would_be(tmp_path, source, case):
    cells, wanted, holders = (SPELLINGS | ONLY_IN_TABLES)[case]
    runtime, request = with_column(tmp_path, source, "extra", cells)
    assert ids(runtime, where={"extra": wanted}, **request) == set(holders)
    assert len(ids(runtime, max_per={"extra": 1}, **request) & set(holders)) == 1


@pytest.mark.parametrize("source", ["inline", "table", "mixed"])
@pytest.mark.parametrize(
    ("name", "cells", "wanted"),
    [
        ("device", ["Phone", "phone", "desktop"], "PHONE"),
        ("tags", ["['Cats', 'golf']", "['cats']", "['golf']"], "CATS"),
        ("price", ["1", "1.0", "0"], True),
    ],
)
def test_a_field_of_the_model_is_read_as_the_model_reads_it(tmp_path, source, name, cells, wanted):
    runtime, request = with_column(tmp_path, source, name, cells)
    request["context"] = {}
    assert ids(runtime, where={name: wanted}, **request) == {"a", "b"}
    assert len(ids(runtime, max_per={name: 1}, **request) & {"a", "b"}) == 1
