"""Which files a folder or a glob names, on disk and in S3 alike."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import PurePath

WORKBOOKS = "xlsx?|ods"
FORMATS = f"csv|tsv|txt|jsonl?|ndjson|parquet|pq|log|{WORKBOOKS}"
LOG_NAME = re.compile(rf"(?i)(?!readme|license)([^.]+|.+\.({FORMATS}))(\.(gz|zstd?|bz2))?")
WORKBOOK = re.compile(rf"(?i)(.+)\.({WORKBOOKS})")
WILDCARD = re.compile(r"[*?[]")


def is_log(path: PurePath) -> bool:
    """Whether a file at this path in a folder is part of the log, unlike a README or a picture."""
    return not any(map(_is_hidden, path.parts)) and bool(LOG_NAME.fullmatch(path.name))


def fixed_folder(pattern: PurePath) -> PurePath:
    """The folder that holds all that a glob can match."""
    return PurePath(*takewhile(lambda part: not WILDCARD.search(part), pattern.parts))


def is_match(path: PurePath, pattern: PurePath) -> bool:
    """`*` stays within a name, and `**` spans folders. Neither matches a hidden name."""
    return _parts_match(path.parts, pattern.parts)


def is_named_by(file: PurePath, pattern: PurePath) -> bool:
    """Whether the glob matches this file, or a folder of whose log it is a part."""
    return is_match(file, pattern) or any(
        is_match(folder, pattern) and is_log(file.relative_to(folder)) for folder in file.parents
    )


def workbook_and_export(names: Sequence[str]) -> tuple[str, str] | None:
    """A workbook and a file of the same name in another format, which may hold the same rows."""
    books = {found[1]: name for name in names if (found := WORKBOOK.fullmatch(name))}
    pairs = ((books.get(name.rpartition(".")[0], name), name) for name in names)
    return next(((book, name) for book, name in pairs if book != name), None)


def natural_order(name: str) -> str:
    """A key by which day_2 sorts before day_10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _parts_match(names: Sequence[str], patterns: Sequence[str]) -> bool:
    if not patterns:
        return not names
    first, rest = patterns[0], patterns[1:]
    if first == "**" and _parts_match(names, rest):
        return True
    if not names or (_is_hidden(names[0]) and not _is_hidden(first)):
        return False
    return fnmatchcase(names[0], first) and _parts_match(
        names[1:], patterns if first == "**" else rest
    )


def _is_hidden(name: str) -> bool:
    """Like Spark's `_SUCCESS`, `_temporary` and `.crc` files, and Excel's locks."""
    return name.startswith((".", "_", "~$"))
