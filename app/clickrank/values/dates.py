"""The grammar of written dates and clock times, applied to a whole column at once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.values.cells import Floats, as_floats, matches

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


def civil_seconds(texts: pa.Array, order: str) -> tuple[Floats, Floats]:
    """What each text's clock reads, in seconds since 1970, and its offset from UTC, or NaN.

    `order` says how to read three short numbers, as in 01/02/2024. If empty, they are not read.
    """
    lowered = pc.replace_substring_regex(pc.ascii_lower(texts), *PACKED_ISO)
    found = pc.extract_regex(lowered, WRITTEN_TIME)
    parts = dict(zip(found.type.names, found.flatten(), strict=True))
    days = _days(parts["first"], parts["second"], parts["third"], order)
    return days * 86_400 + _time_of_day(parts), _offset(parts)


def _days(first: pa.Array, second: pa.Array, third: pa.Array, order: str) -> Floats:
    one, two, three = _value(first), _value(second), _value(third)
    cases = [matches(first, r"\d{4}"), matches(first, MONTH), matches(second, MONTH)]
    layouts = {"ymd": (one, two, three), "mdy": (three, one, two), "dmy": (three, two, one)}
    unread = np.full((3, len(one)), np.nan)
    year, month, day = np.select(cases, list(layouts.values()), layouts.get(order, unread))
    is_short = ~(cases[0] | matches(third, r"\d{4}"))
    year = np.where(is_short, year + np.where(year < 69, 2000, 1900), year)
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    start, stop = ((months + step).astype("datetime64[D]").astype(float) for step in (0, 1))
    has_year = cases[0] | matches(third, r"\d\d+") | (order == "ymd")
    is_valid = has_year & (month >= 1) & (month <= 12) & (day >= 1) & (day <= stop - start)
    return np.where(is_valid, start + day - 1, np.nan)


def _time_of_day(parts: dict[str, pa.Array]) -> Floats:
    hours, minutes, seconds = (
        np.nan_to_num(_value(parts[name])) for name in ("hours", "minutes", "seconds")
    )
    has_half = matches(parts["half"], "[ap]")
    is_valid = (hours <= np.where(has_half, 12, 24)) & (minutes < 60) & (seconds < 61)
    hours = np.where(has_half, hours % 12 + 12 * matches(parts["half"], "p"), hours)
    return np.where(is_valid, hours * 3600 + minutes * 60 + seconds, np.nan)


def _offset(parts: dict[str, pa.Array]) -> Floats:
    east = _value(parts["east"]) * 3600 + np.nan_to_num(_value(parts["east_minutes"])) * 60
    east = np.where(matches(parts["sign"], "-"), -east, east)
    return np.where(np.isnan(east) & matches(parts["utc"], ".+"), 0, east)


def _value(texts: pa.Array) -> Floats:
    """Digits or a month's name as a number; NaN for the empty text."""
    coded = texts.fill_null("").dictionary_encode()
    words = coded.dictionary
    is_number = pa.array(matches(words, r"\d.*"))
    digits = pc.if_else(is_number, pc.replace_substring(words, ",", "."), None)
    months = as_floats(pc.index_in(pc.utf8_slice_codeunits(words, 0, 3), pa.array(MONTHS))) + 1
    return np.asarray(np.fmax(as_floats(digits), months)[coded.indices.to_numpy()])
