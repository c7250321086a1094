import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clickrank.columns import Kind
from clickrank.logs import Batch, Outcome, ReadSchema, open_log
from clickrank.logs import totals as totals_module
from clickrank.logs.formats import text

HEADER = ["Device", "Ad", "Impr.", "Clicks"]
DEVICES = ["Phones", "Desktops", "Tablets"]
SCHEMA = ReadSchema({"Ad": Kind.CATEGORY}, Outcome("Clicks", "Impr."))


def ads(seed=0, most=3000, count=10):
    random = np.random.default_rng(seed)
    shown = iter(random.integers(1, most, 3 * count).tolist())
    rows = [[device, f"ad {ad}", next(shown)] for device in DEVICES for ad in range(count)]
    return [[*row, int(random.binomial(row[2], 0.05))] for row in rows]


def total(device, ad, rows, times=1):
    return [device, ad, times * sum(row[2] for row in rows), times * sum(row[3] for row in rows)]


ROWS = ads()
SEGMENTS = {device: [row for row in ROWS if row[0] == device] for device in DEVICES}
WITH_TOTALS = {
    "google": [
        *ROWS,
        total("Total: Ads", " --", ROWS),
        total("Total: Account", " --", ROWS, 7),
        total("Total: Video", " --", ROWS, 0),
    ],
    "segments": [*ROWS, *(total(d, "Gesamt: Konto", rows, 2) for d, rows in SEGMENTS.items())],
    "nameless on top": [total("", "", ROWS), *ROWS],
    "nameless and larger": [total("", "", ROWS, 2), *ROWS],
    "in the middle": [*ROWS[:7], total("All", "Total", ROWS), *ROWS[7:]],
    "unknown language": [*ROWS, total("Kokku: read", "-", ROWS), total("Kokku: x", "-", ROWS, 3)],
    "unknown word": [*ROWS, total("Kõik", "Kokku", ROWS)],
    "unknown word by segment": [*ROWS, *(total(d, "Kokku", rows) for d, rows in SEGMENTS.items())],
    "pivot": [
        *(row for d, rows in SEGMENTS.items() for row in [*rows, total(f"{d} Total", "", rows)]),
        total("Grand Total", "", ROWS),
    ],
    "subtotals above": [
        total("", "", ROWS),
        *(row for d, rows in SEGMENTS.items() for row in [total(d, "", rows), *rows]),
    ],
    "units": [["", "", "count", "count"], *ROWS],
    "footer": [*ROWS, [], ["All figures are estimates"]],
    "padded footer": [*ROWS, ["All figures are estimates", "", "", ""]],
}
ONLY_DATA = {
    "gym": [*ROWS, ["Phones", "Total Gym", 500, 20]],
    "gym that adds up": [*ROWS, total("Phones", "Total Gym", ROWS[-2:])],
    "advertiser": [*ROWS, *([device, "Total", 500, 20] for device in DEVICES)],
    "title": [*ROWS[:5], ["Phones", "Total: the gym", 500, 20], *ROWS[5:]],
    "sum of a segment": [*ROWS, total("Tablets", "ad 99", SEGMENTS["Tablets"])],
    "sum of a few": [*ROWS[:2], total("Phones", "ad 99", ROWS[:2])],
    "nameless ad": [*ROWS, ["Phones", "", 500, 20]],
    "small counts": ads(most=4, count=500),
}


def saved(tmp_path, rows):
    path = tmp_path / "report.csv"
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [HEADER, *rows]))
    return path


def figures(path, shards=1):
    with open_log([path]) as log:
        batch = Batch.concat([batch for part in log.shards(shards) for batch in part.read(SCHEMA)])
    return [len(batch), batch.trials.sum(), batch.clicks.sum()]


def expected(rows):
    return [len(rows), *total("", "", rows)[2:]]


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("form", WITH_TOTALS)
def test_only_the_data_is_read(tmp_path, form, shards):
    assert figures(saved(tmp_path, WITH_TOTALS[form]), shards) == expected(ROWS)


@pytest.mark.parametrize("form", ONLY_DATA)
def test_rows_that_resemble_totals_stay(tmp_path, form):
    assert figures(saved(tmp_path, ONLY_DATA[form])) == expected(ONLY_DATA[form])


def test_typed_files_have_totals_too(tmp_path):
    rows = [dict(zip(HEADER, row, strict=True)) for row in WITH_TOTALS["google"]]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "report.parquet", row_group_size=8)
    assert figures(tmp_path / "report.parquet") == expected(ROWS)


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(totals_module, "SUMMED_BYTES", 0)
    monkeypatch.setattr(totals_module, "END_BYTES", 150)
    monkeypatch.setattr(totals_module, "STRETCH_ROWS", 60)
    monkeypatch.setattr(text, "BLOCK_BYTES", 512)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_large_report_has_its_ends_looked_at(tmp_path, large, pack):
    path = saved(tmp_path, [total("", "", ROWS), *WITH_TOTALS["google"]])
    path.write_bytes(pack(path.read_bytes()))
    assert figures(path) == expected(ROWS)


@pytest.mark.parametrize("above", [False, True])
@pytest.mark.parametrize("group_rows", [7, 150])
@pytest.mark.parametrize("name", ["Total", "", "Kokku"])
def test_a_large_report_has_subtotals_at_any_depth(tmp_path, large, name, group_rows, above):
    def summed(lines, device, ad, rows):
        return [total(device, ad, rows), *lines] if above else [*lines, total(device, ad, rows)]

    data, lines = ads(count=300), []
    for device in DEVICES:
        rows = [row for row in data if row[0] == device]
        groups = [rows[first : first + group_rows] for first in range(0, len(rows), group_rows)]
        inner = [line for group in groups for line in summed(group, device, name, group)]
        lines += summed(inner, f"{device} Total", "", rows)
    assert figures(saved(tmp_path, lines), shards=2) == expected(data)


@pytest.mark.parametrize("form", ONLY_DATA)
def test_rows_that_resemble_totals_stay_in_a_large_report(tmp_path, large, form):
    rows = [*ads(1, count=40), *ONLY_DATA[form], *ads(2, count=40)]
    assert figures(saved(tmp_path, rows)) == expected(rows)


@pytest.mark.parametrize("first", ["a9,,False", "a9,,"])
def test_a_first_row_without_numbers_need_not_hold_units(tmp_path, first):
    (tmp_path / "log.csv").write_text(f"ad_id,price,click\n{first}\n7,1.5,True\n8,2.5,False\n")
    log = open_log([tmp_path / "log.csv"])
    assert sum(log.read(ReadSchema({"ad_id": Kind.CATEGORY}), len)) == 3
