import sys
import unicodedata

import pytest
from pydantic_core import to_json

from clickrank.errors import RequestError
from clickrank.features.marks import MAX_MARKS, has_too_many_marks
from clickrank.serving.parser import Parser
from clickrank.serving.predictor import Predictor
from clickrank.serving.requests import BatchRequest
from tests.servers import ROW, trained


@pytest.mark.parametrize("row", [{"tags": [1] * 4000}, {str(name): [] for name in range(800)}])
def test_a_body_of_very_many_small_values_is_refused(row):
    with pytest.raises(RequestError, match="split the request"):
        Parser(BatchRequest)(to_json({"instances": [row] * 251}))


def test_a_program_may_pass_more_values_than_a_body_holds():
    assert len(Predictor(trained().model).predict([{"site": "," * 4000}] * 251)) == 251


def test_a_long_run_of_marks_is_refused_at_its_place():
    predict, longest = Predictor(trained().model).predict, "a" + "\u0301" * MAX_MARKS
    assert 0 < predict(ROW | {"site": longest * 2, "device": "日本語😀" * 100}) < 1
    with pytest.raises(RequestError, match="combining marks") as error:
        predict([ROW, ROW | {"site": longest + "\u0316"}])
    assert error.value.place == ("instances", 1, "site")


def test_every_character_that_decomposes_to_marks_counts_as_one():
    for character in map(chr, range(sys.maxunicode + 1)):
        if unicodedata.combining(unicodedata.normalize("NFKD", character)[0]):
            assert has_too_many_marks(character.encode() * (MAX_MARKS + 1))
