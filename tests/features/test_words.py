import pyarrow as pa
import pytest

from clickrank.features.factors import Field
from clickrank.features.texts import texts_of
from clickrank.values.limits import MAX_WORDS

TITLE = Field(name="title", kind="text", fold_case=True, normalize=True)


def words_of(column):
    words, _ = texts_of(TITLE, column).words()
    return [
        words.data[a:b].tobytes().decode() for a, b in zip(words.starts, words.ends, strict=True)
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Red shoes, size 42", "red shoes size 42"),
        ("Men\u2019s 'best' buy", "men's best buy"),
        ("50% off! Only $9?", "50 % off ! only $ 9 ?"),
        ("\uff33\uff21\uff2c\uff25 cafe\u0301", "sale café"),
        ("红色运动鞋。Nikeの靴", "红 色 运 动 鞋 nike の 靴"),
        ("Привет—мир 🎉🎉", "привет мир 🎉 🎉"),
        (" - | - ", ""),
    ],
)
def test_words_are_the_same_from_files_and_requests(text, words):
    assert words_of([text]) == words_of(pa.array([None, text])) == words.split()


def test_only_the_first_words_of_each_text_count():
    numbers = list(map(str, range(MAX_WORDS + 5)))
    assert words_of([" ".join(numbers), "next"]) == [*numbers[:MAX_WORDS], "next"]
