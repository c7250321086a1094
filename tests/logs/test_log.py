"""Reading in many parts: whole, in samples and in shards."""

import csv
import gzip
import json
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clickrank.columns import Kind
from clickrank.errors import LogError, NotANumberError
from clickrank.logs import Batch, ReadOptions, ReadSchema, open_log, row_counts
from clickrank.logs.formats import json_lines, parquet
from clickrank.logs.formats import text as blocks
from tests.logs.forms import plain, read, saved, text

ROWS = [{"row": number, "ad": f"a{number % 97}"} for number in range(5000)]
NAMES = ["row", "ad"]
WANTED = ReadSchema({"row": Kind.NUMBER, "ad": Kind.CATEGORY})


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4096)
    monkeypatch.setattr(blocks, "HEAD_BYTES", 4096)
    monkeypatch.setattr(parquet, "CHEAP_CELLS", 0)
    monkeypatch.setenv("CLICKRANK_THREADS", "2")


@pytest.fixture(params=["csv", "gzip", "jsonl", "parquet", "files"])
def log(request, tmp_path):
    content = text(ROWS, NAMES, lineterminator="\r\n")
    if request.param == "parquet":
        pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "log.pq", row_group_size=125)
    elif request.param == "files":
        for first in range(0, len(ROWS), 1000):
            saved(tmp_path, text(ROWS[first : first + 1000], NAMES), f"{first}.csv")
    elif request.param == "jsonl":
        saved(tmp_path, "\n".join(map(json.dumps, ROWS)))
    else:
        saved(tmp_path, gzip.compress(content.encode()) if request.param == "gzip" else content)
    return open_log([tmp_path])


def whole(log):
    return Batch.concat(list(log.read(WANTED)))


def test_rows_come_in_order_at_rising_places(log):
    batch = whole(log)
    assert batch.columns["row"].tolist() == list(range(5000))
    assert (np.diff(batch.place) > 0).all() and 0 <= batch.place[0] < batch.place[-1] < 1
    assert log.estimated_rows == 5000


@pytest.mark.parametrize("thorough", [False, True])
def test_a_sample_is_spread_and_keeps_each_place(log, thorough):
    sample = log.sample(WANTED, 500, thorough)
    rows = sample.columns["row"].astype(int)
    assert 400 < len(rows) < 600 and (np.diff(rows) > 0).all()
    assert rows[0] < 50 and rows[-1] > 4950
    assert sample.place.tolist() == whole(log).place[rows].tolist()


@pytest.mark.parametrize("count", [2, 7])
def test_shards_add_up_to_the_log(log, count):
    shards = pickle.loads(pickle.dumps(log.shards(count)))
    assert len(shards) == (count if log.sources[0].can_seek else 1)
    together = Batch.concat([whole(shard) for shard in shards])
    assert plain(together) == plain(whole(log))
    assert together.place.tolist() == whole(log).place.tolist()


@pytest.mark.parametrize("small_bytes", [0, 1 << 20])
@pytest.mark.parametrize("files", [1, 20])
@pytest.mark.parametrize("form", ["wider", "gzip", "parquet"])
def test_places_are_shares_of_rows_in_any_mix_of_files(
    tmp_path, monkeypatch, form, files, small_bytes
):
    monkeypatch.setattr(row_counts, "SMALL_BYTES", small_bytes)
    saved(tmp_path, text(ROWS[:3000], NAMES), "0.csv")
    for first in range(3000, 5000, 2000 // files):
        rows = ROWS[first : first + 2000 // files]
        if form == "parquet":
            pq.write_table(pa.Table.from_pylist(rows), tmp_path / f"{first}.parquet")
        elif form == "gzip":
            saved(tmp_path, gzip.compress(text(rows, NAMES).encode()), f"{first}.csv.gz")
        else:
            wider = [row | {"page": "p" * 50} for row in rows]
            saved(tmp_path, text(wider, [*NAMES, "page"]), f"{first}.csv")
    log = open_log([tmp_path])
    assert log.estimated_rows == pytest.approx(5000, rel=0.03)
    assert (whole(log).place >= 0.9).mean() == pytest.approx(0.1, abs=0.005)


def test_a_key_that_the_sample_misses_is_counted_or_read_when_wanted(tmp_path, monkeypatch):
    monkeypatch.setattr(json_lines, "SMALL_BYTES", 0)
    rows = [row | {"user": {"age": 30}} for row in ROWS]
    rows[2500] |= {"slot": 2, "user": {"plan": "gold"}}
    log = open_log([saved(tmp_path, "\n".join(map(json.dumps, rows)))])
    assert whole(log).skipped == {
        f"values of the rare key {key}": 1 for key in ("slot", "user.plan")
    }
    for optional in (frozenset(), frozenset(["slot"])):
        batch = Batch.concat(list(log.read(ReadSchema({"slot": Kind.NUMBER}, optional=optional))))
        assert batch.columns["slot"][2500] == 2 and not batch.skipped


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_late_fault_has_its_line(tmp_path, pack, end):
    content = text([*ROWS, {"row": "x", "ad": "a"}], NAMES, lineterminator=end)
    with pytest.raises(NotANumberError, match="line 5002, column 'row'"):
        read(saved(tmp_path, pack(content.encode())), wanted=WANTED)


def test_a_late_line_that_is_too_long_is_refused(tmp_path):
    with pytest.raises(LogError, match="line 5002: the line is longer"):
        read(saved(tmp_path, text(ROWS, NAMES) + "x" * (2 << 20)), wanted=WANTED)


@given(
    rows=st.lists(st.tuples(*[st.text('aé,"\r\n ', max_size=5)] * 2), min_size=1, max_size=12),
    block_bytes=st.integers(3, 40),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_any_block_size_reads_what_was_written(tmp_path_factory, rows, block_bytes, end):
    rows = [{"a": f"x{one}", "b": f"{two}y"} for one, two in rows]
    content = text(rows, ["a", "b"], lineterminator=end, quoting=csv.QUOTE_ALL)
    path = saved(tmp_path_factory.mktemp("blocks"), content)
    with pytest.MonkeyPatch.context() as patch:
        log = open_log([path], ReadOptions(delimiter=",", header=True))
        patch.setattr(blocks, "BLOCK_BYTES", block_bytes)
        raw = Batch.concat(list(log.read(ReadSchema({}, keep_raw=True)))).raw
    assert raw.to_pylist() == rows
