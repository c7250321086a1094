import json
import shutil

import numpy as np
import pytest

from clickrank.errors import DamagedVersionError
from clickrank.model.files import WEIGHTS, load_model
from clickrank.model.manifest import MANIFEST, seal, verify
from clickrank.store import open_store


@pytest.fixture
def folder(trained_store, tmp_path):
    original = open_store(trained_store).folder()
    return shutil.copytree(original, tmp_path / original.name, copy_function=shutil.copyfile)


def reseal(folder, change=lambda manifest: None):
    """Damage that checksums cannot show, as from a faulty writer."""
    manifest = json.loads((folder / MANIFEST).read_text())
    (folder / MANIFEST).unlink()
    change(manifest)
    seal(folder, manifest)


def test_a_flipped_bit_or_a_lost_file_is_refused(folder):
    for file in sorted(folder.iterdir()):
        whole = file.read_bytes()
        at = whole.index(b'"intercept": ') + 16 if file.name == MANIFEST else len(whole) // 2
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(DamagedVersionError, match=file.name):
            load_model(folder)
        file.unlink()
        with pytest.raises(DamagedVersionError, match=file.name):
            load_model(folder)
        file.write_bytes(whole)
    assert load_model(folder).version == folder.name


def test_format_1_shows_elapsed_time_by_its_runs(tmp_path):
    recipe = {"time": "t", "fields": [{"name": "t", "kind": "time"}]}
    for last, style in ((86_400, "elapsed"), (1.7e9, None)):
        folder = tmp_path / str(style)
        folder.mkdir()
        seal(
            folder,
            {"format_version": 1, "recipe": recipe, "card": {"lineage": [{"last_time": last}]}},
        )
        assert verify(folder)["recipe"]["fields"][0].get("time_format") == style


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(format_version=99), "upgrade clickrank"),
        (lambda manifest: manifest.update(intercept=0.0), "probe rows"),
        (lambda manifest: manifest["probes"][0].update(keys="0"), "probe rows"),
        (lambda manifest: manifest["unseen"].pop(), "do not fit"),
        (lambda manifest: manifest["recipe"]["fields"].pop(), "damaged"),
    ],
)
def test_a_manifest_that_does_not_match_the_model_is_refused(folder, change, message):
    reseal(folder, change)
    with pytest.raises(DamagedVersionError, match=message):
        load_model(folder)


@pytest.mark.parametrize(("column", "value"), [("key", 1), ("weight", np.nan)])
def test_a_table_that_would_hang_or_poison_scores_is_refused(folder, column, value):
    table = np.load(folder / WEIGHTS)
    table[column] = value
    np.save(folder / WEIGHTS, table)
    reseal(folder)
    with pytest.raises(DamagedVersionError, match="do not fit"):
        load_model(folder)
