import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from clickrank.errors import LogError
from clickrank.logs import Batch, limits, log_of_frame
from clickrank.training.learners.value_names import LONGEST_NAME, _shortened, _texts
from clickrank.training.options import Options
from clickrank.training.plan import FEWEST_SAMPLED, make_plan
from clickrank.training.progress import Progress


def batch_of(column):
    zeros = np.zeros(len(column))
    return Batch({"url": column}, zeros, zeros, zeros)


def test_long_urls_count_against_the_memory_for_samples():
    rows = range(300)
    urls = [f"https://example.com/{row % 7}/{'x' * 2000}" for row in rows]
    log = log_of_frame(pl.DataFrame({"url": urls, "click": [row % 3 == 0 for row in rows]}))
    first = make_plan(log, Options(search=False), Progress())
    again = make_plan(log, Options(recipe=first.recipe), Progress())
    for plan in (first, again):
        assert (plan.affordable_rows - FEWEST_SAMPLED) * 2000 < 0.1 * plan.options.memory_budget


def test_a_long_name_keeps_its_start_and_its_end():
    values = [text.encode() for text in ("short", "é" * LONGEST_NAME, f"a{'é' * 2000}z")]
    packed = np.frombuffer(b"".join(values), np.uint8), np.array(list(map(len, values)))
    short, full, cut = _texts(*_shortened(*packed)).to_pylist()
    assert (short, full) == ("short", "é" * LONGEST_NAME)
    assert (len(cut), cut.replace("é", "")) == (LONGEST_NAME, "a…z")


def test_a_few_rows_do_not_keep_their_batchs_texts():
    batch = batch_of(pa.array([f"{row:01000}" for row in range(100)]).dictionary_encode())
    assert batch.take(np.array([3])).columns["url"].nbytes < 2000


def test_more_text_than_arrow_can_hold_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(LogError, match=r"column 'url' has .* of text"):
        Batch.concat([batch_of(pa.array(["x" * 600]))] * 2)
