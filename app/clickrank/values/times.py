"""Times as people and machines write them, to seconds since 1970 in UTC.

A column's *style* is a `strptime` pattern, or one of those in `styles`. Cells may differ in
their spelling: the style settles only what a cell alone cannot.
"""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from itertools import product
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.values.cells import (
    Floats,
    as_floats,
    decoded,
    distinct,
    is_numeric,
    is_time,
    matches,
)
from clickrank.values.dates import civil_seconds
from clickrank.values.integers import plain_integers
from clickrank.values.numbers import Parsed, numbers_of, spread
from clickrank.values.spelling import PLACEHOLDER
from clickrank.values.styles import EARLIEST_EPOCH, ELAPSED, EPOCH, ISO, LATEST_EPOCH, SERIAL

PACKED = {
    "%Y%m%d": (r"((?:19|20)\d\d)(\d\d)(\d\d)", r"\1-\2-\3"),
    "%y%m%d%H": (r"(\d\d)(\d\d)(\d\d)(\d\d)", r"20\1-\2-\3 \4:00"),
    "%Y%m%d%H": (r"(20\d\d)(\d\d)(\d\d)(\d\d)", r"\1-\2-\3 \4:00"),
    "%Y%m%d%H%M": (r"(20\d\d)(\d\d)(\d\d)(\d\d)(\d\d)", r"\1-\2-\3 \4:\5"),
    "%Y%m%d%H%M%S": (r"(20\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    "%Y%m%d%H%M%S%f": (r"(20\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d{3})", r"\1-\2-\3 \4:\5:\6.\7"),
}
"""Styles of digits only, each with its rewriting as ISO."""
DIGITS = r"\d+([.,]\d*)?([eE]\+?\d+)?"
SERIAL_DAYS, SERIAL_OF_1970 = (32_000, 60_000), 25_569
MOST = 0.9
ORDERS = ("dmy", "mdy", "ymd")
PLAIN_ISO = r"\d{4}-\d\d-\d\d([ T].*)?"
SHORT_ISO = r"\d\d-\d\d?-\d\d?(\D.*)?"
DATES = {
    "dmy": [mark.join(["%d", "%m", year]) for mark in "/.- " for year in ("%Y", "%y")],
    "mdy": [mark.join(["%m", "%d", year]) for mark in "/.- " for year in ("%Y", "%y")],
    "ymd": [mark.join(["%y", "%m", "%d"]) for mark in "-/."],
    "": [
        *("%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y"),
        *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%d/%b/%Y", "%a, %d %b %Y"),
    ],
}
"""Patterns of dates, by the order of their numbers where it is not evident."""
CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")


def parse_times(cells: pa.Array, style: str, zone: str) -> Parsed:
    cells = decoded(cells)
    if style in (EPOCH, ELAPSED) and (counts := _as_counts(cells)) is not None:
        seconds = _from_epoch(counts)
        may_be_dates = (seconds > SERIAL_DAYS[0]) & (np.abs(seconds - 1.5e9) >= 0.5e9)
        if style == ELAPSED or not may_be_dates.any():
            return Parsed(np.where(np.isinf(seconds), np.nan, seconds), np.isinf(seconds))
    if is_time(cells.type) or (style == ISO and cells.type == pa.string()):
        with suppress(pa.ArrowInvalid):
            return Parsed(_from_stamps(as_stamps(cells), zone), np.zeros(len(cells), bool))
    texts, indices = distinct(cells)
    return spread(_from_texts(texts, style, zone), texts, indices, PLACEHOLDER)


def _as_counts(cells: pa.Array) -> Floats | None:
    return as_floats(cells) if is_numeric(cells.type) else plain_integers(cells)


def times_alone(texts: pa.Array, style: str | None, zone: str) -> Floats:
    """Trimmed texts, each read with no help from the others. NaN where one is no certain time."""
    seconds = _from_texts(texts, ISO if style in (None, EPOCH) else str(style), zone)
    unread = np.isnan(seconds) & ~matches(texts, PLACEHOLDER)
    if unread.any():
        rest = texts.filter(unread)
        readings = np.array([_from_written(rest, DATES[order][0], zone) for order in ORDERS])
        readings[2, ~matches(rest, SHORT_ISO)] = np.nan
        readings[1, matches(rest, r"\d+\.\d+\..*") & np.isfinite(readings[0])] = np.nan
        first, last = np.fmin.reduce(readings), np.fmax.reduce(readings)
        small = _from_digits(rest, EPOCH if style in (None, EPOCH) else ISO, zone)
        small[matches(rest, "0")] = 0
        seconds[unread] = np.where(first == last, first, small)
    return seconds


def possible_styles(texts: pa.Array, column: str) -> list[str]:
    """The styles that read the most of these trimmed texts. Several mean real doubt."""
    texts = texts.filter(~matches(texts, PLACEHOLDER))
    if len(texts) == 0:
        return []
    if matches(texts, DIGITS).mean() > MOST:
        return [_style_of_digits(texts, column)]
    if matches(texts, PLAIN_ISO).all():
        return [ISO]
    orders = ["", *(order for order in ORDERS if order != "ymd" or matches(texts, SHORT_ISO).any())]
    readings = dict(zip(orders, civil_seconds(texts, orders)[0], strict=True))
    counts = {order: np.isfinite(seconds).sum() for order, seconds in readings.items()}
    best = [order for order in readings if counts[order] == max(counts.values())]
    example = texts[int(np.isfinite(readings[best[0]]).argmax())].as_py()
    return [_pattern_of(example, order) for order in ([""] if "" in best else best)]


def chosen_style(styles: list[str], hint: str | None, order: str | None) -> str | None:
    """One of a column's styles, given the recipe's and the user's word. None if in doubt."""
    found = styles[0] if styles else ISO
    if hint and (found in (ISO, ELAPSED) or _same_digits(found, hint)):
        return ISO if found == ISO and "%" not in hint else hint
    if hint == ELAPSED and not order_of(found):
        return hint
    if not order_of(found):
        return found
    if len(styles) == 1 and not order:
        return found
    if order := order or order_of(hint or ""):
        return next((style for style in styles if order_of(style) == order), DATES[order][0])
    return found if found.startswith("%d.") else None  # With dots, the day comes first.


@lru_cache
def order_of(style: str) -> str:
    """The order of a style's day, month and year, if all three may be short numbers."""
    order = "".join(re.findall(r"%([dmyY])", style))
    return (
        order.lower() if order != "Ymd" and style not in PACKED and order.lower() in DATES else ""
    )


def is_plausible(seconds: Floats) -> bool:
    """Whether nearly all these times are ones that a click log might hold."""
    return bool(np.mean((seconds > EARLIEST_EPOCH) & (seconds < LATEST_EPOCH)) > MOST)


def _same_digits(one: str, other: str) -> bool:
    lengths = {len(style.replace("%Y", "%y%y")) for style in (one, other)}
    return one in PACKED and other in PACKED and len(lengths) == 1


def _style_of_digits(texts: pa.Array, column: str) -> str:
    packed = sorted(PACKED, key=lambda style: "%H" not in style and "hour" in column.lower())
    for style in packed:
        if np.isfinite(_from_packed(texts, style, "UTC")).mean() > MOST:
            return style
    numbers = _numbers(texts)
    if np.mean((numbers > SERIAL_DAYS[0]) & (numbers < SERIAL_DAYS[1])) > MOST:
        return SERIAL
    return ELAPSED if np.mean(numbers < EARLIEST_EPOCH) > MOST else EPOCH


def _pattern_of(example: str, order: str) -> str:
    """The `strptime` pattern of a time, or failing that one with the right order."""
    date = re.split(r"(?:, |[ T:])\d\d?:\d\d", example)[0]
    clocks = ["", *map("".join, product([" ", ", ", "T", ":"], CLOCKS, ["", "%z", " %z", " %Z"]))]
    for start in (pattern for pattern in DATES[order] if _strptime(date, pattern)):
        return next((start + end for end in clocks if _strptime(example, start + end)), start)
    return DATES[order][0] if order else ISO


def _from_texts(texts: pa.Array, style: str, zone: str) -> Floats:
    seconds, are_digits = np.empty(len(texts)), matches(texts, f"[-+]?{DIGITS}")
    for chosen, read in ((are_digits, _from_digits), (~are_digits, _from_written)):
        if chosen.any():
            seconds[chosen] = read(texts.filter(chosen), style, zone)
    if "%" in style and style not in PACKED:
        for at in np.flatnonzero(np.isnan(seconds) | (are_digits & _is_all_digits(style))):
            if moment := _strptime(texts[at].as_py(), style):
                seconds[at] = moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)).timestamp()
    return seconds


def _is_all_digits(pattern: str) -> bool:
    return bool(re.fullmatch(r"(%\w)+", pattern))


def _from_written(texts: pa.Array, style: str, zone: str) -> Floats:
    (clock,), offset = civil_seconds(texts, [order_of(style)])
    return np.where(np.isnan(offset), _localized(clock, zone), clock - offset)


def _from_digits(texts: pa.Array, style: str, zone: str) -> Floats:
    """The first of these that fits: the style, a packed date, a spreadsheet's day, an epoch."""
    seconds = _from_packed(texts, style, zone) if style in PACKED else np.full(len(texts), np.nan)
    numbers = _numbers(texts)
    if style != ELAPSED:
        is_eight_digits = (numbers >= 1e6) & (numbers < 1e8)
        may_be_packed = is_eight_digits | matches(texts, r"20\d{8,}(\.0*)?")
        for packed in PACKED:
            unread = may_be_packed & np.isnan(seconds)
            if unread.any() and (style, packed) != (EPOCH, "%Y%m%d%H"):  # Those are in 2034.
                seconds[unread] = _from_packed(texts.filter(unread), packed, zone)
        low, high = (0, 1e6) if style == SERIAL else SERIAL_DAYS
        days = (numbers > low) & (numbers < high)
        seconds[days] = _localized(np.round((numbers[days] - SERIAL_OF_1970) * 86_400), zone)
    epoch = _from_epoch(numbers)
    fits = np.isfinite(epoch) & ((epoch > EARLIEST_EPOCH) | (style in (EPOCH, ELAPSED)))
    if style in PACKED:  # Digits of the style's length that are no date are a fault.
        fits &= ~matches(texts, PACKED[style][0]) | matches(texts, r"1\d{9,}")
    return np.where(np.isnan(seconds) & fits, epoch, seconds)


def _from_packed(texts: pa.Array, style: str, zone: str) -> Floats:
    pattern, rewriting = PACKED[style]
    written = pc.replace_substring_regex(texts, rf"^{pattern}(?:\.0*)?$", rewriting)
    return _from_written(written, ISO, zone)


def _strptime(text: str, pattern: str) -> datetime | None:
    try:
        return datetime.strptime(text, pattern)
    except (ValueError, re.error):
        return None


def _numbers(texts: pa.Array) -> Floats:
    return numbers_of(pc.replace_substring(texts, ",", "."), ".")


def _from_epoch(numbers: Floats) -> Floats:
    """Seconds, from seconds or their thousandths, millionths or billionths; else infinity."""
    size = np.abs(numbers)
    seconds = numbers / np.select([size < 1e11, size < 1e14, size < 1e17], [1, 1e3, 1e6], 1e9)
    return np.where(size >= 1e20, np.inf, seconds)


def as_stamps(cells: pa.Array) -> pa.Array:
    if is_time(cells.type):
        return cells.cast(pa.timestamp("us", getattr(cells.type, "tz", None)), safe=False)
    has_offset = matches(cells.drop_null()[:1], r".*:.*(Z|[-+][\d:]+)").any()
    return cells.cast(pa.timestamp("us", "UTC" if has_offset else None))


def _from_stamps(stamps: pa.Array, zone: str) -> Floats:
    seconds = as_floats(stamps.cast(pa.int64())) / 1e6
    return seconds if stamps.type.tz else _localized(seconds, zone)


def _localized(clock: Floats, zone: str) -> Floats:
    """UTC, from the readings of a clock in this zone, whose offset changes on quarter hours."""
    if zone == "UTC":
        return clock
    quarters, indices = np.unique(np.nan_to_num(clock) // 900 * 900, return_inverse=True)
    moments = quarters.clip(-6e10, 2e11).astype("datetime64[s]").tolist()
    offsets = [moment.replace(tzinfo=ZoneInfo(zone)).utcoffset() for moment in moments]
    return np.asarray(clock - np.array([offset.total_seconds() for offset in offsets])[indices])
