"""Deleting what the loop no longer needs: held versions that were superseded, and old log."""

import time
from dataclasses import replace
from pathlib import Path

from clickrank.feedback.options import MICROSECONDS
from clickrank.feedback.segments import CLOCK_SKEW, HOUR, segment_sizes
from clickrank.learning.bookmark import Bookmark
from clickrank.model.manifest import Manifest
from clickrank.store import Store
from clickrank.training.train import Trained

DAY = 24 * HOUR


def as_held(trained: Trained) -> Trained:
    card = trained.model.card | {"held": True}
    return replace(trained, model=replace(trained.model, card=card))


def discard_superseded(store: Store) -> None:
    """Each held round has all the rows of the one before, so an arm needs only its newest."""
    manifests = filter(None, (listed.manifest for listed in store.versions()))
    held = [each["version"] for each in manifests if each["card"].get("held")]
    store.discard(set(held[: -len(store.pointer().serving)]))


def delete_learnt_log(folder: Path, store: Store, days: float, window: float) -> None:
    """Delete the hours older than `days` that every version which is needed has learnt."""
    manifests = {listed.version: listed.manifest for listed in store.versions()}
    bookmarks = (_bookmark(manifests.get(version)) for version in store.pointer().needed)
    sizes = segment_sizes(folder)
    learnt = min(bookmark.backlog(sizes, window).since for bookmark in bookmarks)
    limit = min(learnt / MICROSECONDS - CLOCK_SKEW, time.time() - days * DAY)
    for segment in sizes:
        if segment.start + HOUR <= limit:
            segment.path.unlink(missing_ok=True)


def _bookmark(manifest: Manifest | None) -> Bookmark:
    return (Bookmark.of(manifest["card"]) if manifest else None) or Bookmark()
