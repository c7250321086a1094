"""Which field each name in a record stands for. Records repeat their names, so this is cached."""

from array import array
from collections.abc import Mapping, Set
from dataclasses import dataclass

from clickrank.columns import canonical
from clickrank.errors import RequestError

NO_FIELD, END_OF_ROW = -1, -2
MAX_NAME_LENGTH = 256
MAX_UNKNOWN_NAMES = 256
TOO_MANY_NAMES = f"over {MAX_UNKNOWN_NAMES} field names are not in the training files"


@dataclass(frozen=True, eq=False)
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
    """`numbers` are the model's fields and `columns` the known names, both spelled canonically."""
    spellings: dict[str, str] = {}
    for name in names:
        if len(name) > MAX_NAME_LENGTH:
            raise RequestError(f"a field's name has over {MAX_NAME_LENGTH} characters")
        if (first := spellings.setdefault(canonical(name), name)) != name:
            raise RequestError(f"this is the same field as {first!r}: send it once", (name,))
    unknown = tuple(name for key, name in spellings.items() if key not in columns)
    if len(unknown) > MAX_UNKNOWN_NAMES:
        raise RequestError(TOO_MANY_NAMES)
    fields = [numbers.get(key, NO_FIELD) for key in spellings]
    steps = array("i", [*fields, END_OF_ROW]).tobytes()
    return RecordLayout(steps, frozenset(fields) - {NO_FIELD}, len(unknown) < len(names), unknown)
