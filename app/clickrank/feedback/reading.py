"""From segments to tables of their records.

Arrow parses a block of lines against a schema of the feature names met so far, all as text. A block
that does not fit, for a torn line or a new name, is first mended line by line.
"""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, NotRequired

import pyarrow as pa
import pyarrow.json
import pydantic
from pydantic_core import to_json
from typing_extensions import TypedDict

from clickrank.columns import canonical
from clickrank.errors import LogError
from clickrank.feedback.description import Description
from clickrank.feedback.options import MICROSECONDS
from clickrank.feedback.segments import CLOCK_SKEW, FORMAT_VERSION, HOUR, Segment, Stream

BLOCK_BYTES = 8 << 20
THREAD_BYTES = 1 << 20
MOST_NEW_NAMES = 256
"""Clients choose the names, and each one costs a column."""
MONEY = pa.schema(dict.fromkeys(("bid", "score", "price"), pa.float64()))
"""What an ad may have in its record."""
ASSIGNMENT = pa.schema(
    {"trial": pa.string(), "arm": pa.string(), "share": pa.float64(), "unit": pa.string()}
)
"""What a request of a trial has in its record."""
First = Callable[[Segment], int]
"""The earliest time that is wanted of a segment."""


class Header(TypedDict):
    format: int
    model: NotRequired[Any]


class AdRecord(TypedDict):
    id: str
    probability: pydantic.FiniteFloat
    bid: NotRequired[float | None]
    score: NotRequired[float | None]
    price: NotRequired[float | None]
    features: NotRequired[dict[str, str]]


class RankRecord(TypedDict):
    request_id: str
    time: pydantic.FiniteFloat
    explored: bool
    trial: NotRequired[str]
    arm: NotRequired[Literal["live", "trial"]]
    share: NotRequired[float]
    unit: NotRequired[str | None]
    context: dict[str, str]
    ads: list[AdRecord]


class EventRecord(TypedDict):
    request_id: str
    id: str
    type: Literal["impression", "click"]
    position: NotRequired[Annotated[int, pydantic.Field(ge=0, lt=2**15)] | None]
    time: pydantic.FiniteFloat


class FeatureNames:
    """The names met in contexts, or in ads' features: one spelling of each."""

    def __init__(self) -> None:
        self.fields: set[str] = set()
        """The models' own, for which there is always room."""
        self.overflowed = False
        self._spellings: dict[str, str] = {}

    def type(self) -> pa.DataType:
        return pa.struct([(name, pa.string()) for name in self._spellings.values()])

    def learn(self, records: list[dict[str, str]]) -> None:
        """Respells the records in place. Of two spellings the later wins, as it did in `/rank`."""
        keys = {name: canonical(name) for name in {name: None for r in records for name in r}}
        for name, key in keys.items():
            has_room = len(self._spellings) < len(self.fields) + MOST_NEW_NAMES
            if has_room or key in self.fields or key in self._spellings:
                self._spellings[key] = name
        kept = {name: self._spellings[key] for name, key in keys.items() if key in self._spellings}
        self.overflowed |= len(kept) < len(keys)
        for record in records:
            respelled = {kept[name]: text for name, text in record.items() if name in kept}
            record.clear()
            record.update(respelled)


class _Reader:
    """Reads the records of one stream from `first` to `last`, in microseconds, and a few around."""

    stream: Stream
    record: type

    def __init__(
        self,
        segments: list[Segment],
        first: First,
        last: int,
        read_bytes: Mapping[Segment, int] | None = None,
    ) -> None:
        """The lines that end within a segment's `read_bytes` are passed over."""
        self._first, self._last, self._read_bytes = first, last, read_bytes or {}
        self._validate = pydantic.TypeAdapter(self.record).validator.validate_json
        self.torn_lines = 0
        self.segments = [
            segment
            for segment in segments
            if segment.stream is self.stream
            and self._overlaps(segment, segment.start, segment.start + HOUR)
        ]

    def _schema(self) -> pa.Schema:
        raise NotImplementedError

    def _learn(self, records: list[Any]) -> None:
        pass

    def _overlaps(self, segment: Segment, *times: float) -> bool:
        first, last = self._first(segment) / MICROSECONDS, self._last / MICROSECONDS
        return first - CLOCK_SKEW < max(times) and min(times) <= last + CLOCK_SKEW

    def _is_wanted(self, segment: Segment, block: bytes) -> bool:
        """A worker writes in order of time, so the first and last lines speak for the rest."""
        ends = block[: block.find(b"\n")], block[block.rfind(b"\n", 0, -1) + 1 :]
        try:
            return self._overlaps(segment, *(self._validate(line)["time"] for line in ends))
        except pydantic.ValidationError:
            return True

    def _blocks(self, segment: Segment) -> Iterator[tuple[Header, bytes]]:
        try:
            with io.BufferedReader(pa.input_stream(segment.path)) as file:
                first = file.readline()
                header = _header(first, segment)
                self.torn_lines += bool(first and not header)
                seen = self._read_bytes.get(segment, 0) - len(first)
                while block := file.read(BLOCK_BYTES) + file.readline():
                    whole = block[: block.rfind(b"\n") + 1] if header else b""
                    self.torn_lines += len(block[len(whole) :].splitlines())
                    if seen > 0:
                        whole, seen = whole[whole.rfind(b"\n", 0, seen) + 1 :], seen - len(block)
                    if header and whole and self._is_wanted(segment, whole):
                        yield header, whole
        except OSError as error:
            raise LogError(f"{segment.path}: cannot be read ({error}): mend or move it.") from None

    def _table(self, block: bytes) -> pa.Table:
        if _is_one_object_a_line(block):
            with suppress(pa.ArrowInvalid):
                table = _parsed(block, self._schema(), THREAD_BYTES)
                table.validate(full=True)
                return table
        records = list(self._whole_records(block))
        self._learn(records)
        if not records:
            return self._schema().empty_table()
        block = b"\n".join(map(to_json, records))
        return _parsed(block, self._schema(), len(block) + 1)

    def _whole_records(self, block: bytes) -> Iterator[Any]:
        for line in filter(bytes.strip, block.split(b"\n")):
            try:
                yield self._validate(line)
            except pydantic.ValidationError:
                self.torn_lines += 1


class EventReader(_Reader):
    stream, record = Stream.EVENTS, EventRecord

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for segment in self.segments:
            for _, block in self._blocks(segment):
                yield from self._table(block).to_batches()

    def _schema(self) -> pa.Schema:
        texts = [_required(name, pa.string()) for name in ("request_id", "id", "type")]
        return pa.schema([*texts, ("position", pa.int16()), _required("time", pa.float64())])


class RankReader(_Reader):
    stream, record = Stream.RANKS, RankRecord

    def __init__(self, segments: list[Segment], first: First, last: int) -> None:
        super().__init__(segments, first, last)
        self.context, self.features = FeatureNames(), FeatureNames()

    def __iter__(self) -> Iterator[tuple[Segment, Description, pa.RecordBatch]]:
        for segment in self.segments:
            for header, block in self._blocks(segment):
                model = _description(header, segment)
                for names in (self.context, self.features):
                    names.fields.update(canonical(field.name) for field in model.fields)
                yield from ((segment, model, batch) for batch in self._table(block).to_batches())

    def _schema(self) -> pa.Schema:
        ad = [_required("id", pa.string()), _required("probability", pa.float64())]
        ad += [*MONEY, ("features", self.features.type())]
        return pa.schema(
            [
                _required("request_id", pa.string()),
                _required("time", pa.float64()),
                _required("explored", pa.bool_()),
                *ASSIGNMENT,
                ("context", self.context.type()),
                ("ads", pa.list_(pa.struct(ad))),
            ]
        )

    def _learn(self, records: list[RankRecord]) -> None:
        self.context.learn([record["context"] for record in records])
        self.features.learn([ad.get("features", {}) for record in records for ad in record["ads"]])


_parse_header = pydantic.TypeAdapter(Header).validate_json


def _header(line: bytes, segment: Segment) -> Header | None:
    try:
        header = _parse_header(line)
    except pydantic.ValidationError:
        return None
    if header["format"] > FORMAT_VERSION:
        raise LogError(
            f"{segment.path} has format {header['format']}, and this clickrank reads up to "
            f"{FORMAT_VERSION}: upgrade clickrank."
        )
    return header


def _description(header: Mapping[str, Any], segment: Segment) -> Description:
    try:
        return Description.model_validate(header.get("model"))
    except pydantic.ValidationError:
        raise LogError(f"{segment.path}:1: describes no model: move the file away.") from None


def _is_one_object_a_line(block: bytes) -> bool:
    return block.startswith(b"{") and block.count(b"\n") == block.count(b"}\n{") + 1


def _parsed(block: bytes, schema: pa.Schema, thread_bytes: int) -> pa.Table:
    reading = pyarrow.json.ReadOptions(block_size=thread_bytes)
    parsing = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error")
    return pyarrow.json.read_json(pa.BufferReader(block), reading, parsing).combine_chunks()


def _required(name: str, kind: pa.DataType) -> pa.Field:
    return pa.field(name, kind, nullable=False)
