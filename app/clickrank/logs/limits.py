"""What no click log needs, and what would otherwise take memory without bound."""

from clickrank.errors import LogError

MAX_LINE_BYTES = 1 << 20
MAX_COLUMNS = 10_000
MAX_TEXT_BYTES = 2**31 - 1
"""What one Arrow array of text can hold."""
MAX_DEPTH = 16
MAX_BLOCK_CELLS = 20_000_000
"""Of JSON, whose absent keys cost memory although they take no room in the file."""


def line_too_long(where: str) -> LogError:
    return LogError(
        f"{where}: the line is longer than the limit of {MAX_LINE_BYTES:,} bytes (1 MiB): "
        "a log has one row a line."
    )


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise LogError(
            f"{name}: has {columns:,} columns, and the limit is {MAX_COLUMNS:,}: "
            "keep a category in one column, not one column a value."
        )


def check_text(column: str, size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise LogError(
            f"column {column!r} has {size / 1e9:.1f} GB of text in the rows that are needed at "
            "once, and the limit is 2.1 GB: shorten its values, or leave the column out."
        )


def check_cells(name: str, rows: int, keys: int) -> None:
    check_width(name, keys)
    if rows * keys > MAX_BLOCK_CELLS:
        raise LogError(
            f"{name}: has {keys:,} different keys, nearly all absent from any one line: "
            "keep such values in one list, not one key a value."
        )
