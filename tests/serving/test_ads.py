import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from clickrank.errors import LogError, RequestError
from clickrank.serving.ads import reader
from clickrank.serving.reloading import ad_watcher
from clickrank.serving.runtime import ModelRuntime
from tests.servers import ADS, trained


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ads.csv"


def table_of(path, content, for_journal=False):
    path.write_text(content)
    return reader.read_ads(path, trained().model, for_journal)


def ranking(table, **request):
    return ModelRuntime(trained().model, table).rank(request, 0).reply


def test_the_id_column_is_found_as_in_training(path):
    assert list(table_of(path, "Ad ID,Price\n a1 ,2\né,3\n").ids) == [b"a1", "é".encode()]


@pytest.mark.parametrize("row", ["1,about 120", "1,2,3"])
def test_a_bad_row_gets_advice_that_serve_can_follow(path, row):
    with pytest.raises(LogError, match="mend the row, or remove it"):
        table_of(path, f"ad_id,price\n2,1\n3,1\n{row}\n")


@pytest.mark.parametrize(
    ("last", "ads"), [("Total,,9", 2), ("Grand total,all,3.5", 2), ("total,fuel,1", 3)]
)
def test_a_row_of_totals_is_no_ad_but_an_ad_may_have_that_name(path, last, ads):
    assert len(table_of(path, f"ad_id,topic,bid\na1,cars,1.5\na2,golf,2\n{last}\n").ids) == ads


def test_every_column_is_kept(path):
    columns = table_of(path, ADS).columns
    assert list(columns) == ["ad_id", "topic", "price", "bid", "colour"]
    assert [text or "" for text in columns["colour"].to_pylist()] == ["red", "", "blue", "red"]
    np.testing.assert_array_equal(columns["price"], [2, 3.5, np.nan, 9])


def test_blocks_give_what_one_go_does(path, monkeypatch):
    tags = ['"[""cats"",""golf""]"', "", '"[""food""]"']
    rows = "".join(f"{ad},t{ad % 2},{ad / 2},{tags[ad % 3]}\n" for ad in range(11))
    content = "ad_id,topic,price,tags\n" + rows
    whole = ranking(table_of(path, content))["ranked"]
    monkeypatch.setattr(reader, "BLOCK_ROWS", 2)
    table = table_of(path, content, for_journal=True)
    assert ranking(table)["ranked"] == whole
    assert ranking(table, candidates=[10])["ranked"][0]["id"] == 10
    assert [table.features(row)["tags"] for row in (1, 2)] == [b"", b"\x1ffood"]
    for repeat in ("3", "10"):
        with pytest.raises(LogError, match=f"'{repeat}.0' has two rows"):
            table_of(path, f"{content}{repeat}.0,t1,1,\n")


def test_a_reply_holds_at_most_ten_thousand_ads(path):
    table = table_of(path, "ad_id,price\n" + "".join(f"a{ad},1\n" for ad in range(10_001)))
    for request in ({}, {"top_k": 10_001}, {"min_score": 0}):
        with pytest.raises(RequestError, match="10,001 ads") as error:
            ranking(table, **request)
        assert error.value.place == ("top_k",)
    assert len(ranking(table, top_k=10_000)["ranked"]) == 10_000
    assert ranking(table, min_score=1)["ranked"] == []


def test_a_reply_lists_at_most_ten_thousand_skipped_ads(path):
    table = table_of(path, "ad_id,bid\n" + "".join(f"a{ad},\n" for ad in range(10_001)) + "b,1\n")
    reply = ranking(table)
    assert [ad["id"] for ad in reply["ranked"]] == ["b"] and len(reply["skipped"]) == 10_000


def test_a_file_is_read_only_once_it_has_held_still(path, tmp_path, monkeypatch):
    watcher = ad_watcher.AdWatcher(path, tmp_path, for_journal=False)

    def is_due(seconds):
        monkeypatch.setattr(ad_watcher, "time", SimpleNamespace(monotonic=lambda: seconds))
        return watcher.has_changed()

    path.write_text("ad_id,bid\n7,1")
    assert not any(map(is_due, [10, 10.3, 10.9]))
    path.write_text("ad_id,bid\n7,12.5\n")
    assert list(map(is_due, [11, 11.9, 12])) == [False, False, True]
    assert watcher.reload(trained().model).bids.tolist() == [12.5]
    assert not is_due(20)


def test_a_file_written_in_place_is_read_only_once_it_is_closed(path, tmp_path, monkeypatch):
    monkeypatch.setattr(ad_watcher, "STILL_SECONDS", 0)
    path.write_text("ad_id,bid\n7,1\n")
    watcher = ad_watcher.AdWatcher(path, tmp_path, for_journal=False)
    watcher.table(trained().model)
    with path.open("w") as file:
        print("ad_id,bid\n7,2", file=file, flush=True)
        assert not watcher.has_changed() and not watcher.has_changed()
        print("8,3", file=file)
    assert watcher.has_changed() and watcher.reload(trained().model).bids.tolist() == [2, 3]
    with path.open("a") as abandoned:
        print("9,", file=abandoned, flush=True)
        (tmp_path / "new.csv").write_text("ad_id,bid\n7,4\n")
        (tmp_path / "new.csv").replace(path)
        assert watcher.has_changed() and watcher.reload(trained().model).bids.tolist() == [4]


def test_a_copy_during_which_the_file_changed_is_thrown_away(path, tmp_path, monkeypatch):
    def copy_then_finish(source, target, copy=shutil.copyfile):
        copy(source, target)
        path.write_text("ad_id,bid\n7,12.5\n")

    path.write_text("ad_id,bid\n7,1")
    monkeypatch.setattr(shutil, "copyfile", copy_then_finish)
    with pytest.raises(LogError, match="is being written"):
        ad_watcher.AdWatcher(path, tmp_path, for_journal=False).table(trained().model)
    assert list(tmp_path.iterdir()) == [path]
