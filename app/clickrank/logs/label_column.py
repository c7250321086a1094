"""Which of a log's columns is the label, and which counts a report's impressions."""

import re
from collections.abc import Iterable

from clickrank.columns import BOOKKEEPING_PREFIX, Kind
from clickrank.errors import LogError
from clickrank.logs.log import Log
from clickrank.logs.sniffing.labels import (
    CLICK_COUNTS,
    EVENT_LABEL,
    IMPRESSIONS,
    LABEL_NAMES,
    bare,
    named_like,
)


def find_label(log: Log, given: str | None) -> str:
    if given is not None:
        return log.find(given) or _refuse(log, f"there is no column {given!r}")
    if not log.has_header:
        ends = [name for name in {log.columns[0], log.columns[-1]} if log.profile()[name].binary]
        fault = "there is no header, and either the first or the last column should be 0 or 1"
        return ends[0] if len(ends) == 1 else _refuse(log, fault)
    for pattern in LABEL_NAMES:
        named = [name for name in log.columns if re.fullmatch(pattern, bare(name))]
        if pattern == EVENT_LABEL and named_like(log.columns, CLICK_COUNTS):
            # A report's `Label` column holds the advertiser's own tags.
            named = [name for name in named if log.profile()[name].binary]
        if len(named) > 1:
            binary = [name for name in named if log.profile()[name].binary]
            fault = f"several columns are named like a label ({', '.join(named)})"
            return binary[0] if len(binary) == 1 else _refuse(log, fault)
        if named:
            return named[0]
    return _refuse(log, "no column is named like click, clicked, is_click or label")


def find_impressions(log: Log, label: str, taken: Iterable[str | None]) -> str | None:
    """The column of impressions, if the label counts clicks. Those `taken` have other parts."""
    others = {label, *(log.find(name) for name in taken if name)}
    name = named_like((each for each in log.columns if each not in others), IMPRESSIONS)
    if name is None or log.profile()[name].kind is not Kind.NUMBER:
        return None
    profile = log.profile()[label]
    holds_counts = profile.kind is Kind.NUMBER and not profile.binary
    is_plural = named_like([label], CLICK_COUNTS) and not re.fullmatch("klick|clic", bare(label))
    return name if is_plural or holds_counts else None


def _refuse(log: Log, fault: str) -> str:
    columns = [name for name in log.columns if not name.startswith(BOOKKEEPING_PREFIX)]
    binary = [name for name in columns if log.profile()[name].binary]
    names = binary or columns
    listed = ", ".join(name[:40] for name in names[:20]) + (", ..." if names[20:] else "")
    heading = "Candidates" if binary else "The columns are"
    raise LogError(f"{log.name}: {fault}: name the label with --label. {heading}: {listed}.")
