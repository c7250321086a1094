import json

import pytest

from clickrank.errors import StoreError
from clickrank.store import open_store
from tests.servers import publish


@pytest.fixture
def store(tmp_path):
    """v2 is live after v1, and v3 is on trial."""
    for version in ("v1", "v2", "v3", "v4", "v5"):
        publish(tmp_path, version, promote=version < "v3")
    store = open_store(tmp_path)
    store.start_trial("v3", 0.1, "user")
    return store


def test_only_a_pointer_with_a_trial_has_the_newer_format(store, tmp_path):
    assert json.loads((tmp_path / "live.json").read_text())["format_version"] == 2
    assert store.rollback() == "v2" and not store.is_rolled_back()
    assert json.loads((tmp_path / "live.json").read_text()) == {
        "format_version": 1,
        "history": ["v1", "v2"],
        "pruning": [],
        "revision": 4,
    }


@pytest.mark.parametrize(("named", "live"), [("v3", "v4"), ("v2", "v5"), ("v1", "v1")])
def test_any_version_of_an_arm_promotes_its_newest(cli, store, named, live):
    assert store.promote_if("v4", "v3", "trial") and store.promote_if("v5", "v2", "live")
    store.discard({"v3"})
    assert cli("promote", named, "--store", store.location, "--json").json["live"] == live
    assert store.pointer().serving == {"live": live}


def test_a_conditional_promotion_needs_its_arm_as_it_was(store):
    assert not store.promote_if("v4", "v2") and not store.promote_if("v4", "v2", "trial")
    assert store.pointer().serving == {"live": "v2", "trial": "v3"}
    store.rollback()
    assert not store.promote_if("v4", "v3", "trial") and store.live() == "v2"


def test_versions_shows_the_trial_and_prune_spares_it(cli, store):
    assert store.prune(0) == ["v4", "v5"]
    listed = cli("versions", "--store", store.location, "--json").json
    assert [each["trial"]["version"] for each in listed if "trial" in each] == ["v3"]
    assert "v3 10% of requests, split by user" in cli("versions", "--store", store.location).out


def test_a_new_share_is_a_new_trial_of_the_arms_newest(store):
    first = store.pointer().trial
    store.promote_if("v4", "v3", "trial")
    second = store.start_trial("v3", 0.5)
    assert second.id > first.id and (second.version, second.share) == ("v4", 0.5)


@pytest.mark.parametrize(("named", "live"), [("v3", "v4"), ("v2", "v5")])
def test_an_arm_keeps_its_first_name_while_the_share_rises(store, named, live):
    assert store.promote_if("v4", "v3", "trial") and store.promote_if("v5", "v2", "live")
    for share in (0.2, 0.5):
        assert store.start_trial("v3", share).version == "v4"
    assert store.promote(named) and store.live() == live


def test_a_trial_of_another_version_forgets_the_one_before(store):
    store.start_trial("v4", 0.1)
    assert store.promote("v3") and store.live() == "v3"


@pytest.mark.parametrize(
    "arguments",
    [
        *(("v4", "--share", share) for share in (0, 1, 5, "nan")),
        ("v4", "--by", "user"),
        ("v4", "--share", 0.1, "--by", " "),
        ("v9", "--share", 0.1),
    ],
)
def test_a_mistake_changes_nothing(cli, store, arguments):
    before = store.pointer()
    assert cli("promote", *arguments, "--store", store.location).code == 2
    assert store.pointer() == before


@pytest.mark.parametrize("fault", [{"share": 2}, {"by": 7}, {"arms": {"live": [], "trial": []}}])
def test_a_damaged_trial_is_a_damaged_pointer(store, tmp_path, fault):
    record = json.loads((tmp_path / "live.json").read_text())
    record["trial"] |= fault
    (tmp_path / "live.json").write_text(json.dumps(record))
    with pytest.raises(StoreError, match="damaged"):
        store.live()
