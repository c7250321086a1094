"""Timing whole processes: wall seconds and peak memory, with rivals taking turns."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

CLICKRANK = (sys.executable, "-m", "clickrank")


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: str
    runs: int = 1


def measure(*command: object) -> Measured:
    """Run a command to its end. One that fails stops the benchmark with its own message.

    A child's peak memory starts from its parent's, so this file runs as a small go-between.
    """
    words = [str(word) for word in command]
    ended = subprocess.run(
        [sys.executable, "-I", "-S", __file__, *words], capture_output=True, text=True
    )
    if ended.returncode:
        raise SystemExit(f"failed: {' '.join(words)}\n{ended.stderr[-2000:]}")
    output, _, usage = ended.stdout.rpartition("\n")
    return Measured(*json.loads(usage), output)


def take_turns(
    rivals: Sequence[Callable[[], Measured]], rounds: int, seconds: float
) -> list[Measured]:
    """Each rival's median time and highest peak, over as many rounds as fit in `seconds`."""
    started, results = time.monotonic(), [[rival() for rival in rivals]]
    affordable = int(seconds / (time.monotonic() - started))
    results += [[rival() for rival in rivals] for _ in range(min(rounds, affordable) - 1)]
    return [
        Measured(
            seconds=statistics.median(run.seconds for run in runs),
            cpu_seconds=statistics.median(run.cpu_seconds for run in runs),
            peak_bytes=max(run.peak_bytes for run in runs),
            output=runs[-1].output,
            runs=len(runs),
        )
        for runs in zip(*results, strict=True)
    ]


def markdown_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def markdown_heading(titles: Sequence[str]) -> str:
    return f"{markdown_row(titles)}\n{markdown_row(['---'] * len(titles))}"


def _go_between(command: list[str]) -> None:
    started = time.monotonic()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    used = time.monotonic() - started, usage.ru_utime + usage.ru_stime, peak_bytes
    print(f"\n{json.dumps(used)}", end="")
    sys.exit(os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    _go_between(sys.argv[1:])
