"""What a model knows of how a field is written. Imports no Arrow, so that serving need not."""

from typing import Annotated, Literal

import pydantic

from clickrank.columns import Kind
from clickrank.values.limits import MAX_ITEMS

DecimalMark = Literal[".", ","]
Separator = Literal["|", "^", ";", ",", " "]
PLACEHOLDER = r"(?i:|-+|[–—?.]|null|none|nil|nan|nat|n/?a|n\.a\.|#n/a|<na>|\\n)"  # noqa: RUF001
"""How people write that a number or a time is missing. In a category these are ordinary values."""
TYPED = "\x1e"
"""Follows a JSON number like 1.234, whose point would group thousands in some fields' text.
To a category it is padding."""
DOUBTFUL = r"[1-9]\d{0,2}[.,]\d{3}"
"""Digits whose value depends on the decimal mark."""


class Spelling(pydantic.BaseModel, frozen=True):
    """Settles what one cell cannot tell alone."""

    name: str
    kind: Kind
    time_format: str | None = None
    """The style of the training files' times, if known."""
    decimal: DecimalMark | None = None
    """The decimal mark of the training files, if known."""
    words_are_missing: bool = False
    """Text among this field's numbers is a missing value and no error."""
    separator: Separator | None = None
    """What parts a list's items where they are written as one text, like `a|b|c`."""
    length: Annotated[int, pydantic.Field(ge=1, le=MAX_ITEMS)] | None = None
    """How many numbers a vector has."""
