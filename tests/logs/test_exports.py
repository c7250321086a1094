"""Other programs' ways to quote, to lay out a table and to pack one."""

import csv
import json
import resource
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clickrank.buckets import open_bucket, split_url
from clickrank.errors import LogError
from clickrank.logs import ReadOptions, ReadSchema, open_log, table_writer
from clickrank.logs.formats import text as blocks
from tests.logs.forms import plain, read, saved
from tests.s3 import s3_bucket, s3_server  # noqa: F401

WORDS = ["spade", "rake", "water can"] * 100


def cells(*paths, shards=1, **options):
    with open_log(paths, ReadOptions(**options)) as log:
        batches = (
            b for part in log.shards(shards) for b in part.read(ReadSchema({}, keep_raw=True))
        )
        return pa.concat_tables(batch.raw for batch in batches).to_pydict()


def unquoted(queries, delimiter="\t", order=("ad", "query", "click")):
    rows = [{"ad": f"a{n % 7}", "query": each, "click": n % 2} for n, each in enumerate(queries)]
    lines = [order, *([str(row[name]) for name in order] for row in rows)]
    return "".join(delimiter.join(line) + "\n" for line in lines)


@pytest.mark.parametrize(
    "order", [("query", "click"), ("ad", "query", "click"), ("click", "query")]
)
@pytest.mark.parametrize("before", [0, 3, 300])
@pytest.mark.parametrize(
    "odd", [['"hose'], ['"hose', 'hose 25"'], ['"hose', "x", '25"'] * 40, ['"big" sale', '"']]
)
def test_stray_quotes_between_tabs_are_characters(tmp_path, order, before, odd):
    queries = WORDS[:before] + odd + WORDS[:5]
    assert cells(saved(tmp_path, unquoted(queries, order=order)))["query"] == queries


def test_stray_quotes_cost_no_shard_a_row(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200)
    queries = ['"hose', "rake", '25"'] * 200
    assert cells(saved(tmp_path, unquoted(queries)), shards=9)["query"] == queries


def test_stray_quotes_between_commas_need_the_option(tmp_path):
    queries = [*WORDS[:9], '"hose', "rake", '25"', '"a"']
    path = saved(tmp_path, unquoted(queries, ","))
    with pytest.raises(LogError, match=r"line 11: .*--quotes none"):
        cells(path)
    assert cells(path, quotes="none")["query"] == queries
    assert len(cells(path, quotes="double")["query"]) == 11


def test_quoted_line_breaks_between_tabs_stay(tmp_path):
    path = saved(tmp_path, 'click\tquery\n1\t"a\nb"\n0\t"c\td"\n1\t"e ""f"""\n')
    assert cells(path)["query"] == ["a\nb", "c\td", 'e "f"']


@pytest.mark.parametrize("before", [0, 300])
def test_backslashes_escape_quotes(tmp_path, before):
    odd = [r'"The \"big\", red sale"', r'"5\""', r'"a\\b \"c\""']
    found = cells(saved(tmp_path, unquoted(WORDS[:before] + odd + WORDS[:5], ",")))["query"]
    assert found[before:-5] == ['The "big", red sale', '5"', 'a\\b "c"']


def test_a_backslash_may_end_a_field_in_the_usual_quotes(tmp_path):
    assert cells(saved(tmp_path, unquoted(['"C:\\"', "x"], ",")))["query"] == ["C:\\", "x"]


def test_hive_text_in_partitions(tmp_path):
    (tmp_path / "device=phone").mkdir()
    saved(tmp_path / "device=phone", "a\x012.5\x010\nb\x01\\N\x011\n" * 9, name="000000_0")
    found = plain(read(tmp_path))
    assert (found["c2"], found["clicks"]) == ([2.5, None] * 9, [0, 1] * 9)
    assert found["device"] == ["phone"] * 18


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("-1 |ad a1 |ctx phone price:13.5", "Vowpal Wabbit"),
        ("1 2.0 'tag|ad a1", "Vowpal Wabbit"),
        ("1 | price:.23 age:5", "Vowpal Wabbit"),
        ("0 | red phone", "Vowpal Wabbit"),
        ("0 1:13.5 2:1.302", "LIBSVM"),
        ("+1 qid:3 7:1", "LIBSVM"),
        ("1 0:12:1 1:40:1", "LIBSVM"),
    ],
)
def test_other_learners_formats_are_named(tmp_path, line, name):
    with pytest.raises(LogError, match=name):
        cells(saved(tmp_path, f"{line}\n" * 20))


@pytest.mark.parametrize("line", ["1 | New York | 12:30 | a", "1|New York|a|b", "1\t12:30\ta\tb"])
def test_tables_that_resemble_them_are_read(tmp_path, line):
    assert len(cells(saved(tmp_path, f"{line}\n" * 20))) == 4


def test_a_json_array(tmp_path):
    rows = [{"ad": f"a\n],{n}", "id": 10**20 + n, "click": n % 2} for n in range(5)]
    lines = saved(tmp_path, "\n".join(map(json.dumps, rows)), name="log.jsonl")
    assert cells(saved(tmp_path, json.dumps(rows, indent=2))) == cells(lines)


def test_lists_of_keys_and_values_are_objects(tmp_path):
    ad, bid = {"key": "ad", "value": {"text": "a"}}, {"value": {"number": 2.5}, "key": "bid"}
    rows = [{"p": pairs, "click": n % 2} for n, pairs in enumerate([[ad], [], [bid, ad], None])]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "log.parquet")
    for path in (tmp_path / "log.parquet", saved(tmp_path, "\n".join(map(json.dumps, rows)))):
        found = plain(read(path))
        assert found["p.ad.text"] == ["a", None, "a", None]
        assert found["p.bid.number"] == [None, None, 2.5, None]
        assert "p" not in found


def workbook(path, **sheets):
    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
    links = "".join(
        f'<Relationship Id="{name}" Type="a/worksheet" Target="worksheets/{name}.xml"/>'
        for name in sheets
    )
    main = '<Relationship Id="w" Type="a/relationships/officeDocument" Target="xl/workbook.xml"/>'
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("_rels/.rels", f"<Relationships>{main}</Relationships>")
        book.writestr("xl/workbook.xml", f"<workbook><sheets>{listed}</sheets></workbook>")
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            content = f"<worksheet><sheetData>{data}</sheetData></worksheet>"
            book.writestr(f"xl/worksheets/{name}.xml", content)
    return path


def test_a_workbook_is_read_as_its_csv(tmp_path):
    rows = [["Ad report"], ["ad", "price", "click"], ["007", 1.234, 1], ["a, b", 3, 0]]
    wanted = {"ad": ["007", "a, b"], "price": ["1.234", "3"], "click": ["1", "0"]}
    assert cells(workbook(tmp_path / "one.xlsx", Empty=[], Ads=rows)) == wanted
    several = workbook(tmp_path / "two.xlsx", May=rows[:3], June=rows)
    with pytest.raises(LogError, match="--sheet with one of 'May', 'June'"):
        cells(several)
    assert cells(several, sheet="June") == wanted


def test_a_folder_gives_its_workbooks_unless_one_was_also_exported(tmp_path):
    workbook(tmp_path / "1.xlsx", Ads=[["ad", "click"], ["a", 1]])
    (tmp_path / "2.csv").write_text("ad,click\nb,0\n")
    assert cells(tmp_path)["ad"] == ["a", "b"]
    (tmp_path / "1.csv").write_text("ad,click\na,1\n")
    with pytest.raises(LogError, match=r"1\.xlsx and .*1\.csv may hold the same rows"):
        cells(tmp_path)


def parquet(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def test_partitions_are_columns(tmp_path):
    parquet(tmp_path / "city=S%C3%A3o%2FP/ad=x/0.parquet", ad=["own"], click=[1])
    parquet(tmp_path / "city=__HIVE_DEFAULT_PARTITION__/ad=y/0.parquet", click=[0])
    assert cells(tmp_path) == {"ad": ["own", "y"], "click": [1, 0], "city": ["São/P", None]}


def test_partitions_and_delta_tables_in_s3(tmp_path, s3_bucket):  # noqa: F811
    client = open_bucket(split_url(s3_bucket)[0])
    for name in ("old", "new"):
        parquet(tmp_path / name, ad=[name])
        client.put(f"t/day=1/{name}.parquet", tmp_path / name)
    assert cells(f"{s3_bucket}/t") == {"ad": ["new", "old"], "day": ["1", "1"]}
    client.put(f"t/_delta_log/{0:020}.json", b'{"add": {"path": "day=1/new.parquet"}}')
    assert cells(f"{s3_bucket}/t") == {"ad": ["new"], "day": ["1"]}


def test_a_delta_table_is_its_live_files(tmp_path):
    for name in ("old", "new one", "uncommitted"):
        parquet(tmp_path / f"day=1/{name}.parquet", ad=[name])
    old, new = {"path": "day=1/old.parquet"}, {"path": "day=1/new%20one.parquet"}
    (log := tmp_path / "_delta_log").mkdir()
    for number, actions in enumerate([[{"add": old}], [{"add": new}, {"remove": old}]]):
        (log / f"{number:020}.json").write_text("\n".join(map(json.dumps, actions)))
    assert cells(tmp_path) == cells(tmp_path / "*/*.parquet") == {"ad": ["new one"], "day": ["1"]}
    (log / f"{0:020}.json").unlink()
    with pytest.raises(LogError, match="_delta_log"):
        cells(tmp_path)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_formulas_stay_text_and_come_back(tmp_path, name):
    formulas = ["=1+1", "+a", "-1+2", "@x", "\tx", "\r=1", "-", '=A("b",\n1)', "'=1", "''@", "'-5"]
    others = ["-5", "+1.5", "-1e-3", "-1,5", "'tis", "'", "a=b", None]
    table = {"=name": formulas + others, "'+n": ["1"] * len(formulas + others)}
    with table_writer(tmp_path / name) as writer:
        writer.write(pa.table(table))
    with (tmp_path / name).open(newline="") as stream:
        written = [row[0] for row in csv.reader(stream, delimiter="," if "csv" in name else "\t")]
    assert written == [f"'{each}" for each in ["=name", *formulas]] + [
        each or "" for each in others
    ]
    assert cells(tmp_path / name) == table


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl.gz", "out.csv.zst", "out.parquet"])
def test_a_failed_write_names_its_file(tmp_path, name):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with (
            pytest.raises(OSError, match=f"cannot write .*{name}: .*too large"),
            table_writer(tmp_path / name) as writer,
        ):
            writer.write(pa.table({"n": range(10_000)}))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())
