"""Which field each name in a record stands for. Records repeat their names, so this is cached."""

import struct
from collections.abc import Mapping, Set
from dataclasses import dataclass
from functools import lru_cache

from clickrank.columns import canonical
from clickrank.errors import RequestError

NO_FIELD, END_OF_ROW = -1, -2
MAX_NAME_LENGTH = 256
MAX_UNKNOWN_NAMES = 256
TOO_MANY_NAMES = f"over {MAX_UNKNOWN_NAMES} field names are not in the training files"
CACHED_NAMES = 8192


@dataclass(eq=False, slots=True)
class RecordLayout:
    steps: bytes
    """As 32-bit integers: each name's field or NO_FIELD, then END_OF_ROW."""
    fields: frozenset[int]
    has_known: bool
    """Whether any name is a column of the training files, used or not."""
    unknown: tuple[str, ...]


def layout_of(
    numbers: Mapping[str, int], columns: Set[str], names: tuple[str, ...]
) -> RecordLayout:
    """`numbers` are the model's fields and `columns` the known names, both spelled canonically.

    It has to be quick: clients that leave out or reorder fields send new layouts all the time.
    """
    keys = list(map(_key, names))
    distinct = set(keys)
    if len(distinct) < len(keys):
        raise _repeated(names, keys)
    unknown = () if distinct <= columns else _unknown(names, columns)
    fields = [numbers.get(key, NO_FIELD) for key in keys]
    steps = struct.pack(f"{len(fields) + 1}i", *fields, END_OF_ROW)
    named = frozenset(fields) - {NO_FIELD} if NO_FIELD in fields else frozenset(fields)
    return RecordLayout(steps, named, len(unknown) < len(names), unknown)


@lru_cache(CACHED_NAMES)
def _key(name: str) -> str:
    if len(name) > MAX_NAME_LENGTH:
        raise RequestError(f"a field's name has over {MAX_NAME_LENGTH} characters")
    return canonical(name)


def _unknown(names: tuple[str, ...], columns: Set[str]) -> tuple[str, ...]:
    unknown = tuple([name for name in names if _key(name) not in columns])
    if len(unknown) > MAX_UNKNOWN_NAMES:
        raise RequestError(TOO_MANY_NAMES)
    return unknown


def _repeated(names: tuple[str, ...], keys: list[str]) -> RequestError:
    firsts = dict(zip(reversed(keys), reversed(names), strict=True))
    again = next(name for name in names if firsts[_key(name)] != name)
    message = f"this is the same field as {firsts[_key(again)]!r}: send it once"
    return RequestError(message, (again,))
