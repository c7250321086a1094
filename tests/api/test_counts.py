import os

from clickrank.api import counts
from clickrank.api.counts import SharedCounts, summed
from clickrank.api.shared_folder import SharedFolder


def test_series_add_up_over_workers_and_outgrow_a_block(tmp_path, monkeypatch):
    monkeypatch.setattr(counts, "BLOCK_BYTES", 100)
    folder = SharedFolder(tmp_path)
    keys = [("name", "é\n" * size, size) for size in range(60)]
    for worker in (SharedCounts(folder.counts), SharedCounts(folder.counts)):
        for series in [worker.allocate(key, key[-1]) for key in keys]:
            series += range(len(series))
    found = {key: total.tolist() for key, total in summed(folder.counts).items()}
    assert found == {key: list(range(0, 2 * key[-1], 2)) for key in keys}


def test_a_partly_written_block_counts_nothing_and_is_written_over(tmp_path):
    folder = SharedFolder(tmp_path)
    os.write(folder.counts, counts.HEADER.pack(counts.BLOCK_BYTES, 100))
    assert summed(folder.counts) == {}
    SharedCounts(folder.counts).allocate(("name",), 1)[0] = 3
    assert summed(folder.counts) == {("name",): 3}
