import pyarrow as pa
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from clickrank.features.texts import Texts


def code(text, fold=False):
    texts = Texts.of([text])
    return int((texts.folded() if fold else texts).codes()[0])


@given(st.text(max_size=100))
def test_the_hash_is_xxh64(text):
    text = f"<{text}>"
    assert code(text) == xxhash.xxh64_intdigest(text.encode())


def test_the_hash_is_xxh64_at_every_length():
    texts = [("clickrank" * 20)[:length] for length in range(1, 130)]
    assert Texts.of(texts).codes().tolist() == [xxhash.xxh64_intdigest(t.encode()) for t in texts]


@pytest.mark.parametrize(
    ("one", "other"),
    [("123", "123.0"), ("-5", "-5.000"), ("a", " a\t"), ("a", "\xa0a\u3000"), ("100", " 100.0 ")],
)
def test_same_category(one, other):
    assert code(one) == code(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("007", "7"),
        ("100", "1"),
        ("1.50", "1.5"),
        ("v1.0", "v1"),
        ("1.2.0", "1.2"),
        ("-.0", "-"),
        ("a", "A"),
        ("voilà", "voil"),
        ("9007199254740993", "9007199254740992"),
    ],
)
def test_different_categories(one, other):
    assert code(one) != code(other)


@pytest.mark.parametrize(
    "word", ["Mobile", "KÖLN", "São Paulo", "Москва", "ΟΔΟΣ", "HÀ NỘI", "北京"]
)
def test_folding_ignores_case(word):
    assert code(word, fold=True) == code(word.lower(), fold=True) == code(word.upper(), fold=True)
    assert code(word, fold=True) != code(word + "x", fold=True)


def test_blank_is_missing():
    assert code("") == code("  ") == 0


@given(
    st.lists(st.none() | st.sampled_from(["a", "b ", "", "Ünï"]), max_size=30), st.integers(0, 9)
)
def test_every_arrow_layout_gives_the_same_codes(values, skip):
    expected = [code(value or "") for value in values[skip:]]
    plain = pa.array(values, pa.string())
    for array in (plain, plain.dictionary_encode()):
        assert Texts.of(array[skip:]).codes().tolist() == expected
