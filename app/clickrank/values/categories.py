"""Categories and lists, one value at a time and without Arrow."""

import json
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from typing import Any

import numpy as np

from clickrank.columns import ITEM_SEPARATOR

LIST_ITEM = r"""(?:"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'|[-\d.]+(?:[eE][-+]?\d+)?)"""
WRITTEN_LIST = rf"\[\s*(?:{LIST_ITEM}\s*(?:,\s*{LIST_ITEM}\s*)*)?\]"
SCIENTIFIC = re.compile(r"-?\d(\.\d+)?[eE][-+]\d{1,3}", re.ASCII)
"""A float as programs print it. The sign tells it from a hexadecimal id."""
EXPONENT = re.compile(r"[eE][-+]\d")
VAST = re.compile(r"[eE](?<=\d.)[-+]?0?(?:[3-9]\d|[1-9]\d\d)\s*(?:[,\]\x1f]|$)")
"""The exponent of a float that has over 30 digits in full."""
MOST_VAST = 8
"""A list with more such floats keeps its floats as they are written."""
AS_NUMBERS, AS_WRITTEN = json.JSONDecoder(), json.JSONDecoder(parse_float=str)
MOST_SWELLING = 256
"""How many more characters than it had bytes a text may decompose to. The rest do not count."""


def text_of(value: Any) -> str | None:
    """One Python value as text."""
    if value is None or isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        return None if np.isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, list | tuple | set | np.ndarray):
        return ITEM_SEPARATOR.join(filter(None, map(text_of, value)))
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value.hex() if isinstance(value, bytes) else str(value)


def joined_list(text: str, separator: str | None = None) -> str:
    """The items of text like `["a", "b"]`, or of text with this separator, joined."""
    if separator:
        return joined_list(text).replace(separator, ITEM_SEPARATOR)
    if text.startswith("[") and re.fullmatch(WRITTEN_LIST, text, re.ASCII):
        with suppress(ValueError):
            items = _items(text, AS_WRITTEN if _has_many_vast(text) else AS_NUMBERS)
            return (text_of(items) or "").encode().decode()  # Refuses half a character.
    return text


def _items(written: str, decoder: json.JSONDecoder) -> Any:
    """Of a list as JSON or Python writes it. Python's own parser takes ten times as long."""
    with suppress(ValueError):
        return decoder.decode(written)
    return [
        _unescaped(item[1:-1]) if item[0] in "'\"" else _number(item, decoder.parse_float)
        for item in re.findall(LIST_ITEM, written, re.ASCII)
    ]


def _unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    return text.encode("latin-1", "backslashreplace").decode("unicode_escape")


def _number(text: str, parse_float: Callable[[str], object]) -> object:
    return int(text, 0) if text.lstrip("-").isdigit() else parse_float(text)


def _has_many_vast(text: str) -> bool:
    if text.count(",") + text.count(ITEM_SEPARATOR) < MOST_VAST:
        return False
    return next(islice(VAST.finditer(text), MOST_VAST, None), None) is not None


def normal_form(text: str) -> str:
    """A category or joined list in Unicode's NFC, with any float written out in full."""
    if text.isascii() and "-" not in text and "+" not in text:
        return text
    text = unicodedata.normalize("NFC", text)
    if not EXPONENT.search(text) or _has_many_vast(text):
        return text
    return ITEM_SEPARATOR.join(
        format(Decimal(item).normalize(), "f") if SCIENTIFIC.fullmatch(item.strip()) else item
        for item in text.split(ITEM_SEPARATOR)
    )


def plain_form(text: str) -> str:
    """A text in Unicode's NFKC, which has no full-width letters, and with plain apostrophes."""
    if text.isascii():
        return text
    if not unicodedata.is_normalized("NFKC", text):  # One ligature can stand for 18 characters.
        longest = len(text.encode(errors="replace")) + MOST_SWELLING
        text = unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text)[:longest])
    return text.replace("\u2019", "'").replace("\u02bc", "'")


def is_composed(texts: bytes) -> bool:
    """Whether all this UTF-8 is in NFC already, as nearly all text is."""
    return texts.isascii() or unicodedata.is_normalized("NFC", texts.decode(errors="replace"))
