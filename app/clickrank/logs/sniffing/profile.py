"""What a column seems to hold, judging by a sample of its cells."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.columns import ITEM_SEPARATOR, Kind
from clickrank.errors import LogError
from clickrank.logs.sniffing.contents import Contents, contents_of
from clickrank.logs.sniffing.labels import label_values
from clickrank.logs.sniffing.resolver import FormatResolver
from clickrank.values import times
from clickrank.values.categories import WRITTEN_LIST
from clickrank.values.cells import (
    as_text,
    decoded,
    distinct,
    is_list,
    is_time,
    matches,
    widened,
)
from clickrank.values.numbers import EXACT_ID, NO_NUMBER, NUMBER, numbers_of
from clickrank.values.plain import RECENT_EPOCH
from clickrank.values.spelling import DecimalMark
from clickrank.values.styles import EPOCH, ISO, SERIAL

TIME_NAME = re.compile(
    r"(.*[^a-z])?(time|date|datetime|timestamp|ts|dt|epoch|unixtime|hour|day|at|when|created)"
    r"([^a-z](stamp|utc|gmt|s|sec|seconds|ms|millis|us|usec|micros|ns|nanos))?|.*(timestamp|date)"
)
TIME_HINT = re.compile(r"time|stamp|epoch|unix|created|(^|[^a-z])ts?($|[^a-z])", re.IGNORECASE)
ID_NAME = re.compile(r"id\s*$", re.IGNORECASE)
LONGEST_LOG = 2 * 365 * 86_400
PLAIN = r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?"
ROUNDED = r"\d([.,]\d{1,5})?E\+[1-9]\d"
"""A long number as a spreadsheet saves it."""
STRAY_SHARE = 0.01
"""A few odd cells are faults to report, and do not change what a column is."""
FEW_LEVELS = 20
PROFILED_ITEMS = 50_000


@dataclass(frozen=True)
class Profile:
    kind: Kind
    """Taking each cell whole: a list only where the cells say so, and never a text or vector."""
    whole: bool = False
    """All its numbers are whole."""
    binary: bool = False
    """It could be a label."""
    time_format: str | None = None
    """The style of its times."""
    decimal: DecimalMark | None = None
    empty: bool = False
    rounded: str | None = None
    """A value whose last digits a spreadsheet has dropped, if it has any."""
    contents: Contents = Contents()  # noqa: RUF009


def profile_column(column: str, pieces: list[pa.Array], resolver: FormatResolver) -> Profile:
    """`resolver` is that of a source that has the column, and spells its name so."""
    types = {decoded(piece[:0]).type for piece in pieces}
    texts, indices = distinct(pa.concat_arrays([_quick_text(piece) for piece in pieces]))
    counts = np.bincount(indices, minlength=len(texts)) * ~matches(texts, "|nan")
    if not counts.any():
        return Profile(Kind.CATEGORY, empty=True)
    if any(map(is_list, types)) or _holds_lists(texts):
        return Profile(Kind.LIST, contents=_list_contents(texts.filter(counts > 0), types))
    if all(map(is_time, types)):
        return Profile(Kind.TIME, time_format=ISO)
    is_value = (counts > 0) & ~matches(texts, NO_NUMBER)
    values, weights = texts.filter(is_value), counts[is_value]
    if len(values) == 0:
        return Profile(Kind.CATEGORY)
    profile = _as_time(column, values, resolver)
    if profile is None:
        numbers = values.filter(matches(values, NUMBER))
        mark = resolver.known_mark(column, numbers) if len(numbers) else None
        profile = replace(_as_number(values, weights, mark or "."), decimal=mark)
    if profile.kind is Kind.CATEGORY:
        profile = replace(profile, contents=contents_of(values, is_list=False))
    rounded = values.filter(matches(values, ROUNDED))[:1].to_pylist()
    return replace(profile, binary=_is_binary(texts, indices), rounded=next(iter(rounded), None))


def _list_contents(texts: pa.Array, types: set[pa.DataType]) -> Contents:
    contents = contents_of(texts, is_list=True)
    return replace(contents, separator=None) if all(map(is_list, types)) else contents


def _quick_text(cells: pa.Array) -> pa.Array:
    if is_list(cells.type):  # Writing out numbers is slow, and a few lists tell enough.
        cells = cells.drop_null()
        step = len(pc.list_flatten(cells)) // PROFILED_ITEMS + 1
        return as_text(cells.take(np.arange(0, len(cells), step)))
    if pa.types.is_floating(cells.type):
        return widened(cells).cast(pa.string())
    return as_text(cells)


def _holds_lists(texts: pa.Array) -> bool:
    if not matches(texts, rf"(?s:\[.*|.*{ITEM_SEPARATOR}.*)").any():
        return False
    is_joined = matches(texts, rf"(?s:.*{ITEM_SEPARATOR}.*)").any()
    return bool(is_joined or (matches(texts, f"|{WRITTEN_LIST}").all() and _has_words(texts)))


def _has_words(lists: pa.Array) -> bool:
    """Whether these are more than ranges, which [18, 25] may well be."""
    return not matches(lists, r"|\[[-\d.]+, ?[-\d.]+\]").all()


def _is_binary(texts: pa.Array, indices: np.ndarray) -> bool:
    if len(texts) > FEW_LEVELS:
        return False
    labels = label_values(texts)[indices]
    share = max(np.isin(labels, pair).mean() for pair in ((0, 1), (-1, 1)))
    return bool(share >= 1 - STRAY_SHARE)


def _as_time(column: str, values: pa.Array, resolver: FormatResolver) -> Profile | None:
    some = values[:: max(len(values) // 500, 1)]
    is_named = TIME_NAME.fullmatch(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column.strip()).lower())
    is_written = matches(some, r"(?i:(\w+,? )?\w+[-/., 年]+\w+[-/., 月]+\d.*|\d{8}T\d{6}.*)").mean()
    has_digits = matches(some, times.DIGITS).any() if is_named else _are_epochs(column, some)
    if not (is_written > times.MOST or has_digits):
        return None
    style = times.possible_styles(some, column)[0]
    seconds = times.parse_times(some, style, "UTC").values
    if style == SERIAL and re.search("hour|day|at$", column.lower()):
        return None
    if not (times.is_plausible(seconds) or (is_written and np.isfinite(seconds).all())):
        return None
    if matches(some, r"\d+\.\d\.\d\d?|\d\.\d+\.\d\d?").any() and not is_named:
        return None  # Versions, like 10.3.12.
    try:
        style = resolver.time_style(column, None)
    except LogError:
        return Profile(Kind.TIME)  # The doubt matters only if the column is read.
    return Profile(Kind.TIME, time_format=style)


def _are_epochs(column: str, values: pa.Array) -> bool:
    """Whether these are recent epoch times, by a hint in the name or by rising like a clock."""
    if ID_NAME.search(column) or not matches(values, RECENT_EPOCH.pattern).all():
        return False
    if TIME_HINT.search(column):
        return True
    seconds = times.parse_times(values, EPOCH, "UTC").values
    rises = (np.diff(seconds) > 0).sum() > times.MOST * len(seconds)
    return bool(rises and len(seconds) > FEW_LEVELS and np.ptp(seconds) < LONGEST_LOG)


def _as_number(values: pa.Array, counts: np.ndarray, mark: str) -> Profile:
    if matches(values, r"-?(0|[1-9]\d{0,14})(\.0{1,2})?").all():
        return Profile(Kind.NUMBER, whole=True)
    if matches(values, PLAIN).all() and matches(values, r".*\.(\d?[1-9]|\d{3,}[1-9])").any():
        return Profile(Kind.NUMBER)
    is_number = matches(values, NUMBER)
    strays = counts[~is_number].sum() / counts.sum()
    if strays > STRAY_SHARE or matches(values, EXACT_ID).any():
        return Profile(Kind.CATEGORY)
    numbers = numbers_of(values.filter(is_number), mark)
    whole = bool((numbers == np.round(numbers)).all())
    may_be_codes = whole or len(values) <= FEW_LEVELS
    if (may_be_codes and strays) or counts[is_number][np.isnan(numbers)].sum() > 0.1 * counts.sum():
        return Profile(Kind.CATEGORY)
    return Profile(Kind.NUMBER, whole=whole)
