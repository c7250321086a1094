"""Which columns are taken for texts, lists and vectors."""

import json
import random

import numpy as np
import pytest

from clickrank.logs import log_of_frame

draw = random.Random(0)
WORDS = ["".join(draw.choices("abcdefghiklmnoprstu", k=6)) for _ in range(400)]
HAN = [chr(0x4E00 + number) for number in range(300)]


def words(low, high, mark=" ", among=WORDS):
    return mark.join(draw.choices(among, k=draw.randint(low, high)))


def ids(low, high, prefix=""):
    return [f"{prefix}{draw.randrange(10**5)}" for _ in range(draw.randint(low, high))]


def floats(count=8):
    return [draw.gauss(0, 1) for _ in range(count)]


def one_of(*values):
    return lambda: draw.choice(values)


COLUMNS = {
    "text": [
        lambda: words(4, 12),
        lambda: words(1, 3),
        lambda: f"{words(3, 8)} | {draw.choice(['Shop', 'Daily News'])}",
        lambda: f"{words(2, 8)}, {words(2, 8)}, {words(1, 9)}; {words(3, 5)}",
        lambda: words(5, 20, "", HAN),
        lambda: words(5, 20, "", HAN) + "|" + words(2, 2, "", HAN[:3]),
    ],
    "list |": [
        lambda: "|".join(ids(1, 20)),
        lambda: "|".join(ids(5, 5)),
        lambda: words(1, 1 + 2 * (draw.random() < 0.1), "|", WORDS[:30]),
        lambda: words(1, 4, "|", ["Home & Garden", "Arts and Crafts", "Sci-Fi", "Real Estate"]),
        one_of("Spring|Video|DE", "Spring|Banner|FR", "Autumn|Video|DE"),
    ],
    "list ^": [lambda: "^".join(ids(1, 5))],
    "list ,": [lambda: words(1, 5, ",", WORDS[:40]), lambda: ",".join(ids(1, 9))],
    "list  ": [lambda: " ".join(ids(1, 30, "N"))],
    "list": [
        lambda: repr(ids(0, 4, "t")),
        lambda: list(map(int, ids(6, 6))),
        lambda: draw.sample([0.5, 1.5, 2.5], draw.randint(1, 3)),
    ],
    "vector 8": [
        floats,
        lambda: json.dumps(floats()),
        lambda: str(np.array(floats())),
        lambda: [draw.randrange(-128, 128) for _ in range(8)],
        lambda: floats() if draw.random() < 0.5 else None,
        *(lambda mark=mark: mark.join(map(str, floats())) for mark in "|^, "),
    ],
    "": [
        one_of("New York", "Los Angeles", "Salt Lake City", "Paris"),
        one_of("General", "General Petite"),
        one_of("Austin, TX", "Dallas, TX", "Miami, FL"),
        one_of("東京都", "大阪府", "神奈川県"),
        one_of("[18, 25]", "[25, 35]", "[0.5, 1.5]"),
        lambda: f"https://example.com/{words(2, 5, '/')}?tags={words(2, 4, '|')}",
        lambda: f"Mozilla/5.0 (X11; Linux x86_64) Gecko/{ids(1, 1)[0]} (KHTML, like Gecko)",
        lambda: f"{draw.randint(1, 12)}:{draw.randint(10, 59)} PM",
        lambda: f"{draw.randrange(10**7):,}",
        lambda: json.dumps({"kind": words(1, 1), "place": words(1, 2)}),
    ],
}


@pytest.mark.parametrize(
    ("expected", "make"), [(kind, make) for kind, makers in COLUMNS.items() for make in makers]
)
def test_a_column_is_taken_for_what_it_is(expected, make):
    draw.seed(1)
    cells = [make() for _ in range(400)]
    with log_of_frame({"column": cells}) as log:
        found = log.profile()["column"].contents
    detail = {"list": found.separator, "vector": found.length}.get(found.kind)
    assert " ".join(str(part) for part in (found.kind, detail) if part) == expected, cells[:3]
