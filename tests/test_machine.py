import os

import pytest

from clickrank import machine

JOB = {"slurm/job_7/memory.max": "3000000", "slurm/job_7/cpu.max": "150000 100000"}
STEP = {"slurm/job_7/step_0/memory.max": "max", "slurm/job_7/step_0/cpu.max": "max 100000"}
OTHER_JOB = {"slurm/job_8/memory.max": "1000", "slurm/job_8/cpu.max": "1000 100000"}
OLD_MEMBERSHIP = "5:memory:/a/b\n4:cpuset:/c\n3:cpu,cpuacct:/d\n0::/\n"


def version_1(memory, cpu):
    return {
        f"memory/{memory}/memory.limit_in_bytes": "3000000",
        f"cpu/{cpu}/cpu.cfs_quota_us": "150000",
        f"cpu/{cpu}/cpu.cfs_period_us": "100000",
    }


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/slurm/job_7/step_0\n", JOB | STEP | OTHER_JOB | {"slurm/memory.max": "9000000"}),
        ("0::/\n", {"memory.max": "3000000", "cpu.max": "150000 100000"}),
        (
            OLD_MEMBERSHIP,
            version_1("a", "d") | {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"},
        ),
        (OLD_MEMBERSHIP, version_1(".", ".")),
    ],
    ids=["job", "container", "service of version 1", "container of version 1"],
)
def test_the_tightest_limit_along_the_own_path_holds(tmp_path, monkeypatch, membership, files):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert (machine.cores(), machine.memory()) == (2, 3_000_000)


def test_reading_ahead_keeps_the_order_and_the_place_of_an_error(monkeypatch):
    def items():
        yield from (None, 1, 2)
        raise KeyError

    monkeypatch.setenv("CLICKRANK_THREADS", "2")
    ahead = machine.read_ahead(items())
    assert [next(ahead) for _ in range(3)] == [None, 1, 2]
    with pytest.raises(KeyError):
        next(ahead)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_jobs_on_other_threads_give_their_results_and_their_errors(monkeypatch, threads):
    monkeypatch.setenv("CLICKRANK_THREADS", threads)
    assert machine.brief_map(str, range(5)) == ["0", "1", "2", "3", "4"]
    with pytest.raises(ZeroDivisionError):
        machine.brief_map(lambda number: 1 / number, [1, 0])
    with machine.alongside(lambda: 7) as result:
        assert result() == 7
    with pytest.raises(ZeroDivisionError), machine.alongside(lambda: 1 / 0) as result:
        result()
