"""What a model knows of how a field is written. Imports no Arrow, so that serving need not."""

from typing import Literal

import pydantic

from clickrank.columns import Kind

DecimalMark = Literal[".", ","]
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
