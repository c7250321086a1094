import json

import pytest

from clickrank.errors import DamagedVersionError, NoModelError, StoreError
from clickrank.store import open_store


def flip_last_byte(content):
    return content[:-1] + bytes([content[-1] ^ 1])


def newer(content):
    return content.replace(b'"format_version": ', b'"format_version": 9')


DAMAGE = {
    "flipped bit": ("weights.npy", flip_last_byte, "checksum"),
    "half copied": ("weights.npy", lambda content: content[:100], "checksum"),
    "cut manifest": ("manifest.json", lambda content: content[:100], "unreadable"),
    "newer format": ("manifest.json", newer, "upgrade clickrank"),
}


def test_publishing_does_not_promote(place):
    assert place.store.live() is None
    place.publish("v1", promote=False)
    with pytest.raises(NoModelError, match="clickrank promote v1"):
        place.store.load()
    assert place.store.promote_if("v1", None)
    place.publish("v2", promote=False)
    assert not place.store.promote_if("v2", None)
    assert place.store.load().version == "v1"
    assert place.store.load("v2").version == "v2"


def test_a_version_is_never_replaced(place):
    place.publish("v1")
    with pytest.raises(StoreError, match="already"):
        place.publish("v1")


@pytest.mark.parametrize("name", ["v", "v10", "", "..", "../versions/v1", "v1/"])
def test_only_a_whole_name_finds_a_version(place, name):
    place.publish("v1", promote=False)
    with pytest.raises(StoreError, match="has no version"):
        place.store.promote(name)


@pytest.mark.parametrize("damage", DAMAGE)
def test_promote_refuses_a_version_that_was_whole_when_last_read(place, damage):
    name, change, fault = DAMAGE[damage]
    place.publish("v2", "v1")
    place.edit(f"versions/v2/{name}", change)
    with pytest.raises(DamagedVersionError, match=fault):
        place.store.promote("v2")
    with pytest.raises(DamagedVersionError, match=fault):
        place.store.rollback()
    assert place.store.live() == "v1"


def test_promote_refuses_a_version_with_a_file_missing_or_another_name(place):
    place.publish("v1", promote=False)
    for key in place.files():
        place.objects.copy(key, key.replace("v1", "v2"))
    place.objects.delete("versions/v1/weights.npy")
    with pytest.raises(DamagedVersionError, match=r"weights\.npy"):
        place.store.promote("v1")
    with pytest.raises(DamagedVersionError, match="files of v1"):
        place.store.promote("v2")


def test_rollback_steps_back_and_never_toggles(place):
    place.publish("v1", "v2", "v3")
    place.store.promote("v3")
    assert place.store.rollback() == "v2"
    place.publish("v4")
    assert [place.store.rollback(), place.store.rollback()] == ["v2", "v1"]
    with pytest.raises(StoreError, match="was live before v1"):
        place.store.rollback()
    assert place.store.live() == "v1"


def test_a_conditional_promotion_does_not_undo_a_rollback(place):
    place.publish("v1", "v2")
    place.publish("v3", promote=False)
    place.store.rollback()
    assert not place.store.promote_if("v3", "v2")
    assert (place.store.live(), place.store.is_rolled_back()) == ("v1", True)
    assert place.store.promote_if("v3", "v1")
    assert (place.store.live(), place.store.is_rolled_back()) == ("v3", False)


def test_a_rollback_is_remembered_until_any_promotion(place):
    place.publish("v1", "v2")
    place.store.rollback()
    assert place.store.prune(keep=0) == ["v2"]
    assert place.store.is_rolled_back()
    place.store.promote("v1")
    assert not place.store.is_rolled_back()
    pointer = json.loads(bytes(place.objects.get("live.json").bytes()))
    assert list(pointer) == ["format_version", "history", "pruning", "revision"]


def test_a_spread_spares_an_old_version_that_was_live(place):
    place.publish("v1", "v2", "v3", "v4")
    place.store.prune(keep=0, spread=True)
    assert {"v1", "v3", "v4"} <= set(place.names())


def test_prune_spares_the_newest_the_live_one_and_the_one_that_rollback_needs(place):
    place.publish("v1", "v2", "v3")
    place.publish("v4", "v5", promote=False)
    assert place.store.prune(keep=9) == []
    assert place.store.prune(keep=1) == ["v1", "v4"]
    assert place.store.prune(keep=0) == ["v5"]
    assert place.names() == ["v2", "v3"]
    assert {key.split("/")[1] for key in place.files() if "/" in key} == {"v2", "v3"}
    assert place.store.rollback() == "v2"
    with pytest.raises(StoreError, match="was live before v2"):
        place.store.rollback()


def test_a_loaded_model_outlives_its_files(place):
    place.publish("v1", promote=False)
    model = place.store.load("v1")
    weights = model.table.copy()
    assert place.store.prune(keep=0) == ["v1"]
    assert model.table.tobytes() == weights.tobytes()


@pytest.mark.parametrize(
    ("change", "cure"),
    [
        (lambda content: b"", "delete it"),
        (lambda content: b"[]", "delete it"),
        (lambda content: content.replace(b'"v1"', b'"../v1"'), "delete it"),
        (newer, "upgrade clickrank"),
    ],
)
def test_a_bad_pointer_stops_prune_and_says_the_cure(place, change, cure):
    place.publish("v1")
    place.edit("live.json", change)
    with pytest.raises(StoreError, match=cure):
        place.store.prune(keep=0)
    place.objects.delete("live.json")
    assert open_store(place.location).promote("v1")
