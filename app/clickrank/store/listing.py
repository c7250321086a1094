"""Versions as their manifests tell them, without their weights."""

from dataclasses import dataclass
from datetime import datetime

from clickrank.errors import DamagedVersionError
from clickrank.model.manifest import Manifest, parse_manifest
from clickrank.store.storage import Storage


@dataclass(frozen=True)
class Listed:
    """A version as its manifest tells it. One whose manifest cannot be read has a fault instead."""

    version: str
    live: bool
    manifest: Manifest | None
    fault: str | None = None


def read_listed(storage: Storage, live: str | None, version: str) -> Listed:
    try:
        manifest = parse_manifest(storage.read_manifest(version), version)
    except DamagedVersionError as error:
        return Listed(version, version == live, None, str(error))
    return Listed(version, version == live, manifest)


def creation_times(versions: list[Listed]) -> dict[str, float]:
    return {
        listed.version: datetime.fromisoformat(listed.manifest["created"]).timestamp()
        for listed in versions
        if listed.manifest
    }


def by_age(listed: Listed) -> tuple[str, str, str]:
    """A name tells the second, even of a damaged version. The manifest settles ties."""
    created = listed.manifest["created"] if listed.manifest else ""
    return listed.version.rpartition("-")[0], created, listed.version
