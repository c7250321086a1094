"""What files, requests and recipes agree on: the kinds of column, and when two names are one."""

from enum import StrEnum

ITEM_SEPARATOR = "\x1f"
"""A list travels as one text: its items joined by the ASCII unit separator."""

BOOKKEEPING_PREFIX = "_clickrank_"
"""Columns named like this describe a row, and never become features."""


class Kind(StrEnum):
    CATEGORY = "category"
    NUMBER = "number"
    TIME = "time"
    LIST = "list"
    TEXT = "text"
    VECTOR = "vector"

    @classmethod
    def _missing_(cls, value: object) -> "Kind | None":
        """Stored format 1 calls a list a bag."""
        return cls.LIST if value == "bag" else None

    @property
    def is_text(self) -> bool:
        """Whether such a column holds text, and not numbers."""
        return self in (Kind.CATEGORY, Kind.LIST, Kind.TEXT)


ROLES = {"time": Kind.TIME, "ad_id": Kind.CATEGORY, "position": Kind.NUMBER}
"""What `join` gives every row, each under the name by which `train` finds it."""


def canonical(name: str) -> str:
    """The spelling by which column and field names are compared."""
    return name.strip().casefold()
