from clickrank.api import counts
from clickrank.api.counts import SharedCounts, summed


def test_series_add_up_over_workers_and_outgrow_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(counts, "FILE_BYTES", 100)
    keys = [("name", "é\n" * size, size) for size in range(30)]
    for worker in (SharedCounts(tmp_path), SharedCounts(tmp_path)):
        for series in [worker.allocate(key, key[-1]) for key in keys]:
            series += range(len(series))
    found = {key: total.tolist() for key, total in summed(tmp_path).items()}
    assert found == {key: list(range(0, 2 * key[-1], 2)) for key in keys}


def test_a_file_that_is_being_made_counts_nothing(tmp_path):
    (tmp_path / f"new{counts.SUFFIX}").touch()
    assert summed(tmp_path) == {}
