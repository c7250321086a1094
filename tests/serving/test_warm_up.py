import subprocess
import sys

from tests.servers import ADS, CONTEXT, publish

RANK_WHEN_WARM = f"""
import sys
from numba.core import event
import clickrank

predictor = clickrank.load(sys.argv[1], ads=sys.argv[2])
predictor._runtime.warm_up()
rules = dict(where={{"colour": "red"}}, exclude=[9], max_per={{"topic": 1}}, auction={{}})
with event.install_recorder("numba:compiler_lock") as loaded:
    for candidates in (None, [1], [{{"id": 7, "features": {{"price": 2.5}}}}]):
        for options in ({{}}, rules, {{"explore": True, "explain": True}}):
            predictor.rank({CONTEXT}, candidates, **options)
print(len(loaded.buffer))
"""


def test_no_ranking_waits_for_a_kernel_once_the_runtime_is_warm(tmp_path):
    """In a process of its own, since this one has loaded the kernels."""
    (tmp_path / "ads.csv").write_text(ADS)
    store = publish(tmp_path / "store", "v1")
    command = [sys.executable, "-c", RANK_WHEN_WARM, store, tmp_path / "ads.csv"]
    assert subprocess.check_output(command, text=True) == "0\n"
