"""Finding a column by the names that such a column usually has."""

import re
from collections.abc import Iterable, Sequence

from clickrank.columns import canonical


def usual_column(columns: Sequence[str], names: Iterable[str]) -> str | None:
    """The column with the first of these names that any has. `Ad ID` and `adId` are `ad_id`."""
    spellings = {_run_together(column): column for column in reversed(columns)}
    return next(filter(None, map(spellings.get, map(_run_together, names))), None)


def _run_together(name: str) -> str:
    return re.sub(r"[ _-]", "", canonical(name))
