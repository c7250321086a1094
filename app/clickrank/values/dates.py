"""The grammar of written dates and clock times, applied to a whole column at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.values.cells import Floats, Mask, as_floats, matches

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]{{0,6}}"
BETWEEN = r"(?:st|nd|rd|th)?(?:[-/. 年月]|[.,] )"
DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
    rf"(?P<first>\d{{1,2}}|\d{{4}}|{MONTH}){BETWEEN}(?P<second>\d{{1,2}}|{MONTH}){BETWEEN}"
    r"(?P<third>\d{1,2}|\d{4})日?"
)
CLOCK = (
    r"(?P<hours>\d{1,2})(?:[:.h](?P<minutes>\d\d)(?:[:.](?P<seconds>\d\d(?:[.,]\d+)?))?)?"
    r"[ \x{202f}]?(?:(?P<half>[ap])\.?m\.?)?"
)
OFFSET = r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<east>\d\d?):?(?P<east_minutes>\d\d)?)?"
WRITTEN_TIME = rf"^{DATE}(?:(?:[t_:]|,? +(?:at )?){CLOCK}{OFFSET})?$"
PACKED_ISO = r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)", r"\1-\2-\3t\4:\5:\6"


class _Part(NamedTuple):
    """One group of the grammar, in each text."""

    value: Floats
    """Digits or a month's name as a number; NaN for anything else."""
    length: Floats
    initial: Floats
    """The code of its first character."""

    @property
    def is_word(self) -> Mask:
        return self.initial >= ord("a")

    @property
    def is_long_year(self) -> Mask:
        return np.asarray((self.length == 4) & ~self.is_word)


def civil_seconds(texts: pa.Array, orders: Sequence[str]) -> tuple[list[Floats], Floats]:
    """What each text's clock reads, in seconds since 1970, and its offset from UTC, or NaN.

    There is a reading for each of the `orders`, which say how to read three short numbers, as in
    01/02/2024. By the empty order they are not read.
    """
    lowered = pc.replace_substring_regex(pc.ascii_lower(texts), *PACKED_ISO)
    parts = _parts(pc.extract_regex(lowered, WRITTEN_TIME))
    date, time = (parts["first"], parts["second"], parts["third"]), _time_of_day(parts)
    return [_days(*date, order) * 86_400 + time for order in orders], _offset(parts)


def _parts(found: pa.StructArray) -> dict[str, _Part]:
    """All groups are read at once, since on a small file each call costs more than its work."""
    coded = pa.concat_arrays(found.flatten()).fill_null("").dictionary_encode()
    words = coded.dictionary
    is_number = pa.array(matches(words, r"\d.*"))
    digits = pc.if_else(is_number, pc.replace_substring(words, ",", "."), None)
    months = as_floats(pc.index_in(pc.utf8_slice_codeunits(words, 0, 3), pa.array(MONTHS))) + 1
    initials = pc.utf8_slice_codeunits(words, 0, 1).to_numpy(False).astype("U1").view(np.uint32)
    facts = np.fmax(as_floats(digits), months), as_floats(pc.binary_length(words)), initials
    indices = coded.indices.to_numpy().reshape(found.type.num_fields, len(found))
    return {
        name: _Part(*(fact[own] for fact in facts))
        for name, own in zip(found.type.names, indices, strict=True)
    }


def _days(first: _Part, second: _Part, third: _Part, order: str) -> Floats:
    one, two, three = first.value, second.value, third.value
    cases = [first.is_long_year, first.is_word, second.is_word]
    layouts = {"ymd": (one, two, three), "mdy": (three, one, two), "dmy": (three, two, one)}
    unread = np.full((3, len(one)), np.nan)
    year, month, day = np.select(cases, list(layouts.values()), layouts.get(order, unread))
    is_short = ~(first.is_long_year | third.is_long_year)
    year = np.where(is_short, year + np.where(year < 69, 2000, 1900), year)
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    start, stop = ((months + step).astype("datetime64[D]").astype(float) for step in (0, 1))
    has_year = first.is_long_year | (third.length >= 2) | (order == "ymd")
    is_valid = has_year & (month >= 1) & (month <= 12) & (day >= 1) & (day <= stop - start)
    return np.where(is_valid, start + day - 1, np.nan)


def _time_of_day(parts: dict[str, _Part]) -> Floats:
    hours, minutes, seconds = np.nan_to_num(
        [parts[name].value for name in ("hours", "minutes", "seconds")]
    )
    has_half = parts["half"].is_word
    is_valid = (hours <= np.where(has_half, 12, 24)) & (minutes < 60) & (seconds < 61)
    hours = np.where(has_half, hours % 12 + 12 * (parts["half"].initial == ord("p")), hours)
    return np.where(is_valid, hours * 3600 + minutes * 60 + seconds, np.nan)


def _offset(parts: dict[str, _Part]) -> Floats:
    east = parts["east"].value * 3600 + np.nan_to_num(parts["east_minutes"].value) * 60
    east = np.where(parts["sign"].initial == ord("-"), -east, east)
    return np.where(np.isnan(east) & parts["utc"].is_word, 0, east)
