"""Segments that reach the folder after later requests were learnt."""

import gzip
import re
import shutil
from unittest.mock import patch

import pytest

from clickrank.feedback.join import join
from tests.learning.conftest import START


@pytest.fixture
def elsewhere(site, tmp_path):
    """The folder of a machine that served 2,000 rows, in the minute that the site has learnt."""
    site.serve(1000)
    shutil.move(site.log, tmp_path / "elsewhere")
    site.now = START
    site.serve(), site.serve()
    assert site.learn().json["rows"] == 2000
    return tmp_path / "elsewhere"


def ship(folder, site, stream="", share=1.0):
    for path in folder.glob(f"{stream}*"):
        content = path.read_bytes()
        (site.log / path.name).write_bytes(content[: int(share * len(content))])


def test_late_segments_are_learnt_once(site, elsewhere):
    ship(elsewhere, site)
    assert site.learn().json["rows"] == 2000
    assert not any("Lost" in note for note in site.store.load().card["notes"])
    (site.log / "old").mkdir()
    for path in site.log.glob("*.jsonl"):
        (site.log / "old" / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert site.learn().json["waiting_rows"] == 0
    rows = site.serve()
    assert site.learn().json["rows"] == rows
    assert site.learnt_rows() == site.learn("--refit").json["rows"] == 5000


@pytest.mark.parametrize(("first", "share"), [("events", 0.5), ("ranks", 0)])
def test_segments_may_come_in_parts_and_in_any_order(site, elsewhere, first, share):
    ship(elsewhere, site, share=share)
    ship(elsewhere, site, first)
    site.serve()
    assert 1000 <= site.learn().json["rows"] < 3000
    ship(elsewhere, site)
    site.learn()
    assert site.learnt_rows() == 5000


def test_a_segment_that_comes_in_during_a_round_is_learnt_whole(site, elsewhere):
    def join_after_shipping(*arguments):
        ship(elsewhere, site)
        return join(*arguments)

    rows = site.serve()
    with patch("clickrank.learning.round.join", join_after_shipping):
        assert site.learn().json["rows"] == rows + 2000
    assert site.learn().json["waiting_rows"] == 0


def test_a_segment_that_was_copied_to_two_places_counts_once(site, elsewhere):
    ship(elsewhere, site, share=0.5)
    shutil.copytree(elsewhere, site.log / "again")
    assert site.learn("--assume-shown", 2).json["rows"] == 2000


@pytest.mark.parametrize("in_a_new_segment", [False, True])
def test_clicks_that_come_in_after_their_requests_were_learnt_are_counted_once(
    site, in_a_new_segment
):
    site.serve(2000)
    (path,) = site.log.glob("events*")
    header, *lines = path.read_text().splitlines(keepends=True)
    late = [line for line in lines if '"click"' in line][:25]
    path.write_text("".join([header, *(line for line in lines if line not in late)]))
    site.learn()
    if in_a_new_segment:
        path.with_stem(f"{path.stem}b").write_text("".join([header, *late]))
    else:
        path.write_text(path.read_text() + "".join(late))
    site.serve()
    assert "Lost: 25 clicks" in site.run("learn", site.log).out
    site.serve()
    assert "Lost" not in site.run("learn", site.log).out


def test_a_rollback_rewinds_late_segments_too(site, elsewhere):
    ship(elsewhere, site)
    site.learn()
    site.run("rollback")
    assert site.learn().json["rows"] == 2000


def test_late_log_is_kept_until_it_is_learnt_and_not_learnt_again_if_it_returns(site, elsewhere):
    site.serve()
    site.learn()
    ship(elsewhere, site, "events")
    site.learn("--keep-days", 0)
    ship(elsewhere, site, "ranks")
    assert site.learn("--keep-days", 0).json["rows"] == 2000
    site.serve()
    site.learn("--keep-days", 0)
    assert not any((site.log / path.name).exists() for path in elsewhere.iterdir())
    ship(elsewhere, site)
    rows = site.serve()
    assert site.learn().json["rows"] == rows


def test_bad_late_log_can_be_passed_over(site, elsewhere):
    site.now, now = START, site.now
    site.serve(level=0)
    site.now = now
    site.learn("--skip-until", re.search(r"--skip-until (\S+)", site.learn().json["message"])[1])
    rows = site.serve()
    assert site.learn().json["rows"] == rows


def test_a_card_holds_only_the_segments_of_the_last_week(site, elsewhere):
    site.now += 8 * 86_400
    rows = site.serve()
    site.learn()
    assert len(site.store.load().card["recent_log"]["segments"]) == 2
    site.serve()
    assert site.learn().json["rows"] == rows
