from zoneinfo import ZoneInfo

import pytest

from clickrank.features.scalars import parse_time


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("14102109", "%y%m%d%H"),
        ("2014-10-21 09:00:00 UTC", "%y%m%d%H"),
        ("21/10/2014 09:00", "%d/%m/%Y %H:%M"),
        ("1413882000", "%Y%m%d%H%M%S"),
        ("1413882000000000000", None),
        ("2014-10-21t11:00+02:00", None),
    ],
)
def test_spellings_of_one_time(text, pattern):
    assert parse_time(text, pattern, ZoneInfo("UTC")) == 1413882000
