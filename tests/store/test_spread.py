from itertools import pairwise

from clickrank.store.spread import DAY, HOUR, spread_of


def pruned_as_they_come(times, is_live=lambda time: True):
    kept, live = {}, set()
    for time in times:
        kept[str(time)] = time
        if is_live(time):
            live.add(str(time))
        spared = spread_of(kept, live) | {str(time)}
        kept = {name: kept[name] for name in spared}
    return sorted(kept.values())


def test_versions_thin_with_age_and_leave_no_long_gap():
    times = range(0, 70 * DAY, HOUR)
    ages = [times[-1] - time for time in pruned_as_they_come(times)]
    assert len(ages) < 56 and ages[0] >= 56 * DAY
    for older, younger in pairwise(ages):
        assert older - younger <= (HOUR if older < DAY else DAY if older < 14 * DAY else 7 * DAY)


def test_pruning_every_minute_keeps_what_one_prune_at_the_end_would():
    times = range(17, 2 * DAY, 60)
    created = {str(time): time for time in times}
    once = {created[name] for name in spread_of(created, created)}
    assert set(pruned_as_they_come(times)) == once | {times[-1]}


def test_a_version_that_was_live_is_preferred():
    assert spread_of({"held": 0, "good": 1, "later": 2}, {"good", "later"}) == {"good"}


def test_a_long_hold_neither_ages_good_versions_nor_piles_up():
    good = pruned_as_they_come(range(0, DAY, HOUR))
    kept = pruned_as_they_come(range(0, 30 * DAY, HOUR), lambda time: time < DAY)
    assert set(good) <= set(kept) and len(kept) <= len(good) + 5
