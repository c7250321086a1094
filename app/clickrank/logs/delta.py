"""A Delta table keeps files that it has removed. Its `_delta_log` says which ones are live."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from typing import Any
from urllib.parse import unquote

from clickrank.errors import LogError, TransientError
from clickrank.logs.files import File, find_files

DATA_FILE = re.compile(r"(.*?)/((?:[^/=]+=[^/]*/)*[^/]+\.parquet)")
"""The table's folder, and the path within it."""
COMMIT = re.compile(r".*/_delta_log/(\d{20})\.json")


def without_removed(files: list[File]) -> list[File]:
    """These files, but for those of a Delta table that are no part of its latest version."""
    live_paths = cache(_live_paths)

    def is_live(file: File) -> bool:
        match = DATA_FILE.fullmatch(file.location)
        paths = live_paths(match[1]) if match else None
        return match is None or paths is None or match[2] in paths

    live = list(filter(is_live, files))
    if files and not live:
        raise LogError(f"{files[0].name}: is not live in its _delta_log: name the table's folder.")
    return live


def _live_paths(table: str) -> set[str] | None:
    """None if the folder is not a Delta table."""
    try:
        entries = find_files(f"{table}/_delta_log", ExitStack())
    except TransientError:
        raise
    except LogError:
        return None
    paths: set[str] = set()
    try:
        for action in _actions(entries):
            if "remove" in action:
                paths.discard(unquote(action["remove"]["path"]))
            if "add" in action:
                paths.add(unquote(action["add"]["path"]))
            _check_supported(action)
    except TransientError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise LogError(
            f"{table}: is a Delta table whose _delta_log cannot be followed ({error}): "
            "export its rows as plain Parquet to another folder."
        ) from None
    return paths


def _actions(entries: list[File]) -> Iterator[Any]:
    commits = {int(found[1]): each for each in entries if (found := COMMIT.match(each.location))}
    if not commits or sorted(commits) != list(range(len(commits))):
        raise ValueError("its early commits are gone")
    for _, commit in sorted(commits.items()):
        with commit.open() as stream:
            actions = [json.loads(line) for line in stream.read().splitlines() if line.strip()]
        yield from sorted(actions, key=lambda action: "add" in action)


def _check_supported(action: Any) -> None:
    added, settings = action.get("add", {}), action.get("metaData", {}).get("configuration") or {}
    if added.get("deletionVector"):
        raise ValueError("it has deletion vectors")
    if settings.get("delta.columnMapping.mode", "none") != "none":
        raise ValueError("it maps its columns' names")
    if re.match(r"\w+:/|/", added.get("path", "")):
        raise ValueError("it has files in other folders")
