import json
import re
import signal
import time
from unittest.mock import patch

import pytest

from clickrank.errors import TransientError
from clickrank.feedback.options import MICROSECONDS, moment_text
from clickrank.learning import loop
from clickrank.learning.loop import Loop, Status
from clickrank.learning.options import LearnOptions
from clickrank.store import Store


def now_of(site):
    return moment_text(round(site.now * MICROSECONDS))


def unattended(site):
    return Loop(site.log, site.store, LearnOptions()).turn(unattended=True).status


def test_each_round_learns_what_is_new(site):
    assert (site.learn().code, site.learn().json["rows"]) == (0, 0)
    backlog = site.serve() + site.serve()
    first = site.learn().json
    assert (first["rows"], first["live"], first["version"]) == (backlog, True, site.store.live())
    assert first["learnt_until"] == site.store.load().card["learnt_until"]
    assert first["versions"][0]["calibration"] == pytest.approx(1, abs=0.15)
    assert site.learn().json["rows"] == 0 and site.store.live() == first["version"]
    site.now += 86_400
    rows = site.serve(context=lambda _time: {"device": "phone"})
    out = site.run("learn", site.log).out
    assert "calibration" in out and "--refit" in out and "resume" not in out
    assert site.learnt_rows() == backlog + rows


def test_it_waits_for_a_hundred_expected_clicks_and_for_open_windows(site):
    few = site.serve(150)
    ended = site.learn()
    assert (ended.code, ended.json["rows"], ended.json["waiting_rows"]) == (0, 0, few)
    more = site.serve(150)
    site.now = time.time() - 600
    site.serve()
    assert site.learn().json["rows"] == few + more


def test_it_says_what_the_window_keeps_out(site):
    site.serve(2000)
    assert re.search(r"Left out: [\d,]+ events", site.run("learn", site.log, "--window", 30).out)
    site.now = time.time() - 600
    site.serve()
    assert "--window" in site.run("learn", site.log, "--window", 3600).out


@pytest.mark.parametrize("level", [0, 0.3])
def test_a_log_that_lost_its_clicks_is_held_until_it_is_skipped(site, level):
    live = site.store.live()
    site.serve(level=level)
    ended, end = site.learn(), now_of(site)
    assert (ended.code, ended.json["live"], site.store.live()) == (3, False, live)
    assert "--skip-until" in ended.json["message"]
    rows = site.serve()
    assert site.learn("--skip-until", end).json["learnt_until"] == end
    assert site.learn().json["rows"] == site.learnt_rows() == rows
    assert site.learn("--refit").json["rows"] == rows


def test_the_way_on_that_is_named_spares_the_good_days_after_a_bad_one(site):
    site.serve(level=0.3)
    site.now += 86_400
    rows = site.serve()
    message = site.learn().json["message"]
    assert re.search(r"--max-shift \d", message)
    site.learn("--skip-until", re.search(r"--skip-until (\S+)", message)[1])
    assert site.learn().json["rows"] == rows


def test_a_resume_by_hand_remembers_what_was_skipped(site, cli):
    site.serve(level=0.3)
    end, path = now_of(site), site.log.parent / "rows.parquet"
    site.learn("--skip-until", end)
    rows = site.serve()
    cli("join", site.log, "-o", path, "--since", end)
    assert site.run("train", path, "--resume", "--promote").code == 0
    assert site.learn("--refit").json["rows"] == rows


def test_held_rounds_keep_one_version_which_can_be_promoted(site):
    rows = site.serve()
    site.learn()
    good = [listed.version for listed in site.store.versions()]
    for _ in range(3):
        rows += site.serve(level=0.3)
        site.now += 3.5 * 86_400
        held = site.learn("--keep", 1, "--keep-days", 0).json["version"]
    assert {listed.version for listed in site.store.versions()} == {*good, held}
    site.run("promote", held)
    assert site.learn().json["rows"] == 0 and site.learnt_rows() == rows


@pytest.mark.parametrize("step", ["publish", "promote_if", "prune"])
def test_an_interrupted_round_loses_and_repeats_nothing(site, step):
    rows = site.serve()
    with patch.object(Store, step, side_effect=SystemExit(137)):
        assert site.learn().code == 137
    rows += site.serve()
    assert site.learn().code == 0 and site.learnt_rows() == rows


def test_of_two_at_once_one_goes_live(site):
    rows, run_round = site.serve(), loop.run_round

    def overtaken(*arguments):
        made = run_round(*arguments)
        with patch.object(loop, "run_round", run_round):
            assert site.learn().code == 0
        return made

    with patch.object(loop, "run_round", overtaken):
        ended = site.learn()
    assert (ended.code, ended.json["status"]) == (3, "overtaken")
    assert site.learn().json["rows"] == 0 and site.learnt_rows() == rows


@pytest.mark.parametrize("way_on", ["learn", "skip", "promote", "trial"])
def test_a_rollback_rewinds_and_pauses(site, way_on):
    undone = site.serve()
    site.learn()
    site.run("rollback")
    assert unattended(site) is Status.PAUSED
    ways = {
        "learn": ("learn", site.log),
        "skip": ("learn", site.log, "--skip-until", now_of(site)),
        "promote": ("promote", site.store.live()),
        "trial": ("promote", site.store.live(), "--share", 0.1),
    }
    assert site.run(*ways[way_on]).code == 0
    rows = site.serve()
    assert unattended(site) is Status.LEARNT
    assert site.learnt_rows() == rows + (0 if way_on == "skip" else undone)


def test_an_ignored_column_stays_out_and_a_refit_takes_in_the_others(site, cli):
    def context(at):
        return {"budget": str(int(at * 7) % 4), "device": "ab"[int(at * 1000) % 2]}

    site.serve(context=context)
    assert site.learn("--ignore", "Budget").code == 0
    for _ in range(2):
        site.serve(context=context)
        ended = site.learn("--refit")
        assert ended.code == 0, ended.out
        recipe = site.store.load().recipe
        assert not recipe.field("budget") and (recipe.field("device") or "device" in recipe.ignored)
    assert site.learn().json["rows"] == 0
    rows = site.log.parent / "rows.csv"
    assert "bugdet" in cli("join", site.log, "-o", rows, "--ignore", "budget,bugdet").err
    assert "budget" not in rows.read_text() and "device" in rows.read_text()


def test_ignoring_a_field_of_the_live_version_takes_a_refit(site):
    site.serve(2000)
    assert "--refit" in site.learn("--ignore", "site").err
    assert site.learn("--ignore", "site", "--refit").code == 0
    assert not site.store.load().recipe.field("site")


def test_log_is_deleted_only_once_a_rollback_would_not_need_it(site):
    def hours():
        return sorted({path.name.split("-")[1][-2:] for path in site.log.iterdir()})

    for _ in range(3):
        site.serve()
    site.learn("--keep-days", 0)
    rows = site.serve()
    site.learn()
    site.learn("--keep-days", 100_000)
    assert hours() == ["12", "13", "14", "15"]
    site.learn("--keep-days", 0)
    assert hours() == ["13", "14", "15"]
    site.run("rollback")
    assert site.learn().json["rows"] == rows


def test_every_retries_a_fault_and_ends_on_sigterm(site):
    rows, turn, handler = site.serve(), Loop.turn, signal.getsignal(signal.SIGTERM)
    steps = iter([TransientError("S3 is busy."), None, None, signal.SIGTERM])

    def eventful(self, unattended):
        if isinstance(step := next(steps), Exception):
            raise step
        return signal.raise_signal(step) if step else turn(self, unattended)

    with patch.object(Loop, "turn", eventful):
        ended = site.learn("--every", 0.01)
    signal.signal(signal.SIGTERM, handler)
    assert ended.code == 0 and "S3 is busy" in ended.err
    assert [json.loads(line)["rows"] for line in ended.out.splitlines()] == [rows, 0]


@pytest.mark.parametrize(
    "option",
    ["--every=0", "--window=-1", "--keep-days=nan", "--max-shift=-1", "--skip-until=2999-01-01"],
)
def test_a_senseless_option_is_refused_at_once(site, option):
    ended = site.learn(option)
    assert ended.code == 2 and option.split("=")[0] in ended.err
