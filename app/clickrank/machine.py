"""The cores and memory that this process may use, heeding a container's limits."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from clickrank.errors import OptionError

Item = TypeVar("Item")
Result = TypeVar("Result")

CGROUP = Path("/sys/fs/cgroup")


def cores() -> int:
    """Cores within the affinity mask and the CPU quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = _limits("cpu.max") or _limits("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min(count or 1, math.ceil(quota[0] / quota[1])) if quota else count or 1


def threads() -> int:
    """Threads for reading and fitting: `CLICKRANK_THREADS`, else one a core."""
    setting = os.environ.get("CLICKRANK_THREADS") or str(cores())
    if not setting.isdecimal() or int(setting) < 1:
        raise OptionError(f"CLICKRANK_THREADS is {setting!r}: set it to a whole number from 1.")
    return int(setting)


def memory() -> int:
    """Bytes of memory: the machine's, or the container's if that is less."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *_limits("memory.max"), *_limits("memory/memory.limit_in_bytes")])


def ordered_map(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on a thread pool, in order, running only a few items ahead of its consumer."""
    count = threads()
    if count == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(count)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def side_by_side(*jobs: Callable[[], object]) -> None:
    list(ordered_map(lambda job: job(), jobs))


def _limits(*names: str) -> list[int]:
    """The numbers in these cgroup files; none where a file is absent or sets no limit."""
    try:
        words = [word for name in names for word in (CGROUP / name).read_text().split()]
    except OSError:
        return []
    return [int(word) for word in words] if all(word.isdecimal() for word in words) else []
