"""Which older versions a prune spares, so that `rollback` can get behind a bad stretch."""

from collections.abc import Collection, Mapping

HOUR = 3600
DAY = 24 * HOUR
PERIODS = {HOUR // 6: 6, HOUR: 24, DAY: 14, 7 * DAY: 8}
"""A period's seconds, and for how many such periods back one version of each is spared."""


def spread_of(created: Mapping[str, float], once_live: Collection[str]) -> set[str]:
    """The first version of each recent period, or the first that was live, if any was.

    Periods are fixed on the clock and each divides the next, so what a long period will need has
    been spared by the shorter ones, however often this is asked. They count back from the newest
    version that was live, so neither a pause nor a run of held versions ages the good ones.
    """
    preferred = sorted(created, key=lambda name: (name not in once_live, created[name], name))
    live_times = [created[name] for name in created if name in once_live]
    newest = max(live_times or created.values(), default=0)
    spared: dict[tuple[int, float], str] = {}
    for seconds, count in PERIODS.items():
        for name in preferred:
            period = min(created[name], newest + seconds) // seconds
            if newest // seconds - period <= count:
                spared.setdefault((seconds, period), name)
    return set(spared.values())
