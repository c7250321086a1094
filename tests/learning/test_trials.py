from unittest.mock import patch

import pytest

from clickrank.feedback.options import MICROSECONDS, moment_text
from clickrank.learning import loop


@pytest.fixture
def site(site, first_stores):
    """The trial's version has no time, which tells its line from the live one."""
    options = ("--no-search", "--ignore", "time", "--json")
    site.tried = site.run("train", first_stores / "first.csv", *options).json["version"]
    assert site.run("promote", site.tried, "--share", 0.1).code == 0
    return site


def learnt(site):
    """By the live arm, and by the trial's."""
    live, tried = map(site.store.load, site.store.pointer().serving.values())
    assert live.recipe.time and not tried.recipe.time
    return [sum(run["rows"] for run in model.card["lineage"][1:]) for model in (live, tried)]


def test_both_arms_learn_all_rows(site):
    rows = 0
    for _ in range(2):
        rows += site.serve()
        ended = site.learn("--keep", 0)
        assert ended.code == 0 and ended.json["learnt_until"] == ended.json["trial"]["learnt_until"]
    assert site.learn().json["trial"]["rows"] == 0 and learnt(site) == [rows, rows]
    site.run("promote", site.tried)
    assert site.store.live() == ended.json["trial"]["version"]


@pytest.mark.parametrize("event", ["kill", "rival"])
def test_what_comes_between_the_arms_loses_and_repeats_nothing(site, event):
    rows, run_round = site.serve(), loop.run_round

    def eventful(folder, parent, *rest):
        made = run_round(folder, parent, *rest)
        if parent.model.version == site.tried:
            if event == "kill":
                raise SystemExit(137)
            with patch.object(loop, "run_round", run_round):
                assert site.learn().code == 0
        return made

    with patch.object(loop, "run_round", eventful):
        assert site.learn().code == {"kill": 137, "rival": 3}[event]
    rows += site.serve()
    assert site.learn().code == 0 and learnt(site) == [rows, rows]


def test_a_bad_stretch_is_held_and_skipped_in_both_arms(site):
    site.serve(level=0.3)
    ended = site.learn()
    assert (ended.code, ended.json["status"], ended.json["trial"]["status"]) == (3, "held", "held")
    assert site.learn("--skip-until", moment_text(int(site.now) * MICROSECONDS)).code == 0
    rows = site.serve()
    assert site.learn().code == 0 and learnt(site) == [rows, rows]


def test_a_new_trial_passes_over_what_the_live_version_did(site):
    site.run("rollback")
    site.serve(level=0.3)
    assert site.learn("--skip-until", moment_text(int(site.now) * MICROSECONDS)).code == 0
    site.run("promote", site.tried, "--share", 0.1)
    rows = site.serve()
    assert site.learn().code == 0 and learnt(site) == [rows, rows]


def test_a_damaged_trial_does_not_stop_the_live_arm(site):
    rows = site.serve()
    (site.store.folder(site.tried) / "weights.npy").unlink()
    ended = site.learn()
    assert (ended.code, ended.json["trial"]["status"]) == (3, "failed")
    assert site.learnt_rows() == rows


def test_no_other_model_enters_an_arm(site, first_stores):
    before = site.store.pointer()
    assert site.learn("--refit").code == 2
    assert site.run("train", first_stores / "first.csv", "--no-search", "--promote").code == 3
    assert site.store.pointer() == before
