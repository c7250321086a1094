"""Times as people and machines write them, to seconds since 1970 in UTC.

A column's *style* is a `strptime` pattern, or one of ISO, EPOCH and SERIAL. Cells may differ in
their details (seconds, offsets, separators): the style settles only what a cell alone cannot.
"""

import re
from contextlib import suppress
from datetime import datetime
from itertools import product
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.values.cells import (
    PLACEHOLDER,
    Floats,
    as_floats,
    decoded,
    distinct,
    is_numeric,
    is_time,
    matches,
)
from clickrank.values.dates import civil_seconds
from clickrank.values.numbers import Parsed, numbers_of

ISO, EPOCH, SERIAL = "iso", "epoch", "serial"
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
EARLIEST_EPOCH, LATEST_EPOCH = 1e8, 4.2e9
MOST = 0.9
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
    if style == EPOCH and is_numeric(cells.type):
        seconds = _from_epoch(as_floats(cells))
        return Parsed(np.where(np.isinf(seconds), np.nan, seconds), np.isinf(seconds))
    if is_time(cells.type) or (style == ISO and cells.type == pa.string()):
        with suppress(pa.ArrowInvalid):
            return Parsed(_from_stamps(_as_stamps(cells), zone), np.zeros(len(cells), bool))
    texts, indices = distinct(cells)
    seconds = _from_texts(texts, style, zone)
    is_text = np.isnan(seconds) & ~matches(texts, "")
    bad = is_text & ~matches(texts, PLACEHOLDER)
    return Parsed(seconds[indices], bad[indices], int((is_text & ~bad)[indices].sum()))


def possible_styles(texts: pa.Array, column: str) -> list[str]:
    """The styles that read the most of these trimmed texts. Several mean real doubt."""
    texts = texts.filter(~matches(texts, PLACEHOLDER))
    if len(texts) == 0:
        return []
    if matches(texts, DIGITS).mean() > MOST:
        return [_style_of_digits(texts, column)]
    readings = {order: civil_seconds(texts, order)[0] for order in ("", "dmy", "mdy", "ymd")}
    if not matches(texts, r"\d\d-\d\d?-\d\d?(\D.*)?").any():
        del readings["ymd"]
    counts = {order: np.isfinite(seconds).sum() for order, seconds in readings.items()}
    best = [order for order in readings if counts[order] == max(counts.values())]
    example = texts[int(np.isfinite(readings[best[0]]).argmax())].as_py()
    return [_pattern_of(example, order) for order in ([""] if "" in best else best)]


def chosen_style(styles: list[str], hint: str | None, order: str | None) -> str | None:
    """One of a column's styles, given the recipe's and the user's word. None if in doubt."""
    found = styles[0] if styles else ISO
    if hint and (found == ISO or _same_digits(found, hint)):
        return hint
    if not order_of(found):
        return found
    if len(styles) == 1 and not order:
        return found
    if order := order or order_of(hint or ""):
        return next((style for style in styles if order_of(style) == order), DATES[order][0])
    return found if found.startswith("%d.") else None  # With dots, the day comes first.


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
        if np.isfinite(_from_texts(texts, style, "UTC")).mean() > MOST:
            return style
    days = _numbers(texts)
    return SERIAL if np.mean((days > SERIAL_DAYS[0]) & (days < SERIAL_DAYS[1])) > MOST else EPOCH


def _pattern_of(example: str, order: str) -> str:
    """The `strptime` pattern of a time, or failing that one with the right order."""
    date = re.split(r"(?:, |[ T:])\d\d?:\d\d", example)[0]
    clocks = ["", *map("".join, product([" ", ", ", "T", ":"], CLOCKS, ["", "%z", " %z", " %Z"]))]
    for start in (pattern for pattern in DATES[order] if _strptime(date, pattern)):
        return next((start + end for end in clocks if _strptime(example, start + end)), start)
    return DATES[order][0] if order else ISO


def _from_texts(texts: pa.Array, style: str, zone: str) -> Floats:
    if style in PACKED:
        pattern, rewriting = PACKED[style]
        texts = pc.replace_substring_regex(texts, rf"^{pattern}(?:\.0*)?$", rewriting)
    clock, offset = civil_seconds(texts, order_of(style))
    if style == SERIAL:
        days = _numbers(texts) - SERIAL_OF_1970
        clock = np.where(np.isnan(clock), np.round(days * 86_400), clock)
    seconds = np.where(np.isnan(offset), _localized(clock, zone), clock - offset)
    if style not in PACKED and np.isnan(seconds).any():
        epoch = _from_epoch(_numbers(texts))
        fits = np.isfinite(epoch) & ((epoch > EARLIEST_EPOCH) | (style == EPOCH))
        seconds = np.where(np.isnan(seconds) & fits, epoch, seconds)
    if "%" in style and style not in PACKED:
        for at in np.flatnonzero(np.isnan(seconds)):
            if moment := _strptime(texts[at].as_py(), style):
                seconds[at] = moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)).timestamp()
    return seconds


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


def _as_stamps(cells: pa.Array) -> pa.Array:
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
