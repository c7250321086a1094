"""Maps, decimals and Spark's times, in Parquet files and in frames."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clickrank.columns import ITEM_SEPARATOR, Kind
from clickrank.errors import LogError
from clickrank.logs import Batch, ReadSchema, log_of_frame, open_log, table_writer
from tests.logs.forms import everything, plain, read, saved

WORDS = pa.map_(pa.string(), pa.string())
PROPS = [None, {}, *[{"new": "yes", "age": "30"}, {"new": "no"}] * 1500, {"late": "x"}]


@pytest.fixture(params=["parquet", "arrow", "pandas"])
def log_of(request, tmp_path):
    def make(**columns):
        table = pa.table(columns)
        if request.param == "parquet":
            pq.write_table(table, tmp_path / "log.parquet", row_group_size=1000)
            return open_log([tmp_path / "log.parquet"])
        return log_of_frame(table if request.param == "arrow" else table.to_pandas())

    return make


def whole(log, schema):
    return Batch.concat(list(log.read(schema)))


def test_a_map_reads_as_the_same_objects_in_json(log_of, tmp_path):
    clicks = [row % 2 for row in range(len(PROPS))]
    lines = (json.dumps({"props": each, "click": y}) for each, y in zip(PROPS, clicks, strict=True))
    log = log_of(props=pa.array(PROPS, WORDS), click=clicks)
    assert set(log.columns) == {"props.new", "props.age", "props.late", "click"}
    assert plain(whole(log, everything(log))) == plain(read(saved(tmp_path, "\n".join(lines))))


def test_maps_and_objects_nest():
    kind = pa.struct({"seen": pa.map_(pa.int32(), pa.struct({"times": pa.int8()}))})
    log = log_of_frame(pa.table({"user": pa.array([{"seen": {7: {"times": 2}}}, None], kind)}))
    schema = ReadSchema({"user.seen.7.times": Kind.NUMBER})
    assert plain(whole(log, schema)) == {"user.seen.7.times": [2, None]}


def test_a_map_is_written_back_as_an_object(tmp_path):
    log = log_of_frame(pa.table({"props": pa.array([{"a": "b"}], WORDS)}))
    with table_writer(tmp_path / "out.jsonl") as writer:
        writer.write(whole(log, ReadSchema({}, keep_raw=True)).raw)
    assert json.loads((tmp_path / "out.jsonl").read_text()) == {"props": {"a": "b"}}


def test_a_map_with_a_key_a_row_is_refused():
    maps = pa.array([{str(key): "x" for key in range(10_001)}], WORDS)
    with pytest.raises(LogError, match="10,001 columns"):
        log_of_frame(pa.table({"props": maps}))


@pytest.mark.parametrize("ids", [["0", "30", None], ["0", str(10**25 + 1)], ["0", "1.5"]])
def test_a_decimal_id_has_no_scale(log_of, ids):
    log = log_of(id=pa.array([each and Decimal(each) for each in ids], pa.decimal128(38, 10)))
    assert plain(whole(log, ReadSchema({"id": Kind.CATEGORY})))["id"] == ids


def test_decimal_ids_in_a_list_have_no_scale():
    log = log_of_frame(pa.table({"ids": pa.array([[0, 3]], pa.list_(pa.decimal128(38, 10)))}))
    assert plain(whole(log, ReadSchema({"ids": Kind.LIST})))["ids"] == [f"0{ITEM_SEPARATOR}3"]


def test_decimals_with_fractions_are_numbers(log_of):
    prices = ["0", "1.234", "0.00000001", "19.99"]
    log = log_of(price=pa.array(map(Decimal, prices), pa.decimal128(38, 18)))
    assert log.profile()["price"].kind is Kind.NUMBER
    assert plain(whole(log, ReadSchema({"price": Kind.NUMBER})))["price"] == [*map(float, prices)]


@pytest.mark.parametrize(("int96", "hours_later"), [(True, 0), (False, 4)])
def test_int96_times_are_utc_and_other_bare_times_are_local(tmp_path, int96, hours_later):
    time, path = datetime(2026, 7, 1), tmp_path / "log.parquet"
    table = pa.table({"time": [time], "event": [{"time": time}], "ad": ["a"]})
    pq.write_table(table, path, use_deprecated_int96_timestamps=int96, store_schema=False)
    kinds = {"time": Kind.TIME, "event.time": Kind.TIME, "ad": Kind.CATEGORY}
    columns = plain(read(path, wanted=ReadSchema(kinds, time_zone="America/New_York")))
    seconds = time.replace(tzinfo=UTC).timestamp() + 3600 * hours_later
    assert columns == {"time": [seconds], "event.time": [seconds], "ad": ["a"]}


def test_true_beside_a_fraction_stays_true_in_lists_and_objects(tmp_path):
    rows = [{"tags": [1.5, True], "user": {"new": 1.5}}, {"tags": None, "user": {"new": True}}]
    path = saved(tmp_path, "\n".join(map(json.dumps, rows)))
    columns = plain(read(path, wanted=ReadSchema({"tags": Kind.LIST, "user.new": Kind.CATEGORY})))
    assert columns["tags"][0] == f"1.5{ITEM_SEPARATOR}true"
    assert columns["user.new"] == ["1.5", "true"]
