"""What becomes of a field name that the model was not trained with."""

import logging
import re
from collections.abc import Collection, Sequence, Set
from functools import lru_cache

from clickrank.columns import canonical
from clickrank.errors import RequestError
from clickrank.features.layouts import MAX_UNKNOWN_NAMES, TOO_MANY_NAMES, RecordLayout
from clickrank.features.records import Place

LISTED_FIELDS = 8
MAX_LOGGED_NAMES = 1000
SHORT_NAME, LONG_NAME = 4, 10
"""Shorter names are too alike to guess at. Long ones may be two slips off."""

log = logging.getLogger(__name__)


class NameCheck:
    def __init__(self, fields: Collection[str]) -> None:
        self._fields = tuple(fields)
        self._logged: set[str] = set()

    def ignored(
        self,
        layouts: Sequence[RecordLayout],
        supplied: Set[int],
        place: Place,
        used: Set[str] = frozenset(),
    ) -> set[str]:
        """The unknown names in these rows, but for the canonical ones that are `used` by rules.

        A misspelling of a field that its row lacks, and that is not `supplied`, is an error.
        """
        ignored: set[str] = set()
        for layout in dict.fromkeys(layouts):
            for name in layout.unknown:
                if used and canonical(name) in used:
                    continue
                ignored.add(name)
                if len(ignored) > MAX_UNKNOWN_NAMES:
                    raise RequestError(TOO_MANY_NAMES, place(layouts.index(layout)))
                if lacking := _resembled(name, self._fields) - layout.fields - supplied:
                    meant = self._fields[min(lacking)]
                    message = f"the model has no such field, but {meant!r} is absent: rename it"
                    raise RequestError(message, (*place(layouts.index(layout)), name))
        return ignored

    def none_known(self, place: tuple[str | int, ...]) -> RequestError:
        fields = listed(self._fields)
        message = f"the model knows none of these names: it reads {fields} (see GET /model)"
        return RequestError(message, place)

    def log(self, ignored: Set[str]) -> None:
        """Says each name once."""
        new = ignored - self._logged
        if new and len(self._logged) < MAX_LOGGED_NAMES:
            self._logged |= new
            log.warning("ignoring fields that the model was not trained with: %s", sorted(new))


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:LISTED_FIELDS]) + (", ..." if len(names) > LISTED_FIELDS else "")


@lru_cache(maxsize=1024)
def _resembled(name: str, fields: tuple[str, ...]) -> frozenset[int]:
    """The fields that this name misspells, or that were sent as an object with it inside."""
    sent = _letters(name)
    return frozenset(
        at
        for at, field in enumerate(fields)
        if _resembles(sent, _letters(field)) or canonical(name).startswith(f"{canonical(field)}.")
    )


def _resembles(sent: str, field: str) -> bool:
    """C21 and C22 are different fields, not different spellings."""
    if sent == field:
        return bool(sent)
    if len(field) < SHORT_NAME or re.findall(r"\d+", sent) != re.findall(r"\d+", field):
        return False
    return _within(sent, field, slips=2 if len(field) >= LONG_NAME else 1)


def _within(a: str, b: str, slips: int) -> bool:
    """A slip is a letter added, dropped or changed, or two letters swapped."""
    if a == b:
        return True
    if slips < max(abs(len(a) - len(b)), 1):
        return False
    same = next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), None)
    if same is None:
        return True
    a, b = a[same:], b[same:]
    mended = [(a[1:], b), (a, b[1:]), (a[1:], b[1:]), (a[1::-1] + a[2:], b)]
    return any(_within(x, y, slips - 1) for x, y in mended)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
