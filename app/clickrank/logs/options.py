"""How files are written, and what a caller wants out of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from clickrank.columns import Kind
from clickrank.errors import OptionError
from clickrank.values.spelling import Spelling

DATE_ORDERS = ("dmy", "mdy", "ymd")
QUOTE_STYLES = ("double", "backslash", "none")


@dataclass(frozen=True)
class ReadOptions:
    """What a file cannot say for itself. None leaves the matter to the file."""

    encoding: str | None = None
    skip_bad_rows: bool = False
    decimal: str | None = None
    date_order: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    quotes: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        try:
            " ".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise OptionError(
                f"--encoding {self.encoding} is unknown: use a name like cp1252 or gbk."
            ) from None
        if self.decimal not in (None, ".", ","):
            raise OptionError(f"--decimal takes . or , and not {self.decimal!r}.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise OptionError(f"--date-order takes dmy, mdy or ymd, and not {self.date_order!r}.")
        if self.quotes not in (None, *QUOTE_STYLES):
            raise OptionError(f"--quotes takes double, backslash or none, and not {self.quotes!r}.")
        mark = self.delimiter
        if mark is not None and (len(mark.encode()) != 1 or mark.isalnum() or mark in '"\r\n\0'):
            raise OptionError(f"--delimiter takes one punctuation mark or tab, and not {mark!r}.")


@dataclass(frozen=True)
class Outcome:
    """The columns that say what happened."""

    label: str
    impressions: str | None = None
    weight: str | None = None

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.label, self.impressions, self.weight) if name is not None]


@dataclass(frozen=True)
class ReadSchema:
    kinds: Mapping[str, Kind]
    outcome: Outcome | None = None
    optional: frozenset[str] = frozenset()
    """Columns that a file may lack."""
    time_zone: str = "UTC"
    spellings: Mapping[str, Spelling] = field(default_factory=dict)
    """What a model knows of its columns, for files that are ambiguous alone."""
    keep_raw: bool = False
    tentative: frozenset[str] = frozenset()
    """Columns only guessed to be numbers. Text there is an error even when bad rows are skipped."""
    lenient: frozenset[str] = frozenset()
    """Columns of numbers in which any text is a missing value, and counted."""

    def spelling(self, name: str) -> Spelling:
        return self.spellings.get(name) or Spelling(name=name, kind=Kind.NUMBER)

    @property
    def columns(self) -> list[str]:
        return [*self.kinds, *(self.outcome.columns if self.outcome else ())]
