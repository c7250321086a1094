"""From records, which map names to texts, to the cells that a file's rows would have.

All the values of a request are joined into one buffer and read by one kernel. It leaves what is
rare (times, oddly spelled numbers, mistakes) to Python, and texts, lists and vectors to
`record_items`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numba import types

from clickrank.columns import ITEM_SEPARATOR, Kind, canonical
from clickrank.compiled import Array, inlined, lean_kernel
from clickrank.errors import RequestError
from clickrank.features.encoder import MISSING_NUMBER, Cells, Encoder
from clickrank.features.factors import Field
from clickrank.features.hashing import MISSING, category_code, fold_case, has_exponent, text_end
from clickrank.features.layouts import END_OF_ROW, NO_FIELD, RecordLayout, layout_of
from clickrank.features.marks import TOO_MANY_MARKS, has_too_many_marks
from clickrank.features.record_items import item_fields, read_items
from clickrank.features.texts import SEPARATOR, Texts, texts_of
from clickrank.values.categories import is_composed, joined_list
from clickrank.values.limits import MAX_ITEMS, MAX_SHORT_LENGTH, TOO_MANY_ITEMS
from clickrank.values.plain import ValueReader, local_seconds
from clickrank.values.spelling import TYPED
from clickrank.values.vectors import are_faulty, parse_vectors, vector_fault

Record = dict[str, bytes]
"""Texts in UTF-8. A list's text starts with ITEM_SEPARATOR, and a null's is empty."""
Place = Callable[[int], tuple[str | int, ...]]
"""Where in the request a row is, for errors."""

CATEGORY, FOLDED, NUMBER, OTHER = range(4)
CACHED_LAYOUTS = 1024
JOIN, STEPS = b"\0".join, attrgetter("steps")
HAS_NUL = "text may not hold the character U+0000"
PLUS, MINUS, POINT, ZERO, NINE, LETTER_E = b"+-.09e"
TYPED_BYTE = ord(TYPED)

strtod = types.ExternalFunction("strtod", types.float64(types.voidptr, types.voidptr))


class RecordReader:
    def __init__(self, encoder: Encoder, columns: Iterable[str]) -> None:
        """`columns` are names that are known although they may be no field."""
        recipe = encoder.recipe
        known = frozenset(map(canonical, columns)).union(recipe.field_numbers)
        self._layout = lru_cache(CACHED_LAYOUTS)(partial(layout_of, recipe.field_numbers, known))
        self._encoder, self._fields = encoder, recipe.fields
        self._kinds = np.array([_kind(field) for field in recipe.fields], np.int8)
        normalized = [field.normalize for field in recipe.fields]
        self._kinds_unless_composed = np.where(normalized, OTHER, self._kinds).astype(np.int8)
        self._item_fields = item_fields(encoder)
        self._zone = ZoneInfo(recipe.time_zone)
        self._readers = {
            number: ValueReader(field, recipe.time_zone)
            for number, field in enumerate(recipe.fields)
            if field.kind in (Kind.NUMBER, Kind.TIME)
        }

    def read(
        self, records: Sequence[Record], cells: Cells, place: Place
    ) -> tuple[Cells, list[RecordLayout]]:
        """Write each record over its row of `cells`. Fields that it lacks stay as they are.

        Also gives the layout of each record, or just one if they all have it.
        """
        size = sum(map(len, records))
        joined, patterns = _joined(records, size)
        layouts = self._layouts(patterns, place)
        if has_too_many_marks(joined):
            raise RequestError(TOO_MANY_MARKS, _first(has_too_many_marks, records, place))
        steps = np.frombuffer(b"".join(map(STEPS, layouts)), np.int32)
        left = np.empty((size + 1, 4), np.int64)
        kinds = self._kinds if is_composed(joined) else self._kinds_unless_composed
        data = terminated(joined, size)
        count = _read_values(data, steps, kinds, cells.values, left)
        if count < 0:
            raise RequestError(HAS_NUL, _first(lambda text: b"\0" in text, records, place))
        if count and len(self._item_fields):
            items, count = read_items(data, left[:count], self._item_fields, *cells)
            cells = Cells(cells.values, items)
        if count == 0:
            return cells, layouts
        spans = left[:count].tolist()
        rest = [(joined[start:end].decode(), field, row) for start, end, field, row in spans]
        return self._read_rest(rest, records, cells, place), layouts

    def clock(self, seconds: float) -> float:
        """The number in the cell of this epoch time."""
        return local_seconds(seconds, self._zone)

    def _layouts(self, records: Sequence[Record], place: Place) -> list[RecordLayout]:
        layouts: list[RecordLayout] = []
        try:
            layouts.extend(map(self._layout, map(tuple, records)))
        except RequestError as error:
            raise RequestError(error.fault, (*place(len(layouts)), *error.place)) from None
        return layouts

    def _read_rest(
        self,
        rest: Iterable[tuple[str, int, int]],
        records: Sequence[Record],
        cells: Cells,
        place: Place,
    ) -> Cells:
        values, items = cells
        columns: dict[int, dict[int, str]] = defaultdict(dict)
        for text, number, row in rest:
            if len(text) > MAX_SHORT_LENGTH and not (field := self._fields[number]).has_items:
                fault = f"a {field.kind} has at most {MAX_SHORT_LENGTH:,} characters"
                raise RequestError(fault, (*place(row), _sent_name(field, records[row])))
            columns[number][row] = text
        for number, column in columns.items():
            field, texts = self._fields[number], list(column.values())
            if reader := self._readers.get(number):
                numbers = values[number].view(float)
                for row, value in zip(column, reader.read(texts), strict=True):
                    if value is None:
                        raise _refusal(field, column[row], records[row], place(row), reader)
                    numbers[row] = value
            elif field.has_items:
                parts, faults = _parts(field, texts)
                for at, fault in faults:
                    row = list(column)[at]
                    where = (*place(row), _sent_name(field, records[row]))
                    raise RequestError(f"this value {fault}", where)
                values[number, list(column)], items = self._encoder.item_cells(number, parts, items)
            else:
                for row in (row for row in column if column[row].startswith(ITEM_SEPARATOR)):
                    raise _refusal(field, column[row], records[row], place(row))
                values[number, list(column)] = texts_of(field, texts).codes()
        return Cells(values, items)


def terminated(joined: bytes, count: int) -> Array:
    """So many texts that zero bytes separate, with a zero byte after the last too."""
    data = bytearray(joined)
    if count:
        data.append(0)
    return np.frombuffer(data, np.uint8)


def _joined(records: Sequence[Record], size: int) -> tuple[bytes, Sequence[Record]]:
    """The `size` values between zero bytes, and the records whose names give their order."""
    if 1 < len(records) < size == len(records) * len(records[0]):
        try:
            return JOIN(map(JOIN, map(itemgetter(*records[0]), records))), records[:1]
        except KeyError:
            pass  # They have as many names, but not the same ones.
    return JOIN(chain.from_iterable(map(dict.values, records))), records


def _kind(field: Field) -> int:
    if field.kind is Kind.CATEGORY:
        return FOLDED if field.fold_case else CATEGORY
    return NUMBER if field.kind is Kind.NUMBER and field.decimal != "," else OTHER


def _first(
    is_faulty: Callable[[bytes], bool], records: Sequence[Record], place: Place
) -> tuple[str | int, ...]:
    """The place of the first faulty value."""
    return next(
        (*place(row), name)
        for row, record in enumerate(records)
        for name, text in record.items()
        if is_faulty(text)
    )


def _parts(field: Field, texts: list[str]) -> tuple[Any, Iterable[tuple[int, str]]]:
    """These texts, lists or vectors as a file's column has them, and the place of each fault."""
    if field.kind is Kind.TEXT:
        return texts, ()
    if field.kind is Kind.VECTOR:
        spans, length = Texts.of(texts), field.length or 1
        vectors, counts = parse_vectors(spans.data, spans.starts, spans.ends, length)
        faulty = are_faulty(counts, length).nonzero()[0].tolist()
        return vectors, ((at, vector_fault(counts[at], length)) for at in faulty)
    lists = [joined_list(text, field.separator) for text in texts]
    too_long = (at for at, text in enumerate(lists) if text.count(ITEM_SEPARATOR, 1) >= MAX_ITEMS)
    return lists, ((at, TOO_MANY_ITEMS) for at in too_long)


def _sent_name(field: Field, record: Record) -> str:
    return next(name for name in record if canonical(name) == canonical(field.name))


def _refusal(
    field: Field,
    text: str,
    record: Record,
    place: tuple[str | int, ...],
    reader: ValueReader | None = None,
) -> RequestError:
    sent = _sent_name(field, record)
    if reader and not text.startswith(ITEM_SEPARATOR):
        return RequestError(reader.fault(text), (*place, sent))
    return RequestError(f"this field takes one {field.kind}, not a list", (*place, sent))


@lean_kernel
def _read_values(data: Array, steps: Array, kinds: Array, values: Array, left: Array) -> int:
    """Fill `values`, and list in `left` the (start, end, field, row) of each cell that is not.

    The steps start over until every row is read. Returns how many cells are listed,
    or -1 if a text holds a zero byte. The last line of `left` is spare.
    """
    stop = left[-1]
    start = row = step = count = 0
    while row < values.shape[1]:
        field, step = steps[step], step + 1
        if field == END_OF_ROW:
            row, step = row + 1, step % len(steps)
            continue
        end = text_end(data, start)
        if field != NO_FIELD:
            values[field, row], done = _cell(data, start, end, kinds[field], stop)
            if not done:
                left[count, 0], left[count, 1] = start, end
                left[count, 2], left[count, 3] = field, row
                count += 1
        start = end + 1
    return count if start == len(data) else -1


@inlined
def _cell(data: Array, start: int, end: int, kind: int, stop: Array) -> tuple[np.uint64, bool]:
    if end - start > MAX_SHORT_LENGTH:
        return MISSING, False
    if kind == NUMBER:
        return _number_cell(data, start, end, stop)
    if kind == OTHER or data[start] == SEPARATOR or has_exponent(data, start, end):
        return MISSING, False
    if kind == FOLDED:
        fold_case(data, start, end)
    return category_code(data, start, end), True


@inlined
def _number_cell(data: Array, start: int, end: int, stop: Array) -> tuple[np.uint64, bool]:
    """C's `strtod` rounds exactly, but also takes hexadecimal and words, which are kept from it."""
    if start == end:
        return MISSING_NUMBER, True
    if end > start + 1 and data[end - 1] == TYPED_BYTE:
        end -= 1
    for at in range(start, end):
        byte = data[at]
        if not (ZERO <= byte <= NINE or byte in (POINT, MINUS, PLUS, LETTER_E)):
            return MISSING, False
    address = data.ctypes.data + np.uintp(start)
    number = np.float64(strtod(address, stop.ctypes.data))
    is_all_read = stop[0] - np.int64(address) == end - start
    return number.view(np.uint64), is_all_read and np.isfinite(number)
