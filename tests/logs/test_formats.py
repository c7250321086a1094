import bz2
import gzip
import io
import json
import os
import tempfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clickrank.buckets import open_bucket, split_url
from clickrank.columns import ITEM_SEPARATOR, Kind
from clickrank.errors import LogError
from clickrank.logs import Batch, ReadSchema, log_of_frame, open_log
from clickrank.logs.formats import text as blocks
from tests.logs.forms import HEADER, everything, expected, plain, read, records, saved, text, values
from tests.s3 import s3_bucket, s3_server  # noqa: F401


def parquet(table, **options):
    out = io.BytesIO()
    pq.write_table(table, out, **options)
    return out.getvalue()


def json_lines(rows):
    return "".join(json.dumps(row, default=str) + "\n" for row in rows).encode()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


CONTENTS = {
    "csv": text().encode(),
    "utf-16": text().encode("utf-16"),
    "jsonl": json_lines(records()),
    "parquet": parquet(pa.Table.from_pylist(records()), row_group_size=25),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd, bz2.compress])
@pytest.mark.parametrize("form", CONTENTS)
def test_content_tells_the_format(tmp_path, form, pack):
    assert plain(read(saved(tmp_path, pack(CONTENTS[form]), "log"))) == expected()


@pytest.mark.parametrize(
    "content", [gzip.compress(CONTENTS["csv"]), zstd(CONTENTS["csv"]), CONTENTS["parquet"]], ids=len
)
def test_a_truncated_archive_is_refused(tmp_path, content):
    with pytest.raises(LogError, match=r"log.csv: .* truncated"):
        read(saved(tmp_path, content[:-9]), skip_bad_rows=True)


def test_bzip2_is_read_at_any_level(tmp_path):
    assert plain(read(saved(tmp_path, bz2.compress(CONTENTS["csv"], 1)))) == expected()


def test_files_match_by_name_and_come_in_natural_order(tmp_path):
    rows = records()
    backwards = [dict(reversed(row.items())) for row in rows[20:40]]
    saved(tmp_path, text(rows[:20]), "day_1.csv")
    saved(tmp_path, text(backwards, [f"{name.upper()} " for name in HEADER[::-1]]), "day_2.CSV")
    saved(tmp_path, gzip.compress(json_lines(rows[40:])), "day_10.jsonl.gz")
    for name in ("_SUCCESS", ".day_1.csv.crc", "README.txt", "plot.png"):
        saved(tmp_path, "no log", name)
    saved(tmp_path, "", "day_11.csv")
    assert plain(read(tmp_path)) == plain(read(tmp_path / "day_*")) == expected()
    assert read(tmp_path).skipped == {"empty files": 1}
    with pytest.raises(LogError, match="no such file"):
        read(tmp_path / "night_*")


def test_standard_input_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CONTENTS["csv"]))))
    assert plain(read("-")) == expected()
    assert not list(tmp_path.iterdir())


def test_an_endless_line_on_standard_input_is_refused_at_once(monkeypatch):
    stream = io.BytesIO(b"x" * (8 << 20))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(stream))
    with pytest.raises(LogError, match="standard input, line 1: the line is longer"):
        read("-")
    assert stream.tell() < 2 << 20


def test_a_pipe_is_read():
    out, into = os.pipe()
    os.write(into, CONTENTS["csv"])
    os.close(into)
    assert plain(read(f"/dev/fd/{out}")) == expected()
    os.close(out)


def test_logs_on_s3(s3_bucket):  # noqa: F811
    bucket = open_bucket(split_url(s3_bucket)[0])
    bucket.put("logs/1.csv.gz", gzip.compress(text(records()[:30]).encode()))
    bucket.put("logs/2.parquet", parquet(pa.Table.from_pylist(records()[30:])))
    bucket.put("logs/_SUCCESS", b"done")
    for urls in (["logs"], ["logs/"], ["logs/*"], ["logs/1.csv.gz", "logs/2.parquet"]):
        assert plain(read(*(f"{s3_bucket}/{url}" for url in urls))) == expected()
    with pytest.raises(LogError, match="no such object"):
        read(f"{s3_bucket}/logs/3.csv")


@pytest.mark.parametrize(
    ("cells", "texts"),
    [
        (
            pa.array([123.0, None, float("nan"), 1.5, 1e16]),
            ["123", None, None, "1.5", "1" + "0" * 16],
        ),
        (pa.array([0.1], pa.float32()), ["0.1"]),
        (pa.array([2**64 - 1], pa.uint64()), [str(2**64 - 1)]),
        (pa.array([Decimal(10**19 + 1)]), [str(10**19 + 1)]),
        (pa.array([True, None]), ["true", None]),
        (pa.array([b"ab", b"cd"]), ["ab", "cd"]),
        (pa.array(["a", None], pa.large_string()).dictionary_encode(), ["a", None]),
    ],
)
def test_typed_categories_are_the_text_of_a_csv_file(tmp_path, cells, texts):
    path = saved(tmp_path, parquet(pa.table({"x": cells})))
    assert plain(read(path, wanted=ReadSchema({"x": Kind.CATEGORY})))["x"] == texts


def test_single_precision_numbers_are_those_that_print(tmp_path):
    path = saved(tmp_path, parquet(pa.table({"x": pa.array([0.1, None], pa.float32())})))
    assert plain(read(path, wanted=ReadSchema({"x": Kind.NUMBER})))["x"] == [0.1, None]


@pytest.mark.parametrize("write", [json_lines, lambda rows: parquet(pa.Table.from_pylist(rows))])
def test_lists_are_bags_and_objects_are_columns(tmp_path, write):
    rows = [
        {"tags": tags, "user": {"age": 30}, "click": 1} for tags in (["a", "b"], None, [], ["c"])
    ]
    columns = plain(read(saved(tmp_path, write(rows))))
    assert columns["tags"] == [f"a{ITEM_SEPARATOR}b", None, None, "c"]
    assert columns["user.age"] == [30] * 4


@pytest.mark.parametrize("block_bytes", [64, 1 << 20])
def test_json_keys_come_go_and_change_type(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(blocks, "HEAD_BYTES", block_bytes)
    ids = [7, "007", 12345678901234567890, 2**53 + 1, 123.0, True, None, "2026-03-09T00:00:00"]
    rows = [{"id": each, "tags": ["a"], "click": 0} for each in ids]
    rows.append({"ID": 1, "tags": "b", "late": "2.5", "click": "yes"})
    columns = plain(read(saved(tmp_path, json_lines(rows))))
    assert columns["id"] == [*map(str, ids[:4]), "123", "true", None, ids[-1], "1"]
    assert columns["tags"] == ["a"] * 8 + ["b"]
    assert columns["late"] == [None] * 8 + [2.5]


@pytest.mark.parametrize(
    "line", ['{"click": 1', "null", '{"click": 1} {"click": 0}', '{"a": "\\ud800"}', "[" * 9999]
)
def test_a_bad_json_line_is_placed_or_skipped(tmp_path, line):
    path = saved(tmp_path, f'{{"click": 1}}\n\n{line}\n{{"click": 0}}\n')
    with pytest.raises(LogError, match="line 3: the line"):
        read(path)
    assert plain(read(path, skip_bad_rows=True)) == {"clicks": [1, 0]}


@pytest.mark.parametrize(
    ("line", "count", "message"),
    [
        ('{{"user": {{"k{}": 1}}}}', 10_001, "10,001 columns"),
        ('{{"k{}": 1}}', 5000, "5,000 different keys"),
        ('{{"a": ' + "[" * 17 + "]" * 17 + "}}", 1, "nests deeper"),
    ],
)
def test_json_that_would_swell_is_refused(tmp_path, line, count, message):
    with pytest.raises(LogError, match=message):
        read(saved(tmp_path, "\n".join(map(line.format, range(count)))))


@pytest.mark.parametrize(
    "make",
    [list, pd.DataFrame, pa.Table.from_pylist, lambda rows: pd.DataFrame(rows).to_dict("list")],
)
def test_frames(make):
    log = log_of_frame(make(records()))
    assert plain(Batch.concat(list(log.read(everything(log))))) == expected()


def test_a_frame_with_gaps_and_mixed_types():
    frame = pd.DataFrame({"gaps": [123, None, 7], "mixed": [10**20, pd.NA, "a"]})
    batch = log_of_frame(frame).sample(ReadSchema(dict.fromkeys(frame, Kind.CATEGORY)), 9)
    assert plain(batch) == {"gaps": ["123", None, "7"], "mixed": [str(10**20), None, "a"]}


def test_a_matrix_has_numbered_columns():
    log = log_of_frame(np.arange(6.0).reshape(3, 2))
    assert (log.columns, log.has_header) == (("c1", "c2"), False)
    assert values(log.sample(ReadSchema({"c2": Kind.NUMBER}), 9).columns["c2"]) == [1, 3, 5]


def test_a_fingerprint_follows_content_not_name(tmp_path):
    contents = {"a": text(), "b": text(), "c": text().replace("US", "UK")}
    inputs = open_log([saved(tmp_path, each, name) for name, each in contents.items()]).inputs()
    assert inputs[0]["fingerprint"] == inputs[1]["fingerprint"] != inputs[2]["fingerprint"]
