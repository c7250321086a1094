import pyarrow as pa
import pytest

from clickrank.values.cells import as_text


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_time_in_utc_is_written_as_arrow_writes_it(unit):
    times = pa.array([0, None, -1, 1_700_000_123], pa.timestamp(unit, "UTC"))
    assert as_text(times).equals(times.cast(pa.string()))
