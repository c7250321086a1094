"""The metrics that show whether the loop is turning."""

import time
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from clickrank.api.exposition import exposition
from clickrank.api.shared_folder import SharedFolder
from tests.servers import samples, trained

DAY = 86_400


def test_feedback_is_counted_by_type(serve, tmp_path):
    client = serve(log_dir=tmp_path / "log")
    assert samples(client)["feedback_total", "click"] == 0
    kinds = ("impression", "click", "impression")
    events = [{"request_id": "a" * 32, "id": 1, "type": kind} for kind in kinds]
    client.post("/feedback", json={"events": events}).raise_for_status()
    found = samples(client)
    assert (found["feedback_total", "impression"], found["feedback_total", "click"]) == (2, 1)
    assert found["feedback_events_total",] == 3


@pytest.mark.parametrize(
    ("runs_ago", "learnt_ago", "days"),
    [
        ([5, 2], 1, [2]),
        ([2, -4000], None, [2]),
        ([-4000], None, [4]),
        ([5, -0.001], None, [0]),
        ([], 3, [3]),
        ([], None, []),
    ],
)
def test_the_newest_rows_age(tmp_path, runs_ago, learnt_ago, days):
    now, model = time.time(), trained().model
    ends = [None, 3600.0, *(now - ago * DAY for ago in runs_ago)]
    until = learnt_ago and datetime.fromtimestamp(now - learnt_ago * DAY, UTC).isoformat()
    runs = [{"first_time": end and min(end, now - 4 * DAY), "last_time": end} for end in ends]
    card = model.card | {"lineage": runs, "learnt_until": until}
    lines = exposition(SharedFolder(tmp_path), replace(model, card=card)).decode().splitlines()
    ages = [line.split()[1] for line in lines if line.startswith("clickrank_newest_row_age")]
    assert [round(float(age) / DAY) for age in ages] == days
