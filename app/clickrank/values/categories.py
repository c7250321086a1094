"""Categories and lists, one value at a time and without Arrow."""

import ast
import json
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np

from clickrank.columns import ITEM_SEPARATOR

LIST_ITEM = r"""("([^"\\]|\\.)*"|'([^'\\]|\\.)*'|[-\d.]+([eE][-+]?\d+)?)\s*"""
WRITTEN_LIST = rf"\[\s*({LIST_ITEM}(,\s*{LIST_ITEM})*)?\]"
SCIENTIFIC = re.compile(r"-?\d(\.\d+)?[eE][-+]\d{1,3}", re.ASCII)
"""A float as programs print it. The sign tells it from a hexadecimal id."""


def text_of(value: Any) -> str | None:
    """One Python value as text."""
    if value is None or isinstance(value, str):
        return value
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
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError):
                return (text_of(parse(text)) or "").encode().decode()  # Refuses half a character.
    return text


def normal_form(text: str) -> str:
    """A category or joined list in Unicode's NFC, with any float written out in full."""
    if text.isascii() and "-" not in text and "+" not in text:
        return text
    items = unicodedata.normalize("NFC", text).split(ITEM_SEPARATOR)
    return ITEM_SEPARATOR.join(
        format(Decimal(item).normalize(), "f") if SCIENTIFIC.fullmatch(item.strip()) else item
        for item in items
    )


def plain_form(text: str) -> str:
    """A text in Unicode's NFKC, which has no full-width letters, and with plain apostrophes."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", text).replace("\u2019", "'").replace("\u02bc", "'")


def is_composed(texts: bytes) -> bool:
    """Whether all this UTF-8 is in NFC already, as nearly all text is."""
    return texts.isascii() or unicodedata.is_normalized("NFC", texts.decode(errors="replace"))
