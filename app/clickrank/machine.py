"""The cores and memory that this process may use, heeding the limits of its control groups."""

import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TypeVar

from clickrank.errors import OptionError

Item = TypeVar("Item")
Result = TypeVar("Result")

CGROUP, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def cores() -> int:
    """Cores within the affinity mask and the CPU quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = _limits("", "cpu.max") + _limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([count or 1, *(math.ceil(quota / period) for quota, period in quotas)])


def threads() -> int:
    """Threads for reading and fitting: `CLICKRANK_THREADS`, else one a core."""
    setting = os.environ.get("CLICKRANK_THREADS") or str(cores())
    if not setting.isdecimal() or int(setting) < 1:
        raise OptionError(f"CLICKRANK_THREADS is {setting!r}: set it to a whole number from 1.")
    return int(setting)


def memory() -> int:
    """Bytes of memory: the machine's, or a container's, service's or job's if that is less."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = _limits("", "memory.max") + _limits("memory", "memory.limit_in_bytes")
    return min([physical, *(limit for (limit,) in limits)])


def ordered_map(
    work: Callable[[Item], Result], items: Iterable[Item], at_once: int = 0
) -> Iterator[Result]:
    """`map` on a thread pool, in order, running only a few items ahead of its consumer.

    A few long jobs end sooner if all run `at_once`, as none is then left to run alone.
    """
    count = threads()
    if count == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(max(count, at_once))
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


def brief_map(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map` for a few jobs of milliseconds, which must not call this themselves.

    Their threads are kept between calls, since a new one would start on its maker's core.
    """
    if len(items) < 2 or threads() == 1:
        return list(map(work, items))
    others = _helpers(os.getpid(), threads() - 1).map(work, items[1:])
    return [work(items[0]), *others]


@cache
def _helpers(_process: int, count: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads."""
    return ThreadPoolExecutor(count)


def read_ahead(items: Generator[Item, None, None]) -> Iterator[Item]:
    """The same items, each made on another thread while the one before it is being used."""
    if threads() == 1:
        yield from items
        return
    with closing(items), ThreadPoolExecutor(1) as reader:
        coming = reader.submit(lambda: list(islice(items, 1)))
        while ready := coming.result():
            coming = reader.submit(lambda: list(islice(items, 1)))
            yield from ready


@contextmanager
def alongside(job: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Start a short job on another thread, and yield the function that waits for its result."""
    if threads() == 1:
        yield job
        return
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(job).result


def side_by_side(*jobs: Callable[[], object]) -> None:
    list(ordered_map(lambda job: job(), jobs))


def _limits(controller: str, *names: str) -> list[list[int]]:
    """The numbers in these files, for each group that sets a limit on this process.

    Version 1 of cgroups has a tree for each controller. Version 2 has one, whose name is empty.
    """
    group = _own_group(controller)
    folders = (CGROUP / controller / each for each in (group, *group.parents))
    found = (" ".join(_text(folder / name) for name in names).split() for folder in folders)
    return [list(map(int, words)) for words in found if "".join(words).isdecimal()]


def _own_group(controller: str) -> Path:
    for line in _text(MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            return Path(path.lstrip("/"))
    return Path()


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
