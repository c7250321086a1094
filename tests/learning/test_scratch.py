import os
import tempfile

from clickrank.learning.scratch import IN_USE, PREFIX, scratch_rows


def test_a_killed_rounds_rows_are_deleted_and_a_running_ones_are_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch_rows() as running:
        killed = tmp_path / f"{PREFIX}killed"
        killed.mkdir()
        for folder in (killed, running.parent):
            (folder / IN_USE).touch()
            os.utime(folder / IN_USE, (0, 0))
        with scratch_rows():
            assert running.parent.exists() and not killed.exists()
    assert not list(tmp_path.iterdir())
