"""A version's manifest and checksums. Imports nothing heavy, so that listing a store is quick."""

import json
import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import xxhash

from clickrank.errors import DamagedVersionError
from clickrank.values.styles import EARLIEST_EPOCH, ELAPSED

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
BLOCK_BYTES = 1 << 20


class Input(TypedDict):
    name: str
    bytes: int
    fingerprint: str


class Run(TypedDict):
    """What one training run learnt from. A resumed version lists its ancestors' runs too."""

    version: str
    rows: int
    inputs: list[Input]
    first_time: float | None
    last_time: float | None


class FieldShares(TypedDict):
    missing: float
    """Of the training rows."""
    unseen: float
    """Of the held-out rows, before they were learnt."""


Period = tuple[int, float, float]
"""The hour since 1970 at which it starts, its clicks, and its impressions before any sampling."""


class Record(TypedDict):
    """What the gate holds a later log against. A resumed version carries on its parent's."""

    hours: list[Period]
    """The latest rows."""
    days: list[Period]
    auc: tuple[float, float] | None
    """On held-out rows, with its standard error."""


class RecentLog(TypedDict):
    """How far each of the feedback log's segments is learnt. Times are microseconds since 1970."""

    since: int
    """Every request before this counts as learnt."""
    segments: dict[str, tuple[int, int]]
    """By name: the file's bytes, and the time just past its newest request that was learnt."""


class Card(TypedDict):
    """How a model came to be, and how well it did."""

    rows: int
    impressions: float
    clicks: float
    columns: list[str]
    """Every column of the training files, used or not."""
    fields: dict[str, FieldShares]
    skipped: dict[str, int]
    """What the reader passed over, by reason."""
    options: dict[str, Any]
    solver: str
    converged: bool
    found_signal: bool | None
    """What the search concluded; None if there was none."""
    curve: list[tuple[float, float]]
    """Mean loss by iteration or, for a streamed fit, by rows learnt."""
    streamed: bool
    figures: dict[str, Any] | None
    """On held-out rows: see `evaluation.figures`. None where there were too few rows."""
    held_out: str
    notes: list[str]
    parent: str | None
    lineage: list[Run]
    record: NotRequired[Record]
    learnt_until: NotRequired[str | None]
    """The feedback log's requests before this ISO time count as learnt, but for late ones."""
    recent_log: NotRequired[RecentLog]
    """Tells the late ones. Only `learn` writes it."""
    skipped_log: NotRequired[list[tuple[int, int]]]
    """The stretches before that time which were passed over, in microseconds since 1970."""
    held: NotRequired[bool]
    """`learn` made it, and the gate held it back."""


class Manifest(TypedDict):
    format_version: int
    version: str
    created: str
    recipe: dict[str, Any]
    features: int
    intercept: float
    slopes: list[float]
    unseen: list[float]
    low_rank: NotRequired[dict[str, Any]]
    probes: list[dict[str, Any]]
    card: Card
    checksums: NotRequired[dict[str, str]]


def new_version() -> str:
    """A name that sorts by time and that no other trainer will pick."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def seal(folder: Path, manifest: Manifest) -> None:
    """Write the manifest, with a checksum of itself and of every file beside it."""
    checksums = {path.name: _file_checksum(path) for path in sorted(folder.iterdir())}
    checksums[MANIFEST] = _own_checksum(manifest, checksums)
    (folder / MANIFEST).write_text(json.dumps({**manifest, "checksums": checksums}, indent=1))


def parse_manifest(content: bytes, version: str) -> Manifest:
    """The manifest in these bytes, if it is whole and this release can read it."""
    try:
        manifest: Manifest = json.loads(content)
        if manifest["format_version"] > FORMAT_VERSION:
            raise DamagedVersionError(
                f"version {version} has format {manifest['format_version']}, and this clickrank "
                f"reads up to {FORMAT_VERSION}: upgrade clickrank."
            )
        checksums = dict(manifest["checksums"])
        if checksums.pop(MANIFEST) != _own_checksum(manifest, checksums):
            raise damaged(version, f"{MANIFEST} was altered")
        if manifest["format_version"] == 1:
            _name_elapsed_time(manifest)
    except DamagedVersionError:
        raise
    except (ValueError, KeyError, TypeError):
        raise damaged(version, f"{MANIFEST} is unreadable") from None
    return manifest


def verify(folder: Path) -> Manifest:
    """The manifest of the version in this folder, once every file matches its checksum."""
    try:
        manifest = parse_manifest((folder / MANIFEST).read_bytes(), folder.name)
        for name, checksum in manifest["checksums"].items():
            if name != MANIFEST and _file_checksum(folder / name) != checksum:
                raise damaged(folder.name, f"{name} does not match its checksum")
    except OSError as error:
        raise damaged(folder.name, f"{error.filename}: {error.strerror}") from None
    return manifest


def damaged(version: str, fault: str) -> DamagedVersionError:
    return DamagedVersionError(
        f"version {version} is damaged ({fault}): copy it again, or use another version."
    )


def _name_elapsed_time(manifest: Manifest) -> None:
    """Format 1 has no style for seconds from a log's own start, but its runs' times show them."""
    recipe, ends = manifest["recipe"], [run["last_time"] for run in manifest["card"]["lineage"]]
    if any(end is not None and 0 <= end < EARLIEST_EPOCH for end in ends):
        for field in recipe["fields"]:
            if field["name"] == recipe.get("time"):
                field.setdefault("time_format", ELAPSED)


def _own_checksum(manifest: Manifest, checksums: dict[str, str]) -> str:
    content = json.dumps({**manifest, "checksums": checksums}, sort_keys=True)
    return xxhash.xxh3_128_hexdigest(content.encode())


def _file_checksum(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()
