"""Where the table is in a file of delimited text: its delimiter, its header, its column names."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, replace

import pyarrow as pa

from clickrank.errors import LogError
from clickrank.logs.formats.formulas import unguarded_name
from clickrank.logs.formats.quotes import VALUE, Quoting
from clickrank.logs.formats.text import TextFile
from clickrank.logs.limits import MAX_LINE_BYTES, check_width
from clickrank.logs.options import ReadOptions

DELIMITERS = "\x01\t;|,"
"""The rarest in prose come first, and win ties."""
JUDGED_ROWS = 200
MAX_TITLE_ROWS = 50
FIGURE = re.compile(r"[-+$€£]?\.?\d[-+\d\s.,:/%etz]*", re.IGNORECASE)
FLAGS = ("true", "false", "yes", "no")
EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]')

Row = list[str]


@dataclass(frozen=True)
class Dialect:
    quoting: Quoting
    names: tuple[str, ...]
    """Trimmed; empty for an index column and for an unnamed column with nothing in it."""
    preamble: tuple[str, ...]
    """The records above the first row: any titles, then the header. Empty without a header."""
    start: int
    """The offset of the first row."""
    is_padded: bool
    """With a space before quoted fields."""


@dataclass(frozen=True)
class _Candidate:
    """The first records, as one delimiter splits them."""

    delimiter: str
    style: str | None
    records: list[str]
    bounds: list[int]
    rows: list[Row]
    width: int
    regularity: float
    header: int | None


def find_dialect(text: TextFile, options: ReadOptions) -> Dialect:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    candidate = _best_candidate(text, options)
    check_width(text.file.name, candidate.width)
    quoting = Quoting(candidate.delimiter, candidate.style, _value_columns(candidate))
    if any('"' in record for record in candidate.records):
        candidate = _candidate(text, quoting, options.header)
    has_line_breaks = any(re.search(r"[\r\n].", record.strip()) for record in candidate.records)
    first = 0 if candidate.header is None else candidate.header + 1
    body = [row for row in candidate.rows[first:] if len(row) == candidate.width]
    if candidate.header is None:
        names = numbered_names(candidate.width)
    else:
        names = _names(candidate.rows[candidate.header], body)
    return Dialect(
        replace(quoting, has_line_breaks=has_line_breaks),
        names,
        preamble=tuple(candidate.records[:first]),
        start=candidate.bounds[first],
        is_padded=any(
            _is_padded(record, candidate.delimiter) for record in candidate.records[first:]
        ),
    )


def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"c{number}" for number in range(1, count + 1))


def _best_candidate(text: TextFile, options: ReadOptions) -> _Candidate:
    lines = text.records(text.head())[:JUDGED_ROWS]
    start = "".join(lines.to_pylist())
    if start[:1000].count("\0") > len(start[:1000]) / 4:
        raise LogError(
            f"{text.file.name}: is not text, or is UTF-16 without a byte-order mark: "
            "if so, pass --encoding utf-16-le."
        )
    hint = EXCEL_HINT.match(start)
    given = options.delimiter or (hint[1] if hint and hint[1] in DELIMITERS else None)
    marks = given or [mark for mark in DELIMITERS if mark in start] or ","
    quotings = (Quoting(mark, options.quotes or _shown_style(lines, mark)) for mark in marks)
    candidates = [_candidate(text, quoting, options.header) for quoting in quotings]
    tables = [candidate for candidate in candidates if candidate.width > 1]
    if not tables:
        spaced = _candidate(text, Quoting(" ", options.quotes), options.header)
        is_spaced = not given and spaced.regularity == 1 and all(map(_is_value, spaced.rows[-1]))
        return spaced if is_spaced and spaced.width > 1 else candidates[-1]
    least = 0.8 * max(candidate.regularity for candidate in tables)
    regular = [candidate for candidate in tables if candidate.regularity >= least]
    return max(regular, key=_plausibility)


def _shown_style(lines: pa.Array, delimiter: str) -> str | None:
    return "backslash" if Quoting(delimiter).need_backslash(lines).any() else None


def _value_columns(candidate: _Candidate) -> tuple[bool, ...]:
    """Empty if the names are in quotes: whatever wrote those leaves no stray quote."""
    if candidate.header is not None and candidate.records[candidate.header].startswith('"'):
        return ()
    below = candidate.rows[0 if candidate.header is None else candidate.header + 1 :]
    body = [row for row in below if len(row) == candidate.width][:20]
    return tuple(
        bool(body) and all(re.fullmatch(VALUE, row[at].lower()) for row in body)
        for at in range(candidate.width)
    )


def _plausibility(candidate: _Candidate) -> tuple[bool, bool, int, int]:
    """The right delimiter gives clean names, high in the file, and cells that are values."""
    names = [] if candidate.header is None else candidate.rows[candidate.header]
    is_clean = len(names) == candidate.width and not re.search("[\t;]", "".join(names))
    rows = [row for row in candidate.rows if len(row) == candidate.width]
    values = sum(map(_is_value, rows[len(rows) // 2]))
    return is_clean, values > 0, -(candidate.header or 0), values


def _candidate(text: TextFile, quoting: Quoting, header: bool | None) -> _Candidate:
    head, delimiter = text.quoted(quoting).head(), quoting.delimiter
    lines = text.records(head)[:JUDGED_ROWS]
    records = lines.to_pylist()
    standard = quoting.standard(lines).to_pylist() if b'"' in head.data else records
    rows = [_split(record, delimiter) for record in standard]
    widths = [len(row) for row in rows if any(row)] or [1]
    width = _usual_width(widths[max(len(widths) // 2 - 1, 0) :])
    below = widths[widths.index(width) :]
    found = None if header is False else _find_header(rows, width, certain=bool(header))
    bounds = head.bounds[: JUDGED_ROWS + 1].tolist()
    regularity = below.count(width) / len(below)
    return _Candidate(delimiter, quoting.style, records, bounds, rows, width, regularity, found)


def _usual_width(widths: list[int]) -> int:
    """Lines without a delimiter are more often notes than rows, and count for less."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width] / (3 if width == 1 else 1), width))


def _split(record: str, delimiter: str) -> Row:
    try:
        row = next(csv.reader([record], delimiter=delimiter, skipinitialspace=delimiter != " "), [])
    except csv.Error:
        row = [record]
    return [cell.strip() for cell in row]


def _find_header(rows: list[Row], width: int, certain: bool) -> int | None:
    """The fullest row of names that comes before any row of data."""
    enough = _used_width([row for row in rows if len(row) == width]) / 2
    candidates: list[int] = []
    for number, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if len(row) != width and _heads_a_table(row, rows[number + 1 : number + 3]):
            return number
        if len(row) != width or _filled(row) <= enough:
            continue
        if _is_header(row, [later for later in rows[number + 1 :] if len(later) == width]):
            candidates.append(number)
        elif candidates:
            return max(candidates, key=lambda at: (_filled(rows[at]), _follows_blank(rows, at)))
        else:
            return number if certain else _first_row_as_names(rows, width)
    fullest = max(candidates, key=lambda at: _filled(rows[at]), default=None)
    return _first_row_as_names(rows, width) if fullest is None else fullest


def _heads_a_table(row: Row, below: list[Row]) -> bool:
    """Whether these are names above data, which must not pass for titles of a later table."""
    has_data = [len(each) == len(row) and any(map(_is_value, each)) for each in below]
    return len(row) > 2 and all(map(_is_word, row)) and has_data == [True, True]


def _first_row_as_names(rows: list[Row], width: int) -> int | None:
    """A header of another width than its rows is still the header, and they are at fault."""
    first = rows[0] if rows else []
    return 0 if any(first) and len(first) >= width / 2 and not any(map(_is_value, first)) else None


def _follows_blank(rows: list[Row], number: int) -> bool:
    return number > 0 and not any(rows[number - 1])


def _is_header(row: Row, later: list[Row]) -> bool:
    """Names have no values among them or, failing that, a word stands above a column of values."""
    columns = list(zip(row, *later[:50], strict=True))
    if not any(FIGURE.fullmatch(cells[0]) or all(map(_is_flag, cells[:2])) for cells in columns):
        return True
    return len(later) >= 10 and any(
        re.fullmatch(r"(?!null|none|true|false)[^\W\d][\w -]{3,}", name.lower())
        and all(map(_is_value, cells))
        for name, *cells in columns
    )


def _names(header: Row, body: list[Row]) -> tuple[str, ...]:
    def name(number: int) -> str:
        is_used = number > 0 and any(row[number] for row in body if number < len(row))
        return unguarded_name(header[number]) or (f"c{number + 1}" if is_used else "")

    return tuple(map(name, range(len(header))))


def _used_width(rows: list[Row]) -> int:
    """The width without the empty columns that a spreadsheet leaves on the right."""
    return max((number + 1 for row in rows for number, cell in enumerate(row) if cell), default=0)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_value(cell: str) -> bool:
    return bool(FIGURE.fullmatch(cell)) or _is_flag(cell)


def _is_flag(cell: str) -> bool:
    return cell.lower() in FLAGS


def _is_word(cell: str) -> bool:
    return bool(cell) and not _is_value(cell)


def _is_padded(record: str, delimiter: str) -> bool:
    """Whether a quote opens a field only after a space, as in `1, "a"`."""
    quoted = re.sub(rf'(^|{re.escape(delimiter)})"([^"]|"")*"', r"\1", record)
    return delimiter != " " and f'{delimiter} "' in quoted
