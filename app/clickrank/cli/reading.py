"""Options of every command that reads a log. Each says what a file cannot say for itself."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from clickrank.logs import ReadOptions

Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Of text that is not UTF-8 or marked UTF-16: cp1252, gbk."),
]
SkipBadRows = Annotated[
    bool, typer.Option("--skip-bad-rows", help="Count bad rows and go on, instead of stopping.")
]
Decimal = Annotated[
    str | None, typer.Option(metavar=".|,", help="The decimal mark, where 1.234 is ambiguous.")
]
DateOrder = Annotated[
    str | None, typer.Option(metavar="dmy|mdy|ymd", help="Where 01/02/2024 is ambiguous.")
]
Delimiter = Annotated[
    str | None, typer.Option(metavar="CHAR", help="Between fields, or tab.  [default: detected]")
]
Header = Annotated[
    bool | None,
    typer.Option("--header/--no-header", help="Whether columns have names.  [default: detected]"),
]


def read_options(
    encoding: str | None = None,
    skip_bad_rows: bool = False,
    decimal: str | None = None,
    date_order: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
) -> "ReadOptions":
    from clickrank.logs import ReadOptions

    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    return ReadOptions(encoding, skip_bad_rows, decimal, date_order, delimiter, header)
